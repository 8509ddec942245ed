"""GroupByKey over far more data than --memory_limit: its peak memory, and how its time grows."""

import argparse
import statistics

from harness import BIN, WORK, Targets, measure, print_table, use_two_cores

SHAPES = {"10 values a key": 10, "1 value a key": 1, "one key": 0}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench spill", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=2000, help="of the larger input; the smaller is a tenth")
    arguments = parser.parse_args()
    use_two_cores()

    targets = Targets()
    rows = []
    for shape, values_per_key in SHAPES.items():
        flags = [f"--values_per_key={values_per_key}", "--memory_limit=200MB", f"--temp_location={WORK}"]
        medians, peaks = [], []
        for size in (arguments.megabytes // 10, arguments.megabytes):
            runs = [measure([BIN / "spill_job", f"--size={size}MB", *flags]) for _ in range(arguments.rounds)]
            medians.append(statistics.median(run.seconds for run in runs))
            peaks.append(max(run.peak_megabytes for run in runs))
            rows.append([shape, f"{size} MB", f"{medians[-1]:.2f}", f"{peaks[-1]:.0f}"])
        targets.at_most(f"Peak resident MB, {shape}", max(peaks), 300)
        targets.at_most(f"Time for ten times the input, {shape}", medians[1] / medians[0], 12)
    print_table(["Groups", "Input", "Median seconds", "Highest peak, MB"], rows)
    targets.report()


if __name__ == "__main__":
    main()
