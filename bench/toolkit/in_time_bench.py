"""The interval join and the pattern beside Flink's intervalJoin and FlinkCEP. All take a checkpoint every 5 s."""

import functools

from flink_peer import flink_command
from harness import BIN, CORES, Command, Targets, print_table
from stream_runs import CHECKPOINTS, leanest_flink, require_same
from stream_runs import run as run_stream

EVENTS = 5_000_000
OUR_EVENTS = 20_000_000  # With as few as Flink has, we would finish before our first checkpoint.
WARM_UP_EVENTS = 1_500_000
INTERVAL = "5s"
AMPLE_HEAP, SMALLER_HEAPS = "2g", ["256m", "512m", "1g"]


def millrace(job: str, events: int) -> Command:
    saving = [f"--checkpoint_dir={CHECKPOINTS}", f"--checkpoint_interval={INTERVAL}"]
    return [BIN / "toolkit_in_time", f"--events={events}", *saving, *(["--pattern"] if job == "pattern" else [])]


def flink(job: str, heap: str) -> Command:
    return [*flink_command("InTime", heap), job, str(EVENTS), str(WARM_UP_EVENTS), str(CORES), CHECKPOINTS, INTERVAL]


def run(targets: Targets) -> None:
    rows = []
    for job in ("join", "pattern"):
        ours, longer = run_stream(millrace(job, OUR_EVENTS)), run_stream(millrace(job, 10 * OUR_EVENTS))
        heap, leanest, best = leanest_flink(functools.partial(flink, job), AMPLE_HEAP, SMALLER_HEAPS)
        require_same(f"the {job}", run_stream(millrace(job, EVENTS)), leanest)
        rates = [f"{rate / 1e6:.2f}" for rate in (ours.rate, longer.rate, best)]
        rows.append([job, *rates, *(f"{each.megabytes:.0f}" for each in (ours, longer, leanest)), heap])
        targets.at_least(f"The {job}'s throughput over Flink's", ours.rate / best, 5)
        targets.at_most(f"The {job}'s memory over Flink's", ours.megabytes / leanest.megabytes, 0.2)
        targets.at_most(f"The {job}'s memory at ten times the events", longer.megabytes / ours.megabytes, 1.3)
    header = ["Job", "Million/s", "At ten times", "Flink, million/s", "MB", "At ten times", "Flink, MB", "Flink's heap"]
    print_table(header, rows)
