"""What the tests against a real broker share, with kafka-python as the other party."""

import itertools
from typing import ClassVar

import kafka
import kafka.admin
import kafka.errors

import local_stores
from trials import TrialTest

topics = (f"topic-{number}" for number in itertools.count())


class KafkaTest(TrialTest):
    broker_settings: ClassVar = {}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.broker = local_stores.KafkaBroker(cls.servers, cls.broker_settings)
        cls.broker.start()

    def setUp(self):
        super().setUp()
        self.sent = []
        self.connect()

    def connect(self):
        self.admin = kafka.KafkaAdminClient(bootstrap_servers=self.broker.address)
        self.producer = kafka.KafkaProducer(bootstrap_servers=self.broker.address, compression_type="gzip")
        self.addCleanup(self.admin.close)
        self.addCleanup(self.producer.close, 1)

    def create(self, partitions, name=None, **settings):
        name = name or next(topics)
        self.admin.create_topics([kafka.admin.NewTopic(name, partitions, 1, topic_configs=settings)])
        self.until("the topic", lambda: len(self.admin.describe_topics([name])[0]["partitions"]) == partitions)
        return name

    def reader(self, trial, topic, *flags):
        usual = [
            f"--brokers={self.broker.address}",
            f"--topic={topic}",
            f"--group={topic}",
            "--max_out_of_order=1s",
            "--checkpoint_interval=200ms",
        ]
        return self.trial(trial, *usual, *(["--checkpoint_dir=state"] if trial == "windows" else []), *flags)

    def send(self, topic, count, **where):
        for _ in range(count):
            self.sent.append(str(len(self.sent)))
            self.producer.send(topic, self.sent[-1].encode(), **where)
        self.producer.flush()

    def read_all(self, topic):
        consumer = kafka.KafkaConsumer(bootstrap_servers=self.broker.address)
        partitions = [kafka.TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        records, total = [], sum(consumer.end_offsets(partitions).values())
        while len(records) < total:
            records += [record for batch in consumer.poll(500, 10_000).values() for record in batch]
        consumer.close()
        return records

    def committed(self, group):
        try:
            return sum(each.offset for each in self.admin.list_consumer_group_offsets(group).values())
        except kafka.errors.BrokerResponseError as error:
            # A broker that has just started has no coordinator for a while.
            if not error.retriable:
                raise
            return 0

    def assert_all_once(self, job):
        self.until("every record", lambda: len(self.published()) >= len(self.sent), job)
        self.assertCountEqual(self.published(), self.sent)
