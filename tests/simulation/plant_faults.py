"""Shows that the simulation finds faults: plants each of these in a copy of the sources, and expects a seed to fail."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SEEDS = 1000

# What goes wrong; the file in src/engine; a text that it must have; and what takes that text's place.
FAULTS = [
    (
        "an open bundle does not hold the watermark",
        "schedule/progress_tracker.cpp",
        "bundles = std::min(bundles, instance.bundle_hold);",
        "bundles = std::min(bundles, instance.task_hold);",
    ),
    (
        "queued batches do not hold the watermark",
        "schedule/progress_tracker.cpp",
        "stage.received, stage.queues.hold(),",
        "stage.received,",
    ),
    (
        "a lane is lent to two workers at once",
        "schedule/task_picker.cpp",
        "return ready.without(busy);",
        "return ready;",
    ),
    (
        "new elements overtake restored ones",
        "schedule/stage_queues.cpp",
        " || origin == kRestoredOrigin) return 0;",
        ") return 0;\n  if (origin == kRestoredOrigin) return lanes_.size() - 1;\n  if (origin % 2 == 0) return 0;",
    ),
    (
        "a checkpoint does not wait for open bundles",
        "schedule/scheduler_control.cpp",
        "if (bundles_.any_open_bundle(worker)) parking_.wake(worker, wakeups);",
        "if (bundles_.stage_to_close(worker)) parking_.wake(worker, wakeups);",
    ),
    (
        "nobody is woken for a new deadline",
        "schedule/scheduler.cpp",
        "if (!ready_.empty() || !parking_.covers(ready_.next_deadline())) parking_",
        "if (!ready_.empty()) parking_",
    ),
    (
        "a checkpoint leaves out a slow step's queue",
        "recovery/capture.cpp",
        "holder.is_transient && queues.rows() == 0",
        "holder.is_transient",
    ),
    (
        "a saved batch forgets the watermark before it",
        "recovery/capture.cpp",
        "parts.back().watermark = batch.watermark;",
        "parts.back().watermark = std::nullopt;",
    ),
    (
        "a checkpoint is committed before its snapshots are whole",
        "recovery/commit_loop.cpp",
        "if (job_.scheduler.is_snapshotting()) return kNever;",
        "",
    ),
    (
        "output counts as delivered while it is in a saved queue",
        "job/commit_callbacks.cpp",
        "after.oldest_queued > each.epoch && ",
        "",
    ),
]


def simulate(copy):
    """Returns the first line of the simulation's failure, or None if it passes."""
    subprocess.run(["cmake", "--build", copy / "build", "--target", "simulate"], check=True, stdout=subprocess.DEVNULL)
    run = subprocess.run([copy / "build/bin/simulate", "0", str(SEEDS)], capture_output=True, text=True, check=False)
    if run.returncode == 0:
        return None
    return run.stdout.partition("\n")[0] or f"it ended with status {run.returncode}"


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "millrace"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build"))
        configure = ["cmake", "-S", copy, "-B", copy / "build", "-G", "Ninja", "-DCMAKE_CXX_FLAGS=-O0"]
        subprocess.run(
            [*configure, "-DCMAKE_BUILD_TYPE=None", "-DMILLRACE_DEVELOPER=ON"], check=True, stdout=subprocess.DEVNULL
        )
        for what, name, right, wrong in FAULTS:
            path = copy / "src/engine" / name
            source = path.read_text()
            if source.count(right) != 1:
                sys.exit(f"{name} no longer has, just once: {right}")
            path.write_text(source.replace(right, wrong))
            failure = simulate(copy)
            path.write_text(source)
            print(f"{what}: {failure or 'NOT FOUND'}", flush=True)
            missed += failure is None
    sys.exit(missed)


if __name__ == "__main__":
    main()
