"""SIGKILL."""

import random
import threading
import time

import consumers
import processes
from fake_kinesis import aggregate
from gateway import HangUp


class Crashes(consumers.FakeTest):
    def test_at_random_moments(self):
        self.create(4)
        stop_putting = self.keep_putting()
        job, chance = self.job("tail"), random.Random(1)
        for kill in range(15 * processes.SCALE):
            job.start(f"--workers={chance.randint(1, 5)}", f"--storage_level={chance.choice(['memory', 'disk'])}")
            if kill % 4 == 3:  # On a busy machine, all the other kills may come while the job starts.
                before = len(self.published())
                self.until("more output", lambda before=before: len(self.published()) > before, job)
            time.sleep(chance.uniform(0.02, 0.9))
            if kill == 5:
                self.stream.split(1)
            if kill == 10:
                self.stream.merge(2, 3)
            job.kill()
        stop_putting()
        self.finish(job.start())

    def kill_at_each_step(self, job):
        """Kills it the first time that each kind of request comes for each shard: before its effect, and after."""
        seen, lock = set(), threading.Lock()

        def step(call):
            has_ended = call.operation == "GetRecords" and call.reply and "NextShardIterator" not in call.reply
            place = call.checkpoint and ("number" if call.checkpoint.isdigit() else call.checkpoint)
            kind = (call.operation, call.shard, place, has_ended, call.reply is None)
            with lock:
                if kind in seen or job.process.poll() is not None:
                    return
                seen.add(kind)
                job.kill()
            raise HangUp

        def is_done():
            with lock:
                if job.process.poll() is not None:
                    job.kill()
                    job.start()
            ends = [row["checkpoint"] == "SHARD_END" for row in self.rows().values()]
            return len(self.published()) >= self.sent.total() and sum(ends) == closed

        closed = sum(shard.closed_at is not None for shard in self.stream.shards)
        with lock:
            self.gateway.before = self.gateway.after = step
            job.start()
        self.until("every record", is_done)
        with lock:
            self.gateway.heal()
        job.kill()
        self.assertIn(("UpdateItem", self.stream.shards[0].id, "SHARD_END", False, False), seen)
        self.put(16)
        self.finish(job.start())

    def test_at_each_step_around_a_split(self):
        self.create(1)
        self.put(100)
        job = self.job("tail")
        self.finish(job.start())
        self.put(100)
        self.stream.split(0)
        self.put(100)
        self.kill_at_each_step(job)
        self.assert_children_waited()

    def test_at_each_step_around_a_merge_with_one_parent_far_behind(self):
        self.create(2)
        self.put(600)
        self.stream.merge(0, 1)
        self.put(100)
        self.kinesis.most_records[self.stream.shards[1].id] = 15
        self.kill_at_each_step(self.job("tail"))
        self.assert_children_waited()

    def test_from_the_table_alone_nothing_is_lost(self):
        self.create(3)
        stop_putting = self.keep_putting()
        job, chance = self.job("lines", checkpoints=False), random.Random(2)
        for _ in range(6 * processes.SCALE):
            job.start()
            time.sleep(chance.uniform(0.1, 1.2))
            job.kill()
            job.printed.write_text("".join(line + "\n" for line in job.lines()))
        stop_putting()
        first_times = lambda: list(dict.fromkeys(line.partition("\t")[0] for line in job.lines()))  # noqa: E731
        self.finish(job.start(), first_times)
        self.assertLess(len(job.lines()), 2 * self.sent.total(), "it went back further than the table")

    def test_at_latest_before_the_first_record(self):
        self.create(2)
        self.stream.put("old", "old:0")
        time.sleep(0.3)
        job = self.job("tail", "--initial_position=latest", checkpoints=False).start()
        self.await_calls("GetRecords", 2, job)
        job.kill()
        self.put(50)
        self.finish(job.start())

    def test_stop_in_the_middle_of_an_aggregate(self):
        self.create(1)
        self.stream.put("outer", aggregate(self.numbered(30)))
        self.put(5)
        for checkpoints in (False, True):
            self.job("tail", "--max_records=11", checkpoints=checkpoints).start().ends(0)
        self.assertEqual(len(self.published()), 22)
        self.assertEqual(self.rows()[self.stream.shards[0].id]["checkpointSubSequenceNumber"], "21")
        self.finish(self.job("tail").start())


if __name__ == "__main__":
    consumers.main()
