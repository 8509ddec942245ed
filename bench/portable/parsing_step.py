"""A Beam Python pipeline on Prism, with its parsing step in Python and then in C++."""

import json
import os
import random
import statistics
import sys
import tempfile
from functools import reduce
from operator import xor
from pathlib import Path

import downloads
from harness import BIN, ROOT, WORK, Targets, measure, print_table
from servers import Servers, free_port, is_listening

# Python and the runner spend time on each element and each byte that crosses to C++, whatever is done there. So the
# gain depends on how much crosses, and the table shows the range. An input is its fixes in a message, and its messages.
LONG_MESSAGES = (60, 100_000)
SHORT_MESSAGES = (1, 300_000)
STEPS = {"python": "Python", "cpp_reads": "C++ reads and parses", "cpp_parses": "Python reads, and C++ parses"}


def fetch() -> None:
    """Call this before leaving the network."""
    downloads.prism()
    downloads.beam_python()


def write_messages(path: Path, sentences: int, messages: int) -> None:
    chance = random.Random(1)

    def sentence() -> str:
        place = f"{chance.randrange(90):02}{chance.uniform(0, 59):07.4f},{chance.choice('NS')},"
        place += f"{chance.randrange(180):03}{chance.uniform(0, 59):07.4f},{chance.choice('EW')}"
        body = f"GPRMC,123519.00,{chance.choice('AAAAAAAV')},{place},{chance.uniform(0, 70):05.1f},084.4,230326,,,A"
        damage = chance.random() < 0.01
        return f"${body}*{reduce(xor, body.encode()) ^ damage:02X}"

    pool = [sentence() for _ in range(100_000)]
    with path.open("w") as file:
        for _ in range(messages):
            file.write(";".join([f"van-{chance.randrange(2000)}", *chance.choices(pool, k=sentences)]) + "\n")


def run_pipeline(source: Path, step: str) -> tuple[dict[str, float], list[str]]:
    """Returns what it spent, which includes the runner's processor time, and its sorted output."""
    before = os.times()
    with tempfile.TemporaryDirectory() as folder:
        # Prism keeps the data of its past jobs, so each run has its own.
        with Servers(Path(folder)) as servers:
            port = free_port()
            servers.start("prism", [downloads.prism(), f"--job_port={port}", "--serve_http=false"])
            servers.wait_until("Prism", lambda: is_listening(port))
            flags = [f"--input={source}", f"--output={folder}/totals", f"--step={step}"]
            flags += [f"--program={BIN / 'gps_transforms'}"]
            flags += ["--runner=PortableRunner", f"--job_endpoint=localhost:{port}", "--environment_type=LOOPBACK"]
            python = ["env", f"PYTHONPATH={ROOT / 'python'}", str(downloads.beam_python() / "python3")]
            pipeline = measure([*python, Path(__file__).with_name("beam_parsing.py"), *flags])
        lines = sorted(line for path in Path(folder).glob("totals-*") for line in path.read_text().splitlines())
    after = os.times()
    spent: dict[str, float] = json.loads(pipeline.output)
    spent["cpu"] += sum(after[2:4]) - sum(before[2:4]) - pipeline.cpu_seconds
    return spent, lines


def median_costs(size: tuple[int, int], rounds: int) -> dict[str, tuple[float, float]]:
    """The seconds and the processor seconds with each kind of step. Exits unless all the outputs are the same."""
    source = downloads.cached(WORK / "gps-{}x{}.txt".format(*size), lambda path: write_messages(path, *size))
    runs = [{step: run_pipeline(source, step) for step in STEPS} for _ in range(rounds)]
    expected = runs[0]["python"][1]
    if not expected or any(lines != expected for run in runs for _, lines in run.values()):
        sys.exit("the parsing step gives other results in C++ than in Python")

    def median(step: str, figure: str) -> float:
        return statistics.median(run[step][0][figure] for run in runs)

    return {step: (median(step, "seconds"), median(step, "cpu")) for step in STEPS}


def compare_parsing(targets: Targets, rounds: int) -> None:
    """Prints a table, and adds its targets. Prism listens on every interface, so call `leave_network` first."""
    rows = []
    for size in (LONG_MESSAGES, SHORT_MESSAGES):
        costs = median_costs(size, rounds)
        for step, (seconds, cpu) in costs.items():
            gain, cpu_gain = costs["python"][0] / seconds, costs["python"][1] / cpu
            figures = (f"{each:.1f}" for each in (seconds, gain, cpu, cpu_gain))
            rows.append([str(size[0]), STEPS[step], *figures])
            if (size, step) == (LONG_MESSAGES, "cpp_reads"):
                targets.at_least("Python's time over that with a C++ step that reads and parses", gain, 5)
                # Python's workers share one core, so this shows that the gain does not come from the second.
                targets.at_least("The same, in processor time", cpu_gain, 5)
    print_table(["Fixes in a message", "The step, on Prism", "Seconds", "Gain", "Processor seconds", "Gain"], rows)
