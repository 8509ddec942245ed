"""What the benchmarks share: running and measuring programs, and reporting against targets."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
BIN = BUILD / "bin"
WORK = ROOT / "build" / "bench"

CORES = 2

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_megabytes: float
    output: str
    cpu_seconds: float


def use_two_cores() -> None:
    """Pins this process and its children, so that figures mean the same on a larger machine."""
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < CORES:
        sys.exit(f"the benchmarks need {CORES} cores")
    os.sched_setaffinity(0, allowed[:CORES])


def measure(command: Command) -> Measurement:
    """Runs a program to its end, and exits if it fails. The peak is at least this process's own size."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{output}{command[0]} failed with status {process.returncode}")
    return Measurement(seconds, usage.ru_maxrss * 1024 / 1e6, output, usage.ru_utime + usage.ru_stime)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, for the docs."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print()
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")


class Targets:
    def __init__(self) -> None:
        self._rows: list[list[str]] = []

    def at_most(self, what: str, measured: float, limit: float) -> None:
        self._add(what, measured, f"at most {limit:g}", measured <= limit)

    def at_least(self, what: str, measured: float, limit: float) -> None:
        self._add(what, measured, f"at least {limit:g}", measured >= limit)

    def _add(self, what: str, measured: float, target: str, met: bool) -> None:
        self._rows.append([what, f"{measured:.2f}", target, "met" if met else "MISSED"])

    def report(self) -> None:
        """Prints the table, and exits with status 1 if any target was missed."""
        if self._rows:
            print_table(["Figure", "Measured", "Target", ""], self._rows)
        sys.exit(any(row[-1] != "met" for row in self._rows))
