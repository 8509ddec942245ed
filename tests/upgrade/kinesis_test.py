"""Kinesis's cursor and lease table, against the fake Kinesis and dynalite."""

import local_aws
import processes
from fake_kinesis import FakeKinesis, aggregate
from fixtures import NOON, FixtureTest, grouped, marked
from gateway import Gateway

TABLE = "item-counts"
OLD, NEW = range(40), range(40, 60)


class ClockedKinesis(FakeKinesis):
    """Keeps the test's time, except while its history is being written."""

    def __init__(self, clock):
        super().__init__()
        self.clock, self.frozen_at = clock, None

    def now(self):
        return self.frozen_at or self.clock.now()


class Kinesis(FixtureTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.dynamodb_url = local_aws.start_dynalite(cls.servers)
        cls.dynamodb = local_aws.client("dynamodb", cls.dynamodb_url)

    def put(self, ids):
        for number in ids:
            self.stream.put(str(number), f"{number} {int(self.kinesis.now())}")

    def create_stream(self):
        """It is the same each time, to the sequence number. A shard has ended, and one ends in a KPL aggregate."""
        self.kinesis = ClockedKinesis(self.clock)
        self.kinesis.frozen_at = NOON + 60
        self.stream = self.kinesis.create("items", 2)
        self.put(OLD[:20])
        self.kinesis.frozen_at = NOON + 300
        self.stream.split(0)
        self.put(OLD[20:37])
        self.stream.put("all", aggregate([("all", f"{number} {NOON + 300}") for number in OLD[37:]]))
        self.kinesis.frozen_at = None
        self.clock.set(max(self.clock.now(), NOON + 600))
        self.gateway = self.enterContext(Gateway(self.kinesis, self.dynamodb_url))
        if TABLE in self.dynamodb.list_tables()["TableNames"]:
            self.dynamodb.delete_table(TableName=TABLE)
            self.until("the table to go", lambda: TABLE not in self.dynamodb.list_tables()["TableNames"])
        self.gateway.after = self.backdate_table

    @staticmethod
    def backdate_table(call):
        """A checkpoint knows its table by the time of its creation, which must be the same for a restored copy."""
        for description in ("Table", "TableDescription"):
            if description in call.reply:
                call.reply[description]["CreationDateTime"] = NOON + 600

    def rows(self):
        return self.dynamodb.scan(TableName=TABLE, ConsistentRead=True)["Items"]

    def restore_table(self, rows):
        self.dynamodb.create_table(
            TableName=TABLE,
            KeySchema=[{"AttributeName": "leaseKey", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "leaseKey", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
        )
        self.until(
            "the table", lambda: self.dynamodb.describe_table(TableName=TABLE)["Table"]["TableStatus"] == "ACTIVE"
        )
        for row in rows:
            self.dynamodb.put_item(TableName=TABLE, Item=row)

    def assert_at_ends(self, rows):
        expected = {
            shard.id: "SHARD_END" if shard.closed_at else str(shard.records[-1].number) for shard in self.stream.shards
        }
        self.assertEqual({row["leaseKey"]["S"]: row["checkpoint"]["S"] for row in rows}, expected)

    def check_kinesis(self, pipeline, holds, check_output, ending="stop"):
        """Without `holds`, the job has no checkpoints, and the lease table is all that there is."""

        def start():
            self.start(pipeline, f"--aws_url={self.gateway.url}", f"--input={TABLE}", checkpoints=bool(holds))

        def write():
            self.create_stream()
            start()
            self.await_read(len(OLD))
            self.end("stop")
            self.notes["lease_table"] = self.rows()

        def resume():
            if self.is_unpacked:
                self.create_stream()
                self.restore_table(self.notes["lease_table"])
            self.assert_at_ends(self.notes["lease_table"])
            self.put(NEW)
            start()
            self.await_read(len(NEW))
            self.end(ending)
            check_output()
            self.assert_at_ends(self.rows())

        self.check(write, resume, holds)

    def check_items(self):
        self.assertCountEqual(self.items(), marked(OLD, NEW))

    def check_hours(self):
        expected = grouped(marked(OLD, NEW), lambda _: NOON)
        self.assertCountEqual(self.groups("Hours"), expected)

    def test_kinesis(self):
        self.check_kinesis("kinesis", ["queued Read/Read", "keyed Hours"], self.check_hours, "drain")

    def test_kinesis_with_times(self):
        self.check_kinesis("kinesis_with_times", ["queued Read/Read", "keyed Hours"], self.check_hours, "drain")

    def test_kinesis_in_batches(self):
        self.check_kinesis("kinesis_batches", ["queued Kinesis/items/Read"], self.check_items)

    def test_lease_table(self):
        self.check_kinesis("kinesis_without_state", [], self.check_items)

    def test_lease_table_of_batches(self):
        self.check_kinesis("kinesis_batches", [], self.check_items)


if __name__ == "__main__":
    processes.main(local_aws.node_modules)
