"""Nexmark's queries as streams on the cluster: ours, and Flink's own Java."""

import statistics
import sys

from flink_cluster import ON_FLINK, SLOTS, java_job, last_job_seconds, run_job

from harness import BIN, Command, Targets, print_table

QUERIES = ("3", "5", "8")


def job_seconds(query: str, events: int) -> list[float]:
    """Ours, and then Java's. Ours would never end with checkpoints, so neither takes any. Exits if results differ."""
    ours: Command = [BIN / "nexmark", f"--query={query}", f"--events={events}", "--replay", "--streaming"]
    commands = [
        [*ours, *ON_FLINK, "--runner_option=checkpointing_interval=-1"],
        java_job("NexmarkOnCluster", query, str(events), str(SLOTS)),
    ]
    results, seconds = set(), []
    for command in commands:
        results.add(run_job(command).split("results=")[1].splitlines()[0])
        seconds.append(last_job_seconds())
    if len(results) != 1:
        sys.exit(f"the results of query {query} differ: {results}")
    return seconds


def compare(targets: Targets, events: int, rounds: int) -> None:
    rows, ratios = [], []
    for query in QUERIES:
        job_seconds(query, events // 10)  # This warms the cluster up.
        runs = [job_seconds(query, events) for _ in range(rounds)]
        ours, java = (statistics.median(each) for each in zip(*runs, strict=True))
        ratios.append(java / ours)
        rows.append([query, f"{ours:.1f}", f"{java:.1f}", f"{ratios[-1]:.2f}"])
    print_table([f"Query, {events:,} events", "Our job's seconds", "Java's", "Java's over ours"], rows)
    targets.at_least("Java's time over ours in Nexmark, geometric mean", statistics.geometric_mean(ratios), 1)
