"""Nexmark beside Flink, Renoir, hand-written loops and Beam's DirectRunner."""

import argparse
import functools
import math
import statistics
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from chart import draw_pairs
from downloads import BEAM_VERSION, jars
from flink_peer import SOURCES, flink_command
from harness import BIN, CORES, ROOT, WORK, Command, Targets, measure, print_table, use_two_cores
from stream_runs import CHECKPOINTS, Run, leanest_flink, require_same, run

QUERIES = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "11", "12"]
SOURCE = "source"  # It is run as a query is, but no target counts it.
BY_HAND = ["1", "5", "8", "11"]
KEEPS_EVERY_KEY = ["6", "12"]
INTERVAL = "250ms"
SAVING = [f"--checkpoint_dir={CHECKPOINTS}", f"--checkpoint_interval={INTERVAL}"]


@dataclass(frozen=True)
class Form:
    """How thorough the benchmark is."""

    parts: list[str]
    seconds: float  # Our runs last about this long, which sets the number of events for all.
    fewest_checkpoints: int
    pairs: int
    ample_heap: str
    smaller_heaps: list[str]


FULL = Form(
    parts=["loops", "direct", "sliding", "scaling", "renoir", "flink"],
    seconds=1.8,
    fewest_checkpoints=5,
    pairs=7,
    ample_heap="2g",
    smaller_heaps=["128m", "256m", "512m", "1g"],
)
QUICK = Form(
    parts=["sliding", "renoir", "flink"],
    seconds=0.5,
    fewest_checkpoints=1,
    pairs=3,
    ample_heap="512m",
    smaller_heaps=[],
)


def pairs_of_runs(first: Command, second: Command, count: int) -> list[tuple[Run, Run]]:
    """In order of the first's rate over the second's. They take turns, so that a slow spell falls on both."""
    return sorted(((run(first), run(second)) for _ in range(count)), key=lambda pair: pair[0].rate / pair[1].rate)


