"""The exactly-once sink, through crashes, rivals and refusals, as a reader of committed records sees it."""

import collections
import random
import shutil
import signal
import time
import uuid
from typing import ClassVar

import confluent_kafka
import kafka
from kafka import admin

import local_stores
import processes
from clusters import BIN
from kafka_trials import KafkaTest

ENDLESS = 10**9


class Reader:
    """Keeps what it has read of a topic."""

    def __init__(self, broker, topic, partitions, isolation="read_committed"):
        settings = {"bootstrap.servers": broker.address, "group.id": "reader", "isolation.level": isolation}
        quiet = {"enable.auto.commit": False, "log_level": 0, "fetch.wait.max.ms": 20, "reconnect.backoff.max.ms": 500}
        self.consumer = confluent_kafka.Consumer({**settings, **quiet})
        self.partitions = [confluent_kafka.TopicPartition(topic, number, 0) for number in range(partitions)]
        self.consumer.assign(self.partitions)
        self.records = []

    def count(self):
        while batch := self.consumer.consume(10_000, 0.01):
            self.records += [record for record in batch if not record.error()]
        return len(self.records)


class ExactlyOnceTest(KafkaTest):
    broker_settings: ClassVar = {
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }

    def setUp(self):
        super().setUp()
        self.use_topic()

    def use_topic(self, **settings):
        self.topic = self.create(3, **settings)
        self.reader = self.read(self.topic)

    def read(self, topic, isolation="read_committed"):
        reader = Reader(self.broker, topic, 3, isolation)
        self.addCleanup(reader.consumer.close)
        return reader

    def writer(self, *flags):
        usual = [f"--brokers={self.broker.address}", f"--output_topic={self.topic}", "--checkpoint_interval=100ms"]
        return self.process(
            BIN / "kafka_sink_job", *usual, "--checkpoint_dir=state", f"--kafka_id_prefix={self.topic}-", *flags
        )

    def await_more(self, job, reader=None):
        reader = reader or self.reader
        before = reader.count()
        self.until("more records", lambda: reader.count() > before, job)

    def all_records(self):
        """A last record in each partition shows that the reader has seen all before it."""
        end, records = uuid.uuid4().bytes, self.reader.records
        for partition in range(3):
            self.producer.send(self.topic, end, key=b"end", partition=partition)
        self.producer.flush()
        self.until("the end", lambda: self.reader.count() and sum(each.value() == end for each in records) == 3)
        return [each for each in records if each.key() != b"end"]

    def assert_each_number_once(self, count=None, missing=()):
        """Each key's numbers must be in order, too. Without a count, the numbers must have no gap."""
        records, by_key = self.all_records(), collections.defaultdict(list)
        for record in records:
            by_key[int(record.key())].append(int(record.value()))
        for key in range(16):
            expected = [number for number in range(key, count or len(records), 16) if number not in missing]
            self.assertTrue(by_key[key] == expected, f"key {key} has {len(by_key[key])} of {len(expected)} numbers")
        self.assertTrue(records)

    def groups(self):
        return [name for name, *_ in self.admin.list_consumer_groups() if name.startswith(f"{self.topic}-")]


