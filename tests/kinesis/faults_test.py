"""A Kinesis that is slow, refuses, forgets, or is not there; and writing to one."""

import collections
import itertools
import random

import consumers
from fake_kinesis import Refusal, aggregate
from gateway import HangUp


class Reading(consumers.FakeTest):
    def test_records_carry_their_fields_and_aggregates_are_unpacked(self):
        self.create(2)
        plain = self.stream.put("é", "plain", shard=0)
        packed = self.stream.put("outer", aggregate([("a", "first"), ("b", ""), ("a", "third")]), shard=0)
        job = self.job("lines", f"--stream={self.stream.arn}").start()
        self.until("four lines", lambda: len(job.lines()) == 4, job)
        expected = [
            ("plain", "é", plain, 0),
            ("first", "a", packed, 0),
            ("", "b", packed, 1),
            ("third", "a", packed, 2),
        ]
        self.assertEqual(
            [line.split("\t")[:-1] for line in job.lines()],
            [
                [data, key, self.stream.shards[0].id, str(outer.number), str(sub), str(round(outer.arrival * 1000))]
                for data, key, outer, sub in expected
            ],
        )

    def test_aggregate_is_whole_if_damaged_and_dropped_only_on_request(self):
        self.create(2)
        damaged = aggregate([("a", "x")])[:-1] + b"?"
        self.stream.put("k", aggregate([(f"k{number}", "misrouted") for number in range(20)]), shard=0)
        self.stream.put("k", damaged, shard=0)
        self.job("tail", "--drop_misrouted_aggregates", "--max_records=1").start().ends(0)
        self.assertEqual([path.read_bytes() for path in self.scratch.glob("out/[!.]*")], [damaged + b"\n"])

    def test_polls_within_the_limits(self):
        self.create(1)
        for number in range(3000):
            self.stream.put("k", f"{number:02000}")
        job = self.job("tail", "--poll_interval=1ms").start()
        self.until("every record", lambda: len(self.published()) == 3000, job)
        self.await_calls("GetRecords", 6, job)
        polls = [call for call in self.gateway.calls if call.operation == "GetRecords" and call.reply]
        for call, following in itertools.pairwise(polls):
            self.assertGreaterEqual(following.time - call.time, 0.2)
        full = [call for call in polls if call.reply["Records"]]
        # The pace counts from when the first poll was sent, which is after this call and before that poll's own time.
        opened = next(call for call in self.gateway.calls if call.operation == "GetShardIterator")
        self.assertGreater(full[-1].time - opened.time, 2000 * (3000 - len(full[-1].reply["Records"])) / 2**21)

    def test_many_shards_are_paged(self):
        self.create(1200)
        self.put(5000, keys=2500)
        self.finish(self.job("tail", "--poll_interval=20s", "--failover_time=10s").start())
        self.assertEqual(len(self.rows()), 1200)

    def test_every_storage_level_outlasts_a_sink_that_blocks_past_iterator_expiry(self):
        self.create(2)
        self.kinesis.most_records = collections.defaultdict(int, {shard.id: 100 for shard in self.stream.shards})
        block = self.scratch / "block"
        job = self.job("lines", f"--block_while={block}", "--memory_buffer=10kB", "--disk_buffer=20kB")
        for level in ("MEMORY_ONLY", "DISK_ONLY", "MEMORY_AND_DISK_2"):
            with self.subTest(level):
                block.touch()
                self.put(1000)
                self.gateway.calls.clear()
                job.start(f"--storage_level={level}")
                self.await_calls("GetRecords", 1, job)
                self.await_calls("ListShards", 8, job)
                fetched = sum(
                    len(call.reply["Records"])
                    for call in self.gateway.calls
                    if call.operation == "GetRecords" and call.reply
                )
                self.assertLess(fetched, 900, "the buffer has no bound")
                self.kinesis.ahead += 600
                block.unlink()
                self.finish(job, job.lines)
                self.assertGreater(self.gateway.count("GetShardIterator"), 2)

    def test_the_buffer_follows_the_memory_limit_unless_it_is_set(self):
        self.create(4)
        for number in range(4_000):
            self.stream.put(f"k{number}", b"x" * 2_000, shard=number % 4)
        block = self.scratch / "block"
        block.touch()
        job = self.job("lines", f"--block_while={block}", "--memory_limit=16MB", "--workers=1")

        def fetched():
            calls = [call for call in self.gateway.calls if call.operation == "GetRecords" and call.reply]
            return sum(len(call.reply["Records"]) for call in calls)

        job.start()
        self.await_calls("GetRecords", 1, job)
        self.await_calls("ListShards", 15, job)
        self.assertLess(fetched(), 2_000)
        job.kill()
        self.gateway.calls.clear()
        job.start("--memory_buffer=32MB")
        self.until("the whole backlog", lambda: fetched() >= 4_000, job)

    def test_any_request_may_fail(self):
        self.create(3)
        job, chance = self.job("tail").start(), random.Random(3)
        self.await_calls("GetRecords", 3, job)
        faults = [
            HangUp(),
            Refusal("InternalFailure", status=500),
            Refusal("LimitExceededException"),
            Refusal("ThrottlingException"),
        ]

        def spoil(call):
            if chance.random() < 0.1:
                raise chance.choice(faults)

        self.gateway.before = self.gateway.after = spoil
        for reshard in (lambda: self.stream.split(0), lambda: self.stream.merge(4, 1), lambda: None):
            self.put(200)
            self.await_calls("GetRecords", 10, job)
            reshard()
        self.until("every record", lambda: len(self.published()) >= self.sent.total(), job)
        self.gateway.heal()
        self.finish(job)

    def test_position_older_than_retention_is_reported(self):
        self.create(1)
        for checkpoints in (True, False):
            with self.subTest(checkpoints=checkpoints):
                self.put(10)
                job = self.job("tail", checkpoints=checkpoints)
                self.finish(job.start())
                self.stream.put("lost", "lost:0")
                self.kinesis.ahead += 25 * 3600
                self.put(10)
                job.start().ends(1, "may have expired unread", "accept_lost_records")
                self.finish(job.start("--accept_lost_records"))
                self.assertIn("going on from the oldest record", job.said())

    def test_idle_shard_outlives_its_last_record(self):
        self.create(1)
        self.put(10)
        job = self.job("tail", checkpoints=False).start()
        self.await_calls("GetRecords", 4, job)
        for _ in range(3):
            self.pass_quiet_time(10 * 3600, job)
        job.stop()
        self.put(10)
        self.finish(job.start())
        self.assertNotIn("expired", job.said())

    def test_recreated_stream_is_reported(self):
        self.create(1)
        self.put(10)
        job = self.job("tail").start()
        self.until("output", lambda: len(self.published()) == 10, job)
        self.create(1)
        self.stream.put("new", "new:0")
        job.ends(1, "recreated while it was being read")
        job.start().ends(1, "the stream was deleted and recreated: its positions")
        self.dynamodb.delete_table(TableName=self.name)
        job.start().ends(1, "the checkpoint's positions are in", "empty checkpoint folder")
        self.assert_once_in_order(self.published())

    def test_bounded_read_commits_only_when_the_job_succeeds(self):
        self.create(1)
        self.put(20)
        self.stream.split(0)
        self.put(20)
        (self.scratch / "file").touch()
        job = self.job("bounded", checkpoints=False)
        job.start("--max_records=30", "--output=file/x").ends(1)
        job.start("--max_records=30").ends(0)
        first = self.published()
        job.start("--max_read_time=6s").ends(0)
        self.assertEqual(len(first), 30)
        self.assertCountEqual(first + self.published(), [record.data.decode() for record in self.stream.records()])


