"""What a rollback and a second job mean for Kafka's group, and for a topic that is written exactly once."""

import itertools

import confluent_kafka
from confluent_kafka import admin

import local_stores
import processes
from deploys import Deploys, totals

names = (f"name-{number}" for number in itertools.count())


class Kafka(Deploys, processes.ProcessTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.broker = local_stores.KafkaBroker(cls.servers, {})
        cls.broker.start()
        cls.settings = {"bootstrap.servers": cls.broker.address, "log_level": 0}

    def setUp(self):
        super().setUp()
        self.input, self.output = self.create_topic(), self.create_topic()
        self.producer = confluent_kafka.Producer(self.settings)

    def create_topic(self):
        name, client = next(names), admin.AdminClient(self.settings)
        client.create_topics([admin.NewTopic(name, 2)])[name].result()
        return name

    def consumer(self, group):
        consumer = confluent_kafka.Consumer({**self.settings, "group.id": group, "enable.auto.commit": False})
        self.addCleanup(consumer.close)
        return consumer

    def source_flags(self):
        return [f"--brokers={self.broker.address}", f"--topic={self.input}", f"--group={self.input}"]

    def deliver(self, lines):
        for line in lines:
            self.producer.produce(self.input, line, key=line.partition(":")[0])
        self.producer.flush()

    def await_group_at(self, offsets, *alive):
        consumer = self.consumer(self.input)
        partitions = [confluent_kafka.TopicPartition(self.input, number) for number in range(2)]
        total = lambda: sum(max(each.offset, 0) for each in consumer.committed(partitions))  # noqa: E731
        self.until(f"the group at {offsets}", lambda: total() == offsets, *alive)

    def assert_topic_has(self, topic, expected):
        """No job may be running, so that the reader can tell when it has seen all."""
        consumer = confluent_kafka.Consumer({**self.settings, "group.id": "reader", "enable.partition.eof": True})
        self.addCleanup(consumer.close)
        consumer.assign([confluent_kafka.TopicPartition(topic, number, 0) for number in range(2)])
        lines, ends = [], set()
        while len(ends) < 2:
            record = consumer.poll(processes.PATIENCE)
            if record.error():
                ends.add(record.partition())
            else:
                lines.append(record.value().decode())
        self.assertCountEqual(lines, expected)

    def test_rollback(self):
        job = self.deploy_a_fault_and_roll_back(
            after_fault=lambda: self.await_group_at(200), flags=[f"--output_topic={self.output}"]
        )
        self.await_group_at(300, job)
        job.stop()
        self.assert_topic_has(self.output, totals(0, 300) + totals(100, 200, faulty_from=100))

    def test_second_job_does_not_fence_the_first(self):
        self.feed(100)
        first = self.deploy(f"--output_topic={self.output}").start()
        self.await_lines(100, first)
        self.millrace("savepoint", "state", "fork")
        other = self.create_topic()
        own = ["--checkpoint_dir=state2", "--output=out2/x", f"--output_topic={other}", "--group=second"]
        second = self.deploy(*own, "--start_from=fork").start()
        for count in (200, 300):
            self.feed(100)
            self.await_lines(count, first)
            self.await_lines(count - 100, second, "out2")
        first.stop()
        second.stop()
        self.assert_topic_has(self.output, totals(0, 300))
        self.assert_topic_has(other, totals(100, 300))


if __name__ == "__main__":
    processes.main(local_stores.kafka)
