"""State that is far larger than the memory limit: within one key, in a DStream's backlog, and in a side input."""

import statistics
import sys

from scale_setup import CHECKPOINTS, SCRATCH, Setup, clear_scratch

from harness import Command, Measurement, measure, print_table

KEY_SHAPES = ["bag", "map", "session"]
LIMIT_MEGABYTES = 200


def run_with_spilling(command: Command) -> Measurement:
    """Each of these programs checks its own result."""
    clear_scratch()
    return measure([*command, f"--temp_location={SCRATCH}"])


def one_key(setup: Setup) -> None:
    megabytes, rows = 2000 // setup.divisor, []
    for shape in KEY_SHAPES:
        # The limit leaves room for the program itself. Both inputs are larger than it, so that both spill.
        command: Command = [
            setup.programs / "large_key",
            f"--shape={shape}",
            f"--memory_limit={128 // setup.divisor}MB",
        ]
        smaller = statistics.median(
            run_with_spilling([*command, f"--size={megabytes // 10}MB"]).seconds for _ in range(setup.rounds)
        )
        plain = [run_with_spilling([*command, f"--size={megabytes}MB"]) for _ in range(setup.rounds)]
        larger = statistics.median(run.seconds for run in plain)
        saving = run_with_spilling([*command, f"--size={megabytes}MB", f"--checkpoint_dir={CHECKPOINTS}"])
        figures = {name: float(value) for name, value in (field.split("=") for field in saving.output.split())}
        percent_written = 100 * figures["small_change_bytes"] / figures["state_bytes"]
        peak = max(run.peak_megabytes for run in [*plain, saving])
        rows.append([shape, f"{smaller:.2f}", f"{larger:.2f}", f"{peak:.0f}", f"{percent_written:.4f}"])
        setup.targets.at_most(f"Peak resident MB, one key's {shape}", peak, LIMIT_MEGABYTES)
        setup.targets.at_most(f"Percent written after a small change, one key's {shape}", percent_written, 1)
        setup.targets.at_most(f"Time for ten times the input, one key's {shape}", larger / smaller, 13)
    sizes = [f"{megabytes // 10} MB, s", f"{megabytes} MB, s"]
    print_table(["One key", *sizes, "Peak MB", "Percent written after a small change"], rows)


def sessions(setup: Setup) -> None:
    command: Command = [setup.programs / "core" / "sessions", f"--clicks={4_000_000 // setup.divisor}", "--gap=100d"]
    limit = f"--memory_limit={16_000 // setup.divisor}KB"
    rounds = [(run_with_spilling(command), run_with_spilling([*command, limit])) for _ in range(setup.rounds)]
    if len({tuple(sorted(run.output.splitlines())) for pair in rounds for run in pair}) != 1:
        sys.exit("the sessions differ under a memory limit")
    free, limited = (statistics.median(run.cpu_seconds for run in runs) for runs in zip(*rounds, strict=True))
    free_peak, limited_peak = (max(run.peak_megabytes for run in runs) for runs in zip(*rounds, strict=True))
    rows = [["In memory", f"{free:.2f}", f"{free_peak:.0f}"], [limit, f"{limited:.2f}", f"{limited_peak:.0f}"]]
    print_table(["The sessions example", "CPU s", "Peak MB"], rows)
    setup.targets.at_most("CPU of sessions under a limit over that in memory", limited / free, 5)
    setup.targets.at_most("Peak resident MB of sessions under a limit", limited_peak, 60)


def within_limit(setup: Setup, what: str, command: list[str], flag: str, cases: list[str]) -> None:
    """The limit stays the same at a tenth of the size, since the program itself would not shrink with it."""
    megabytes, rows = 1000 // setup.divisor, []
    for case in cases:
        flags = [f"--{flag}={case}", f"--size={megabytes}MB", f"--memory_limit={LIMIT_MEGABYTES}MB"]
        run = run_with_spilling([setup.programs / command[0], *command[1:], *flags])
        rows.append([case, f"{run.seconds:.2f}", f"{run.peak_megabytes:.0f}"])
        setup.targets.at_most(f"Peak memory over the limit, {what}, {case}", run.peak_megabytes / LIMIT_MEGABYTES, 1.25)
    print_table([f"{megabytes} MB of {what}", "Seconds", "Peak MB"], rows)


def backlog(setup: Setup) -> None:
    # A batch that is collected is cut to a part of the limit, so short batches catch up sooner.
    command = ["dstream_backlog", "--interval=200ms"]
    within_limit(setup, "DStream backlog", command, "output", ["foreach", "collect", "state"])


def side_input(setup: Setup) -> None:
    within_limit(setup, "side input", ["large_side_input"], "view", ["list", "iterable", "map", "multimap"])
