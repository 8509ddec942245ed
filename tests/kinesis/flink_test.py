"""Kinesis on Flink."""

import random

import consumers
import on_flink
import processes
from on_flink import active_jobs


class Flink(on_flink.OnFlink, consumers.FakeTest):
    def deploy(self, version, *flags):
        """Each version has another step, and another parallelism. All need both task managers."""
        changes = [f"--added_steps={version}", f"--parallelism={(3, 4)[version % 2]}"]
        settings = ["--output=out/x", "--checkpoint_interval=1s", "--failover_time=10s"]
        return self.job("weights", *self.on_flink, *settings, *changes, *flags).start()

    def assert_output_is_the_embedded_engines(self, job):
        windows = {(round(record.arrival * 1000) // 2000, record.key) for record in self.stream.records()}
        embedded = self.job("weights", f"--app_name={self.name}-own", "--checkpoint_dir=own", "--output=expected/x")
        embedded.start()
        self.until("the embedded output", lambda: len(self.published("expected")) >= len(windows), embedded)
        embedded.stop()
        self.while_progressing("every window", lambda: len(self.published()) >= len(windows), job)
        job.stop()
        self.assertCountEqual(self.published(), self.published("expected"))
        self.assertEqual(list(self.scratch.glob("out/.millrace-*.tmp")), [])

    def test_output_is_exact_through_kills_a_lost_submitter_and_redeploys(self):
        kills, redeploys = (30, 3) if processes.SCALE > 1 else (2, 1)
        choices = random.Random(1)
        self.create(2)
        stop_putting = self.keep_putting(10, 0.1)
        job = self.deploy(0)
        self.await_more_output(job)
        self.stream.split(0)
        for kill in range(kills):
            # The first of each three is a task manager. The others may come before a checkpoint has followed.
            if kill % 3 == 0:
                self.kill_task_manager(choices.choice((1, 2)))
            else:
                self.kill_worker(choices.choice)
            self.await_checkpoints(choices.choice((0, 1, 3)), job)
            version, rest = divmod((kill + 1) * redeploys, kills)
            if rest != 0:
                continue
            if version == 1:
                job.kill()
                job.start()
                self.until("attachment", lambda job=job: "attached to job" in job.said(), job)
            job.stop()
            self.assertEqual(active_jobs(), [])
            job = self.deploy(version)
            self.await_more_output(job)
        stop_putting()
        self.assert_output_is_the_embedded_engines(job)
        self.assertEqual(self.rows()[self.stream.shards[0].id]["checkpoint"], "SHARD_END")

        # Its state is in Flink, so a job that does not have it may not go on from the table.
        self.job("weights", "--output=other/x").start().ends(1, "has the state of a job on Flink")
        self.job("weights", "--output=other/x", "--checkpoint_dir=empty").start().ends(1, "is ahead of the state")

    @processes.slow
    def test_rollback_sets_the_table_back(self):
        self.create(2)
        stop_putting = self.keep_putting(10, 0.1)
        job = self.deploy(0)
        self.await_more_output(job)
        job.stop()
        [savepoint] = (self.scratch / "state" / "savepoints").iterdir()
        job = self.deploy(1, f"--start_from={savepoint}")
        self.stream.split(0)
        self.until("the parent's end", lambda: self.rows()[self.stream.shards[0].id]["checkpoint"] == "SHARD_END", job)
        self.await_more_output(job)
        job.stop()
        stop_putting()
        for path in self.scratch.glob("out/*-run-2-*"):
            path.unlink()
        self.assert_output_is_the_embedded_engines(self.deploy(0, f"--start_from={savepoint}", "--abandon_run=2"))


if __name__ == "__main__":
    consumers.main(*on_flink.NEEDS)
