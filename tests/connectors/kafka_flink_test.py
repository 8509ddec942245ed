"""A topic is copied exactly once on Flink."""

import sys

import local_stores
import on_flink
import processes
from kafka_exactly_once_test import ExactlyOnceTest


class KafkaOnFlink(on_flink.OnFlink, ExactlyOnceTest):
    def test_positions_and_transactions_outlast_a_kill_and_a_redeploy(self):
        source, sent = self.create(4), 0

        def copy_more(job):
            nonlocal sent
            for number in range(sent, sent + 2000):
                self.producer.send(source, str(number).encode(), key=str(number % 16).encode())
            self.producer.flush()
            sent += 2000
            self.while_progressing("copy", lambda: self.reader.count() > sent - 2000, job)

        job = self.writer(*self.on_flink, f"--topic={source}", f"--group={source}", "--checkpoint_interval=1s")
        copy_more(job.start("--parallelism=3"))
        self.kill_worker()
        copy_more(job)
        job.stop()
        copy_more(job.start("--parallelism=2"))
        self.while_progressing("whole copy", lambda: self.reader.count() >= sent, job)
        job.stop()
        self.assert_each_number_once(sent)


if __name__ == "__main__":
    if processes.SCALE == 1:
        print("SKIPPED: it is slow, and ./dev soak runs it")
        sys.exit(77)
    processes.main(local_stores.kafka, *on_flink.NEEDS)
