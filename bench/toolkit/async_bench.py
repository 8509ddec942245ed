"""AsyncMap and the HTTP client against a service that takes 50 ms to answer, and shares the two cores."""

import statistics
import subprocess
import sys
import tempfile

from harness import BIN, Targets, measure, print_table

CALLS = 200_000
IN_FLIGHT = 1000
DELAY_MS = 50


def run(targets: Targets) -> None:
    serve = [str(BIN / "toolkit_slow_service"), "0", str(DELAY_MS)]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as service:
        try:
            port = service.stdout.readline().strip() if service.stdout else ""
            flags = [f"--url=http://127.0.0.1:{port}", f"--calls={CALLS}", f"--in_flight={IN_FLIGHT}", "--workers=2"]
            saving = [f"--checkpoint_dir={folder}", "--checkpoint_interval=1s", "--log_level=warning"]
            runs = [measure([BIN / "toolkit_async", *flags, *saving]) for _ in range(3)]
        finally:
            service.kill()
    if any(int(each.output) != CALLS * (CALLS - 1) for each in runs):
        sys.exit(f"the answers' sum is wrong: {runs}")
    rate = CALLS / statistics.median(each.seconds for each in runs)
    cpu_seconds = statistics.median(each.cpu_seconds for each in runs)
    row = [f"{rate:,.0f}", f"{cpu_seconds / CALLS * 1e6:.0f}", f"{max(each.peak_megabytes for each in runs):.0f}"]
    print_table(["AsyncMap's calls a second", "CPU microseconds a call", "Peak MB"], [row])
    targets.at_least("AsyncMap's share of the possible calls", rate / (IN_FLIGHT * 1000 / DELAY_MS), 0.9)
