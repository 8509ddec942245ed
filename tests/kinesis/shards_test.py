"""Shards that are quiet, seem to end, closed long ago, or are many and slow."""

import itertools
import threading

import consumers
from clusters import BIN
from fake_kinesis import Refusal


class Silence(consumers.FakeTest):
    def fall_silent(self, job):
        """The first shard's last record is then 20 hours old, which is 120 calls ago. The second has never had one."""
        self.create(2)
        self.await_calls("GetRecords", 2, job.start())
        self.stream.put(*self.numbered(1)[0], shard=0)
        self.until("output", self.published, job)
        self.kinesis.longest_stretch = 24 * 3600
        self.pass_quiet_time(20 * 3600, job)
        self.kinesis.longest_stretch = 600

    def assert_no_scan(self, job):
        for shard, record in enumerate(self.numbered(2)):
            self.stream.put(*record, shard=shard)
        scanned = lambda: sum(each["MillisBehindLatest"] > 3_600_000 for each in self.replies("GetRecords"))  # noqa: E731
        self.until("new records", lambda: scanned() or len(self.published()) == 3, job)
        self.assertEqual(scanned(), 0)
        self.finish(job)

    def test_a_restart_from_a_checkpoint_does_not_scan_it(self):
        job = self.job("tail", "--initial_position=latest")
        self.fall_silent(job)
        self.assert_no_scan(job.stop().start())

    def test_a_restart_from_the_table_does_not_scan_it(self):
        job = self.job("tail", checkpoints=False)
        self.fall_silent(job)
        self.assert_no_scan(job.stop().start())

    def test_it_is_scanned_if_an_operator_sets_the_position_back(self):
        job = self.job("tail", checkpoints=False)
        self.fall_silent(job)
        job.stop()
        self.kinesis.longest_stretch = 24 * 3600
        self.dynamodb.update_item(
            TableName=self.name,
            Key={"leaseKey": {"S": self.stream.shards[0].id}},
            AttributeUpdates={"checkpoint": {"Value": {"S": "TRIM_HORIZON"}}},
        )
        job.start()
        self.until("the record again", lambda: self.published() == ["k0:0", "k0:0"], job)

    def test_a_new_iterator_does_not_scan_it_nor_miss_a_record_that_is_stamped_early(self):
        job = self.job("tail")
        self.fall_silent(job)
        with self.kinesis.lock:
            self.stream.put(*self.numbered(1)[0], shard=0).arrival -= 60
            self.kinesis.ahead += 400
        self.until("that record", lambda: len(self.published()) == 2, job)
        self.assertLess(max(each["MillisBehindLatest"] for each in self.replies("GetRecords")), 3_600_000)
        self.finish(job)

    def test_a_record_that_is_served_past_retention_is_read_past(self):
        self.create(1)
        self.put(1)
        self.finish(self.job("tail").start())
        self.kinesis.ahead += 24 * 3600 + 1800
        self.stream.horizon = lambda: self.kinesis.now() - 25 * 3600
        self.kinesis.longest_stretch = 12 * 3600
        self.put(1)
        self.gateway.calls.clear()
        job = self.job("tail").start()
        self.until("the next", lambda: len(self.published()) == 2 or self.gateway.count("GetShardIterator") > 3, job)
        self.assertEqual(self.gateway.count("GetShardIterator"), 1)
        self.finish(job)


