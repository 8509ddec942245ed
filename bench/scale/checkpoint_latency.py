"""The latency of a stream at half load that takes a checkpoint every second, with little state and with 5 GB."""

import sys

from scale_setup import CHECKPOINTS, SCRATCH, Setup, clear_scratch

from harness import Command, measure, print_table

EVERY_SECOND = [f"--checkpoint_dir={CHECKPOINTS}", "--checkpoint_interval=1s", f"--temp_location={SCRATCH}"]


def latency(setup: Setup) -> None:
    command: Command = [setup.programs / "streaming_job", f"--events={40_000_000 // setup.divisor}"]
    full_rate, _, _, expected = measure(command).output.split()
    runs = []
    for _ in range(setup.rounds):
        clear_scratch()
        _, median, p99, checksum = measure(
            [*command, f"--rate={float(full_rate) / 2:.0f}", *EVERY_SECOND]
        ).output.split()
        if checksum != expected:
            sys.exit("the stream has another result with checkpoints")
        runs.append((float(p99), float(median)))
    middle_p99, middle_median = sorted(runs)[len(runs) // 2]
    print_latency("Little state", float(full_rate), middle_median, middle_p99)
    setup.targets.at_most("99th percentile of latency with checkpoints, ms", middle_p99, 5)


def large_latency(setup: Setup) -> None:
    clear_scratch()
    keys, megabytes = 5_000_000 // setup.divisor, 500 // setup.divisor
    seconds = max(20 // setup.divisor, 3)
    flags = [f"--keys={keys}", f"--seconds={seconds}", f"--memory_limit={megabytes}MB"]
    full_rate, median, p99, checkpoints = map(
        float, measure([setup.programs / "state_latency", *flags, *EVERY_SECOND]).output.split()
    )
    clear_scratch()
    state = f"{keys / 1e6:g} GB of state"
    print_latency(state, full_rate, median, p99)
    print(f"\nThe job completed {checkpoints:.0f} checkpoints in those {seconds} s.")
    setup.targets.at_most(f"99th percentile of latency with checkpoints and {state}, ms", p99, 20)


def print_latency(state: str, full_rate: float, median: float, p99: float) -> None:
    header = ["A checkpoint every second", "Full rate, thousand/s", "Median ms at half that", "99th percentile"]
    print_table(header, [[state, f"{full_rate / 1e3:.0f}", f"{median:.2f}", f"{p99:.2f}"]])
