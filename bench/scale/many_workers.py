"""Word count and Nexmark on many workers: their CPU time, their speed, and the time spent inside locks."""

import functools
import math
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from scale_setup import SCRATCH, Setup, clear_scratch

from corpus import checksum_of_lines, dictionary_text, text_file
from downloads import cached
from harness import CORES, WORK, Command, Measurement, measure, print_table, use_two_cores

WORD_COUNT = "wordcount"
JOBS = [WORD_COUNT, *(f"q{query}" for query in (0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 12))]
MANY = 64
CPU_SECONDS = 2.0  # A query gets as many events as take this long.
KNOWN_PERCENT = 2  # This much of known_lock_share's work is inside its lock.


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class HottestLock:
    seconds: float
    holds: int
    place: str


class Job:
    """A program with a fixed input, whose result must be the same in every run."""

    def __init__(self, name: str, command: Command) -> None:
        self.name, self._command = name, command
        self._checksum: str | None = None

    def run(self, workers: int, prefix: Command = ()) -> Measurement:
        shutil.rmtree(SCRATCH / "output", ignore_errors=True)
        run = measure([*prefix, *self._command, f"--workers={workers}"])
        if self.name == WORD_COUNT:
            checksum = checksum_of_lines(SCRATCH / "output")
        else:
            checksum = next(field for field in run.output.split() if field.startswith("checksum="))
        self._checksum = self._checksum or checksum
        if checksum != self._checksum:
            sys.exit(f"{self.name} has another result on {workers} workers")
        return run

    def costs(self, worker_counts: list[int], rounds: int) -> list[Cost]:
        """The medians. The counts take turns, so that a slow spell of the machine falls on all alike."""
        runs = zip(*([self.run(workers) for workers in worker_counts] for _ in range(rounds)), strict=True)
        return [
            Cost(statistics.median(run.seconds for run in each), statistics.median(run.cpu_seconds for run in each))
            for each in runs
        ]


@functools.cache
def make_job(name: str, programs: Path, size: float) -> Job:
    """`size` is 1 for the full size."""
    if name == WORD_COUNT:
        text = text_file() if size >= 1 else cached(WORK / "gcide-once.txt", lambda p: p.write_bytes(dictionary_text()))
        return Job(name, [programs / "core" / "wordcount", f"--input={text}", f"--output={SCRATCH}/output/counts"])
    command: Command = [programs / "core" / "nexmark", f"--query={name.removeprefix('q')}"]
    trial_events = 4_000_000
    trial = measure([*command, f"--events={trial_events}", f"--workers={CORES}"])
    millions = math.ceil(trial_events * size * CPU_SECONDS / trial.cpu_seconds / 1e6)
    return Job(name, [*command, f"--events={millions * 1_000_000}"])


def jobs_of(setup: Setup, size: float = 1) -> list[Job]:
    clear_scratch()
    return [make_job(name, setup.programs, size / setup.divisor) for name in setup.jobs]


def workers(setup: Setup) -> None:
    rows, speedups = [], {}
    for job in jobs_of(setup):
        one, two, many = job.costs([1, CORES, MANY], setup.rounds)
        speedups[job.name] = one.seconds / two.seconds
        overhead = many.cpu_seconds / two.cpu_seconds
        figures = [one.seconds, two.seconds, speedups[job.name], two.cpu_seconds, many.cpu_seconds, overhead]
        rows.append([job.name, *(f"{figure:.2f}" for figure in figures)])
        setup.targets.at_most(f"CPU of {MANY} workers over that of two, {job.name}", overhead, 1.3)
    print_table(["Job", "1 worker, s", "2 workers, s", "Speed-up", "2, CPU s", f"{MANY}, CPU s", "Ratio"], rows)
    for name, speedup in speedups.items():
        setup.targets.at_least(f"Speed of two workers over one's, {name}", speedup, 1.85)


