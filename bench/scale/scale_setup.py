"""What the parts of the scale benchmark share."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from harness import WORK, Targets

SCRATCH = WORK / "scale"
CHECKPOINTS = SCRATCH / "checkpoints"


@dataclass(frozen=True)
class Setup:
    programs: Path
    divisor: int  # Every size is divided by this.
    rounds: int
    jobs: list[str]  # The jobs that the parts on workers and locks run.
    cores: list[int]  # All that the benchmark was given. Every part but the curve is pinned to two.
    targets: Targets


def clear_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
