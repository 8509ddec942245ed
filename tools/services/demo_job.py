"""What the demos share: they run a job, and feed it until they are told to stop."""

import argparse
import contextlib
import signal
import subprocess
import time
from collections.abc import Callable, Sequence


def seconds_to_run(name: str, description: str | None) -> float:
    """Reads the command line. It also makes every signal to stop act as Ctrl-C does, so that servers are ended."""
    parser = argparse.ArgumentParser(prog=f"./dev demo {name}", description=description)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    return float(parser.parse_args().seconds)


def run_and_feed(command: Sequence[str], feed: Callable[[], None], seconds: float) -> int:
    """Calls `feed` twice a second, and returns the job's status."""
    deadline = time.monotonic() + seconds
    with subprocess.Popen(["setpriv", "--pdeathsig=KILL", *command], start_new_session=True) as job:
        with contextlib.suppress(KeyboardInterrupt):
            while job.poll() is None and time.monotonic() < deadline:
                feed()
                time.sleep(0.5)
        job.terminate()
    return job.returncode
