"""Word count beside a hand-written loop, DuckDB and Flink, on the same two cores and with outputs compared."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from corpus import checksum_of_lines, text_file, write_halves
from downloads import cached
from flink_peer import flink_command
from harness import BIN, CORES, WORK, Command, Targets, measure, print_table, use_two_cores

HERE = Path(__file__).resolve().parent
OUTPUT = WORK / "output"


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    times_itself: bool = False  # It prints its seconds, so that an interpreter's or JVM's start is left out.


def write_distinct_words(path: Path) -> None:
    with path.open("wb") as file:
        subprocess.run([BIN / "make_distinct_words"], stdout=file, check=True)


def millrace(source: Path, workers: int) -> Contender:
    command: Command = [
        BIN / "core" / "wordcount",
        f"--input={source}",
        f"--output={OUTPUT}/counts",
        f"--workers={workers}",
    ]
    return Contender(f"Millrace, {workers} worker{'s' * (workers > 1)}", command)


def loop(source: Path, table: str) -> Contender:
    name = "Hand-written loop" + (", Abseil's table" if table == "abseil" else "")
    return Contender(name, [BIN / "wordcount_loop", table, source, OUTPUT / "counts"])


def duckdb(source: Path) -> Contender:
    command: Command = [sys.executable, HERE / "duckdb_wordcount.py", source, OUTPUT / "counts", str(CORES)]
    return Contender("DuckDB", command, times_itself=True)


def flink(folder: Path) -> Contender:
    command: Command = [*flink_command("WordCount", heap="6g"), folder, OUTPUT, str(CORES)]
    return Contender("Flink DataStream", command, times_itself=True)


def race(title: str, contenders: list[Contender], rounds: int) -> list[float]:
    """Returns each one's median. They take turns, so that a slow spell of the machine falls on all alike."""
    print(f"\n{title}", flush=True)
    times: list[list[float]] = [[] for _ in contenders]
    expected = None
    for _ in range(rounds):
        for contender, seconds in zip(contenders, times, strict=True):
            shutil.rmtree(OUTPUT, ignore_errors=True)
            OUTPUT.mkdir()
            os.sync()
            run = measure(contender.command)
            seconds.append(float(run.output) if contender.times_itself else run.seconds)
            checksum = checksum_of_lines(OUTPUT)
            expected = expected or checksum
            if checksum != expected:
                sys.exit(f"the output of {contender.name} differs from that of {contenders[0].name}: see {OUTPUT}")
    medians = [statistics.median(seconds) for seconds in times]
    rows = [
        [contender.name, f"{median:.2f}", f"{min(seconds):.2f} to {max(seconds):.2f}", f"{median / medians[0]:.2f}"]
        for contender, seconds, median in zip(contenders, times, medians, strict=True)
    ]
    print_table(["Program", "Median seconds", "Range", "Against the first"], rows)
    print(f"\nAll outputs are equal: {expected}")
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench wordcount", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    use_two_cores()
    WORK.mkdir(parents=True, exist_ok=True)
    text = text_file()
    distinct = cached(WORK / "distinct.txt", write_distinct_words)

    contenders = [
        millrace(text, 2),
        millrace(text, 1),
        loop(text, "millrace"),
        loop(text, "abseil"),
        duckdb(text),
        flink(cached(WORK / "gcide-halves", lambda path: write_halves(path, text.read_bytes()))),
    ]
    two, one, by_hand, _, duck, on_flink = race(f"{text.stat().st_size / 1e6:.0f} MB of English", contenders, rounds)
    many, duck_many = race("10 million distinct words", [millrace(distinct, 2), duckdb(distinct)], rounds)

    targets = Targets()
    targets.at_most("Our time over the loop's", two / by_hand, 1.3)
    targets.at_least("DuckDB's time over ours", duck / two, 3)
    targets.at_least("Flink's time over ours", on_flink / two, 7)
    targets.at_least("One worker's time over two's", one / two, 1.7)
    targets.at_least("DuckDB's time over ours, 10 million distinct words", duck_many / many, 1)
    targets.report()


if __name__ == "__main__":
    main()
