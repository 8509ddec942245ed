"""Many workers, many stages, slow steps and state far larger than memory."""

import argparse
import os
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path

from beyond_memory import backlog, one_key, sessions, side_input
from checkpoint_latency import large_latency, latency
from many_workers import JOBS, ceiling, curve, locks, workers
from scale_setup import SCRATCH, Setup, clear_scratch
from slow_steps import slow_steps

from harness import BIN, Command, Targets, measure, print_table, use_two_cores

CHAINS = {
    "reshuffles in a batch job": ["--kind=reshuffle"],
    "sums in a batch job": ["--kind=sum"],
    "sums in a stream": ["--kind=sum", "--stream"],
    "stateful steps in a stream": ["--kind=stateful", "--stream"],
}


def stages(setup: Setup) -> None:
    rows = []
    for name, flags in CHAINS.items():
        command: Command = [setup.programs / "many_stages", f"--windows={10 // setup.divisor}", *flags]
        rounds = [[measure([*command, f"--stages={count}"]) for count in (100, 1000)] for _ in range(setup.rounds)]
        short, long = (statistics.median(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
        rows.append([name, f"{short:.3f}", f"{long:.3f}", f"{rounds[0][1].peak_megabytes:.0f}"])
        setup.targets.at_most(f"Time of 1,000 stages over 100, {name}", long / short, 15)
    print_table(["Chain of", "100 stages, s", "1,000 stages, s", "Their peak, MB"], rows)


# The parts that measure memory come first, since a child's peak includes the highest that this process has reached.
PARTS: list[Callable[[Setup], None]] = [
    one_key,
    sessions,
    backlog,
    side_input,
    stages,
    workers,
    locks,
    ceiling,
    curve,
    latency,
    large_latency,
    slow_steps,
]


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(prog="./dev bench scale", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="by default, all")
    parser.add_argument("--tenth", action="store_true", help="run at a tenth of the sizes, for a quick look")
    parser.add_argument("--rounds", type=int, default=3, help="of the runs whose times are compared")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="for workers, locks, ceiling and curve")
    parser.add_argument("--programs", type=Path, default=BIN, help="the folder of another build's programs")
    arguments = parser.parse_args()
    setup = Setup(
        programs=arguments.programs.resolve(),
        divisor=10 if arguments.tenth else 1,
        rounds=arguments.rounds,
        jobs=arguments.jobs,
        cores=sorted(os.sched_getaffinity(0)),
        targets=Targets(),
    )
    use_two_cores()
    clear_scratch()
    for name, part in parts.items():
        if name in arguments.parts or not arguments.parts:
            part(setup)
    shutil.rmtree(SCRATCH)
    setup.targets.report()


if __name__ == "__main__":
    main()
