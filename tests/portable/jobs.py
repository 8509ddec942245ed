"""What the tests of runners share."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import model
from clusters import BIN, JOB_ENDPOINT
from servers import Servers

KING_LEAR = Path(os.environ.get("MILLRACE_CONFORMANCE_DIR", "")) / "kinglear.txt"
KING_LEAR_CHECKSUM = "02875e6e979c7fe5a5595fe8ff2d3988abd3b6dc868281ddf73934def3bed30d"
PROCESS = ["--environment_type=process", f"--environment_config={BIN / 'millrace_boot'}"]
PATIENCE = 300

slow = unittest.skipUnless(os.environ.get("MILLRACE_SOAK"), "it is slow, and ./dev soak runs it")


def published(folder):
    """Each file's sorted lines, by its name."""
    return {path.name: sorted(path.read_bytes().splitlines(keepends=True)) for path in folder.glob("[!.]*")}


class JobTest(unittest.TestCase):
    """Has servers for the whole class, and a scratch folder for each test."""

    flags = ()

    @classmethod
    def setUpClass(cls):
        cls.servers = cls.enterClassContext(Servers(Path(cls.enterClassContext(tempfile.TemporaryDirectory()))))
        if logs := os.environ.get("MILLRACE_KEEP_LOGS"):
            cls.addClassCleanup(lambda: [shutil.copy(log, logs) for log in cls.servers.folder.glob("*.log")])

    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.scratch / "out"

    def command(self, program, *flags):
        return [BIN / program, *self.flags, *flags]

    def run_job(self, program, *flags, status=0, seconds=PATIENCE, **more):
        """Returns what it printed."""
        command = self.command(program, *flags)
        done = subprocess.run(command, capture_output=True, cwd=self.scratch, timeout=seconds, check=False, **more)
        said = (done.stdout + done.stderr).decode(errors="replace")
        self.assertEqual(done.returncode, status, said[-4000:])
        return said

    def assert_says(self, said, *texts):
        for text in texts:
            self.assertIn(text, said)

    def assert_fails(self, trial, *flags, saying, **more):
        said = self.run_job("trial_job", f"--trial={trial}", "--output=out/x", *flags, status=1, **more)
        self.assert_says(said, *saying)
        return said

    @contextlib.contextmanager
    def running(self, *flags):
        """A trial that has no end, and is cancelled by a signal."""
        # A pipe that nobody reads would stop the job once it was full.
        log = self.scratch / "job.log"
        command = self.command("trial_job", *flags)
        with log.open("wb") as errors, subprocess.Popen(command, cwd=self.scratch, stderr=errors) as job:
            try:
                yield job
            finally:
                job.send_signal(signal.SIGTERM)
                try:
                    job.wait(PATIENCE)
                finally:
                    job.kill()
                    print(log.read_text(errors="replace")[-2000:])
        self.assertEqual(job.returncode, 128 + signal.SIGTERM)

    def run_cases(self, names, *flags):
        self.run_job("model_suite", *(f"--case={name}" for name in names), *flags)

    def count_king_lear(self, *flags):
        if not KING_LEAR.exists():
            self.skipTest(f"there is no {KING_LEAR}")
        self.run_job("wordcount", f"--input={KING_LEAR}", "--output=out/counts", *flags)
        lines = sorted(line for each in published(self.out).values() for line in each)
        self.assertEqual(hashlib.sha256(b"".join(lines)).hexdigest(), KING_LEAR_CHECKSUM)

    def assert_trial_gives(self, trial, number, *flags):
        self.run_job("trial_job", f"--trial={trial}", "--output=out/x", *flags)
        self.assertEqual([line for each in published(self.out).values() for line in each], [b"%d\n" % number])


class RunnerChecks:
    """What every runner must do."""

    runner = ""

    @property
    def flags(self):
        return [*model.RUNNERS[self.runner][1], f"--job_endpoint={JOB_ENDPOINT}"]

    def test_counts_words_on_loopback(self):
        self.count_king_lear()

    def test_counts_words_in_processes(self):
        self.count_king_lear(*PROCESS)

    def test_bounded_cases_as_one_job(self):
        self.run_cases(model.runnable(self.runner, model.BOUNDED))

    def test_sorted_files(self):
        self.run_job("trial_job", "--trial=sorts", "--count=20000", "--output=out/x")
        text = "".join(path.read_text() for path in sorted(self.out.glob("x-*")))
        self.assertEqual(text, "".join(f"{number}\n" for number in range(20_000)))

    def test_exception_reaches_the_submitter_and_nothing_is_published(self):
        saying = ['error: step "Check" (', "trial_job.cpp:", "it is not \ufffd 42\n  element: 41"]
        self.assert_fails("throws", *PROCESS, saying=saying)
        self.assertEqual(published(self.out), {})

    def test_crashed_worker_fails_the_job(self):
        self.assert_fails("crashes", *PROCESS, saying=["a worker crashed or was killed"])

    def test_worker_that_is_missing(self):
        flags = ["--environment_type=process", "--environment_config=/no/such/boot"]
        self.assert_fails("impure", *flags, saying=["a worker cannot start", "/no/such/boot"])

    def test_large_element(self):
        self.assert_trial_gives("large_element", 40_000_000)

    def test_large_bundle(self):
        self.assert_trial_gives("large_bundle", 400_000_000)

    def test_large_graph(self):
        self.assert_trial_gives("large_graph", 20_000_000)

    def test_key_with_ten_million_values(self):
        self.assert_trial_gives("hot_key", 49_999_995_000_000)


class SlowRunnerChecks(RunnerChecks):
    """Where a job takes many seconds."""

    test_crashed_worker_fails_the_job = slow(RunnerChecks.test_crashed_worker_fails_the_job)
    test_worker_that_is_missing = slow(RunnerChecks.test_worker_that_is_missing)
    test_large_element = slow(RunnerChecks.test_large_element)
    test_large_bundle = slow(RunnerChecks.test_large_bundle)
    test_large_graph = slow(RunnerChecks.test_large_graph)
    test_key_with_ten_million_values = slow(RunnerChecks.test_key_with_ten_million_values)
