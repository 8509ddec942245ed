"""Runs the millrace command, and the job that leaves checkpoints for it."""

import json
import re
import subprocess
import time

import processes
from clusters import BIN
from state_model import iso

MILLRACE = BIN / "millrace"
STATE_JOB = BIN / "state_job"

# The control characters but for the line feed, and those that break a line or reverse its direction.
ACTS_ON_TERMINAL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def parse(line):
    return json.loads(line, parse_constant=refuse_constant)


def millrace(*arguments, status=0, **options):
    """Whatever a command prints must be UTF-8 that is safe for a terminal."""
    done = subprocess.run([MILLRACE, *arguments], capture_output=True, timeout=processes.PATIENCE, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, (arguments, done.returncode, done.stderr)
    assert not ACTS_ON_TERMINAL.search(done.stdout + done.stderr), (arguments, done.stdout, done.stderr)
    return done


def report(*arguments, **options):
    return parse(millrace(*arguments, "--json", **options).stdout)


def dump(path, step, *flags, **options):
    output = millrace("dump", path, "--step", step, *flags, **options).stdout
    return [parse(line) for line in output.split("\n")[:-1]]


def refusal(*arguments, status=1, **options):
    return millrace(*arguments, status=status, **options).stderr


def steps_of(path):
    """A keyed step's queue is left out, since it has the name of the step's state."""
    steps = report("show", path)["steps"]
    return {step["name"]: step for step in sorted(steps, key=lambda step: step["key_type"] is not None)}


def positions_of(path):
    return [position for step in report("show", path)["steps"] for position in step.get("positions", [])]


def run_stream(state, events, watermark, *flags):
    """Runs the job on some more events, until a checkpoint shows that every keyed step has passed the watermark."""
    lines = state.with_name("events")
    lines.write_text("".join(f"{event.time} {event.key} {event.id}\n" for event in events))
    command = [STATE_JOB, f"--checkpoint_dir={state}", f"--input={lines}", f"--watermark={watermark}", *flags]

    def has_caught_up():
        if not any(state.glob("manifest-*")):
            return False
        return {step["output_watermark"] for step in steps_of(state).values() if step["key_type"]} == {iso(watermark)}

    deadline = time.monotonic() + processes.PATIENCE
    with subprocess.Popen([*command, "--checkpoint_interval=300ms"], stdin=subprocess.PIPE) as job:
        while not has_caught_up():
            assert job.poll() is None and time.monotonic() < deadline, "the job did not reach the watermark"
            time.sleep(0.2)
    assert job.returncode == 0
