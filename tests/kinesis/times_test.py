"""Watermarks and clocks."""

import datetime
import time

import consumers
from fake_kinesis import Refusal
from watching import Watched


class Watermarks(consumers.FakeTest):
    def test_holds_while_reads_fail_for_minutes(self):
        self.create(2)
        self.put(20)
        job = self.job("windows").start()
        self.await_calls("GetRecords", 4, job)
        behind = self.stream.shards[1].id
        for name in ("ProvisionedThroughputExceededException", "KMSDisabledException", None):

            def refuse(call, name=name):
                if name and call.operation == "GetRecords" and call.shard == behind:
                    raise Refusal(name)

            # With no name, the replies are empty, and only say that they are behind.
            with self.kinesis.lock:
                self.gateway.before, self.kinesis.most_records = refuse, {} if name else {behind: 0}
                self.put(20)
            for _ in range(4):
                self.await_calls("ListShards", 2, job)
                with self.kinesis.lock:
                    self.put(20)
                    self.kinesis.ahead += 60
        self.kinesis.most_records = {}
        self.assert_counts_by_window(job)
        self.assertIn("trying again", job.said())

    def test_status_has_the_lag_of_each_shard_and_names_the_one_that_holds_it(self):
        self.create(3)
        stuck = self.stream.shards[1].id
        self.kinesis.ahead = -600
        self.put(30)
        self.kinesis.ahead, self.kinesis.most_records = 0, {stuck: 0}
        self.put(30)
        page = Watched(self, self.job("windows", "--status_port=0", "--stall_after=2s").start())
        self.until("each shard's lag", lambda: len(page.values("source_behind_seconds")) == 3, page.job)
        self.assertGreater(page.values("source_behind_seconds", part=stuck)[0], 0)
        self.until("the shard's name", lambda: f"{stuck} of the source" in page.job.said(), page.job)
        self.kinesis.most_records = {}
        self.until("no lag", lambda: page.values("source_behind_seconds") == [0, 0, 0], page.job)

    def test_one_record_then_silence_with_more_workers_than_shards(self):
        self.create(4)
        job = self.job("windows", "--workers=8").start()
        self.await_calls("GetRecords", 4, job)
        self.put(1)
        self.assert_counts_by_window(job)

    def test_waiting_children_hold_it_and_a_backlog_moves_it(self):
        self.kinesis.ahead = -3600
        self.create(2)
        for reshard in (lambda: self.stream.split(0), lambda: self.stream.merge(3, 1), lambda: None):
            for _ in range(10):
                self.put(20)
                self.kinesis.ahead += 60
            reshard()
        self.kinesis.most_records[self.stream.shards[1].id] = 10
        job = self.job("windows").start()
        self.until("a window", self.published, job)
        self.assertNotEqual(self.rows()[self.stream.shards[1].id]["checkpoint"], "SHARD_END")
        self.assert_counts_by_window(job)

    def test_own_times_of_long_ago_with_idle_shards(self):
        self.create(4)
        job = self.job("own_times", "--idle_after=3s").start()
        self.await_calls("GetRecords", 8, job)
        for step in range(12):
            for offset in (400, 0):
                self.stream.put("k", str(10**12 + 3000 * step + offset), shard=step // 6)
            self.await_calls("GetRecords", 4, job)
        self.assert_counts_by_window(job, lambda record: int(record.data))

    def test_own_times_wait_for_a_quiet_shard_and_believe_no_one_record(self):
        self.create(2)
        job = self.job("own_times", "--stall_after=1s").start()
        start, slow = 10**12, self.stream.shards[1].id

        def put(shard, *seconds):
            for second in seconds:
                self.stream.put("k", str(start + 1000 * second), shard=shard)

        put(0, 0, 1, 100, 101)
        put(1, 0, 1, 86400)
        self.until("a warning", lambda: "stood at" in job.said() or self.published(), job)
        self.assertRegex(job.said(), f"{slow} of the source .* quiet.*idle_after")
        put(1, 2, 3)
        put(0, 90000, 90000)
        put(1, 90000, 90000)
        self.until(
            "every window but the last", lambda: sum(int(each.split()[-1]) for each in self.published()) >= 9, job
        )
        self.assertNotIn("late", job.said().replace("may then be late", ""))

    def test_state_needs_a_checkpoint_folder(self):
        self.create(1)
        for program in ("windows", "clicks"):
            self.job(program, checkpoints=False).start().ends(1, "keeps state", "only positions", "--checkpoint_dir")
        self.assertEqual(self.gateway.calls, [])


class Starts(consumers.FakeTest):
    def start_at_latest(self, program):
        self.create(2)
        self.stream.put("old", "old:0")
        time.sleep(0.3)
        return self.job(program, "--initial_position=latest").start()

    def test_latest_with_a_local_clock_that_is_fast(self):
        self.kinesis.ahead = -30
        job = self.start_at_latest("tail")
        self.await_calls("DescribeStreamSummary", 1, job)
        self.put(50)
        self.finish(job)

    def test_latest_with_a_local_clock_that_is_slow(self):
        self.kinesis.ahead = 30
        job = self.start_at_latest("tail")
        self.await_calls("DescribeStreamSummary", 1, job)
        self.put(50)
        self.finish(job)

    def test_windows_with_a_local_clock_that_is_fast(self):
        self.kinesis.ahead = -30
        self.create(2)
        job = self.job("windows").start()
        for _ in range(5):
            self.await_calls("GetRecords", 4, job)
            self.put(10)
        self.assert_counts_by_window(job)

    def test_latest_then_an_expired_iterator(self):
        job = self.start_at_latest("tail")
        self.await_calls("GetRecords", 4, job)
        with self.kinesis.lock:
            self.put(50)
            self.kinesis.ahead += 400
        self.finish(job)

    def test_a_time_that_is_still_to_come(self):
        self.create(1)
        start = datetime.datetime.fromtimestamp(self.kinesis.now() + 600, datetime.UTC)
        job = self.job("tail", f"--initial_position={start.isoformat()}").start()
        self.await_calls("ListShards", 4, job)
        self.stream.split(0)
        self.stream.put("early", "early:0")
        self.await_calls("ListShards", 4, job)
        self.kinesis.ahead += 700
        self.put(20)
        self.finish(job)


if __name__ == "__main__":
    consumers.main()
