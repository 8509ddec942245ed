"""What the sequences of streams and of batch jobs share: running the job, and redeploying it."""

import collections
import itertools
import random
import signal
import time

import processes
from deployment import DONE, DRAINED, FAILED, FORMATS, LAYOUTS, STEPS, STOPPED, Deployment, Run
from inputs import Line
from oracle import Fault
from stepped_clock import SteppedClock

STATUS_NAMES = {DONE: "done", FAILED: "failed", STOPPED: "stopped", DRAINED: "drained"}
MOST_REFUSALS_IN_A_ROW = 40


class Sequence:
    """An operator's actions on one job. The seed decides the actions; when the job gets to what is left to chance."""

    def __init__(self, seed, folder, program, patience):
        self.seed, self.folder, self.program, self.patience = seed, folder, program, patience
        self.chance = random.Random(seed)
        self.clock = SteppedClock(folder / "clock")
        self.story = []
        self.tally = collections.Counter()
        self.lines = []
        self.ids = itertools.count(1)
        self.job = None
        self.run = None
        self.refusals_in_a_row = 0
        (folder / "in").mkdir()

    def play(self):
        """Raises `Fault`."""
        try:
            self.set_up()
            for action in self.plan():
                self.tell(action.__name__.replace("_", " "))
                self.tally[action.__name__] += 1
                # How many numbers an action draws may depend on timing, which must not alter the later actions.
                self.chance = random.Random(f"{self.seed}/{self.tally[action.__name__]}/{action.__name__}")
                action()
            self.finish()
        finally:
            if self.run:
                self.run.kill()
                self.quote(self.run)

    def tell(self, text):
        self.story.append(text)

    def note(self, text):
        self.story.append(f"    {text}")

    def quote(self, run):
        self.story += [f"      | {text}" for text in run.said().splitlines()]

    def pick(self, weights, count):
        return self.chance.choices(list(weights), list(weights.values()), k=count)

    def deploy(self, **settings):
        choose = self.chance.choice
        self.job = Deployment(
            trigger=choose(["default", "default", "count", "delay"]),
            format=choose(FORMATS),
            layout=choose(LAYOUTS),
            stable_input=self.chance.random() < 0.3,
            workers=self.chance.randint(1, 4),
            checkpoint_ms=choose([15, 30, 60]),
            audit=self.chance.random() < 0.2,
            **settings,
        )

    def new_line(self, time_ms, host, **facts):
        has_note = self.job.layout != "shortened"
        self.lines.append(Line(next(self.ids), time_ms, host, keeps_note=has_note, is_audited=self.job.audit, **facts))
        return self.lines[-1]

    # Running the job.

    def launch(self):
        self.note("run " + " ".join(self.job.flags()))
        self.tally["runs"] += 1
        self.run = Run([self.program, *self.job.flags()], self.folder, self.clock.variables)

    def reap(self):
        """Takes note of a run that has ended, and returns it."""
        run, self.run = self.run, None
        outcome = STATUS_NAMES.get(run.status) or signal.Signals(-run.status).name
        self.note(f"{outcome} after reading {len(run.read)} lines")
        self.quote(run)
        # A signal that comes before the program can catch it is as good as a kill.
        if run.status not in (*STATUS_NAMES, -signal.SIGKILL, -signal.SIGTERM, -signal.SIGUSR1):
            raise Fault(f"crashed: {outcome}")
        self.refusals_in_a_row = self.refusals_in_a_row + 1 if run.status == FAILED else 0
        if self.refusals_in_a_row > MOST_REFUSALS_IN_A_ROW:
            raise Fault(f"advice that does not work: there is no end to it: {run.error()}")
        if run.status == FAILED:
            self.tally["refusals"] += 1
            self.note(f"so the operator {self.deal_with(run.error())}")
        self.take_stock(run)
        return run

    def wait_until(self, what, is_so, poll=0.005):
        """Runs the job again whenever it ends by itself. `what` describes what is awaited, if that never comes."""
        deadline = time.monotonic() + self.patience
        while not is_so():
            if time.monotonic() > deadline:
                raise Fault(f"stalled: {what()}")
            if self.run is None:
                self.launch()
            self.run.follow(poll)
            if self.run.status is not None:
                self.reap()

    def linger(self, most_seconds):
        """Lets the job get on for a moment, so that the next action finds it at any point of its work."""
        until = time.monotonic() + most_seconds * self.chance.random() ** 2
        self.wait_until(lambda: "", lambda: time.monotonic() >= until, poll=0.002)

    def end_run(self, number):
        """Sends the signal, and returns the run once it has ended."""
        self.run.process.send_signal(number)
        return self.await_end(number.name)

    def await_end(self, cause):
        deadline = time.monotonic() + self.patience
        while self.run.status is None:
            if time.monotonic() > deadline:
                raise Fault(f"stalled: the job does not end after {cause}")
            self.run.follow(0.1)
        return self.reap()

    def latest_checkpoint(self):
        return processes.latest_checkpoint(self.folder / "state")

    # What an operator does to any job.

    def stop(self):
        if self.run:
            self.end_run(signal.SIGTERM)

    def kill(self):
        if self.run:
            self.end_run(signal.SIGKILL)

    def step_clock(self):
        seconds = self.chance.choice([-1, 1]) * self.chance.choice([2, 90, 3600, 3 * 86400])
        self.note(f"by {seconds} s")
        self.clock.step(seconds)

    def change_workers(self):
        self.job.workers = self.chance.randint(1, 5)

    def rename_step(self):
        step = self.chance.choice(STEPS)
        self.job.names[step] = f"{step}_{self.chance.randint(1, 3)}"

    def change_struct(self):
        self.job.layout = self.chance.choice([layout for layout in LAYOUTS if layout != self.job.layout])
        for line in self.lines:
            line.keeps_note &= self.job.layout != "shortened"

    def add_or_remove_step(self):
        self.job.audit = not self.job.audit
        for line in self.lines:
            line.is_audited = False

    def drop_source_unasked(self):
        self.job.advised_flags.append(f"--drop_state={self.job.name_of('Read')}")

    def tidy_flags(self):
        self.job.advised_flags.clear()

    def redeploys(self):
        """The changes to a job that is down, with their weights."""
        return {
            self.change_workers: 3,
            self.rename_step: 2,
            self.change_struct: 3,
            self.add_or_remove_step: 2,
            self.change_windows: 0.5,
            self.widen_pattern: 1,
            self.drop_source_unasked: 0.5,
            self.tidy_flags: 0.5,
            self.step_clock: 1.5,
        }