def median_pair(first: Command, second: Command, count: int) -> tuple[Run, Run]:
    return pairs_of_runs(first, second, count)[count // 2]


def millrace(query: str, events: int, *flags: str) -> Command:
    return [BIN / "core" / "nexmark", f"--query={query}", f"--events={events}", *flags]


def enough_events(form: Form, query: str, *flags: str) -> int:
    events = 2_000_000
    while (trial := run(millrace(query, events, *flags))).seconds < form.seconds * 0.9:
        events = math.ceil(trial.rate * form.seconds / 1e6) * 1_000_000
    return events


def flink(query: str, events: int, heap: str) -> Command:
    warm_up = max(events // 4, 5_000_000)
    return [*flink_command("Nexmark", heap), query, str(events), str(warm_up), str(CORES), CHECKPOINTS, INTERVAL]


def comparison_header(peer: str) -> list[str]:
    rates = ["Millrace, million/s", f"{peer}, million/s", "Ratio"]
    return ["Query", "Million events", *rates, "Millrace, MB", f"{peer}, MB"]


def comparison_row(query: str, events: int, ours: Run, theirs: Run) -> list[str]:
    rates = [f"{ours.rate / 1e6:.1f}", f"{theirs.rate / 1e6:.1f}", f"{ours.rate / theirs.rate:.2f}"]
    row = [query, f"{events / 1e6:.0f}", *rates, f"{ours.megabytes:.0f}", f"{theirs.megabytes:.0f}"]
    print(*row, file=sys.stderr)
    return row


def against_flink(targets: Targets, form: Form, queries: list[str], chart: Path) -> None:
    rows, runs = [], {}
    for query in [SOURCE, *queries]:
        events = enough_events(form, query, "--replay", *SAVING)
        ours = run(millrace(query, events, "--replay", *SAVING), 3)
        heap, leanest, best = leanest_flink(
            functools.partial(flink, query, events), form.ample_heap, form.smaller_heaps
        )
        require_same(f"query {query}", ours, leanest)
        runs[query] = ours, replace(leanest, rate=best)
        rows.append([*comparison_row(query, events, *runs[query]), heap])
    print_table([*comparison_header("Flink"), "Flink's heap"], rows)
    del runs[SOURCE]
    if form == FULL and queries == QUERIES:
        rates = {f"Query {query}": (ours.rate / 1e6, theirs.rate / 1e6) for query, (ours, theirs) in runs.items()}
        draw_pairs(chart, "Nexmark on two cores, in million events a second", ("Millrace", "Flink"), rates)
    ratios = [ours.rate / theirs.rate for ours, theirs in runs.values()]
    shares = [ours.megabytes / theirs.megabytes for ours, theirs in runs.values()]
    checkpoints = [each.checkpoints for pair in runs.values() for each in pair]
    targets.at_least("Throughput over Flink's, geometric mean", statistics.geometric_mean(ratios), 7)
    targets.at_least("Throughput over Flink's, least", min(ratios), 3)
    targets.at_most("Memory over Flink's, geometric mean", statistics.geometric_mean(shares), 0.2)
    targets.at_most("Memory over Flink's, most", max(shares), 0.2)
    targets.at_least("Checkpoints in a run, fewest", min(checkpoints), form.fewest_checkpoints)


def build_renoir() -> Path:
    manifest, folder = ROOT / "bench" / "renoir" / "Cargo.toml", WORK / "renoir"
    measure(["cargo", "build", "--release", "--quiet", "--manifest-path", manifest, "--target-dir", folder])
    return folder / "release" / "nexmark"


def against_renoir(targets: Targets, form: Form, queries: list[str]) -> None:
    """Renoir has no checkpoints, so ours are off too."""
    renoir = build_renoir()
    rows, ratios = [], {}
    for query in [SOURCE, *queries]:
        events = enough_events(form, query, "--replay")
        peer: Command = [renoir, query, str(events), str(CORES)]
        ours, theirs = median_pair(millrace(query, events, "--replay"), peer, form.pairs)
        require_same(f"query {query} on Renoir", ours, theirs)
        ratios[query] = ours.rate / theirs.rate
        rows.append(comparison_row(query, events, ours, theirs))
    print_table(comparison_header("Renoir"), rows)
    del ratios[SOURCE]
    targets.at_least("Throughput over Renoir's, geometric mean", statistics.geometric_mean(ratios.values()), 1.5)


def against_loops(targets: Targets, form: Form) -> None:
    events = 100_000_000
    generator = run([BIN / "nexmark_loop", "generator", str(events)])
    print(f"\nThe generator alone makes {generator.rate / 1e6:.0f} million events a second.")
    for query in BY_HAND:
        loop, ours = median_pair(
            [BIN / "nexmark_loop", query, str(events)], millrace(query, events, *SAVING), form.pairs
        )
        require_same(f"query {query} by hand", ours, loop)
        targets.at_most(f"Query {query}, time over the loop's", loop.rate / ours.rate, 2)


def against_direct_runner() -> None:
    events = 100_000
    runner = f"org.apache.beam:beam-runners-direct-java:{BEAM_VERSION}"
    libraries = jars(f"beam-direct-{BEAM_VERSION}", runner, f"org.apache.beam:beam-sdks-java-core:{BEAM_VERSION}")
    classes = WORK / "beam-classes"
    sources = [SOURCES / "NexmarkEvents.java", Path(__file__).with_name("BeamDirect.java")]
    measure(["javac", "-proc:none", "-nowarn", "-cp", libraries, "-d", classes, *sources])
    rows = []
    for query in ("1", "5"):
        theirs = run(
            [
                "java",
                "-XX:+UseParallelGC",
                "-cp",
                f"{classes}:{libraries}",
                "BeamDirect",
                query,
                str(events),
                str(CORES),
            ]
        )
        ours = run(millrace(query, events), 3)
        require_same(f"query {query} on the DirectRunner", ours, theirs)
        rows.append([query, f"{ours.rate / 1e3:.0f}", f"{theirs.rate / 1e3:.0f}"])
    print_table(["Query", "Millrace, thousand/s", "DirectRunner, thousand/s"], rows)


def sliding(targets: Targets, form: Form) -> None:
    command: Command = [BIN / "sliding_sum", "--events=40000000"]
    short, long = pairs_of_runs([*command, "--slide=100ms"], [*command, "--slide=5s"], form.pairs)[0]
    targets.at_least("Sliding sum, rate at 100 ms over rate at 5 s, least", short.rate / long.rate, 0.5)


def scaling(targets: Targets, queries: list[str]) -> None:
    rows, slowdowns, growths = [], [], []
    for query in (query for query in queries if query not in KEEPS_EVERY_KEY):
        # Query 3 keeps 600 s of events, and the smaller run must be well past that.
        events = 30_000_000 if query == "3" else 6_000_000
        small, large = run(millrace(query, events, *SAVING), 3), run(millrace(query, 10 * events, *SAVING))
        slowdowns.append(10 * small.rate / large.rate)
        growths.append(large.megabytes / small.megabytes)
        rows.append([query, f"{slowdowns[-1]:.1f}", f"{small.megabytes:.0f}", f"{large.megabytes:.0f}"])
    print_table(["Query", "Time for ten times the events", "MB before", "MB after"], rows)
    targets.at_most("Time for ten times the events, most", max(slowdowns), 11)
    targets.at_most("Memory for ten times the events, most", max(growths), 1.25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer parts, events and runs, and one size of heap")
    parser.add_argument("--only", choices=FULL.parts, nargs="+")
    parser.add_argument("--queries", choices=QUERIES, nargs="+", default=QUERIES)
    parser.add_argument("--chart", type=Path, default=ROOT / "docs" / "nexmark.svg")
    args = parser.parse_args()
    form = QUICK if args.quick else FULL
    parts = args.only or form.parts
    use_two_cores()
    targets = Targets()
    if "loops" in parts:
        against_loops(targets, form)
    if "direct" in parts:
        against_direct_runner()
    if "sliding" in parts:
        sliding(targets, form)
    if "scaling" in parts:
        scaling(targets, args.queries)
    if "renoir" in parts:
        against_renoir(targets, form, args.queries)
    if "flink" in parts:
        against_flink(targets, form, args.queries, args.chart)
    targets.report()


if __name__ == "__main__":
    main()