class Ends(consumers.FakeTest):
    def test_a_missing_iterator_alone_is_no_end(self):
        self.create(2)
        self.put(60)
        self.stream.split(1)
        self.put(60)
        self.kinesis.most_records = {shard.id: 10 for shard in self.stream.shards}
        spoiled = set()

        def drop_each_shards_first(call):
            if call.operation == "GetRecords" and call.shard not in spoiled:
                spoiled.add(call.shard)
                del call.reply["NextShardIterator"]

        self.gateway.after = drop_each_shards_first
        job = self.job("tail").start()
        ended = lambda: {key for key, row in self.rows().items() if row["checkpoint"] == "SHARD_END"}  # noqa: E731
        self.until("an end", ended, job)
        self.assertEqual(ended(), {self.stream.shards[1].id})
        self.finish(job)

    def reshard_often(self):
        """Leaves six closed shards, in four generations, and one open."""
        self.create(1)
        for parent in (0, 3):
            self.stream.split(parent)
            self.stream.merge(parent + 1, parent + 2)

    def test_latest_reads_no_shard_that_had_closed_and_lists_few(self):
        self.reshard_often()
        self.kinesis.ahead += 3600
        job = self.job("tail", "--initial_position=latest").start()
        self.await_calls("GetRecords", 5, job)
        self.assertEqual(
            {call.shard for call in self.gateway.calls if call.operation == "GetRecords"}, {self.stream.shards[6].id}
        )
        self.assertEqual(len(self.replies("ListShards")[-1]["Shards"]), 1)
        self.put(20)
        self.stream.split(6)
        self.put(20)
        self.finish(job)

    def test_a_new_table_does_not_hide_closed_shards_from_an_older_checkpoint(self):
        self.create(1)
        job = self.job("tail", "--initial_position=latest").start()
        self.await_calls("GetRecords", 1, job)
        job.stop()
        self.dynamodb.delete_table(TableName=self.name)
        self.put(20)
        self.stream.split(0)
        self.put(20)
        self.stream.merge(1, 2)
        self.kinesis.ahead += 3600
        self.put(20)
        self.finish(job.start())

    def test_rows_of_expired_shards_are_deleted_if_that_is_allowed(self):
        self.reshard_often()
        self.kinesis.longest_stretch = 24 * 3600
        job = self.job("tail").start()
        self.until("the ends", lambda: sum(row["checkpoint"] == "SHARD_END" for row in self.rows().values()) == 6, job)

        def deny(call):
            if call.operation == "DeleteItem":
                raise Refusal("AccessDeniedException")

        self.gateway.before = deny
        for _ in range(2):
            self.pass_quiet_time(13 * 3600, job)
        job.stop()
        self.assertEqual(len(self.rows()), 7)
        self.gateway.heal()
        job.start()
        self.until("fewer rows", lambda: set(self.rows()) == {self.stream.shards[each].id for each in (0, 6)}, job)
        self.put(20)
        self.finish(job.stop().start())

    def test_a_clusters_process_learns_of_an_end_without_scanning_the_table_all_the_time(self):
        self.create(150)
        self.stream.split(7)
        flags = (f"--app_name={self.name}", f"--stream={self.name}", f"--endpoint_url={self.url}")
        worker = self.process(BIN / "kinesis_cluster_worker", *flags, "--initial_position=trim_horizon")
        self.until("every shard but the children", lambda: len(worker.lines()) == 150, worker.start())
        # The first scan of all the rows is the last for 15 s.
        self.until("a scan", lambda: self.replies("Scan")[-1]["Count"] > 150, worker)
        scans = self.gateway.count("Scan")
        self.dynamodb.update_item(
            TableName=self.name,
            Key={"leaseKey": {"S": self.stream.shards[7].id}},
            AttributeUpdates={"checkpoint": {"Value": {"S": "SHARD_END"}}},
        )
        self.until("the children", lambda: len(worker.lines()) == 152, worker)
        self.assertEqual(self.gateway.count("Scan"), scans)


class Backlogs(consumers.FakeTest):
    def test_slow_replies_are_awaited_by_every_thread(self):
        self.create(40)
        self.kinesis.most_records = {shard.id: 0 for shard in self.stream.shards}
        self.kinesis.ahead = -600
        self.put(400, keys=400)
        self.kinesis.ahead = 0
        all_at_once, answered = threading.Barrier(24), itertools.count()
        passed = []

        def answer_slowly(call):
            if call.operation == "GetRecords" and next(answered) >= 6 and not passed:
                try:
                    passed.append(all_at_once.wait(1))
                except threading.BrokenBarrierError:
                    all_at_once.reset()

        self.gateway.before = answer_slowly
        job = self.job("tail").start()
        self.until("24 requests at once", lambda: passed or self.gateway.count("GetRecords") > 150, job)
        self.assertTrue(passed)
        self.kinesis.most_records = {}
        self.finish(job)


class ReadShare(consumers.FakeTest):
    """With a share of 0.4, the job may make two calls and take 0.8 MiB a second."""

    def polls(self):
        return [call for call in self.gateway.calls if call.operation == "GetRecords"]

    def test_a_backlog_of_large_records_is_taken_at_that_rate_and_in_no_burst(self):
        self.create(1)
        for _ in range(100):
            self.stream.put("k", "x" * 50_000)
        job = self.job("tail", "--read_share=0.4").start()
        self.until("every record", lambda: len(self.published()) == 100, job)
        polls = [call for call in self.polls() if call.reply and call.reply["Records"]]
        sizes = [50_000 * len(call.reply["Records"]) for call in polls]
        self.assertLess(max(sizes), 1.2 * 0.8 * 2**20)
        # A pause counts from when its poll was sent, which is after the poll before it had come.
        for first, last in itertools.combinations(range(len(polls)), 2):
            self.assertGreaterEqual(polls[last].time - polls[first].time, sum(sizes[first + 1 : last]) / (0.8 * 2**20))

    def test_calls_keep_to_it_though_they_are_throttled(self):
        self.create(1)
        self.put(10)

        def throttle_every_other(call):
            if call.operation == "GetRecords" and len(self.polls()) % 2:
                raise Refusal("ProvisionedThroughputExceededException")

        self.gateway.before = throttle_every_other
        job = self.job("tail", "--read_share=0.4").start()
        self.await_calls("GetRecords", 6, job)
        self.finish(job)
        for call, following in itertools.pairwise(self.polls()):
            self.assertGreaterEqual(following.time - call.time, 0.5)
        self.job("tail", "--read_share=0").start().ends(1, "read_share must be from")


if __name__ == "__main__":
    consumers.main()
