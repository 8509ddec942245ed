"""Steps of the system's clock, during a run and between two."""

import itertools

import processes
from clusters import BIN
from stepped_clock import SteppedClock

DAY = 86400


class Steps(processes.ProcessTest):
    def setUp(self):
        super().setUp()
        self.clock = SteppedClock(self.scratch / "clock")

    def start(self, trial):
        flags = [f"--trial={trial}", "--checkpoint_dir=state", "--checkpoint_interval=100ms"]
        self.job = self.jobs[0] if self.jobs else self.process(BIN / "clock_job", *flags)
        self.job.start(**self.clock.variables)

    def await_more(self, count):
        enough = len(self.job.lines()) + count
        self.until(f"{count} more lines", lambda: len(self.job.lines()) >= enough, self.job)

    def step_in_a_run_and_between_runs(self, trial, seconds):
        """A stall for the length of the step would outlast the test's patience."""
        self.start(trial)
        self.await_more(3)
        self.clock.step(seconds)
        self.await_more(15)
        self.job.stop()
        self.clock.step(seconds)
        self.start(trial)
        self.await_more(5)
        self.job.stop()
        # At ten lines a second, this is far more than the test's own length, and far less than a day.
        self.assertLess(len(self.job.lines()), 10_000)
        return [[int(field) for field in line.split()] for line in self.job.lines()]

    def check_batches(self, seconds):
        rows = self.step_in_a_run_and_between_runs("batches", seconds)
        self.assertTrue(all(a[0] < b[0] for a, b in itertools.pairwise(rows)), "a batch's time went back")
        self.assertEqual([calls for _, calls in rows], list(range(1, len(rows) + 1)))
        self.assertIn("clock was stepped", self.job.said())

    def check_numbers(self, trial, seconds):
        rows = self.step_in_a_run_and_between_runs(trial, seconds)
        self.assertEqual(sorted(number for (number,) in rows), list(range(len(rows))))

    def test_batches_forward(self):
        self.check_batches(DAY)

    def test_batches_back(self):
        self.check_batches(-DAY)

    def test_windows_forward(self):
        self.check_numbers("windows", DAY)

    def test_windows_back(self):
        self.check_numbers("windows", -DAY)

    def test_timers_back(self):
        self.check_numbers("timers", -DAY)


if __name__ == "__main__":
    processes.main()
