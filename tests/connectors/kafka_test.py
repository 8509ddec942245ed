"""Reading and writing through crashes, groups, security and mistakes."""

import collections
import random
import time

import kafka
import kafka.admin

import clusters
import downloads
import local_stores
import mock_kafka
import processes
from kafka_trials import KafkaTest


class Kafka(KafkaTest):
    def reader(self, trial, topic, *flags):
        """These tests fall silent, and then wait for their last windows."""
        return super().reader(trial, topic, "--idle_after=1s", *flags)

    def test_kills_of_the_job_and_new_partitions(self):
        topic, chance = self.create(2), random.Random(1)
        job = self.reader("windows", topic)
        for _ in range(8 * processes.SCALE):
            job.start(f"--workers={chance.randint(1, 4)}")
            for _ in range(chance.randint(1, 8)):
                self.send(topic, 100)
                time.sleep(0.1)
            job.kill()
        job.start()
        self.assert_all_once(job)
        self.admin.create_partitions({topic: kafka.admin.NewPartitions(5)})
        self.until("new partitions", lambda: len(self.admin.describe_topics([topic])[0]["partitions"]) == 5)
        self.connect()
        self.send(topic, 50, partition=4)
        self.assert_all_once(job)
        job.stop()
        self.assertEqual(self.committed(topic), len(self.sent))
        self.reader("windows", topic, "--checkpoint_dir=empty").start().ends(1, "go with state", "accept_lost_state")
        self.reader("windows", topic, "--checkpoint_dir=").start().ends(1, "keeps state", "--checkpoint_dir")

    def test_kill_of_the_broker_under_a_writer_and_a_reader(self):
        topic = self.create(3)
        writer = self.reader("produce", topic, f"--output={topic}", "--count=8000", "--rate=400").start()
        reader = self.reader("windows", topic, "--max_out_of_order=3s").start()
        # A job that is still starting gives up on a broker sooner than this one may be back.
        self.until("output", self.published, writer, reader)
        self.assertIsNone(writer.process.poll(), "the kill came too late to test anything")
        self.broker.kill()
        self.broker.start()
        writer.ends(0)
        by_key = collections.defaultdict(list)
        for record in self.read_all(topic):
            by_key[record.key].append(record.value.decode())
            self.assertEqual(record.partition, (kafka.partitioner.murmur2(record.key) & 0x7FFFFFFF) % 3)
        self.assertTrue(by_key == {b"k%d" % key: [f"k{key}:{number}" for number in range(500)] for key in range(16)})
        self.sent = [value for values in by_key.values() for value in values]
        self.assert_all_once(reader)

    def test_backlog_of_long_ago_with_idle_partitions(self):
        topic = self.create(4)
        for partition in (0, 1):
            for second in range(30):
                self.send(topic, 20, partition=partition, timestamp_ms=int(1000 * (time.time() - 3600 + second)))
        self.assert_all_once(
            self.reader("windows", topic, "--kafka_setting=max.partition.fetch.bytes=1000", "--workers=8").start()
        )

    def test_group_alone_and_every_field(self):
        source, target = self.create(1), self.create(1)
        self.producer.send(source, b"before the start").get()
        job = self.reader("mirror", source, f"--output={target}", "--starts_at_end").start()
        self.until("its start", lambda: self.committed(source) == 1, job)
        job.kill()
        fields = [(b"k", b"v", [("h", b"1"), ("h", b"")]), (b"k", None, []), (None, b"", []), (b"", b"\xff", [])]
        for number, (key, value, headers) in enumerate(fields):
            self.producer.send(source, value, key, headers).get()
            job.start()
            self.until("a commit", lambda number=number: self.committed(source) == number + 2, job)
            job.kill()
        self.assertEqual([(each.key, each.value, each.headers) for each in self.read_all(target)], fields)

    def test_a_header_with_no_value_is_not_an_empty_one(self):
        source, target = self.create(1), self.create(1)
        headers = [("h", b""), ("h", None), ("i", b"1")]
        mock_kafka.produce(self.broker.address, source, [b"v"], headers)
        job = self.reader("mirror", source, f"--output={target}").start()
        self.until("a commit", lambda: self.committed(source) == 1, job)
        self.assertEqual([each.headers for each in self.read_all(target)], [headers])

    def test_transactions_that_abort_are_not_read(self):
        topic = self.create(1)
        self.producer = kafka.KafkaProducer(bootstrap_servers=self.broker.address, transactional_id=topic)
        self.addCleanup(self.producer.close)
        self.producer.init_transactions()
        for end in (self.producer.abort_transaction, self.producer.commit_transaction):
            self.sent = []
            self.producer.begin_transaction()
            self.send(topic, 5)
            end()
        self.assert_all_once(self.reader("windows", topic).start())

    def test_deleted_records_are_reported(self):
        topic = self.create(1)
        job = self.reader("windows", topic)
        self.send(topic, 5)
        self.assert_all_once(job.start())
        job.stop()
        self.producer.send(topic, b"lost").get()
        self.admin.delete_records({kafka.TopicPartition(topic, 0): 6})
        job.start().ends(1, "offset 5 is no longer in partition 0", "accept_lost_records")
        self.send(topic, 5)
        self.assert_all_once(job.start("--accept_lost_records"))

    def test_sasl_and_tls(self):
        topic = self.create(1)
        self.send(topic, 5)
        settings = [
            "security.protocol=SASL_SSL",
            "sasl.mechanism=PLAIN",
            "sasl.username=reader",
            f"ssl.ca.location={self.broker.certificate}",
        ]
        job = self.reader(
            "windows",
            topic,
            f"--brokers={self.broker.secure_address}",
            *(word for each in settings for word in ("--kafka_setting", each)),
        )
        job.start("--kafka_setting=sasl.password=x").ends(2, "--kafka_secret")
        job.start(MILLRACE_KAFKA_SECRET="sasl.password=wrong-secret").ends(1, "Authentication failed", seconds=20)
        self.assert_all_once(job.start(MILLRACE_KAFKA_SECRET=f"sasl.password={self.broker.PASSWORD}"))
        job.stop()
        self.assertNotIn(b"-secret", b"".join(path.read_bytes() for path in self.scratch.rglob("*") if path.is_file()))

    def test_mistakes(self):
        reader = self.reader("windows", "absent", "--checkpoint_dir=other").start()
        writer = self.reader("produce", "absent", "--output=absent", "--count=1").start()
        self.reader("windows", "a", "--kafka_setting=no.such=1").start().ends(1, "no setting named no.such")
        self.reader("windows", "a", "--brokers=127.0.0.1:9").start().ends(
            1, "cannot reach Kafka at 127.0.0.1:9", seconds=20
        )
        for job in (reader, writer):
            job.ends(1, 'cannot use the topic "absent"', "does not exist", seconds=20)

    def test_topics_that_are_still_being_created(self):
        writer = self.reader("produce", "new", "--output=new", "--count=16").start()
        reader = self.reader("windows", "new").start()
        self.until("both to wait", lambda: all("trying again" in job.said() for job in self.jobs), writer, reader)
        self.create(2, "new")
        writer.ends(0)
        self.sent = [f"k{key}:0" for key in range(16)]
        self.assert_all_once(reader)

    def test_small_memory_limit_loses_nothing_and_takes_a_larger_record(self):
        source, target = self.create(8), self.create(2)
        chance = random.Random(1)
        values = [chance.randbytes(900_000 if number % 1_000 == 0 else 300) for number in range(3_000)]
        for value in values:
            self.producer.send(source, value)
        self.producer.flush()
        job = self.reader("mirror", source, f"--output={target}", "--memory_limit=8MB", "--workers=3").start()
        self.until("every commit", lambda: self.committed(source) == len(values), job)
        job.stop()
        self.assertTrue(sorted(each.value for each in self.read_all(target)) == sorted(values))

    def test_any_record_that_the_topic_takes_is_written(self):
        source, target = self.create(1), self.create(1)
        small = self.create(1, **{"max.message.bytes": "100000"})
        value = random.Random(1).randbytes(1_040_000)
        self.producer.send(source, value).get()
        job = self.reader("mirror", source)
        job.start(f"--output={small}").ends(1, "a record of 1040000 bytes", "max.message.bytes")
        job.start(f"--output={target}", "--kafka_setting=queue.buffering.max.kbytes=500").ends(1, "must fit within")
        job.start(f"--output={target}")
        self.until("a commit", lambda: self.committed(source) == 1, job)
        self.assertTrue([each.value for each in self.read_all(target)] == [value])

    @processes.slow
    def test_on_flink_with_a_killed_task_manager(self):
        clusters.start_flink(self.servers)
        topic = self.create(3)
        on_flink = [
            "--runner=flink",
            f"--job_endpoint={clusters.JOB_ENDPOINT}",
            "--environment_type=process",
            "--checkpoint_dir=",
            "--checkpoint_interval=1s",
        ]
        job = self.reader("windows", topic, *on_flink).start()
        self.send(topic, 100, partition=0)
        self.assert_all_once(job)
        self.servers.kill("task-manager-1")
        clusters.start_task_manager(self.servers, "task-manager-1")
        self.send(topic, 100)
        self.assert_all_once(job)
        self.until("a commit", lambda: self.committed(topic) == 200, job)


if __name__ == "__main__":
    processes.main(local_stores.kafka, downloads.flink, downloads.flink_job_server)
