"""Jobs on real runners, in a network that has only loopback. Usage: runners_test.py CLASS[.TEST]..."""

import contextlib
import os
import signal
import subprocess
import sys
import unittest
from pathlib import Path

import clusters
import downloads
import model
from clusters import BIN, flink_says
from fake_google_cloud import FakeGoogleCloud
from jobs import PROCESS, JobTest, RunnerChecks, SlowRunnerChecks, published, slow
from servers import is_listening, leave_network_or_skip, listening_addresses

POOL = ["--environment_type=external", "--environment_config=localhost:20000"]
# PAssert has side inputs. This also lets a stream end.
NO_CHECKPOINTS = "--runner_option=checkpointing_interval=-1"
DIRECTLY = f"--flink_master={clusters.FLINK_MASTER}"


class Submitting(JobTest):
    """What needs no runner."""

    NOWHERE = ("--job_endpoint=127.0.0.1:9",)

    def test_every_case_passes_on_the_embedded_engine(self):
        for case in model.cases():
            with self.subTest(case["name"]):
                self.run_cases([case["name"]])

    def test_a_case_that_is_left_out_is_refused_by_step_and_runner(self):
        for case in model.cases():
            for runner, (title, flags) in model.RUNNERS.items():
                if model.applies(case, runner) and (limit := model.limit(case, runner)):
                    with self.subTest(case=case["name"], runner=runner):
                        said = self.run_job(
                            "model_suite", f"--case={case['name']}", *flags, *self.NOWHERE, NO_CHECKPOINTS, status=1
                        )
                        self.assert_says(said, f'step "{case["name"]}/', f"cannot run on {title.split(',')[0]}", limit)

    def test_the_docs_have_the_table_of_cases(self):
        self.assertTrue(model.table() in (downloads.ROOT / "docs" / "runners.md").read_text(), "\n" + model.table())

    def test_what_needs_this_process_is_refused(self):
        flags = ["--runner=FlinkRunner", *self.NOWHERE]
        self.assert_fails("collects", *flags, saying=['step "Collect"', "cannot run on Flink"])
        self.assert_fails("calls_back", *flags, saying=['step "Callback"', "shares memory"])
        self.assert_fails("has_no_coder", *flags, saying=['step "Merge"', "shared_ptr<int> has no coder"])

    def test_what_a_job_servers_operators_get_wrong_is_refused(self):
        for trial, text in [
            ("totals", "cannot checkpoint a side input"),
            ("stable", "would come here late"),
            ("stable_with_state", "deadlocks"),
            ("batches", "deadlocks"),
        ]:
            said = self.run_job("stream_job", f"--trial={trial}", "--runner=flink", *self.NOWHERE, status=1)
            self.assert_says(said, text, "--flink_master")

    def test_unbounded_side_input_is_refused_if_flink_would_checkpoint_it(self):
        said = self.run_job("model_suite", "--case=unbounded_source", "--runner=flink", "--output_jar=j", status=1)
        self.assert_says(said, "an unbounded side input", NO_CHECKPOINTS)

    def test_unreachable_flink(self):
        saying = ["cannot reach Flink's REST interface", "refused"]
        self.assert_fails("impure", "--runner=flink", "--flink_master=127.0.0.1:9", saying=saying)

    def test_unreachable_endpoint(self):
        saying = ["cannot reach a job server at 127.0.0.1:9", "refused"]
        self.assert_fails("impure", "--runner=portable", *self.NOWHERE, saying=saying, seconds=60)

    def test_missing_flags(self):
        for flags, text in [
            (["--runner=spark"], "needs --job_endpoint"),
            (["--runner=flink"], "needs --flink_master"),
            (["--flink_master=h:1"], "need --runner=flink"),
            (["--runner=flink", "--output_jar=j", "--flink_jars=."], "./dev flink_jars"),
            (["--runner=flink", "--flink_master=http://me:pw@h"], "cannot have a password"),
            (["--runner=flink", "--detach", *self.NOWHERE], "loopback workers end with this process"),
            (["--runner=flink", "--runner_option=savepointPath=s", *self.NOWHERE], "Give --start_from"),
            (["--runner=flink", "--job_endpoint=http://host:1"], "must be HOST:PORT"),
            (["--runner=dataflow"], "--sdk_container_image"),
            (["--runner=dataflow", "--sdk_container_image=i", "--project=p"], "needs --region"),
            (["--runner=spark", "--checkpoint_dir=c", *self.NOWHERE], "--checkpoint_dir would do nothing"),
        ]:
            self.assert_says(self.run_job("trial_job", "--trial=impure", *flags, status=2), text)

    def test_program_without_the_component(self):
        said = self.run_job("core/wordcount", "--output=o", "--input=i", "--runner=flink", *self.NOWHERE, status=2)
        self.assert_says(said, "linked with Millrace::portable")