def ceiling(setup: Setup) -> None:
    """Two processes of one worker share nothing but the machine, so two workers can be expected to gain no more."""
    side_by_side = ["sh", "-c", '"$@" >/dev/null & "$@"; wait', "sh"]
    rows = []
    for job in jobs_of(setup):
        # Two word counts would write to the same files.
        if job.name == WORD_COUNT:
            continue
        runs = [(job.run(1), job.run(CORES), job.run(1, side_by_side)) for _ in range(setup.rounds)]
        one, two, both = (statistics.median(run.seconds for run in each) for each in zip(*runs, strict=True))
        rows.append([job.name, f"{one / two:.2f}", f"{2 * one / both:.2f}"])
    print_table(["Speed over one worker's", "Two workers", "Two processes"], rows)


def curve(setup: Setup) -> None:
    cores = len(setup.cores)
    if cores <= CORES:
        print(f"\nThe curve of speed by workers needs more than {CORES} cores.")
        return
    counts = [*(2**power for power in range((cores - 1).bit_length())), cores]
    # The input grows with the machine, so that the fastest run is not all start-up.
    jobs = jobs_of(setup, math.sqrt(cores / CORES))
    os.sched_setaffinity(0, setup.cores)
    rows = []
    for job in jobs:
        costs = job.costs(counts, setup.rounds)
        rows.append([job.name, *(f"{costs[0].seconds / cost.seconds:.2f}" for cost in costs)])
    use_two_cores()
    print_table(["Speed-up by workers", *map(str, counts)], rows)


def lock_timer(setup: Setup) -> Command:
    """The start of a command line that times a program's locks."""
    return ["env", f"LD_PRELOAD={setup.programs / 'liblock_timer.so'}", f"LOCK_TIMER_REPORT={SCRATCH / 'locks'}"]


def hottest_lock() -> HottestLock:
    """Reads the lock timer's last report. The allocator's mutexes are not job-wide: it has some for each core."""
    lines = [line.split(maxsplit=3) for line in (SCRATCH / "locks").read_text().splitlines()]
    (SCRATCH / "locks").unlink()
    own = [fields for fields in lines if "jemalloc" not in fields[3]]
    nanoseconds, holds, offset, module = max(own, key=lambda fields: int(fields[0]))
    place = f"{Path(module).name}+{offset}"
    if shutil.which("addr2line"):
        command = ["addr2line", "--functions", "--demangle", f"--exe={module}", offset]
        function = subprocess.run(command, capture_output=True, text=True, check=False).stdout.partition("\n")[0]
        place = function.replace("(anonymous namespace)::", "").partition("(")[0].removeprefix("millrace::") or place
    return HottestLock(int(nanoseconds) / 1e9, int(holds), place)


def check_lock_timer(setup: Setup) -> None:
    program = setup.programs / "known_lock_share"
    measure([*lock_timer(setup), program])
    percent = 100 * hottest_lock().seconds / measure([program]).cpu_seconds
    print(f"\nOf a program with {KNOWN_PERCENT}% of its work inside a lock, the lock timer finds {percent:.2f}%.")
    if not math.isclose(percent, KNOWN_PERCENT, rel_tol=0.25):
        sys.exit("the lock timer is not to be trusted on this machine")


def locks(setup: Setup) -> None:
    jobs = jobs_of(setup)
    check_lock_timer(setup)
    rows, percents = [], []
    for job in jobs:
        # Timing the locks costs CPU, which would make their share seem smaller.
        cpu_seconds = job.run(MANY).cpu_seconds
        job.run(MANY, lock_timer(setup))
        lock = hottest_lock()
        percents.append(100 * lock.seconds / cpu_seconds)
        rows.append(
            [job.name, f"{percents[-1]:.3f}", str(lock.holds), f"{1e9 * lock.seconds / lock.holds:.0f}", lock.place]
        )
    print_table([f"Hottest mutex on {MANY} workers", "Percent of CPU", "Holds", "Mean ns", "First taken in"], rows)
    setup.targets.at_most("Time inside the hottest mutex, percent of CPU, most", max(percents), 0.5)
