"""Handing a stream to and from the real KCL."""

import time
from pathlib import Path

import consumers
import downloads
from clusters import LIGHT_JAVA
from fake_kinesis import aggregate
from local_servers import ServerTest


def kcl():
    return downloads.jars(
        "kcl-2.7.2", "software.amazon.kinesis:amazon-kinesis-client:2.7.2", "org.slf4j:slf4j-simple:2.0.16"
    )


class Kcl(ServerTest):
    def start_kcl(self):
        job = self.job("lines")
        source = Path(__file__).with_name("KclReader.java")
        job.command = [
            *LIGHT_JAVA,
            "-Daws.cborEnabled=false",
            "-cp",
            kcl(),
            source,
            self.name,
            self.url,
            self.dynamodb_url,
        ]
        return job.start()

    def test_it_reads_half_and_we_the_rest(self):
        self.create(2)
        self.put(100)
        theirs = self.start_kcl()
        self.until("KCL's start", theirs.lines, theirs)
        self.split(0)
        self.put(100)
        self.until("KCL's half", lambda: len(theirs.lines()) == 200, theirs)
        ours = self.job("tail", "--initial_position=latest", "--failover_time=3s").start()
        self.until("a standby", lambda: "leased to kcl-worker" in ours.said(), ours)
        time.sleep(4)
        self.assertNotIn("taking up", ours.said())
        theirs.kill()
        self.put(100)
        self.merge(3, 1)
        self.put(100)
        self.finish(ours, lambda: theirs.lines() + self.published())
        self.assertIn("where Spark or KCL stopped", ours.said())

    def test_we_read_half_and_it_the_rest(self):
        self.create(1)
        self.put(50)
        self.split(0)
        self.put(50)
        self.finish(self.job("tail", checkpoints=False).start())
        self.put_all([("k0", aggregate(self.numbered(40, keys=1)))])
        self.job("tail", "--max_records=15", checkpoints=False).start().ends(0)
        self.put(100)
        theirs = self.start_kcl()
        self.until("KCL's half", lambda: len(self.published() + theirs.lines()) >= self.sent.total(), theirs)
        self.assert_once_in_order(self.published() + theirs.lines())

    def test_it_unpacks_the_sinks_aggregates_across_a_split(self):
        self.create(1, "-source")
        self.create(1)
        # KCL cannot make a new table for a stream that this server has split, so it takes up ours.
        self.put(1)
        self.finish(self.job("tail", checkpoints=False).start())
        source = f"{self.name}-source"
        flags = (f"--app_name={source}", f"--stream={source}", f"--output={self.name}", "--aggregate_records")
        for reshard in (lambda: self.split(0), lambda: None):
            self.kinesis.put_record(StreamName=source, PartitionKey="k", Data=aggregate(self.numbered(800)))
            self.job("copy", *flags, "--max_records=800", checkpoints=False).start().ends(0)
            reshard()
        self.assertLess(self.count_kinesis_records(), 400)
        theirs = self.start_kcl()
        self.until("every record", lambda: len(self.published() + theirs.lines()) >= self.sent.total(), theirs)
        self.assert_once_in_order(self.published() + theirs.lines())

    def count_kinesis_records(self):
        count = 0
        for shard in self.kinesis.list_shards(StreamName=self.name)["Shards"]:
            start = {"StreamName": self.name, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
            iterator = self.kinesis.get_shard_iterator(**start)["ShardIterator"]
            count += len(self.kinesis.get_records(ShardIterator=iterator)["Records"])
        return count


if __name__ == "__main__":
    consumers.main(kcl)
