"""Everyday batch jobs beside DuckDB and Polars, with their results compared."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from batch_jobs import ALL_JOBS, JOBS, Job
from workload import FOLDER, OURS, PEERS, Workload

from harness import ROOT, Measurement, Targets, measure, print_table, use_two_cores
from startup.run import compile_command

MEAN_LIMITS = {"DuckDB": 0.6, "Polars": 0.8}
LEAST_MEMORY_LIMIT = 16 * 1024  # Millrace refuses less.


@dataclass(frozen=True)
class Setup:
    jobs: list[Job]
    peers: list[str]
    size: float
    rounds: int
    shows_cpu: bool
    scratch: Path
    targets: Targets

    def workload(self, job: Job, times_the_size: float = 1) -> Workload:
        print(f"{job.name} at size {self.size * times_the_size:g}", file=sys.stderr)
        return Workload(job, self.size * times_the_size, self.scratch)


def summary(runs: Sequence[Measurement]) -> Measurement:
    """The median times and the highest peak."""
    return Measurement(
        seconds=statistics.median(run.seconds for run in runs),
        cpu_seconds=statistics.median(run.cpu_seconds for run in runs),
        peak_megabytes=max(run.peak_megabytes for run in runs),
        output="",
    )


def take_turns(entrants: Sequence[tuple[Workload, str]], rounds: int) -> list[Measurement]:
    """Runs each workload in its engine in turn, so that a slow spell hits all alike. The first round is checked."""
    runs = [[workload.run(engine, check=number == 0) for workload, engine in entrants] for number in range(rounds)]
    return [summary(column) for column in zip(*runs, strict=True)]


def print_speeds(setup: Setup, results: dict[Job, dict[str, Measurement]], unit: str) -> None:
    """The unit is "s" or "CPU s"."""
    engines = [OURS, *setup.peers]
    header = ["Job", "Group", *(f"{engine} {unit}" for engine in engines), *(f"Over {peer}" for peer in setup.peers)]
    rows = []
    for job, runs in results.items():
        times = [runs[engine].seconds if unit == "s" else runs[engine].cpu_seconds for engine in engines]
        ratios = [times[0] / theirs for theirs in times[1:]]
        peaks = ", ".join(f"{runs[engine].peak_megabytes:.0f}" for engine in engines)
        rows.append([job.name, job.group, *(f"{figure:.2f}" for figure in times + ratios), peaks])
    print_table([*header, "Peak MB"], rows)


def add_speed_targets(setup: Setup, results: dict[Job, dict[str, Measurement]]) -> None:
    for peer in setup.peers:
        ratios = {job: runs[OURS].seconds / runs[peer].seconds for job, runs in results.items()}
        late = [ratio for job, ratio in ratios.items() if job.group == "late"]
        for group, members in {"all jobs": list(ratios.values()), "the late jobs": late}.items():
            if members:
                mean = statistics.geometric_mean(members)
                setup.targets.at_most(f"Time over {peer}'s, geometric mean of {group}", mean, MEAN_LIMITS[peer])
        if peer == "DuckDB":
            worst = max(ratios, key=ratios.__getitem__)
            setup.targets.at_most(f"Time over DuckDB's, worst job ({worst.name})", ratios[worst], 1.5)


def speed(setup: Setup) -> None:
    engines, results = [OURS, *setup.peers], {}
    for job in setup.jobs:
        workload = setup.workload(job)
        medians = take_turns([(workload, engine) for engine in engines], setup.rounds)
        results[job] = dict(zip(engines, medians, strict=True))
    print_speeds(setup, results, "s")
    if setup.shows_cpu:
        print_speeds(setup, results, "CPU s")
    add_speed_targets(setup, results)


def memory(setup: Setup) -> None:
    rows = []
    for job in setup.jobs:
        workload = setup.workload(job)
        limit = max(workload.input_bytes // 4, LEAST_MEMORY_LIMIT)
        run = workload.run(OURS, check=True, flags=[f"--memory_limit={limit}"])
        megabytes = (workload.input_bytes / 1e6, limit / 1e6, run.peak_megabytes)
        rows.append([job.name, *(f"{each:.0f}" for each in megabytes), f"{run.seconds:.2f}"])
    print_table(["Job", "Input MB", "Limit MB", "Peak MB", "Seconds"], rows)


def scale(setup: Setup) -> None:
    rows, ratios = [], {}
    for job in setup.jobs:
        small, large = take_turns([(setup.workload(job, times), OURS) for times in (0.2, 2)], setup.rounds)
        ratios[job.name] = large.seconds / small.seconds
        rows.append([job.name, *(f"{figure:.2f}" for figure in (small.seconds, large.seconds, ratios[job.name]))])
    print_table(["Job", "A fifth of the size, s", "Twice the size, s", "Ratio"], rows)
    worst = max(ratios, key=ratios.__getitem__)
    setup.targets.at_most(f"Time for ten times the size, worst job ({worst})", ratios[worst], 13)


def compile_time(setup: Setup) -> None:
    wordcount = compile_command()
    source = Path(__file__).with_name("tpch") / "q1_q3_q5.cpp"
    queries = [source if str(word).endswith("/wordcount.cpp") else word for word in wordcount]
    runs = [(measure(wordcount), measure([*queries, f"-I{Path(__file__).parent}"])) for _ in range(setup.rounds)]
    short, long = (summary(column) for column in zip(*runs, strict=True))
    compiled = {"Word count": short, "TPC-H queries 1, 3 and 5": long}
    rows = [[name, f"{run.seconds:.1f}", f"{run.cpu_seconds:.1f}"] for name, run in compiled.items()]
    print_table(["Compiling", "Seconds", "CPU seconds"], rows)
    setup.targets.at_most("Time to compile three TPC-H queries over word count's", long.seconds / short.seconds, 3)


PARTS: dict[str, Callable[[Setup], None]] = {"speed": speed, "memory": memory, "scale": scale, "compile": compile_time}


def parse_arguments() -> argparse.Namespace:
    names = [*JOBS, *sorted({job.family for job in ALL_JOBS}), *sorted({job.group for job in ALL_JOBS})]
    parser = argparse.ArgumentParser(prog="./dev bench batch", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="by default, all")
    parser.add_argument("--jobs", nargs="+", choices=names, metavar="NAME", help=f"any of {', '.join(names)}")
    parser.add_argument("--rounds", type=int, default=3, help="of the runs whose times are compared")
    parser.add_argument("--size", type=float, default=1, help="of the data, as a multiple of the usual")
    parser.add_argument("--no-peers", action="store_true", help="time only Millrace; its results are still checked")
    parser.add_argument("--cpu", action="store_true", help="print the speeds in CPU seconds too")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.size <= 0:
        parser.error("--rounds and --size must be positive")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    parts = [name for name in PARTS if name in arguments.parts or not arguments.parts]
    jobs = [job for job in ALL_JOBS if not arguments.jobs or {job.name, job.family, job.group} & set(arguments.jobs)]
    if parts != ["compile"]:
        programs = sorted({f"batch_{job.family}" for job in jobs})
        if subprocess.run([ROOT / "dev", "build", *programs], check=False).returncode != 0:
            sys.exit("the jobs do not build")
    use_two_cores()
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=FOLDER) as scratch:
        setup = Setup(
            jobs=jobs,
            peers=[] if arguments.no_peers else list(PEERS),
            size=arguments.size,
            rounds=arguments.rounds,
            shows_cpu=arguments.cpu,
            scratch=Path(scratch),
            targets=Targets(),
        )
        for name in parts:
            PARTS[name](setup)
    setup.targets.report()


if __name__ == "__main__":
    main()
