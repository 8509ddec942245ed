"""How soon SIGTERM ends a job that has a long backlog before a slow step, and whether the job then resumes exactly."""

import subprocess
import sys
import time

from scale_setup import CHECKPOINTS, SCRATCH, Setup, clear_scratch

from harness import Command, measure, print_table

STOPS = 2
PATIENCE_SECONDS = 60
STOPPED_BATCH_JOB = 143  # This is the status of a bounded job that SIGTERM has cut short.


def latest_checkpoint() -> int:
    return max(int(path.name.removeprefix("manifest-"), 16) for path in CHECKPOINTS.glob("manifest-*"))


def run_and_stop(command: Command, lines: int, status: int) -> tuple[float, list[int]]:
    """Sends SIGTERM once the slow step has printed `lines`. Returns the seconds until the exit, and what it printed."""
    printed = SCRATCH / "printed"
    with printed.open("w") as file, subprocess.Popen(command, stdout=file) as job:
        try:
            give_up = time.monotonic() + PATIENCE_SECONDS
            while printed.read_text().count("\n") < lines:
                if job.poll() is not None or time.monotonic() > give_up:
                    sys.exit(f"the slow step of {command} made no progress")
                time.sleep(0.02)
            checkpoint, start = latest_checkpoint(), time.perf_counter()
            job.terminate()
            job.wait(PATIENCE_SECONDS)
            seconds = time.perf_counter() - start
        finally:
            job.kill()
    if job.returncode != status or latest_checkpoint() == checkpoint:
        sys.exit(f"{command} did not end at a checkpoint; its status was {job.returncode}")
    return seconds, [int(line) for line in printed.read_text().split()]


def stable_input(setup: Setup) -> list[float]:
    clear_scratch()
    command: Command = [setup.programs / "slow_step", f"--checkpoint_dir={CHECKPOINTS}"]
    stops = [run_and_stop([*command, "--delay=1ms"], 2000 // setup.divisor, 0) for _ in range(STOPS)]
    # The last run has no delay, and its stream has an end, so that all that was read comes out.
    numbers = 1_000_000
    rest = measure([*command, f"--numbers={numbers}"]).output.split()
    seen = sorted([*(number for _, printed in stops for number in printed), *map(int, rest)])
    if len(seen) < numbers or seen != list(range(len(seen))):
        sys.exit("the step with stable input did not see each number once")
    return [seconds for seconds, _ in stops]


def reshuffle(setup: Setup) -> list[float]:
    clear_scratch()
    numbers = 100_000 // setup.divisor
    flags = [f"--checkpoint_dir={CHECKPOINTS}", f"--numbers={numbers}", f"--output={SCRATCH}/output/numbers"]
    command: Command = [setup.programs / "slow_step", *flags]
    stops = [run_and_stop([*command, "--delay=10ms"], 200 // setup.divisor, STOPPED_BATCH_JOB) for _ in range(STOPS)]
    calls = sum(len(printed) for _, printed in stops) + len(measure(command).output.split())
    written = sorted(int(line) for path in (SCRATCH / "output").glob("numbers*") for line in path.read_text().split())
    if written != list(range(numbers)) or calls != numbers:
        sys.exit(f"of {numbers} numbers, the slow step after a Reshuffle saw {calls}, and {len(written)} were written")
    return [seconds for seconds, _ in stops]


def slow_steps(setup: Setup) -> None:
    jobs = {"1 ms step with stable input": stable_input(setup), "10 ms step after a Reshuffle": reshuffle(setup)}
    rows = [[name, *(f"{seconds:.2f}" for seconds in stops)] for name, stops in jobs.items()]
    print_table(["Seconds from SIGTERM to exit", "First run", "Resumed run"], rows)
    print("\nBoth jobs resumed exactly.")
    for name, stops in jobs.items():
        setup.targets.at_most(f"Seconds to stop, {name}", max(stops), 3)
