"""Sets the system clock of the processes that a test starts, through the library in step_clock.cpp."""

import os
import struct
import time

from clusters import BIN


class SteppedClock:
    """Starts at the true time. Give `variables` to each process that is to follow it."""

    def __init__(self, path, library=BIN / "libstep_clock.so"):
        assert library.exists(), "build the target step_clock"
        self.path, self.shift_ms = path, 0
        path.write_bytes(bytes(8))
        self.variables = {"LD_PRELOAD": str(library), "STEP_CLOCK_FILE": str(path)}

    def now(self):
        return time.time() + self.shift_ms / 1000

    def step(self, seconds):
        self.shift_ms += round(seconds * 1000)
        with self.path.open("r+b") as file:
            os.pwrite(file.fileno(), struct.pack("q", self.shift_ms), 0)

    def set(self, seconds_since_epoch):
        self.step(seconds_since_epoch - self.now())
