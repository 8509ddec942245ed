"""Savepoints, rollbacks and second jobs of a stream from files to files, and the command that asks for them."""

import os
import random
import signal
import time

import local_aws
import local_stores
import processes
from clusters import BIN
from deploys import Deploys, totals


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Rollbacks(Deploys, processes.ProcessTest):
    def test_faulty_version_is_rolled_back(self):
        job = self.deploy_a_fault_and_roll_back()

        # The flags stay on the command line, and a restart does not go back again.
        job.kill()
        self.feed(20)
        self.await_lines(320, job.start("--abandon_run=2"))
        job.stop()
        self.assertIn("--start_from has had its effect", job.said())
        self.assertCountEqual(self.published(), totals(0, 320))
        self.assertEqual([path.name for path in self.scratch.glob("out/.*.tmp")], [])

    def test_savepoint_of_a_running_job_with_kills_during_the_rollback(self):
        chance = random.Random(1)
        self.feed(100)
        job = self.deploy().start()
        self.await_lines(100, job)
        self.assertEqual(self.millrace("savepoint", "state", "running", "--json")["state"], "running")
        self.feed(100)
        self.await_lines(200, job)
        job.kill()
        (self.scratch / "running").rename(self.scratch / "moved")

        before = contents_of(self.scratch / "state")
        job.start("--start_from=moved").ends(1, "has gone on since moved", "WriteFiles", "--abandon_run=1")
        job.start("--start_from=moved", "--abandon_run=7").ends(1, "--abandon_run=1")
        self.assertEqual(contents_of(self.scratch / "state"), before)
        for _ in range(10 * processes.SCALE):
            job.start("--start_from=moved", "--abandon_run=1", f"--workers={chance.randint(1, 4)}")
            time.sleep(chance.uniform(0, 0.25))
            job.kill()
        self.feed(8)
        self.await_lines(308, job.start("--start_from=moved", "--abandon_run=1"))
        job.stop()
        self.assertCountEqual(self.published(), totals(0, 208) + totals(100, 200))
        again = [line for path in self.files_of_run(2) for line in path.read_text().splitlines()]
        self.assertCountEqual(again, totals(100, 208))

    def test_kept_checkpoint_and_then_forward_again(self):
        self.feed(100)
        job = self.deploy("--keep_checkpoints=1000").start()
        self.await_lines(100, job)
        job.stop()
        good = self.kept_checkpoints()[-1]
        self.feed(100)
        self.await_lines(200, job.start("--faulty"))
        job.stop()
        spoiled = self.kept_checkpoints()[-1]

        job.start("--start_from=state@99999", "--abandon_run=1").ends(1, "has no checkpoint 99999")
        self.await_lines(300, job.start(f"--start_from=state@{good}", "--abandon_run=1"))
        job.stop()
        self.feed(8)
        self.await_lines(308, job.start(f"--start_from=state@{spoiled}", "--abandon_run=2", "--faulty"))
        job.stop()
        self.assertCountEqual(self.published(), totals(0, 208, faulty_from=100) + totals(100, 200))

    def test_second_job_beside_the_first(self):
        self.feed(100)
        first = self.deploy().start()
        self.await_lines(100, first)
        self.millrace("savepoint", "rollback_job", "fork")
        saved = contents_of(self.scratch / "fork")
        second = self.deploy("--checkpoint_dir=state2", "--output=out2/x", "--start_from=fork")
        second.start("--abandon_run=1").ends(1, "no run to abandon")
        second.start("--checkpoint_dir=fork").ends(1, "is a savepoint")
        second.start()
        self.feed(100)
        self.await_lines(200, first)
        self.await_lines(100, second, "out2")
        self.assertIn("starting a second job", second.said())
        self.millrace("stop", "rollback_job", status=1, saying=["fits several jobs"])
        self.millrace("stop", "state2", "--savepoint=of_second")
        first.stop()
        self.assertCountEqual(self.published(), totals(0, 200))
        self.assertCountEqual(self.published("out2"), totals(100, 200))
        self.assertEqual(contents_of(self.scratch / "fork"), saved)
        first.start("--start_from=of_second", "--abandon_run=1").ends(1, "is of another job")

    def test_damaged_savepoint_leaves_the_job_where_it_was(self):
        self.feed(100)
        job = self.deploy().start()
        self.await_lines(100, job)
        self.millrace("savepoint", "state", "saved")
        self.feed(100)
        self.await_lines(200, job)
        job.stop()
        (data,) = self.scratch.glob("saved/data-*")
        data.write_bytes(data.read_bytes()[:-1] + b"?")
        job.start("--start_from=saved", "--abandon_run=1").ends(1, "cannot start from saved", data.name)
        self.millrace("copy", "saved", "copied", status=1, saying=["a checksum does not match"])
        self.assertEqual(list(self.scratch.glob("copied/*")), [])
        self.feed(8)
        self.await_lines(208, job.start())
        self.assertCountEqual(self.published(), totals(0, 208))

    def test_every_kept_checkpoint_is_whole_after_a_kill(self):
        chance, job = random.Random(2), self.deploy("--checkpoint_interval=1ms", "--keep_checkpoints=4")
        for _ in range(12 * processes.SCALE):
            enough = processes.latest_checkpoint(self.scratch / "state") + chance.randint(1, 8)
            job.start()
            while processes.latest_checkpoint(self.scratch / "state") < enough:
                self.assertIsNone(job.process.poll(), job.said())
                self.feed(3)
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.004))
            job.kill()
            self.millrace("verify", "state")
        self.await_lines(self.count, job.start())
        job.stop()
        self.assertEqual(len(self.kept_checkpoints()), 4)
        self.assertCountEqual(self.published(), totals(0, self.count))

    def test_savepoints_move_through_an_object_store(self):
        os.environ.update(local_stores.MINIO_KEYS)
        os.environ["AWS_ENDPOINT_URL"] = url = local_stores.start_minio(self.servers)
        local_aws.client("s3", url, *local_stores.MINIO_KEYS.values()).create_bucket(Bucket="saves")
        self.feed(100)
        job = self.deploy().start()
        self.await_lines(100, job)
        self.millrace("stop", "state", "--savepoint=s3://saves/one")
        self.millrace("copy", "s3://saves/one", "local")
        self.millrace("copy", "local", "s3://saves/two")
        self.millrace("copy", "local", "s3://saves/two", status=1, saying=["is not empty"])
        self.feed(100)
        moved = self.deploy("--checkpoint_dir=s3://saves/state", "--start_from=s3://saves/two").start()
        self.await_lines(200, moved)
        self.millrace("stop", "s3://saves/state", "--savepoint=back")
        self.feed(100)
        self.await_lines(300, job.start("--checkpoint_dir=state3", "--start_from=back"))
        self.assertCountEqual(self.published(), totals(0, 300))


