"""Kinesis and DynamoDB are reached as AWS's own tools would reach them."""

import datetime

import local_aws
import processes
from clusters import BIN
from consumers import FakeTest
from fake_kinesis import Refusal


class Settings(FakeTest):
    def setUp(self):
        super().setUp()
        self.create(1)

    def test_endpoints_come_from_the_variables(self):
        self.put(10)
        flags = [f"--app_name={self.name}", f"--stream={self.name}", "--initial_position=trim_horizon"]
        job = self.process(BIN / "core" / "kinesis_tail", *flags, "--batch_interval=100ms", "--output=out/x")
        self.finish(job.start(AWS_ENDPOINT_URL=self.url, AWS_ENDPOINT_URL_DYNAMODB=self.dynamodb_url))
        self.assertTrue(self.rows())
        self.assertEqual(self.gateway.count("DescribeTable"), 0)

    def test_clock_that_is_an_hour_out(self):
        def judge_time(call):
            signed_at = datetime.datetime.fromisoformat(call.headers["x-amz-date"]).timestamp()
            if call.headers["x-amz-target"].startswith("Kinesis") and abs(signed_at - self.kinesis.now()) > 300:
                raise Refusal("InvalidSignatureException", "Signature expired")

        self.kinesis.ahead += 3600
        self.gateway.before = judge_time
        self.put(10)
        self.finish(self.job("tail").start())

    def test_write_that_conflicts_in_a_global_table_is_repeated(self):
        conflicts = [Refusal("ReplicatedWriteConflictException", status=409), Refusal("TransactionConflictException")]

        def conflict(call):
            if call.operation == "UpdateItem" and conflicts:
                raise conflicts.pop()

        self.gateway.before = conflict
        self.put(10)
        self.finish(self.job("tail").start())
        self.assertEqual(conflicts, [])


if __name__ == "__main__":
    processes.main(local_aws.node_modules)
