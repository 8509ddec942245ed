"""`millrace dump`, `largest` and `verify` on large checkpoints: their speed, and that their memory stays bounded."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BIN, WORK, Command, Measurement, Targets, measure, print_table, use_two_cores

SHAPES = {"keys": "a value for each key", "bag": "one key's bag", "map": "one key's map"}
LETTERS = 200
MILLRACE = BIN / "millrace"


def measure_alone(command: Command, folder: Path) -> tuple[Measurement, float]:
    """The output is the count of its lines. GNU time gives the peak in MB, since ours would include Python's own."""
    peak = folder / "peak"
    timed: Command = ["time", "--format=%M", f"--output={peak}", *command]
    measured = measure(["bash", "-o", "pipefail", "-c", '"$@" | wc --lines', "bash", *timed])
    return measured, int(peak.read_text()) * 1024 / 1e6


def measure_shape(shape: str, megabytes: int, rows: list[list[str]]) -> tuple[float, float]:
    """Adds a row for each subcommand, and returns the highest peak and the dump's processor time."""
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

    dump = results["dump"][0]
    if int(dump.output) != megabytes * 1_000_000 // LETTERS:
        sys.exit(f"the dump of {shape} has {dump.output.strip()} lines, which is not one for each value")
    for label, (run, peak) in results.items():
        rate = "" if label == "dump --key" else f"{stored / run.seconds:.0f}"
        times = [f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}"]
        rows.append([SHAPES[shape], f"{stored:.0f} MB", label, *times, rate, f"{peak:.0f}"])
    return max(peak for _, peak in results.values()), dump.cpu_seconds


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
        targets.at_most(
            f"Processor time of a dump of ten times the state, {SHAPES[shape]}", seconds / small_seconds, 15
        )
    print_table(["State", "Stored", "Subcommand", "Seconds", "Processor seconds", "MB/s", "Peak MB"], rows)
    targets.report()


if __name__ == "__main__":
    main()
