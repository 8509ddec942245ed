"""Runs jobs on the local Flink cluster, and asks it how long they took."""

import functools
import subprocess
import sys
from pathlib import Path

import downloads
from clusters import FLINK_MASTER, JAVA, REST_PORT, flink_says
from flink_peer import SOURCES
from harness import WORK, Command, measure

# Each of the two task managers has one, as the machine has two cores.
SLOTS = 2
ON_FLINK = [
    *("--runner=flink", f"--flink_master={FLINK_MASTER}", f"--parallelism={SLOTS}"),
    f"--flink_jars={downloads.flink_jars()}",
]


@functools.cache
def java_jar() -> Path:
    classes, jar = WORK / "cluster-classes", WORK / "cluster-peers.jar"
    mains = [SOURCES / "WordCount.java", SOURCES / "NexmarkOnCluster.java"]
    measure(["javac", "-proc:none", "-nowarn", "-cp", downloads.flink(), "-sourcepath", SOURCES, "-d", classes, *mains])
    measure(["jar", "--create", f"--file={jar}", "-C", classes, "."])
    return jar


def java_job(main_class: str, *arguments: str | Path, combines: bool = False) -> Command:
    java = [*JAVA, f"-Dcombines={combines}", "-cp", f"{java_jar()}:{downloads.flink()}"]
    return [*java, main_class, *arguments, str(REST_PORT), java_jar()]


def run_job(command: Command) -> str:
    """Returns what it printed, or exits."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stderr[-5000:]}\n{command[0]} failed")
    return done.stdout


def last_job_seconds() -> float:
    return float(max(flink_says("jobs/overview")["jobs"], key=lambda job: job["start-time"])["duration"] / 1000)
