"""Kafka's cursor, and the offsets that a group was left with, against a real broker."""

import kafka
import kafka.admin

import local_stores
import processes
from fixtures import NOON, FixtureTest, grouped, marked

PARTITIONS = 3


class Kafka(FixtureTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.broker = local_stores.KafkaBroker(cls.servers)
        cls.broker.start()
        cls.admin = kafka.KafkaAdminClient(bootstrap_servers=cls.broker.address)
        cls.addClassCleanup(cls.admin.close)

    def create_topic(self, name):
        """A checkpoint knows its topic by name, so an earlier fixture's topic and offsets make way."""
        if name in self.admin.list_topics():
            self.admin.delete_topics([name])
            self.until("the topic to go", lambda: name not in self.admin.list_topics())
        keep_for_ever = {"retention.ms": "-1"}
        self.admin.create_topics([kafka.admin.NewTopic(name, PARTITIONS, 1, topic_configs=keep_for_ever)])
        self.until("the topic", lambda: len(self.admin.describe_topics([name])[0]["partitions"]) == PARTITIONS)

    def send(self, topic, ids, second):
        producer = kafka.KafkaProducer(bootstrap_servers=self.broker.address, retries=100)
        sent = [
            producer.send(topic, str(number).encode(), partition=number % PARTITIONS, timestamp_ms=second * 1000)
            for number in ids
        ]
        for each in sent:
            each.get(processes.PATIENCE)
        producer.close()

    def offsets(self, group):
        committed = self.admin.list_consumer_group_offsets(group)
        return sorted([partition.partition, each.offset, each.metadata] for partition, each in committed.items())

    def restore_offsets(self, group, offsets):
        consumer = kafka.KafkaConsumer(bootstrap_servers=self.broker.address, group_id=group, enable_auto_commit=False)
        consumer.commit(
            {
                kafka.TopicPartition(group, partition): kafka.OffsetAndMetadata(offset, metadata, -1)
                for partition, offset, metadata in offsets
            }
        )
        consumer.close()

    def test_kafka(self):
        """The topic and the group have one name. An hour's window has records from both runs."""
        name = "items"
        flags = (f"--brokers={self.broker.address}", f"--input={name}")

        def fill_topic():
            self.create_topic(name)
            self.send(name, range(30), NOON - 3000)

        def write():
            fill_topic()
            self.start("kafka", *flags)
            self.await_read(30)
            self.end("stop")
            self.notes["offsets"] = self.offsets(name)

        def resume():
            self.assertEqual([offset for _, offset, _ in self.notes["offsets"]], [10] * PARTITIONS)
            if self.is_unpacked:
                fill_topic()
                self.restore_offsets(name, self.notes["offsets"])
            self.send(name, range(30, 60), NOON - 1000)
            self.start("kafka", *flags)
            self.await_read(30)
            self.end("drain")
            items = marked(range(30), range(30, 60))
            self.assertCountEqual(self.groups("Hours"), grouped(items, lambda _: NOON - 3600))
            self.assertEqual([offset for _, offset, _ in self.offsets(name)], [20] * PARTITIONS)

        self.check(write, resume, ["queued Read/Read", "keyed Hours"])


if __name__ == "__main__":
    processes.main(local_stores.kafka)
