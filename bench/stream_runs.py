"""Runs streams that print their own rate and a checksum of their results, on Millrace or on Flink."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from harness import WORK, Command

CHECKPOINTS = WORK / "checkpoints"


@dataclass(frozen=True)
class Run:
    rate: float
    checksum: str
    checkpoints: int
    megabytes: float
    seconds: float


def attempt(command: Command, patience: float) -> Run | None:
    """None if it fails or takes too long."""
    shutil.rmtree(CHECKPOINTS, ignore_errors=True)
    start = os.times().elapsed
    timed = ["time", "--format=kilobytes=%M", "timeout", "--signal=KILL", f"{patience:.1f}", *command]
    done = subprocess.run(timed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        return None
    fields = dict(field.split("=", 1) for field in done.stdout.split() if "=" in field)
    ours = [int(path.name.removeprefix("manifest-"), 16) for path in CHECKPOINTS.glob("manifest-*")]
    return Run(
        float(fields["events_per_second"]),
        fields["checksum"],
        int(fields.get("checkpoints", max(ours, default=0))),
        int(fields["kilobytes"]) * 1024 / 1e6,
        os.times().elapsed - start,
    )


def run(command: Command, times: int = 1) -> Run:
    """The median by rate."""
    runs = [attempt(command, 600) or sys.exit(f"this failed: {' '.join(map(str, command))}") for _ in range(times)]
    return sorted(runs, key=lambda each: each.rate)[times // 2]


def require_same(what: str, *runs: Run) -> None:
    if len({each.checksum for each in runs}) != 1:
        sys.exit(f"{what}: the results differ: {runs}")


def leanest_flink(flink: Callable[[str], Command], ample_heap: str, heaps: list[str]) -> tuple[str, Run, float]:
    """The smallest heap that keeps 90% of the speed with an ample one, that run, and the best rate with any heap."""
    ample = run(flink(ample_heap))
    found, best = (ample_heap, ample), ample.rate
    while heaps:
        middle = (len(heaps) - 1) // 2
        trial = attempt(flink(heaps[middle]), 1.2 * ample.seconds)
        if trial and trial.rate >= 0.9 * ample.rate:
            found, best, heaps = (heaps[middle], trial), max(best, trial.rate), heaps[:middle]
        else:
            heaps = heaps[middle + 1 :]
    require_same("Flink with two heaps", ample, found[1])
    return *found, best
