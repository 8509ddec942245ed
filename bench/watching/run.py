"""What it costs to watch a job: with --quiet, which counts nothing, and with all that there is to see."""

import argparse
import contextlib
import http.client
import os
import pty
import resource
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from corpus import checksum_of_lines, text_file
from downloads import cached
from harness import BIN, WORK, Command, Targets, print_table, use_two_cores
from servers import free_port

OUTPUT = WORK / "output"


class Cost(NamedTuple):
    """The job's CPU time varies less than its elapsed time does on a busy machine."""

    elapsed: float
    cpu: float


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def poll(port: int, done: threading.Event, replies: list[int]) -> None:
    """Twice as often as the page does, and a scrape and both probes each time."""
    while not done.wait(0.5):
        for path in ("/status.json", "/metrics", "/healthz", "/readyz"):
            # The job may have ended.
            with (
                contextlib.suppress(OSError),
                contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as page,
            ):
                page.request("GET", path)
                replies.append(len(page.getresponse().read()))


def run(command: Command, is_watched: bool) -> tuple[Cost, str]:
    """The seconds that it took, and what it printed."""
    shutil.rmtree(OUTPUT, ignore_errors=True)
    port, done = free_port(), threading.Event()
    replies: list[int] = []
    poller = threading.Thread(target=poll, args=(port, done, replies))
    if is_watched:
        poller.start()
    ours, theirs = pty.openpty()
    flags = [f"--status_port={port}", "--status_shows_data", "--profile"] if is_watched else ["--quiet"]
    start, cpu_before = time.perf_counter(), cpu_seconds_of_children()
    with subprocess.Popen(
        [*command, *flags], stdout=subprocess.PIPE, stderr=theirs, text=True, env={**os.environ, "TERM": "xterm"}
    ) as job:
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):  # Once the job has ended.
            while drawn := os.read(ours, 1 << 16):
                screen += drawn
        printed = job.communicate()[0]
    cost = Cost(time.perf_counter() - start, cpu_seconds_of_children() - cpu_before)
    done.set()
    os.close(ours)
    if job.returncode != 0 or (is_watched and not (replies and b"elements/s" in screen)):
        sys.exit(f"it failed, or was not seen:\n{screen.decode()}")
    return cost, printed


def compare(command: Command, result_of: Callable[[str], object], rounds: int) -> list[Cost]:
    """For each round, the time watched over the time unwatched. Which goes first alternates."""
    ratios, results = [], set()
    for round_number in range(rounds):
        costs = {}
        for is_watched in (round_number % 2 == 0, round_number % 2 != 0):
            costs[is_watched], printed = run(command, is_watched)
            results.add(result_of(printed))
        ratios.append(Cost(costs[True].elapsed / costs[False].elapsed, costs[True].cpu / costs[False].cpu))
    if len(results) != 1:
        sys.exit(f"the results differ: {results}")
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench watching", description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    use_two_cores()
    text = text_file()
    # Each run must last well past the two seconds after which progress shows.
    thrice = WORK / "gcide-thrice"
    thrice.mkdir(exist_ok=True)
    for name in "abc":
        cached(thrice / name, lambda path: path.symlink_to(text))
    jobs: dict[str, tuple[Command, Callable[[str], object]]] = {
        "Word count": (
            [BIN / "core" / "wordcount", f"--input={thrice}/*", f"--output={OUTPUT}/counts"],
            lambda _: checksum_of_lines(OUTPUT),
        ),
        "Nexmark query 5": (
            [BIN / "core" / "nexmark", "--query=5", "--events=220000000"],
            lambda printed: printed.split()[-1],
        ),
        "A hot key and a distribution": ([BIN / "skewed_keys", "--events=150000000"], str.strip),
    }
    targets, rows = Targets(), []
    for name, (command, result_of) in jobs.items():
        ratios = compare(command, result_of, rounds)
        low, median, high = statistics.quantiles(each.elapsed for each in ratios)
        cpu = statistics.median(each.cpu for each in ratios)
        rows.append([name, f"{median:.3f}", f"{low:.3f} to {high:.3f}", f"{cpu:.3f}"])
        targets.at_most(f"{name}: cost of watching, percent", 100 * (median - 1), 2)
    print_table(["Job", "Time watched over unwatched, median", "Middle half", "CPU time, median"], rows)
    targets.report()


if __name__ == "__main__":
    main()