class Mistakes(consumers.FakeTest):
    def assert_prompt(self, flags, *saying, **variables):
        return self.job("tail", *flags).start(**variables).ends(1, *saying, seconds=30).said()

    def test_missing_stream_leaves_no_table(self):
        self.assert_prompt([], f'the stream "{self.name}" does not exist')
        self.assertNotIn(self.name, self.dynamodb.list_tables()["TableNames"])

    def test_unreachable_endpoints(self):
        self.create(1)
        self.assert_prompt(["--endpoint_url=http://127.0.0.1:9"], "cannot reach http://127.0.0.1:9")
        self.assert_prompt(["--dynamodb_endpoint_url=http://127.0.0.1:9"], "cannot reach http://127.0.0.1:9")

    def test_no_credentials(self):
        self.assert_prompt(
            [], "no AWS credentials", AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="", HOME=str(self.scratch)
        )

    def test_wrong_credentials_are_named_and_not_shown(self):
        self.create(1)
        for operation in ("DescribeStreamSummary", "UpdateItem", "GetRecords"):

            def deny(call, operation=operation):
                if call.operation == operation:
                    raise Refusal("InvalidSignatureException", f"no match for {call.headers['x-amz-security-token']}")

            self.gateway.before = deny
            said = self.assert_prompt(
                [], f"denied these credentials {operation}", "InvalidSignature", AWS_SESSION_TOKEN="token-of-mine"
            )
            self.assertNotIn("token-of-mine", said)

    def test_explicit_keys_sign_and_are_stored_nowhere(self):
        self.create(1)
        self.put(5)
        keys = [
            "--aws_access_key_id=KEY-OF-MINE",
            "--aws_secret_access_key=secret-of-mine",
            "--aws_session_token=token-of-mine",
        ]
        self.finish(self.job("tail", *keys, "--region=eu-north-1").start())
        for call in self.gateway.calls:
            # A new application looks for a table that Spark may have left in its default region.
            region = "(eu-north-1|us-east-1)" if call.operation == "Scan" else "eu-north-1"
            self.assertRegex(call.headers["authorization"], rf"Credential=KEY-OF-MINE/\d+/{region}/(kinesis|dynamodb)/")
            self.assertEqual(call.headers["x-amz-security-token"], "token-of-mine")
        stored = (
            b"".join(path.read_bytes() for path in self.scratch.rglob("*") if path.is_file())
            + str(self.rows()).encode()
        )
        self.assertNotIn(b"of-mine", stored.lower())