class Prism(RunnerChecks, JobTest):
    runner = "prism"
    needs = (downloads.prism,)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        clusters.start_prism(cls.servers)

    def test_nexmark_gives_what_it_does_embedded(self):
        for query in (5, 8):
            flags = [f"--query={query}", "--events=120000"]
            embedded = subprocess.check_output([BIN / "nexmark", *flags], text=True)
            self.assert_says(self.run_job("nexmark", *flags), embedded.split(" ", 1)[1])

    @contextlib.contextmanager
    def pool(self, *flags, **variables):
        self.servers.start(
            "pool", [BIN / "millrace_boot", "--worker_pool=20000", *flags], {"TMPDIR": str(self.scratch), **variables}
        )
        try:
            self.servers.wait_until("pool", lambda: is_listening(20000))
            yield
        finally:
            self.servers.kill("pool")

    def test_each_case(self):
        for name in model.runnable(self.runner, model.BOUNDED, model.UNBOUNDED, model.SCRIPTED):
            with self.subTest(name):
                self.run_cases([name])

    def test_external_pool(self):
        with self.pool():
            self.count_king_lear(*POOL)

    def test_different_binary_is_caught(self):
        other = self.scratch / "other"
        other.write_bytes((BIN / "trial_job").read_bytes() + b"a later build")
        other.chmod(0o755)
        with self.pool(f"--program={other}"):
            self.assert_fails("hot_key", *POOL, saying=["a different binary"])

    def test_graph_that_depends_on_more_than_its_options_is_caught(self):
        self.assert_fails("impure", *PROCESS, saying=["a different graph"])

    def test_secret_stays_out_of_the_job_and_comes_from_the_workers_environment(self):
        self.assert_fails(
            "secret", "--password=hunter2", *PROCESS, saying=["a worker cannot start", "there is no password"]
        )
        with self.pool(MILLRACE_PASSWORD="swordfish"):
            self.assert_fails("secret", "--password=hunter2", *POOL, saying=["refused: [secret]"])
        for log in self.servers.folder.glob("*.log"):
            self.assertNotRegex(log.read_text(errors="replace"), "hunter2|swordfish")

    def test_finalizes_bundles_until_cancelled(self):
        with self.running("--trial=finalizes", "--output=mark"):
            self.servers.wait_until("finalization", (self.scratch / "mark").exists)


class Spark(RunnerChecks, JobTest):
    runner = "spark"
    needs = (downloads.spark_job_server,)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        clusters.start_spark(cls.servers)


