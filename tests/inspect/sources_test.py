"""The positions that `show` gives for the present connectors, against what their servers say."""

import sys
from pathlib import Path

import processes
from clusters import BIN
from command import positions_of

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("connectors", "postgres")]

import mock_kafka
from database_trials import ITEMS, LOG, DatabaseTest

import local_aws
from fake_kinesis import FakeKinesis
from gateway import Gateway


class Logs(processes.ProcessTest):
    def read(self, count, *flags):
        """Has the job read so many records and stop, and returns its positions."""
        commands = self.scratch / "commands"
        commands.touch()
        job = self.process(BIN / "fixture_job", "--run=old", f"--commands={commands}", "--checkpoint_dir=state")
        job.start("--input=items", *flags)
        self.until(f"{count} records", lambda: f"read {count} items" in job.said(), job)
        commands.write_text("stop\n")
        job.ends(0)
        return positions_of(self.scratch / "state")

    def test_kafka(self):
        cluster = self.enterContext(mock_kafka.MockCluster())
        cluster.create("items")
        mock_kafka.produce(cluster.address, "items", [b"%d" % number for number in range(17)])
        positions = self.read(17, "--pipeline=kafka", f"--brokers={cluster.address}")
        self.assertEqual(positions, [{"topic": "items", "partition": 0, "offset": 17}])

    def test_kinesis(self):
        kinesis = FakeKinesis()
        stream = kinesis.create("items", 2)
        for number in range(17):
            stream.put(str(number), f"{number} {int(kinesis.now())}")
        gateway = self.enterContext(Gateway(kinesis, local_aws.start_dynalite(self.servers)))
        positions = self.read(17, "--pipeline=kinesis", f"--aws_url={gateway.url}")
        self.assertEqual(
            [(each["shard"], each["position"], each["sequence_number"]) for each in positions],
            [(shard.id, "after record", str(shard.records[-1].number)) for shard in stream.shards],
        )


class Postgres(DatabaseTest):
    IS_LOGICAL = True

    def test_the_lsn_lies_between_the_last_change_and_the_end_of_the_log(self):
        self.sql(f"{ITEMS}; {LOG}; ALTER TABLE items REPLICA IDENTITY FULL; CREATE PUBLICATION shop FOR TABLE items")
        job = self.job("source", "--trial=changes", "--checkpoint_dir=state", "--checkpoint_interval=50ms").start()
        # The first row may come with the snapshot, but the second is sure to come as a change.
        for count in (1, 2):
            before = self.value("SELECT pg_current_wal_lsn()")
            self.sql("INSERT INTO items VALUES (%s, 0, '')", count)
            self.until("the change", lambda count=count: self.value("SELECT count(*) FROM log") == count, job)
        job.stop()
        (position,) = [each for each in positions_of(self.scratch / "state") if "lsn" in each]
        self.assertEqual(position["phase"], "following")
        is_between = "SELECT %s::pg_lsn BETWEEN %s::pg_lsn + 1 AND pg_current_wal_lsn()"
        self.assertTrue(self.value(is_between, position["lsn"], before), (before, position))


if __name__ == "__main__":
    processes.main()
