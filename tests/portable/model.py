"""The cases of model_suite: which run where, and the table that says so."""

import json
import subprocess

from clusters import BIN

BOUNDED, UNBOUNDED, SCRIPTED = range(3)
RUNNERS = {
    "prism": ("Prism", ["--runner=prism"]),
    "flink_batch": ("Flink, batch", ["--runner=flink"]),
    "flink_streaming": ("Flink, streaming", ["--runner=flink", "--streaming"]),
    "spark": ("Spark", ["--runner=spark"]),
}


def cases():
    listing = subprocess.run([BIN / "model_suite"], capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in listing.splitlines()]


def applies(case, runner):
    """Flink has no batch mode for an unbounded pipeline."""
    return runner != "flink_batch" or case["kind"] == BOUNDED


def limit(case, runner):
    return case["limits"].get(runner, case["limits"].get("cluster"))


def runnable(runner, *kinds):
    return [c["name"] for c in cases() if c["kind"] in kinds and applies(c, runner) and not limit(c, runner)]


def table():
    def cell(case, runner):
        return "" if not applies(case, runner) else "refused" if limit(case, runner) else "yes"

    rows = [["", *(title for title, _ in RUNNERS.values())]]
    rows += [[case["feature"], *(cell(case, runner) for runner in RUNNERS)] for case in cases()]
    lines = [f"| {' | '.join(row)} |".replace("  ", " ") for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])