class Command(Deploys, processes.ProcessTest):
    def running(self, *flags):
        self.feed(50)
        job = self.deploy(*flags).start()
        self.await_lines(50, job)
        return job

    def test_lists_watches_and_drains(self):
        self.millrace("drain", "rollback_job", status=1, saying=["no job of yours is running"])
        job = self.running()
        expected = {"process": job.process.pid, "name": "rollback_job", "state": "running"}
        self.assertEqual(self.millrace("jobs", "--json"), [{**expected, "checkpoint_dir": str(self.scratch / "state")}])
        self.millrace("watch", "nothing", status=1, saying=[f'"rollback_job" (process {job.process.pid})'])
        self.millrace("watch", "state", "--once", saying=["running: ", "elements/s"])
        self.assertIn("Total", str(self.millrace("watch", "state", "--once", "--json")))
        watcher = self.process(BIN / "millrace", "watch", "state").start()
        self.until("a reading", watcher.lines, watcher)
        self.assertEqual(self.millrace("drain", "state", "--json")["state"], "drained")
        job.ends(0)
        self.assertEqual(watcher.ends(0).lines()[-1], "The job has ended.")

    def test_folder_that_cannot_be_used_stops_nothing(self):
        job = self.running()
        self.millrace("stop", "state", "--savepoint=out", status=1, saying=["is not empty"])
        self.millrace("stop", "state", "--savepoint=in.log/below", status=1, saying=["in.log"])
        self.millrace("stop", "state", "--savepoint", "", status=2)
        self.millrace("savepoint", "state", "ftp://nowhere", status=1, saying=["ftp"])
        self.feed(50)
        self.await_lines(100, job)
        self.assertCountEqual(self.published(), totals(0, 100))

    def test_jobs_that_have_no_savepoints(self):
        job = self.running("--checkpoint_dir=")
        self.millrace("savepoint", job.process.pid, "saved", status=1, saying=["no --checkpoint_dir"])
        self.millrace("stop", job.process.pid, saying=["cancelled"])
        job.ends(128 + signal.SIGTERM, "cancelled by the millrace command")
        batch = self.deploy("--batch", "--output=").start()
        self.until("the job", lambda: self.millrace("jobs", "--json"), batch)
        self.millrace("savepoint", "state", "saved", status=1, saying=["savepoints are for streams"])
        self.millrace("drain", "state", status=1, saying=["cannot be drained"])
        self.millrace("stop", "state", saying=["stopped"])
        self.assertFalse((self.scratch / "saved").exists())

    def test_job_without_the_channel_is_not_found(self):
        self.running("--control=false")
        self.assertEqual(self.millrace("jobs", "--json"), [])

    def test_check_says_what_would_change_and_changes_nothing(self):
        job = self.running()
        program = ["--", BIN / "rollback_job", "--input=in.log", "--output=out/x"]
        self.millrace("check", "state", *program, saying=["can resume", "kept       Total"])
        job.stop()
        self.feed(50)
        before = contents_of(self.scratch / "state"), contents_of(self.scratch / "out")

        refused = self.millrace("check", "state", "--json", *program, "--step=Sum", status=1)
        self.assertFalse(refused["can_resume"])
        self.assertIn('--rename_state="Total=Sum"', refused["refusal"])
        renamed = self.millrace("check", "state", "--json", *program, "--step=Sum", "--rename_state=Total=Sum")
        self.assertIn({"name": "Sum", "outcome": "kept", "saved_name": "Total"}, renamed["steps"])
        dropped = self.millrace("check", "state", "--json", *program, "--step=Sum", "--drop_state=Total")
        outcomes = {step["name"]: step["outcome"] for step in dropped["steps"]}
        self.assertEqual((outcomes["Sum"], outcomes["Total"]), ("new", "discarded"))
        self.millrace("check", "out", *program, status=1, saying=["holds no checkpoint"])
        self.millrace("check", "state", "--", "./missing", status=1, saying=["cannot run ./missing"])
        self.assertEqual((contents_of(self.scratch / "state"), contents_of(self.scratch / "out")), before)


if __name__ == "__main__":
    processes.main()