class ExactlyOnce(ExactlyOnceTest):
    def test_kills_of_the_job(self):
        chance, uncommitted = random.Random(1), self.read(self.topic, "read_uncommitted")
        job = self.writer(f"--count={ENDLESS}", "--rate=5000")
        for kill in range(10 * processes.SCALE):
            job.start(f"--workers={chance.randint(1, 4)}")
            # These are the times of an open transaction, and of a commit that no checkpoint knows of.
            self.await_more(job, uncommitted if kill % 2 else self.reader)
            time.sleep(chance.choice([0, 0, 0.01, 0.2]))
            job.kill()
        self.await_more(job.start())
        job.stop()
        self.assert_each_number_once()

    def test_batch_job_that_is_killed_while_it_writes(self):
        job = self.writer("--count=300000", "--bounded").start("--workers=1")
        self.await_more(job, self.read(self.topic, "read_uncommitted"))
        job.kill()
        job.start("--workers=3").ends(0)
        self.assertTrue(sorted(int(each.value()) for each in self.all_records()) == list(range(300_000)))

    def test_kill_of_the_broker(self):
        job = self.writer(f"--count={ENDLESS}", "--rate=2000").start()
        # The last outage lasts until the job has given its producers up.
        for warning in ["trying again", *(["", "", "", "cannot write to"] if processes.SCALE > 1 else [])]:
            self.await_more(job)
            self.broker.kill()
            self.until("a warning", lambda warning=warning: warning in job.said(), job)
            self.broker.start()
        self.await_more(job)
        self.await_more(job)
        job.stop()
        self.connect()
        self.assert_each_number_once()

    def test_job_waits_for_a_broker_and_can_be_cancelled(self):
        job = self.writer("--count=100", "--brokers=127.0.0.1:1").start()
        self.until("a warning", lambda: "Kafka at 127.0.0.1:1" in job.said(), job)
        self.until("its end", lambda: job.process.send_signal(signal.SIGINT) or job.process.poll() is not None)
        job.start(f"--brokers={self.broker.address}").ends(0)
        self.assert_each_number_once(100)

    def test_records_keep_every_part(self):
        source = self.create(3)
        producer = confluent_kafka.Producer({"bootstrap.servers": self.broker.address})
        sent = [
            (b"key", b"value", [("a", b"1"), ("a", b"\0\xff"), ("empty", b""), ("null", None), ("", b"nameless")]),
            (b"key", None, None),
            (b"", b"", None),
            (None, b"keyless", None),
            (None, None, [("only", b"headers")]),
            (b"k" * 200, bytes(range(256)) * 3000, None),
        ]
        for key, value, headers in sent:
            producer.produce(source, value, key, partition=0, headers=headers)
        producer.flush()
        job = self.writer(f"--topic={source}", "--kafka_setting=isolation.level=read_uncommitted").start()
        self.until("the records", lambda: self.reader.count() >= len(sent), job)
        job.stop()
        records = self.all_records()
        self.assertCountEqual([(each.key(), each.value(), each.headers()) for each in records], sent)
        self.assertEqual([each.value() for each in records if each.key() == b"key"], [b"value", None])
        for record in records:
            if record.key() is not None:
                self.assertEqual(record.partition(), (kafka.partitioner.murmur2(record.key()) & 0x7FFFFFFF) % 3)

    def test_job_without_checkpoints_and_with_little_memory(self):
        self.writer("--count=150000", "--checkpoint_dir=", "--memory_limit=32MiB", "--kafka_shards=1").start().ends(0)
        self.assert_each_number_once(150_000)

    def test_zombie_is_fenced(self):
        # The successor has a copy of the checkpoints, so that no lease stops the zombie, and only Kafka can.
        zombie = self.writer(f"--count={ENDLESS}", "--rate=2000", "--kafka_shards=1").start()
        self.await_more(zombie)
        self.await_more(zombie, self.read(self.topic, "read_uncommitted"))
        zombie.process.send_signal(signal.SIGSTOP)
        shutil.copytree(self.scratch / "state", self.scratch / "copy", ignore=shutil.ignore_patterns("lease*"))
        successor = self.writer(
            f"--count={ENDLESS}", "--rate=2000", "--kafka_shards=1", "--checkpoint_dir=copy"
        ).start()
        for _ in range(3):
            self.await_more(successor)
        zombie.process.send_signal(signal.SIGCONT)
        zombie.ends(1, "another job has taken over")
        self.until("its recovery", lambda: "trying again" in successor.said(), successor)
        self.await_more(successor)
        successor.stop()
        self.assert_each_number_once()

    def test_transaction_that_times_out_is_written_again(self):
        flags = ["--kafka_setting=transaction.timeout.ms=1000", "--kafka_shards=1"]
        job = self.writer(f"--count={ENDLESS}", "--rate=20000", *flags).start()
        uncommitted = self.read(self.topic, "read_uncommitted")
        self.await_more(job)
        chance = random.Random(1)

        def ends(reader):
            return [reader.consumer.get_watermark_offsets(partition)[1] for partition in reader.partitions]

        # A transaction is open for a small part of the time, so this looks often, and waits only if it has found one.
        def pause_within_a_transaction():
            time.sleep(chance.uniform(0, 0.05))
            job.freeze()
            if ends(uncommitted) != ends(self.reader):
                # Once a reader gets past a later record, the broker has settled the transaction.
                self.all_records()
            job.process.send_signal(signal.SIGCONT)
            return "trying again" in job.said()

        self.until("a transaction that times out", pause_within_a_transaction, job)
        self.await_more(job)
        job.stop()
        self.assert_each_number_once()

    def test_record_over_the_topics_limit(self):
        job = self.writer("--count=1000", "--large_at=500")
        job.start().ends(1, "a record of 2000000 bytes", "max.message.bytes", "compression.type", "drop_records_over")
        job.start("--kafka_setting=compression.type=lz4").ends(0)
        self.assert_each_number_once(1000)

        self.use_topic()
        job = self.writer("--count=1000", "--large_at=500", "--checkpoint_dir=second")
        job.start().ends(1, "drop_records_over")
        job.start("--drop_records_over=1MB").ends(0, "is left out")
        self.assert_each_number_once(1000, missing={500})

    def test_mistakes(self):
        for flags, saying in [
            (["--large_at=0", "--large_bytes=34000000"], "a record of 34000001 bytes"),
            (["--kafka_setting=transactional.id=mine"], "transactional.id is Millrace's own"),
            (["--kafka_setting=transaction.timeout.ms=3600000"], "Transaction timeout is larger"),
            (["--kafka_setting=acks=1"], "acks"),
            (["--kafka_shards=0"], "shards must be from 1"),
            (["--output_topic=no spaces"], 'cannot use the topic "no spaces"'),
        ]:
            with self.subTest(flags):
                self.writer("--count=10", "--checkpoint_dir=", *flags).start().ends(1, saying)
        self.assertEqual(self.all_records(), [])

    def test_record_without_a_key_for_a_compacted_topic(self):
        source = self.topic
        self.send(source, 1)
        self.use_topic(**{"cleanup.policy": "compact"})
        self.writer(f"--topic={source}").start().ends(1, "every record needs a key")

    def test_permissions_that_the_manual_names(self):
        def allow(operation, kind, name):
            pattern = admin.ResourcePattern(admin.ResourceType[kind], name, admin.ACLResourcePatternType.PREFIXED)
            rule = admin.ACL("User:reader", "*", admin.ACLOperation[operation], admin.ACLPermissionType.ALLOW, pattern)
            self.assertFalse(self.admin.create_acls([rule])["failed"])
            self.until("the rule", lambda: self.admin.describe_acls(rule)[0])

        settings = ["security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=reader"]
        job = self.writer("--count=5000", "--kafka_shards=1", f"--brokers={self.broker.secure_address}")
        job.command += tuple(word for each in settings for word in ("--kafka_setting", each))
        variables = {
            "MILLRACE_KAFKA_SECRET": f"sasl.password={self.broker.PASSWORD}",
            "SSL_CERT_FILE": str(self.broker.certificate),
        }
        allow("WRITE", "TOPIC", self.topic)
        for kind, operation in [("TRANSACTIONAL_ID", "WRITE"), ("GROUP", "READ"), ("TOPIC", "READ")]:
            job.start(**variables).ends(1, "authorization failed", "Read on the group")
            allow(operation, kind, self.topic)
        job.start(**variables).ends(0)
        self.assertNotRegex(job.said(), f"{self.broker.PASSWORD}|Purged")
        self.assert_each_number_once(5000)

    def test_old_copy_of_a_stopped_jobs_checkpoints(self):
        job = self.writer("--count=6000", "--rate=1000")
        self.await_more(job.start())
        job.stop()
        shutil.copytree(self.scratch / "state", self.scratch / "copy")
        written = len(self.all_records())
        self.await_more(job.start())
        job.stop()
        written_since = len(self.all_records()) - written
        # A supervisor would start it again, and by then its checkpoint holds the batches that are in doubt.
        for _ in range(2):
            job.start("--checkpoint_dir=copy", "--rate=1000000").ends(1, "an old copy", "accept_duplicates")
        job.start("--checkpoint_dir=copy", "--rate=1000000", "--accept_duplicates").ends(0)
        numbers = [int(each.value()) for each in self.all_records()]
        self.assertEqual((set(numbers), len(numbers)), (set(range(6000)), 6000 + written_since))

    def test_marker_that_is_deleted(self):
        job = self.writer(f"--count={ENDLESS}", "--rate=2000", "--kafka_shards=1")

        def delete_marker():
            [(_, error)] = self.admin.delete_consumer_groups(self.groups())
            self.assertIs(error, kafka.errors.NoError)

        # A job that was stopped has no records in its checkpoint, and so needs no marker.
        self.await_more(job.start())
        job.stop()
        delete_marker()
        self.await_more(job.start())
        job.stop()
        written = self.reader.count()

        # This run leaves records in its checkpoint, which the job cannot know that it never wrote.
        job.start("--brokers=127.0.0.1:1")
        self.until("a warning", lambda: "Kafka at 127.0.0.1:1" in job.said(), job)
        job.kill()
        delete_marker()
        job.start().ends(1, "cannot tell whether", "was deleted", "accept_duplicates")
        self.assertEqual(self.reader.count(), written)
        self.await_more(job.start("--accept_duplicates"))
        job.stop()
        self.assert_each_number_once()


@processes.slow
class ShortRetention(ExactlyOnceTest):
    broker_settings: ClassVar = {"offsets.retention.minutes": 1, "offsets.retention.check.interval.ms": 1000}

    def test_first_marker_that_expires(self):
        job = self.writer(
            "--count=100", "--kafka_shards=1", "--checkpoint_interval=1h", "--brokers=127.0.0.1:1"
        ).start()
        self.until("a warning", lambda: "Kafka at 127.0.0.1:1" in job.said(), job)
        job.kill()
        # The copy is the job as it would be if it were killed just after its commit.
        shutil.copytree(self.scratch / "state", self.scratch / "copy")
        job.start(f"--brokers={self.broker.address}").ends(0)
        self.assertTrue(self.groups())
        self.until("the marker's expiry", lambda: not self.groups())
        copy = self.writer("--count=100", "--kafka_shards=1", "--checkpoint_dir=copy")
        copy.start().ends(1, "may have expired", "offsets.retention.minutes is 1", "accept_duplicates")
        self.assert_each_number_once(100)


if __name__ == "__main__":
    processes.main(local_stores.kafka)
