"""What a job that is left running costs: idle CPU, latency, checkpoints, growth, and state larger than memory."""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from flink_peer import flink_command
from harness import BIN, CORES, WORK, Command, Targets, measure, print_table, use_two_cores

SCRATCH = WORK / "streaming"
CHECKPOINTS = SCRATCH / "checkpoints"
EVERY_SECOND = [f"--checkpoint_dir={CHECKPOINTS}", "--checkpoint_interval=1s"]


@dataclass(frozen=True)
class Run:
    rate: float
    median_ms: float
    p99_ms: float
    checksum: str


def clear_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)
    os.sync()


def job_command(events: int, *flags: str) -> Command:
    clear_scratch()
    return [BIN / "streaming_job", f"--events={events}", f"--temp_location={SCRATCH}", *flags]


def run_job(events: int, *flags: str) -> Run:
    rate, median, p99, checksum = measure(job_command(events, *flags)).output.split()
    return Run(float(rate), float(median), float(p99), checksum)


def idle(targets: Targets) -> None:
    seconds = 20
    clear_scratch()
    flags = [f"--input={SCRATCH}/in/*", f"--output={SCRATCH}/out", "--watch", *EVERY_SECOND]
    with subprocess.Popen([BIN / "core" / "windowed_wordcount", *flags], stderr=subprocess.DEVNULL) as job:
        time.sleep(seconds)
        job.terminate()
        _, status, usage = os.wait4(job.pid, 0)
    if status != 0:
        sys.exit("the idle job failed")
    targets.at_most("Idle job, percent of a core", 100 * (usage.ru_utime + usage.ru_stime) / seconds, 1)


def load(targets: Targets) -> None:
    events = 40_000_000
    rounds = [(run_job(events), run_job(events, *EVERY_SECOND)) for _ in range(5)]
    plain, saving = (statistics.median(run.rate for run in runs) for runs in zip(*rounds, strict=True))
    half = f"--rate={plain / 2:.0f}"
    paced, paced_saving = run_job(events, half), run_job(events, half, *EVERY_SECOND)
    if len({run.checksum for pair in [*rounds, (paced, paced_saving)] for run in pair}) != 1:
        sys.exit("the runs' results differ")
    rows = [
        ["None", f"{plain / 1e6:.2f}", f"{paced.median_ms:.2f}", f"{paced.p99_ms:.2f}"],
        ["Every second", f"{saving / 1e6:.2f}", f"{paced_saving.median_ms:.2f}", f"{paced_saving.p99_ms:.2f}"],
    ]
    print_table(["Checkpoints", "Million events a second", "Median ms at half that", "99th percentile"], rows)
    targets.at_most("99th percentile latency at half load, ms", paced.p99_ms, 10)
    targets.at_most("The same with a checkpoint every second, ms", paced_saving.p99_ms, 5)
    targets.at_most("Throughput lost to checkpoints, percent", 100 * (1 - saving / plain), 10)


def folder_megabytes(folder: Path) -> float:
    total = 0
    for path in folder.glob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 1e6


def growth(targets: Targets) -> None:
    memory, saved = [], []
    with subprocess.Popen(job_command(100_000_000, *EVERY_SECOND), stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            pages = int(Path(f"/proc/{job.pid}/statm").read_text().split()[1])
            memory.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
            saved.append(folder_megabytes(CHECKPOINTS))
            time.sleep(0.05)
    if job.returncode != 0:
        sys.exit("the long job failed")
    rows = []
    for name, samples in [("Resident MB", memory), ("Checkpoint folder MB", saved)]:
        quarters = [statistics.mean(samples[len(samples) * i // 4 : len(samples) * (i + 1) // 4]) for i in range(4)]
        rows.append([name, *(f"{mean:.1f}" for mean in quarters)])
        targets.at_most(f"{name}, last quarter over second", quarters[3] / quarters[1], 1.2)
    print_table(["Mean over 100 million events", "First quarter", "Second", "Third", "Last"], rows)


def large_state(targets: Targets) -> None:
    keys = updates = str(5_000_000)
    flags = [f"--keys={keys}", f"--updates={updates}", "--memory_limit=500MB", f"--temp_location={SCRATCH}"]
    commands: dict[str, Command] = {
        "Millrace": [BIN / "large_state", *flags],
        "Flink with RocksDB": [*flink_command("LargeState", heap="1g"), keys, updates, SCRATCH, str(CORES)],
    }
    rows, rates, checksums = [], [], set()
    for name, command in commands.items():
        clear_scratch()
        run = measure(command)
        rate, checksum = run.output.split()
        rows.append([name, rate, f"{run.peak_megabytes:.0f}"])
        rates.append(float(rate))
        checksums.add(checksum)
    if len(checksums) != 1:
        sys.exit("Flink's result differs from ours")
    print_table(["5 GB of state", "Updates a second", "Peak resident MB"], rows)
    targets.at_least("Our update rate over Flink's", rates[0] / rates[1], 1)


def main() -> None:
    parts: dict[str, Callable[[Targets], None]] = {part.__name__: part for part in (idle, load, growth, large_state)}
    parser = argparse.ArgumentParser(prog="./dev bench streaming", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="by default, all")
    chosen = parser.parse_args().parts or parts
    use_two_cores()
    targets = Targets()
    for name in chosen:
        parts[name](targets)
    shutil.rmtree(SCRATCH)
    targets.report()


if __name__ == "__main__":
    main()
