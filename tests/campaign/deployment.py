"""What is deployed, and one run of it."""

import os
import select
import subprocess
from dataclasses import dataclass, field

LAYOUTS = ["original", "reordered", "extended", "shortened", "renamed"]
FORMATS = ["csv", "json", "parquet", "partitions"]
STEPS = ["Read", "Group", "Buffer", "Count", "Archive", "WriteGrouped", "Late", "Slow"]
DONE, FAILED, STOPPED, DRAINED = 0, 1, 10, 11


@dataclass
class Deployment:
    """The code and the command line of operator_job."""

    source: str
    pattern: str
    trigger: str
    format: str
    layout: str
    window_ms: int
    lateness_ms: int
    stable_input: bool
    is_strict: bool
    workers: int
    checkpoint_ms: int
    memory_limit: str
    audit: bool = False
    names: dict = field(default_factory=dict)  # Of the steps that were renamed.
    advised_flags: list = field(default_factory=list)  # They stay until the operator tidies them away.

    def name_of(self, step):
        return self.names.get(step, step)

    def flags(self):
        return [
            *(f"--source={self.source}", f"--input={self.pattern}", f"--trigger={self.trigger}"),
            *(f"--format={self.format}", f"--layout={self.layout}"),
            *(f"--window={self.window_ms}ms", f"--lateness={self.lateness_ms}ms"),
            *(f"--workers={self.workers}", f"--memory_limit={self.memory_limit}"),
            *("--checkpoint_dir=state", f"--checkpoint_interval={self.checkpoint_ms}ms"),
            *(["--stable_input"] if self.stable_input else []),
            *(["--strict"] if self.is_strict else []),
            *(["--audit"] if self.audit else []),
            *(f"--name={name}" for name in self.names.values()),
            *self.advised_flags,
        ]


class Run:
    """A process of the job. `read` has the ids of the lines that it has read so far."""

    def __init__(self, command, folder, variables):
        self.log = folder / "job.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                # So that it also ends if the campaign is killed.
                ["setpriv", "--pdeathsig=KILL", *command],
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **variables},
            )
        self.read = set()
        self.status = None
        self._unended = b""

    def follow(self, seconds):
        """Returns once the process has printed or ended, or the time is up."""
        output = self.process.stdout
        if self.status is not None or not select.select([output], [], [], seconds)[0]:
            return
        printed = os.read(output.fileno(), 1 << 16)
        *ids, self._unended = (self._unended + printed).split(b"\n")
        self.read.update(int(number) for number in ids if number.isdigit())
        if not printed:
            output.close()
            self.status = self.process.wait()

    def kill(self):
        self.process.kill()
        while self.status is None:
            self.follow(1)

    def said(self):
        return self.log.read_text(errors="replace")

    def error(self):
        return self.said().rpartition("error: ")[2].strip()