class Writing(consumers.FakeTest):
    def test_resends_only_what_failed_and_keeps_each_keys_order(self):
        self.create(3)
        copies, chance = self.kinesis.create("copies", 2), random.Random(4)
        self.kinesis.fails_to_put = lambda key: chance.random() < 0.2
        self.put(6000, keys=1200)
        job = self.job("copy", "--output=copies", "--workers=4", checkpoints=False).start()
        self.finish(job, lambda: [record.data.decode() for record in copies.records()])
        self.assertLess(self.gateway.count("PutRecords"), 300)

    def test_large_records_and_a_lost_reply(self):
        self.create(8)
        copies, replies = self.kinesis.create("copies", 1), itertools.count()
        for number in range(8):
            self.stream.put(f"k{number}", bytes([number]) * 1_000_000, shard=number)

        def lose_the_second(call):
            if call.operation == "PutRecords" and next(replies) == 1:
                raise HangUp

        self.gateway.after = lose_the_second
        job = self.job("copy", "--output=copies").start()
        self.until(
            "every copy", lambda: len(copies.records()) > 8 and len({each.key for each in copies.records()}) == 8, job
        )
        job.stop()
        self.assertEqual({each.data for each in copies.records()}, {each.data for each in self.stream.records()})

    def test_missing_stream_and_bad_key(self):
        self.create(1)
        self.stream.put("k", "x")
        self.job("copy", "--output=nowhere").start().ends(1, 'the stream "nowhere" does not exist')
        self.kinesis.create("copies", 1)
        self.stream.put("k" * 257, "x")
        self.job("copy", "--output=copies").start().ends(1, "WriteKinesis", "1 to 256 characters")


if __name__ == "__main__":
    consumers.main()
