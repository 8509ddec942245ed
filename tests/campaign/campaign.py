"""The operator campaign: runs a job through random sequences of what operators do, and checks its output.

Run one seed again, and keep its files, with: ./dev campaign --first=SEED --count=1 --keep=FOLDER
"""

import argparse
import collections
import concurrent.futures
import functools
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from batch_sequence import BatchSequence
from clusters import BIN
from oracle import Fault
from stream_sequence import StreamSequence

# A campaign this long that never met one of these would prove less than it claims.
LONG_CAMPAIGN = 200
MUST_MEET = [
    "late lines",
    "failed lines",
    "refusals",
    "repairs",
    "drain_and_kill",
    "rotate_by_copying",
    "step_clock",
    "roll_back",
]


def play(seed, options):
    """Returns a count of what happened, and the fault and its story if there was one."""
    kind = BatchSequence if seed % 4 == 0 else StreamSequence
    with tempfile.TemporaryDirectory() as folder:
        sequence = kind(seed, Path(folder), options.job.resolve(), options.patience)
        try:
            sequence.play()
        except Fault as fault:
            if options.keep:
                shutil.copytree(folder, options.keep / str(seed), dirs_exist_ok=True)
            return sequence.tally, str(fault), sequence.story
        except Exception as error:
            error.add_note(f"The campaign itself failed, with the seed {seed}.")
            raise
    return sequence.tally, None, None


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=24, help="how many sequences")
    parser.add_argument("--first", type=int, default=1, help="the first one's seed")
    parser.add_argument("--job", type=Path, default=BIN / "operator_job", help="the program to run")
    parser.add_argument("--patience", type=float, default=60, help="seconds without progress that count as a stall")
    parser.add_argument("--keep", type=Path, help="a folder for the files of the sequences that fail")
    # A sequence spends much of its time waiting for the job's timers and for the disk.
    parser.add_argument("--parallel", type=int, default=3 * os.process_cpu_count(), help="sequences at a time")
    return parser.parse_args()


def main():
    options = parse_options()
    seeds = range(options.first, options.first + options.count)
    total, faults, started = collections.Counter(), collections.defaultdict(list), time.monotonic()
    with concurrent.futures.ProcessPoolExecutor(options.parallel) as pool:
        results = pool.map(functools.partial(play, options=options), seeds)
        for seed, (tally, fault, story) in zip(seeds, results, strict=True):
            total += tally
            if fault:
                faults[fault.partition(":")[0]].append(seed)
                print(f"seed {seed}: {fault}", *(f"  {text}" for text in story), "", sep="\n", flush=True)

    print(", ".join(f"{count} {what.replace('_', ' ')}" for what, count in total.most_common()))
    for kind, failed in faults.items():
        print(f"FAILED, {kind}: {len(failed)} sequences, with the seeds {failed[:20]}")
    passed = len(seeds) - sum(map(len, faults.values()))
    print(f"{passed} of {len(seeds)} sequences passed in {time.monotonic() - started:.0f} s")
    if faults:
        sys.exit(__doc__.splitlines()[-1])
    if len(seeds) >= LONG_CAMPAIGN and (unmet := [what for what in MUST_MEET if not total[what]]):
        sys.exit(f"the campaign never met {unmet}")


if __name__ == "__main__":
    main()
