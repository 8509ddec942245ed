"""examples/sales_totals beside DuckDB."""

import statistics
import sys
from pathlib import Path

from downloads import cached
from harness import BIN, WORK, Targets, measure, print_table, use_two_cores

PEER = [sys.executable, str(Path(__file__).with_name("duckdb_sales.py"))]
LIMITS = {"csv": 0.68, "jsonl": 1, "parquet": 1}
ROUNDS = 5


def make_sales(folder: Path) -> None:
    folder.mkdir()
    measure([*PEER, "make", folder])


def main() -> None:
    use_two_cores()
    folder, targets, rows = cached(WORK / "sales", make_sales), Targets(), []
    for kind, limit in LIMITS.items():
        source = folder / f"sales.{kind}"
        ours, theirs = [], []
        for _ in range(ROUNDS):
            ours.append(measure([BIN / "core" / "sales_totals", f"--input={source}", f"--output={folder}/ours"]))
            theirs.append(measure([*PEER, "total", source, folder / "theirs.csv"]))
        totals = [
            sorted((folder / name).read_text().splitlines()) for name in ("ours-00000-of-00001.csv", "theirs.csv")
        ]
        if totals[0] != totals[1] or not totals[0]:
            sys.exit(f"the totals of {source} differ")
        seconds = [
            statistics.median(run.seconds for run in ours),
            statistics.median(float(run.output) for run in theirs),
        ]
        peaks = [f"{max(run.peak_megabytes for run in runs):.0f}" for runs in (ours, theirs)]
        rows.append([kind, f"{source.stat().st_size / 1e6:,.0f}", *(f"{each:.2f}" for each in seconds), *peaks])
        targets.at_most(f"{kind}: time against DuckDB's", seconds[0] / seconds[1], limit)
    print_table(["Format", "MB", "Millrace s", "DuckDB s", "Millrace peak MB", "DuckDB peak MB"], rows)
    targets.report()


if __name__ == "__main__":
    main()
