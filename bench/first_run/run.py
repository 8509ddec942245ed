"""How long the README's first command takes on a new machine, and how fast the program is that it builds.

Each commit gets a clone of its own, with no environment, no package cache and no compiler cache.
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, Measurement, measure, print_table, use_two_cores

TEXT_BYTES = 300_000_000
RUNS = 7


def run_first_command(commit: str, folder: Path) -> Measurement:
    clone = folder / "millrace"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
    exact = subprocess.run(["git", "-C", ROOT, "rev-parse", commit], check=True, capture_output=True, text=True)
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", exact.stdout.strip()], check=True)
    caches = [f"{name}={folder / name}" for name in ("MILLRACE_ENVS", "CONDA_PKGS_DIRS", "CCACHE_DIR")]
    first_command = ["./dev", "run", "wordcount", "--input=README.md", "--output=-"]
    # The build environment of the ./dev that started this script must stay out of it.
    return measure(["env", f"--chdir={clone}", "--unset=CMAKE_PREFIX_PATH", *caches, *first_command])


def write_text(path: Path) -> None:
    pages = b"".join(page.read_bytes() for page in sorted((ROOT / "docs").glob("*.md")))
    with path.open("wb") as file:
        file.writelines([pages] * (TEXT_BYTES // len(pages)))


def time_programs(programs: list[Path], text: Path) -> list[float]:
    """Returns each one's median of CPU seconds. They take turns, so that a change of load reaches them all."""
    rounds = [
        [measure([program, f"--input={text}", "--output=-", "--quiet"]) for program in programs] for _ in range(RUNS)
    ]
    if len({tuple(sorted(run.output.splitlines())) for run in rounds[0]}) != 1:
        raise SystemExit("the programs' counts differ")
    return [statistics.median(run.cpu_seconds for run in runs) for runs in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="*", default=["HEAD"], help="those to compare; by default, HEAD")
    commits = parser.parse_args().commits
    use_two_cores()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(index)) for index in range(len(commits))]
        builds = [run_first_command(commit, folder) for commit, folder in zip(commits, folders, strict=True)]
        write_text(Path(scratch, "text"))
        programs = [next(folder.glob("millrace/build/*/bin/core/wordcount")) for folder in folders]
        speeds = time_programs(programs, Path(scratch, "text"))
    print_table(
        ["Commit", "First command, seconds", "CPU seconds", f"CPU seconds to count {TEXT_BYTES // 10**6} MB"],
        [
            [commit, f"{build.seconds:.0f}", f"{build.cpu_seconds:.0f}", f"{speed:.2f}"]
            for commit, build, speed in zip(commits, builds, speeds, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
