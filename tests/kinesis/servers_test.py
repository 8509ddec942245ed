"""Kinesalite, kinesis-local and moto."""

import time

import consumers
import local_aws
import processes
from local_servers import ServerTest


class OnAnyServer:
    def test_split_and_merge_with_kills(self):
        self.create(2)
        job = self.job("tail").start()
        for reshard in (lambda: self.split(0), lambda: self.merge(3, 1), lambda: None):
            self.put(150)
            reshard()
            self.put(50)
            self.until("output", lambda: len(self.published()) >= self.sent.total() - 100, job)
            job.kill()
            job.start()
        self.put(16)
        self.finish(job)

    def test_latest_then_a_crash_before_the_first_record(self):
        self.create(2)
        self.put_all([(f"old{number}", "old:0") for number in range(8)])
        time.sleep(0.5)
        job = self.job("tail", "--initial_position=latest", checkpoints=False).start()
        self.until("rows", lambda: len(self.rows()) == 2, job)
        job.kill()
        self.put(1)
        job.start()
        self.until("output", self.published, job)
        time.sleep(2.5)  # For the shard that has nothing since the start to be opened too.
        self.put(40)
        self.finish(job)

    def test_one_record_then_silence(self):
        self.create(4)
        self.put(1)
        job = self.job("windows", "--workers=8").start()
        self.until("its window", self.published, job)
        self.assertRegex("\n".join(self.published()), r"^\d+000 k0 1$")

    def test_writes_what_it_can_read_back(self):
        self.create(2)
        self.create(2, "-copy")
        self.put(200, keys=50)
        writer = self.job("copy", f"--output={self.name}-copy", checkpoints=False).start()
        self.finish(self.job("tail", f"--stream={self.name}-copy", f"--app_name={self.name}-copy").start())
        writer.stop()

    def test_missing_stream(self):
        self.job("tail").start().ends(1, "does not exist", seconds=30)


class Kinesalite(OnAnyServer, ServerTest):
    start_server = staticmethod(local_aws.start_kinesalite)


class KinesisLocal(OnAnyServer, ServerTest):
    def test_enhanced_fan_out_with_kills_and_a_run_that_polls(self):
        # This server never ends a shard for a subscriber, so there is no reshard.
        self.create(2)
        self.put_all([(f"old{number}", "old:0") for number in range(8)])
        time.sleep(0.5)
        job = self.job("tail", "--initial_position=latest", "--enhanced_fan_out=true").start()
        self.until("rows", lambda: len(self.rows()) == 2, job)
        for fan_out in ("false", "true"):
            self.put(100)
            self.until("output", lambda: len(self.published()) >= self.sent.total(), job)
            self.put(50)
            job.kill()
            job.start(f"--enhanced_fan_out={fan_out}")
        self.finish(job)
        arn = self.kinesis.describe_stream_summary(StreamName=self.name)["StreamDescriptionSummary"]["StreamARN"]
        listed = self.kinesis.list_stream_consumers(StreamARN=arn)["Consumers"]
        self.assertEqual([each["ConsumerName"] for each in listed], [self.name])

    @processes.slow
    def test_enhanced_fan_out_moves_the_watermark_of_quiet_shards(self):
        self.create(2)
        self.put(1)
        job = self.job("windows", "--enhanced_fan_out").start()
        self.until("its window", self.published, job)
        self.assertRegex("\n".join(self.published()), r"^\d+000 k0 1$")


class Moto(ServerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.dynamodb_url = cls.moto = local_aws.start_moto(cls.servers)
        cls.dynamodb = local_aws.client("dynamodb", cls.moto)

    def test_assumed_role(self):
        """Moto keeps a table in the account of whoever made it."""
        self.create(1)
        self.put(10)
        role = "arn:aws:iam::999999999999:role/reader"
        self.finish(
            self.job("tail", f"--role_arn={role}", "--external_id=a&b", f"--sts_endpoint_url={self.moto}").start()
        )
        self.assertEqual(self.rows(), {})
        keys = local_aws.client("sts", self.moto).assume_role(RoleArn=role, RoleSessionName="test")["Credentials"]
        self.assertEqual(
            local_aws.client("dynamodb", self.moto, keys["AccessKeyId"]).list_tables()["TableNames"], [self.name]
        )
        self.job("tail", f"--role_arn={role}", f"--sts_endpoint_url={self.url}").start().ends(
            1, f"cannot assume the role {role}", seconds=15
        )

    def test_table_in_the_layout_of_kcl_3(self):
        """Its first shard is long finished and has no row; the second still says LATEST."""
        self.create(2)
        self.put_all([(f"old{number}", "old:0") for number in range(8)])
        self.split(0)
        self.kinesis.put_record(StreamName=self.name, PartitionKey="old", Data="old:0", ExplicitHashKey="0")
        read = self.kinesis.put_record(StreamName=self.name, PartitionKey="old", Data="old:0", ExplicitHashKey="0")
        time.sleep(1)
        self.dynamodb.create_table(
            TableName=self.name,
            BillingMode="PAY_PER_REQUEST",
            KeySchema=[{"AttributeName": "leaseKey", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("leaseKey", "leaseOwner")],
            GlobalSecondaryIndexes=[
                {
                    "IndexName": "LeaseOwnerToLeaseKeyIndex",
                    "KeySchema": [
                        {"AttributeName": "leaseOwner", "KeyType": "HASH"},
                        {"AttributeName": "leaseKey", "KeyType": "RANGE"},
                    ],
                    "Projection": {"ProjectionType": "KEYS_ONLY"},
                }
            ],
        )
        for number, checkpoint in [(1, "LATEST"), (2, read["SequenceNumber"]), (3, "TRIM_HORIZON")]:
            texts = {
                "leaseKey": f"shardId-{number:012}",
                "checkpoint": checkpoint,
                "entityType": "LEASE",
                "leaseOwner": "worker",
                "checkpointOwner": "former",
            }
            numbers = {
                "leaseCounter": "7",
                "checkpointSubSequenceNumber": "0",
                "ownerSwitchesSinceCheckpoint": "0",
                "throughputKBps": "5.0E-6",
            }
            item = {name: {"S": text} for name, text in texts.items()} | {
                name: {"N": text} for name, text in numbers.items()
            }
            self.dynamodb.put_item(
                TableName=self.name, Item=item | ({"parentShardId": {"SS": [f"shardId-{0:012}"]}} if number > 1 else {})
            )
        leader = {"leaseKey": {"S": "Leader"}, "entityType": {"S": "LEADER_LOCK"}}
        self.dynamodb.put_item(TableName=self.name, Item=leader)
        self.put(100)

        self.create(2, "-other")
        self.job("tail", f"--stream={self.name}-other").start().ends(1, "it is for another stream")
        job = self.job("tail", "--initial_position=latest").start()
        self.finish(job)
        self.assertIn("where Spark or KCL stopped", job.said())
        self.assertEqual(self.rows()["Leader"], {"leaseKey": "Leader", "entityType": "LEADER_LOCK"})


if __name__ == "__main__":
    consumers.main()