class Flink(SlowRunnerChecks, JobTest):
    runner = "flink_batch"
    needs = (downloads.flink, downloads.flink_job_server, downloads.flink_jars)

    @classmethod
    def setUpClass(cls):
        """The task managers see neither the build nor its environment, only what `--copy_to` gave them."""
        super().setUpClass()
        bundle = cls.servers.folder / "bundle"
        subprocess.run([BIN / "millrace_boot", f"--copy_to={bundle}"], check=True)
        hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && PATH=$3:$PATH exec "${@:4}"'
        cls.hidden = [
            "unshare",
            "--mount",
            "bash",
            "-c",
            hide,
            "-",
            BIN.parent,
            downloads.STORE.parent / "build",
            bundle,
        ]
        clusters.start_flink(cls.servers, cls.hidden)

    def command(self, program, *flags):
        # They find the boot on their PATH.
        command = super().command(program, *(flag for flag in flags if flag != PROCESS[1]))
        if DIRECTLY not in flags:
            return command
        return [word for word in command if "--job_endpoint" not in str(word)] + [
            f"--flink_jars={downloads.flink_jars()}"
        ]

    def jobs_in(self, *states):
        return [job for job in flink_says("jobs/overview")["jobs"] if job["state"] in states]

    def assert_all_listen_on_loopback(self):
        """During a job, when Beam has six more servers in a task manager."""
        listening = set(listening_addresses())
        self.assertGreater(len(listening), 11)
        self.assertEqual([each for each in listening if "0100007F:" not in each], [])

    def test_rest_port_is_no_job_server(self):
        command = [BIN / "trial_job", "--trial=impure", "--runner=flink", "--job_endpoint=localhost:8081"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
        self.assert_says(done.stderr, "is not a Beam job server", "REST port")

    @slow
    def test_pool_that_is_missing(self):
        self.assert_fails("impure", *POOL, saying=["a worker cannot start", "cannot reach the worker pool"])

    def test_misspelt_runner_option(self):
        said = self.run_job("trial_job", "--trial=impure", "--runner_option=maxParalelism=4", status=2)
        self.assert_says(said, 'no option named "max_paralelism"')

    def test_streaming_cases_as_one_job(self):
        self.run_cases(
            model.runnable("flink_streaming", model.BOUNDED, model.UNBOUNDED), "--streaming", NO_CHECKPOINTS, DIRECTLY
        )

    @slow
    def test_streaming_cases_through_the_job_server(self):
        self.run_cases(model.runnable("flink_streaming", model.BOUNDED, model.UNBOUNDED), "--streaming", NO_CHECKPOINTS)

    def test_counts_words_in_processes(self):
        self.count_king_lear(DIRECTLY)

    @slow
    def test_worker_that_cannot_start_fails_the_job_at_once(self):
        saying = ["a worker cannot start", "there is no password"]
        # Flink would wait three minutes for it.
        self.assert_fails("secret", "--password=hunter2", DIRECTLY, saying=saying, seconds=150)

    @slow
    def test_streaming_mode_publishes_bounded_output(self):
        self.count_king_lear("--streaming")

    @slow
    def test_streaming_scripted_cases(self):
        for name in model.runnable("flink_streaming", model.SCRIPTED):
            with self.subTest(name):
                self.run_cases([name])

    @slow
    def test_streaming_finalizes_bundles(self):
        with self.running("--trial=finalizes", "--output=mark", "--checkpoint_interval=1s"):
            self.servers.wait_until("finalization", (self.scratch / "mark").exists)

    def test_streaming_stays_on_loopback_and_survives_a_killed_task_manager(self):
        job = ["--trial=tallies", "--count=60000"]
        subprocess.run([BIN / "trial_job", *job, "--rate=1000000", f"--output={self.scratch}/expected/x"], check=True)
        expected = published(self.scratch / "expected")
        with self.running(
            *job, "--rate=1500", "--output=out/x", "--checkpoint_interval=1s", "--parallelism=3", *PROCESS
        ) as submitter:

            def has_published(count):
                self.assertIsNone(submitter.poll(), "the job has ended")
                return len(published(self.out)) >= count

            self.servers.wait_until("output", lambda: has_published(2))
            self.assert_all_listen_on_loopback()
            self.assertLess(len(published(self.out)), len(expected) - 2, "the kill came too late to test anything")
            self.servers.kill("task-manager-1")
            clusters.start_task_manager(self.servers, "task-manager-1", self.hidden)
            self.servers.wait_until("all output", lambda: has_published(len(expected)))
            [running] = self.jobs_in("RUNNING")
            self.assertGreater(flink_says(f"jobs/{running['jid']}/checkpoints")["counts"]["restored"], 0)
        self.assertEqual(published(self.out), expected)
        self.servers.wait_until(
            "cancellation on Flink", lambda: not self.jobs_in("RUNNING", "RESTARTING", "CANCELLING")
        )


class FlinkByHand(JobTest):
    """What `./dev cluster flink` starts. It is slow, so only `./dev soak` runs it."""

    needs = Flink.needs
    flags = ("--runner=flink", f"--job_endpoint={clusters.JOB_ENDPOINT}")

    def test_runs_a_job_and_stops_on_ctrl_c(self):
        with subprocess.Popen([sys.executable, clusters.__file__], stdout=subprocess.PIPE, text=True) as cluster:
            try:
                self.assertIn(DIRECTLY, cluster.stdout.readline())
                self.count_king_lear("--environment_type=process")
            finally:
                cluster.send_signal(signal.SIGINT)
        self.assertEqual(cluster.returncode, 0)
        self.assertEqual(listening_addresses(), [])


class Dataflow(JobTest):
    """It runs in the Python that has Beam's SDK."""

    needs = (downloads.beam_python,)

    def test_reaches_the_job_request(self):
        cloud = self.enterContext(FakeGoogleCloud())
        variables = {
            "PATH": f"{downloads.beam_python()}:{os.environ['PATH']}",
            "STORAGE_EMULATOR_HOST": cloud.url,
            "TMPDIR": str(self.scratch),
        }
        self.run_job(
            "wordcount",
            *("--input=in", "--output=out", "--runner=DataflowRunner", "--project=a-project", "--region=europe-west1"),
            *("--temp_location=gs://bucket/temp", "--staging_location=gs://bucket/staging"),
            *("--sdk_container_image=example.invalid/millrace:1", "--runner_option=max_num_workers=3"),
            *("--runner_option=no_auth=true", f"--runner_option=dataflow_endpoint={cloud.url}"),
            env={**os.environ, **variables},
        )
        [(path, job)] = cloud.jobs
        self.assertIn("/projects/a-project/locations/europe-west1/jobs", path)
        self.assertRegex(job["name"], "^millrace-wordcount-[0-9a-f]+$")
        environment = job["environment"]
        self.assertIn("use_runner_v2", environment["experiments"])
        [pool] = environment["workerPools"]
        self.assertEqual(pool["autoscalingSettings"]["maxNumWorkers"], 3)
        self.assertEqual(
            [each["containerImage"] for each in pool["sdkHarnessContainerImages"]], ["example.invalid/millrace:1"]
        )
        staged = {
            name.rsplit("/", 1)[1]: contents for name, contents in cloud.objects.items() if name.startswith("staging/")
        }
        self.assertTrue(staged["worker"] == (BIN / "wordcount").read_bytes())
        self.assertIn(b"millrace:dofn:stage:v1", staged["pipeline.pb"])
        self.assertIn(b"--input=in", staged["launch"])

    def test_python_without_beam(self):
        flags = [
            "--runner=dataflow",
            "--project=p",
            "--region=r",
            "--temp_location=gs://b/t",
            "--sdk_container_image=i",
        ]
        self.assert_fails("impure", *flags, saying=["apache-beam[gcp]"], env={"PATH": str(self.scratch)})


if __name__ == "__main__":
    for name in sys.argv[1:]:
        for fetch in getattr(globals().get(name.split(".")[0]), "needs", ()):
            fetch()
    if sys.argv[1:] == ["Dataflow"] and Path(sys.executable).parent != downloads.beam_python():
        os.execl(downloads.beam_python() / "python3", downloads.beam_python() / "python3", *sys.argv)
    leave_network_or_skip()
    unittest.main(verbosity=2, durations=20)
