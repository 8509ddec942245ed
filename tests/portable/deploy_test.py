"""Streams that are given to Flink with no job server, and then stopped, changed, killed and rolled back."""

import collections
import json
import shutil
import signal
import subprocess
import time

import clusters
import on_flink
import processes
from clusters import BIN
from on_flink import active_jobs, checkpoint_counts
from processes import slow


class StreamTest(on_flink.OnFlink):
    def stream(self, *flags):
        common = ["--checkpoint_dir=state", "--checkpoint_interval=500ms"]
        return self.process(BIN / "stream_job", *self.on_flink, *common, *flags)

    def embedded_output(self, *flags):
        self.process(BIN / "stream_job", *flags).start("--rate=100000000", "--output=expected/x").ends(0)
        return sorted(self.published("expected"))

    def await_output(self, expected, *alive):
        self.while_progressing("whole output", lambda: len(self.published()) >= len(expected), *alive)

    def assert_output(self, expected):
        found, wanted = collections.Counter(self.published()), collections.Counter(expected)
        self.assertEqual((list(found - wanted)[:5], list(wanted - found)[:5]), ([], []))

    def command(self, *words):
        done = subprocess.run([BIN / "millrace", *words], cwd=self.scratch, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def flink(self, *words):
        return self.process(*clusters.flink_client(self.servers), *words).start()


class Deploy(StreamTest):
    def test_a_jar_is_attached_to_stopped_and_redeployed_with_changes(self):
        # The numbers come too slowly to end before the last deployment.
        flags = ["--count=100000", "--rate=200"]
        expected = self.embedded_output(*flags)
        first = self.stream(*flags, "--parallelism=1")
        jar = self.process(*(word for word in first.command if "flink_master" not in str(word)), "--output_jar=job.jar")
        jar.start().ends(0)
        self.assertEqual((jar.lines(), active_jobs()), (["wrote the job; start it with: flink run -d job.jar"], []))
        self.flink("run", "-d", "job.jar").ends(0)
        (self.scratch / "job.jar").unlink()
        self.await_more_output()

        changes = ["--adds_steps", "--parallelism=3", "--rate=100000"]
        second = self.stream(*flags, *changes)
        second.start().ends(1, "Flink is running job", "Stop it first")
        first.start()
        self.until("attachment", lambda: "attached to job" in first.said(), first)
        self.assert_metrics_are_live(first)
        first.stop()
        self.assertLess(len(self.published()), len(expected) / 2)
        self.assertEqual(list(self.scratch.glob("out/.millrace-*.tmp")), [])

        second.start("--window=500").ends(1, 'step "Sums', "Undo the change")
        second.start("--name=Renamed").ends(1, '--rename_state="Totals=')
        second.start("--name=Renamed", "--rename_state=Totals=Renamed")
        self.await_more_output(second)
        second.process.send_signal(signal.SIGHUP)
        second.ends(0, "goes on in the cluster")
        self.await_output(expected)
        self.assertEqual(len(active_jobs()), 1)
        self.assert_output(expected)

    def assert_metrics_are_live(self, job):
        def latest():
            watch = self.command("watch", str(job.process.pid), "--json", "--once")
            return {each["name"]: each["value"] for each in json.loads(watch)["metrics"] if each["step"] == "Pair"}

        self.until("metrics", latest, job)
        before = latest()
        self.until("a count that grows", lambda: latest()["test.numbers"] > before["test.numbers"], job)
        self.assertGreater(latest()["test.latest"], before["test.latest"])

    @slow
    def test_stable_input_stays_stable_and_on_time_through_kills(self):
        flags = ["--trial=stable", "--count=100000", "--rate=200"]
        (self.scratch / "out").mkdir()
        expected = self.embedded_output(*flags)
        job = self.stream(*flags, "--parallelism=4").start()
        for _ in range(4):
            self.await_checkpoints(1, job)
            self.kill_worker()
        self.await_checkpoints(1, job)
        job.stop()
        job.start("--rate=100000")
        self.await_output(expected, job)
        job.stop()
        tokens = set((self.scratch / "out" / "x.tokens").read_text().splitlines())
        self.assertEqual(sorted(int(line.split()[0]) for line in tokens), list(range(100000)))
        self.assert_output(expected)

    def published(self, folder="out"):
        paths = [path for path in self.scratch.glob(f"{folder}/[!.]*") if "." not in path.name.rsplit("-", 1)[-1]]
        return [line for path in paths for line in path.read_text().splitlines()]

    @slow
    def test_step_with_state_and_stable_input(self):
        flags = ["--trial=stable_with_state", "--count=5000"]
        expected = self.embedded_output(*flags)
        job = self.stream(*flags, "--parallelism=3").start()
        self.await_output(expected, job)
        self.assert_output(expected)

    @slow
    def test_batches_are_output_in_order(self):
        (self.scratch / "out").mkdir()
        log = self.scratch / "out" / "x.times"
        job = self.stream("--trial=batches", "--parallelism=4").start()
        self.until("batches", lambda: log.exists() and len(log.read_text().split()) > 100, job)
        job.stop()
        times = [int(each) for each in log.read_text().split()]
        self.assertEqual(times, list(range(times[0], times[-1] + 1, 100)))

    @slow
    def test_timers_after_the_window_fire_before_its_state_is_cleared(self):
        (self.scratch / "out").mkdir()
        flags = ["--trial=late_timers", "--count=200", "--rate=100000", "--memory_limit=64KB"]
        self.process(
            BIN / "stream_job", *self.on_flink, *flags, "--runner_option=checkpointing_interval=-1"
        ).start().ends(0)
        fired = (self.scratch / "out" / "x.fired").read_text().splitlines()
        self.assertCountEqual(fired, [f"{key} {timer}" for key in range(200) for timer in (1, 2, 3)])

    @slow
    def test_outage_and_cancellation_keep_the_state(self):
        flags = ["--count=60000", "--rate=200", "--throw_while=outage"]
        expected = self.embedded_output(*flags)
        job = self.stream(*flags).start()
        self.await_more_output(job)
        (self.scratch / "outage").touch()
        self.while_progressing("eleven restarts", lambda: job.said().count("the store is down") > 10, job)
        self.cancel_all()
        job.ends(128 + signal.SIGTERM, "cancelled")
        (self.scratch / "outage").unlink()
        job.start("--rate=100000")
        self.await_output(expected, job)
        self.assert_output(expected)

    @slow
    def test_steps_are_removed_only_with_the_users_word(self):
        flags = ["--count=100000", "--rate=200"]
        expected = self.embedded_output(*flags)
        job = self.stream(*flags).start("--adds_steps", "--parallelism=4")
        self.await_more_output(job)
        job.stop()
        job.start().ends(1, "the checkpoint has state of step", "--drop_state=")
        (self.scratch / "drops").write_text("drop_state = PassOn\ndrop_state = Same\n")
        job.start("--config=drops", "--rate=100000", "--parallelism=1")
        self.await_output(expected, job)
        self.assert_output(expected)

    @slow
    def test_job_that_cannot_start_is_cancelled_with_its_error(self):
        (self.scratch / "outage").touch()
        self.stream("--throw_while=outage").start().ends(1, 'error: step "Pair"', "the store is down")
        self.stream("--environment_config=/no/boot", "--environment_type=process").start().ends(1, "needs /no/boot")
        self.stream("--runner_option=maxParalelism=4").start().ends(1, 'no option named "max_paralelism"')
        self.assertEqual(active_jobs(), [])

    @slow
    def test_rollback_gives_the_output_of_a_job_that_never_went_wrong(self):
        flags = ["--count=100000", "--rate=200"]
        expected = self.embedded_output(*flags)
        job = self.stream(*flags).start()
        self.await_more_output(job)
        self.command("stop", str(job.process.pid), "--savepoint=v1")
        job.ends(0)
        job.start("--check_resume=v1", "--window=500").ends(1)
        job.start("--start_from=v1", "--adds_steps")
        self.await_more_output(job)
        job.stop()
        faulty = list(self.scratch.glob("out/*-run-2-*"))
        self.assertTrue(faulty)
        for path in faulty:
            path.unlink()
        shutil.move(self.scratch / "v1", self.scratch / "moved")
        job.start("--start_from=moved").ends(1, "--abandon_run=2")
        job.start("--start_from=moved", "--abandon_run=2", "--rate=100000")
        self.await_output(expected, job)
        self.assert_output(expected)

    @slow
    def test_flinks_own_client_cannot_lose_or_misplace_state(self):
        job = self.stream("--rate=200", "--detach").start().ends(0)
        self.flink("stop", "-p", self.scratch / "elsewhere", active_jobs()[0]["jid"]).ends(0)
        [savepoint] = (self.scratch / "elsewhere").iterdir()
        job.start().ends(1, "is not there", "--start_from")

        # These jars are written where the job's state cannot be seen.
        (self.scratch / "state").rename(self.scratch / "hidden")
        writer = self.process(*(word for word in job.command if "flink_master" not in str(word)))
        writer.start("--output_jar=same.jar", "--parallelism=3").ends(0)
        writer.start("--output_jar=changed.jar", "--window=500").ends(0)
        (self.scratch / "hidden").rename(self.scratch / "state")
        self.flink("run", "same.jar").ends(1, "has the state of an earlier job")
        self.flink("run", "-s", savepoint, "changed.jar").ends(1, "the job has changed the step")
        self.flink("run", "-d", "-s", savepoint, "same.jar").ends(0)
        self.await_more_output()

    @slow
    def test_drain_closes_the_windows_and_the_next_run_goes_on(self):
        flags = ["--trial=stable", "--count=100000", "--rate=200", "--window=100000"]
        (self.scratch / "out").mkdir()
        job = self.stream(*flags).start()
        self.await_checkpoints(4, job)
        self.assertEqual(self.published(), [])
        self.assertIn("drained", self.command("drain", str(job.process.pid)))
        job.ends(0)
        job.start("--rate=100000")
        total = lambda: sum(int(line.split()[-1]) for line in self.published())  # noqa: E731
        self.while_progressing("whole sum", lambda: total() >= sum(range(100000)), job)
        self.assertEqual(total(), sum(range(100000)))


@slow
class Backfill(StreamTest):
    heap = "600m"

    def test_five_times_the_heap_passes_while_checkpoints_complete(self):
        count = 5 * 600 * 2**20 // 10_000 + 1
        job = self.stream("--trial=backfill", f"--count={count}", "--parallelism=2").start()
        started = time.monotonic()
        self.await_checkpoints(3, job)
        self.assertEqual(self.published(), [], "the backfill was over too soon to test anything")
        self.await_more_output(job)
        self.assertEqual(self.published(), [f"sum 0 0 {count * 10_000}"])
        self.assertEqual(checkpoint_counts()["restored"], 0)
        print(f"{checkpoint_counts()} in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    processes.main(*on_flink.NEEDS)
