"""Streams that are still being created, tables that Spark left elsewhere, and a stream's own limits."""

import itertools

import consumers
import local_aws
from fake_kinesis import Refusal


class TableOfSpark(consumers.FakeTest):
    """The stream is in Ireland, and `self.dynamodb` is in Spark's default region."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.irish_url = local_aws.start_dynalite(cls.servers, "irish-dynalite")

    def setUp(self):
        super().setUp()
        self.kinesis.region = "eu-west-1"
        self.gateway.dynamodb_by_region["eu-west-1"] = self.irish_url
        self.create(1)
        self.tail = self.job("tail", "--initial_position=latest", "--region=eu-west-1", "--failover_time=1s")

    def leave_table(self, shard):
        self.dynamodb.create_table(
            TableName=self.name,
            KeySchema=[{"AttributeName": "leaseKey", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "leaseKey", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        self.dynamodb.get_waiter("table_exists").wait(TableName=self.name, WaiterConfig={"Delay": 0.1})
        position = {"checkpoint": {"S": str(self.stream.put("old", "old:0").number)}}
        self.dynamodb.put_item(
            TableName=self.name,
            Item={"leaseKey": {"S": f"shardId-{shard:012}"}, "leaseCounter": {"N": "7"}, **position},
        )
        self.kinesis.ahead += 10

    def assert_starts_afresh(self):
        self.await_calls("GetRecords", 1, self.tail.start())
        self.put(10)
        self.finish(self.tail)
        self.assertIn(f'the lease table "{self.name}" in eu-west-1 is new', self.tail.said())

    def test_it_is_not_passed_over(self):
        self.leave_table(0)
        self.put(20)
        self.kinesis.ahead += 60
        self.tail.start()
        self.until("a refusal", lambda: self.tail.process.poll() is not None or self.gateway.count("CreateTable"))
        self.assertEqual(self.gateway.count("CreateTable"), 0)
        self.tail.ends(1, "set region to us-east-1", self.stream.arn)
        self.finish(self.tail.start("--region=us-east-1", f"--stream={self.stream.arn}"))

    def test_a_namesake_for_another_stream_is_no_obstacle(self):
        self.leave_table(5)
        self.assert_starts_afresh()

    def test_a_role_that_may_not_look_there_goes_on(self):
        def deny(call):
            if call.region == "us-east-1":
                raise Refusal("AccessDeniedException")

        self.gateway.before = deny
        self.assert_starts_afresh()
        self.assertIn("cannot tell whether Spark has left", self.tail.said())


class Streams(consumers.FakeTest):
    def setUp(self):
        super().setUp()
        self.create(1)
        self.copies = self.kinesis.create("copies", 1)
        self.copy = self.job("copy", "--output=copies", checkpoints=False)

    def copied(self):
        return [record.data.decode() for record in self.copies.records()]

    def forbid_describing_copies(self, call):
        if call.operation == "DescribeStreamSummary" and call.request["StreamName"] == "copies":
            raise Refusal("AccessDeniedException")

    def test_both_ends_wait_for_their_creation(self):
        self.put(20)
        self.stream.status = self.copies.status = "CREATING"
        del self.kinesis.streams[self.name]
        self.await_calls("DescribeStreamSummary", 2, self.copy.start())
        self.kinesis.streams[self.name] = self.stream
        self.until("a warning", lambda: f'"{self.name}" is still being created' in self.copy.said(), self.copy)
        self.stream.status = "ACTIVE"
        # That is for longer than a stream that does not exist is waited for.
        self.await_calls("PutRecords", 8, self.copy)
        self.copies.status = "ACTIVE"
        self.finish(self.copy, self.copied)

    def test_a_writer_waits_though_it_may_not_describe(self):
        self.put(20)
        self.copies.status, self.gateway.before = "CREATING", self.forbid_describing_copies
        self.await_calls("PutRecords", 2, self.copy.start())
        self.copies.status = "ACTIVE"
        self.finish(self.copy, self.copied)

    def test_the_limit_on_records_is_the_streams_own(self):
        self.stream.put("large", "x" * 2**21)
        self.copy.start().ends(1, "WriteKinesis", '"large" has 2097157 bytes', "1024 KiB", "UpdateMaxRecordSize")
        self.assertEqual(self.gateway.count("PutRecords"), 0)
        self.gateway.before = self.forbid_describing_copies
        self.copy.start().ends(1, "2097157 bytes", "UpdateMaxRecordSize")
        self.gateway.heal()
        self.copies.most_record_kib = 4096
        self.until("the copy", self.copied, self.copy.start())

    def test_partial_throttling_is_met_with_longer_pauses_and_a_warning(self):
        self.put(200, keys=200)
        attempts = itertools.count()
        self.kinesis.fails_to_put = lambda key: next(attempts) % 100 != 0
        self.await_calls("PutRecords", 7, self.copy.start("--workers=1"))
        self.kinesis.fails_to_put = lambda key: False
        times = [call.time for call in self.gateway.calls if call.operation == "PutRecords"]
        self.assertGreater(times[6] - times[5], 0.9)
        self.finish(self.copy, self.copied)
        self.assertIn("ProvisionedThroughputExceededException", self.copy.said())


if __name__ == "__main__":
    consumers.main()
