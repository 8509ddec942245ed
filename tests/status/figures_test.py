"""Each figure beside its true value, which comes from the clock, the kernel, the disk and what the job prints."""

import re
import time
from datetime import datetime
from pathlib import Path

import processes
from jobs import StatusTest
from watching import Watched

RECORDS_PER_SECOND = 200
VALUE_BYTES = 100


class Figures(StatusTest):
    def finished(self):
        """The time at which the job finished with each record, by its number."""
        return {int(number): int(at) / 1000 for number, at in map(str.split, self.page.job.lines())}

    def true_rate(self, start, end):
        return sum(start < at <= end for at in self.finished().values()) / (end - start)

    def true_backlog(self):
        return RECORDS_PER_SECOND * (time.time() - self.first_record_at) - len(self.finished())

    def tile(self, name):
        return dict(self.page.data()["tiles"])[name]

    def value(self, metric, **labels):
        return next(iter(self.page.values(metric, **labels)), float("nan"))

    def assert_follows(self, what, shown, truth, within):
        """For a whole second on end, so that a figure cannot agree merely in passing."""
        since = time.monotonic()

        def has_agreed():
            nonlocal since
            self.last_seen = what, shown(), truth()
            if not abs(self.last_seen[1] - self.last_seen[2]) <= within:
                since = time.monotonic()
            time.sleep(0.1)
            return time.monotonic() - since > 1

        try:
            self.until(f"true {what}", has_agreed, self.page.job)
        except AssertionError as error:
            self.fail(f"last seen, as shown and in truth: {self.last_seen}; {error}")

    def assert_rate(self):
        shown = lambda: float(self.tile("Rate").split()[0].replace("k", "e3"))  # noqa: E731
        self.assert_follows("rate", shown, lambda: self.true_rate(time.time() - 5, time.time()), within=12)

    def assert_back_pressure(self):
        """A watermark moves by whole batches, so it is at least as far behind as the oldest record that is left."""
        self.until("back pressure", lambda: self.value("stage_held_back", step="Ledger/Read") == 1, self.page.job)
        self.assert_rate()
        self.assertEqual(self.tile("Slowest step"), "Enrich")
        lag, backlog = self.value("watermark_lag_seconds"), self.value("backlog_elements")
        self.assertGreater(lag, self.true_backlog() / RECORDS_PER_SECOND - 1)
        self.assertTrue(0 < backlog < self.true_backlog() + 20)

    def await_points(self, count):
        history = lambda: self.page.data()["history"]["minutes"]  # noqa: E731
        enough = len(history()["at"]) + count
        self.until("more history", lambda: len(history()["at"]) >= enough, self.page.job)
        return history()

    def test_keeping_up_then_under_back_pressure_then_after_a_kill(self):
        self.page = self.watch_ledger("--checkpoint_dir=state", "--checkpoint_interval=1s")
        self.assert_rate()
        self.assert_follows("backlog", lambda: self.value("backlog_elements"), self.true_backlog, within=40)
        self.assert_follows("lag", lambda: self.value("watermark_lag_seconds"), lambda: 0, within=0.5)
        self.until("an empty backlog, not counting the readers", lambda: self.tile("Backlog") == "0", self.page.job)
        self.await_points(1)

        (self.scratch / "slow").touch()
        self.until("a backlog", lambda: self.true_backlog() > 1000, self.page.job)
        self.assert_back_pressure()
        self.assert_history_is_true(self.await_points(0))

        self.page.job.kill()
        checkpoint, started_at = processes.latest_checkpoint(self.scratch / "state"), time.time()
        self.page = Watched(self, self.page.job.start("--checkpoint_interval=1h"))
        self.assert_resumed(checkpoint, started_at)
        self.await_points(3)
        self.assert_back_pressure()

    def assert_history_is_true(self, history):
        """A point is for the time since the one before it. Its backlog is unknown if the source has not looked."""
        finished = self.finished()
        times = [at / 1000 for at in history["at"]]
        rate_errors, backlog_errors = [], []
        for point in range(1, len(times)):
            rate_errors.append(abs(history["rate"][point] - self.true_rate(times[point - 1], times[point])))
            done = sum(at <= times[point] for at in finished.values())
            backlog = RECORDS_PER_SECOND * (times[point] - self.first_record_at) - done
            if history["backlogElements"][point] is not None:
                backlog_errors.append(abs(history["backlogElements"][point] - backlog))
        # One point is forgiven, for a pause of a busy machine. A backlog may be as old as the point's interval.
        self.assertLess(sorted(rate_errors)[-2], 30, history)
        self.assertLess(sorted(backlog_errors)[-2], 2 * RECORDS_PER_SECOND, history)
        self.assertGreater(max(history["rate"]), 1.5 * history["rate"][-1])
        self.assertGreater(history["watermarkLag"][-1], 3)
        self.assertGreater(history["savedBytes"][-1], history["savedBytes"][1])

    def assert_resumed(self, checkpoint, started_at):
        self.until("the restore", lambda: self.page.ask("/readyz")[0] == 200, self.page.job)
        resumed = self.page.data()["resumed"]
        self.assertEqual((resumed["checkpoint"], resumed["origin"]), (checkpoint, ""))
        at = datetime.fromisoformat(resumed["at"]).timestamp()
        self.assertTrue(started_at - 0.1 <= at <= time.time() + 0.1)
        self.assertAlmostEqual(self.value("resume_timestamp_seconds"), at, delta=0.01)
        self.assertEqual([self.value("resume_checkpoint_number"), self.value("checkpoint_number")], [checkpoint] * 2)

        # This run has taken no checkpoint, but the one that it resumed from still has an age and a size.
        written_at = max(path.stat().st_mtime for path in self.scratch.glob("state/manifest-*"))
        self.assertAlmostEqual(self.value("checkpoint_timestamp_seconds"), written_at, delta=5)
        self.assertRegex(self.tile("Last checkpoint"), " ago$")
        on_disk = sum(path.stat().st_size for path in self.scratch.glob("state/data-*"))
        least = VALUE_BYTES * sum(at < written_at - 5 for at in self.finished().values())
        self.assertTrue(least < self.value("checkpoint_size_bytes") <= on_disk)

    def test_slow_calls_are_the_slowest_step_though_they_take_no_worker(self):
        (self.scratch / "slow").touch()
        self.page = self.watch_ledger("--calls")
        self.assert_follows("slowest step", lambda: self.tile("Slowest step") == "Enrich", lambda: True, within=0)
        self.assert_rate()
        self.assert_follows("backlog", lambda: self.value("backlog_elements"), self.true_backlog, within=40)

    def test_backlog_of_a_source_that_cannot_look_says_that_it_may_be_larger(self):
        self.page = self.watch_ledger()
        self.until("a watermark", lambda: self.page.values("watermark_lag_seconds"), self.page.job)
        (self.scratch / "stuck").touch()
        self.until("a lag", lambda: self.value("watermark_lag_seconds") > 2, self.page.job)
        self.until("a warning word", lambda: self.tile("Backlog").startswith("at least "), self.page.job)
        self.assertIsNone(self.await_points(2)["backlogElements"][-1])

    def test_state_memory_hot_keys_percentiles_and_checkpoint_time(self):
        flags = [f"--checkpoint_dir=shared://{self.scratch}/state", "--checkpoint_interval=500ms"]
        self.page = self.watch_ledger(*flags, behind=100)
        self.until("the backlog's end", lambda: self.true_backlog() < 100, self.page.job)
        # Keys and lengths add about a tenth.
        payload = lambda: 1.1 * VALUE_BYTES * len(self.finished())  # noqa: E731
        self.assert_follows("saved state", lambda: self.value("checkpoint_size_bytes"), payload, within=payload() / 10)

        def resident():
            status = Path(f"/proc/{self.page.job.process.pid}/status").read_text()
            return 1024 * int(re.search(r"VmRSS:\s+(\d+) kB", status)[1])

        self.assert_follows("memory", lambda: self.value("resident_memory_bytes"), resident, within=resident() / 20)
        shares = [int(share[:-1]) for step, share, _ in self.page.data()["tables"]["hotKeys"] if step == "Gather"]
        self.assertEqual(len(shares), 2)
        self.assertAlmostEqual(shares[0], 40, delta=7)
        self.assertAlmostEqual(shares[1], 20, delta=7)
        self.assertAlmostEqual(self.value("stage_hot_key_ratio", step="Gather"), 0.4, delta=0.07)
        for percent in (50, 90, 99):
            shown = self.value("distribution_percentile", name="cents", percentile=str(percent))
            self.assertAlmostEqual(shown, 10 * percent, delta=10 * percent / 32 + 2)

        (self.scratch / "hold").touch()
        held_at = time.monotonic()
        self.await_points(2)
        held_for = time.monotonic() - held_at
        (self.scratch / "hold").unlink()
        self.assertAlmostEqual(max(filter(None, self.await_points(2)["checkpointSeconds"])), held_for, delta=1.5)


if __name__ == "__main__":
    processes.main()
