"""`millrace dump`, `largest` and `verify` on large checkpoints: their speed, and that their memory stays bounded."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import BIN, WORK, Command, Targets, measure, print_table, use_two_cores

SHAPES = {
    "keys": "a value for each key",
    "bag": "one key's bag",
    "map": "one key's map",
    "backwards_map": "one key's map, with its own order",
}
LETTERS = 200
MILLRACE = BIN / "millrace"


@dataclass(frozen=True)
class Run:
    lines: int
    seconds: float
    user_seconds: float
    system_seconds: float
    peak_megabytes: float


def measure_alone(command: Command, folder: Path) -> Run:
    """The figures come from GNU time, since ours would include Python's own memory and the counting of the lines."""
    figures = folder / "figures"
    timed: Command = ["time", "--format=%e %U %S %M", f"--output={figures}", *command]
    lines = measure(["bash", "-o", "pipefail", "-c", '"$@" | wc --lines', "bash", *timed]).output
    seconds, user, system, kibibytes = map(float, figures.read_text().split())
    return Run(int(lines), seconds, user, system, kibibytes * 1024 / 1e6)


def measure_shape(shape: str, megabytes: int, rows: list[list[str]]) -> tuple[float, float]:
    """Adds a row for each subcommand, and returns the highest peak and the dump's time in user mode."""
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        state, temporary = folder / "state", f"--temp_location={folder}"
        flags = [f"--shape={shape}", f"--size={megabytes}MB", "--memory_limit=1GB", "--checkpoint_interval=1h"]
        subprocess.run([BIN / "fill_state", *flags, f"--checkpoint_dir={state}", temporary], check=True)
        stored = json.loads(measure([MILLRACE, "list", state, "--json"]).output)["checkpoints"][-1]["bytes"] / 1e6

        commands: dict[str, Command] = {
            "dump": [MILLRACE, "dump", state, "--step=Keep", temporary],
            "largest": [MILLRACE, "largest", state, temporary],
            "verify": [MILLRACE, "verify", state],
        }
        if shape == "keys":
            commands["dump --key"] = [*commands["dump"], "--key=12345"]
        results = {label: measure_alone(command, folder) for label, command in commands.items()}

    dump = results["dump"]
    if dump.lines != megabytes * 1_000_000 // LETTERS:
        sys.exit(f"the dump of {shape} has {dump.lines} lines, which is not one for each value")
    for label, run in results.items():
        rate = "" if label == "dump --key" else f"{stored / run.seconds:.0f}"
        times = [f"{seconds:.2f}" for seconds in (run.seconds, run.user_seconds, run.system_seconds)]
        rows.append([SHAPES[shape], f"{stored:.0f} MB", label, *times, rate, f"{run.peak_megabytes:.0f}"])
    return max(run.peak_megabytes for run in results.values()), dump.user_seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench inspect", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=5000, help="of the larger state; the smaller is a tenth")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()
    use_two_cores()

    targets = Targets()
    rows: list[list[str]] = []
    for shape in arguments.shapes:
        _, small_seconds = measure_shape(shape, arguments.megabytes // 10, rows)
        peak, seconds = measure_shape(shape, arguments.megabytes, rows)
        targets.at_most(f"Peak resident MB, {SHAPES[shape]}", peak, 100)
        targets.at_most(f"User time of a dump of ten times the state, {SHAPES[shape]}", seconds / small_seconds, 15)
    print_table(["State", "Stored", "Subcommand", "Seconds", "User", "System", "MB/s", "Peak MB"], rows)
    targets.report()


if __name__ == "__main__":
    main()
