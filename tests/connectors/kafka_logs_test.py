"""Event time across partitions, and logs that lose records or are replaced."""

import time

import kafka

import local_stores
import processes
from kafka_trials import KafkaTest


class Times(KafkaTest):
    def close_windows(self, topic, partitions, at):
        """Two records on each partition, which no test waits for, move time past all the others."""
        for partition in range(partitions):
            for _ in range(2):
                self.producer.send(topic, b"end", partition=partition, timestamp_ms=int(1000 * at)).get()

    def await_reading(self, topic, job, records):
        self.until("the records to be read", lambda: self.committed(topic) >= records, job)

    def test_a_producer_that_lags_and_then_falls_silent(self):
        topic, start = self.create(2), time.time() - 60
        job = self.reader("windows", topic, "--stall_after=2s").start()
        for step in range(4):
            self.send(topic, 10, partition=0, timestamp_ms=int(1000 * (start + 30 + step)))
            self.send(topic, 10, partition=1, timestamp_ms=int(1000 * (start + step)))
            self.await_reading(topic, job, len(self.sent))
        self.until("a warning", lambda: "stood at" in job.said() or "late" in job.said(), job)
        self.assertRegex(job.said(), f"{topic}/1 of the source .* quiet.*idle_after")
        self.send(topic, 10, partition=1, timestamp_ms=int(1000 * (start + 5)))
        self.close_windows(topic, 2, start + 40)
        self.assert_all_once(job)

    def hold_a_transaction_open(self, topic, *flags):
        job = self.reader("windows", topic, *flags).start()
        slow = kafka.KafkaProducer(bootstrap_servers=self.broker.address, transactional_id=topic)
        self.addCleanup(slow.close)
        slow.init_transactions()
        slow.begin_transaction()
        self.sent.append("in a transaction")
        slow.send(topic, b"in a transaction", partition=1).get()
        # Each commit takes a survey, so by the end the other partition is seconds ahead.
        for count in range(1, 7):
            self.send(topic, 2, partition=0)
            self.await_reading(topic, job, 2 * count)
        slow.commit_transaction()
        return job

    def test_an_open_transaction_holds_the_watermark(self):
        topic = self.create(2)
        job = self.hold_a_transaction_open(topic)
        self.close_windows(topic, 2, time.time() + 3)
        self.assert_all_once(job)

    def test_an_open_transaction_is_not_idleness(self):
        self.assert_all_once(self.hold_a_transaction_open(self.create(2), "--idle_after=2s"))

    def test_silence_passes_time_where_the_broker_stamps_records(self):
        topic = self.create(3, **{"message.timestamp.type": "LogAppendTime"})
        self.assert_all_once(self.hold_a_transaction_open(topic))

    def test_a_wrong_time_makes_nothing_late(self):
        topic, start = self.create(1, **{"message.timestamp.after.max.ms": str(2**62)}), time.time() - 86400
        job = self.reader("windows", topic).start()
        for step, wrong in enumerate([start + 3600, start + 100 * 365 * 86400]):
            self.send(topic, 5, timestamp_ms=int(1000 * (start + step)))
            self.producer.send(topic, b"wrong", timestamp_ms=int(1000 * wrong)).get()
            self.await_reading(topic, job, 6 * (step + 1))
            job.stop().start()
        self.send(topic, 5, timestamp_ms=int(1000 * (start + 2)))
        self.close_windows(topic, 1, start + 10)
        self.assert_all_once(job)


class Logs(KafkaTest):
    def copier(self, topic):
        """Its windows close by the broker's clock."""
        return self.reader("windows", topic, "--max_out_of_order=0s")

    def create(self, partitions, name=None):
        return super().create(partitions, name, **{"message.timestamp.type": "LogAppendTime"})

    def recreate(self, topic):
        self.admin.delete_topics([topic])
        self.until("the topic to go", lambda: topic not in self.admin.list_topics())
        self.create(1, topic)
        self.connect()

    def test_truncated_while_the_job_is_stopped(self):
        """One log grows past the job's offset again, and the other does not."""
        logs = []
        for regrowth in (30, 3):
            topic, self.sent = self.create(1), []
            self.send(topic, 5)
            segment = next((self.servers.folder / "kafka" / f"{topic}-0").glob("*.log"))
            size = segment.stat().st_size
            self.send(topic, 10)
            job = self.copier(topic).start(f"--checkpoint_dir={topic}", f"--output={topic}-out/x")
            self.until("every record", lambda topic=topic: len(self.published(f"{topic}-out")) == 15, job)
            logs.append((topic, job.stop(), segment, size, regrowth))

        self.broker.kill()
        for _, _, segment, size, _ in logs:
            with segment.open("r+b") as file:
                file.truncate(size)
        self.broker.start()
        self.connect()

        for topic, job, _, _, regrowth in logs:
            self.sent = [str(number) for number in range(15)]
            self.send(topic, regrowth)
            flags = [f"--checkpoint_dir={topic}", f"--output={topic}-out/x"]
            job.start(*flags).ends(1, f'partition 0 of "{topic}" was truncated', "accept_lost_records", seconds=40)
            job.start(*flags, "--accept_lost_records")
            self.until(
                "the new records", lambda topic=topic: len(self.published(f"{topic}-out")) >= len(self.sent), job
            )
            self.assertCountEqual(self.published(f"{topic}-out"), self.sent)

    def test_recreated_while_the_job_is_stopped_and_while_it_runs(self):
        topic = self.create(1)
        job = self.copier(topic)
        self.send(topic, 5)
        self.assert_all_once(job.start())
        job.stop()
        self.recreate(topic)
        self.send(topic, 20)
        job.start().ends(1, "created again", "accept_lost_records", seconds=40)
        self.assert_all_once(job.start("--accept_lost_records"))

        job.stop().start()
        self.send(topic, 1)
        self.assert_all_once(job)
        self.recreate(topic)
        self.send(topic, 40)
        job.ends(1, "created again")
        # The job may have run on into the new topic before it noticed, and then says what it leaves out.
        job.start("--accept_lost_records")
        self.send(topic, 1)
        self.until("the last record", lambda: self.sent[-1] in self.published(), job)
        left_out = self.sent[26:47] if "left out" in job.said() else []
        self.assertCountEqual(self.published(), [each for each in self.sent if each not in left_out])

    def test_expiry_of_only_what_was_read_is_no_loss(self):
        topic = self.create(1)
        job = self.copier(topic)
        self.send(topic, 5)
        self.assert_all_once(job.start())
        job.stop()
        self.admin.delete_records({kafka.TopicPartition(topic, 0): 5})
        self.send(topic, 5)
        self.assert_all_once(job.start())


if __name__ == "__main__":
    processes.main(local_stores.kafka)
