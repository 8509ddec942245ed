"""How a peer times itself, so that starting Python and loading its library are not counted."""

import time
from collections.abc import Callable


def print_seconds(work: Callable[[], object]) -> None:
    """Does the work, and prints the seconds that it took and the CPU seconds of all threads."""
    start, start_cpu = time.perf_counter(), time.process_time()
    work()
    print(time.perf_counter() - start, time.process_time() - start_cpu)
