"""What the tests of savepoints share: numbered lines, the totals that they should give, and the millrace command."""

import collections
import json
import shutil
import subprocess

import processes
from clusters import BIN

KEYS = 8


def line_of(index):
    return f"k{index % KEYS}:{index // KEYS}"


def totals(start, end, faulty_from=None):
    """The output for the lines from `start` up to `end`, if a faulty job took over at the line `faulty_from`."""
    sums, lines = collections.Counter(), []
    for index in range(end):
        sums[index % KEYS] += index // KEYS + (1_000_000 if faulty_from is not None and index >= faulty_from else 0)
        lines.append(f"{line_of(index)}={sums[index % KEYS]}")
    return lines[start:]


class Deploys:
    """For a `ProcessTest`. By default the lines go to a file that the job watches."""

    count = 0

    def source_flags(self):
        return ["--input=in.log"]

    def deliver(self, lines):
        with (self.scratch / "in.log").open("a") as log:
            log.writelines(f"{line}\n" for line in lines)

    def feed(self, more):
        self.deliver([line_of(index) for index in range(self.count, self.count + more)])
        self.count += more

    def deploy(self, *flags, program=BIN / "rollback_job"):
        usual = ["--output=out/x", "--checkpoint_dir=state", "--checkpoint_interval=50ms", "--workers=3"]
        return self.process(program, *self.source_flags(), *usual, *flags)

    def faulty_program(self):
        """It is another file, as a new version would be."""
        program = self.scratch / "version_2"
        shutil.copy(BIN / "rollback_job", program)
        with program.open("ab") as file:
            file.write(b"2")
        return program

    def millrace(self, *words, status=0, saying=()):
        command = [BIN / "millrace", *map(str, words)]
        done = subprocess.run(
            command, cwd=self.scratch, capture_output=True, text=True, check=False, timeout=processes.PATIENCE
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        for text in saying:
            self.assertIn(text, done.stdout + done.stderr)
        return json.loads(done.stdout) if "--json" in words else done.stdout

    def await_lines(self, count, job, folder="out"):
        self.until(f"{count} lines", lambda: len(self.published(folder)) >= count, job)

    def files_of_run(self, run):
        return sorted((self.scratch / "out").glob(f"x-*-run-{run}-*"))

    def kept_checkpoints(self):
        return sorted(int(path.name[-16:], 16) for path in (self.scratch / "state").glob("manifest-*"))

    def deploy_a_fault_and_roll_back(self, after_savepoint=lambda: None, after_fault=lambda: None, flags=()):
        """Of 300 lines, the second hundred are first read by a faulty version. Returns the job, which has read all."""
        self.feed(100)
        first = self.deploy(*flags).start()
        self.await_lines(100, first)
        self.millrace("stop", first.process.pid, "--savepoint=before", saying=["Saved checkpoint", "stopped"])
        first.ends(0)
        after_savepoint()

        self.feed(200 - self.count)
        faulty = self.deploy(*flags, "--faulty", "--start_from=before", program=self.faulty_program()).start()
        self.await_lines(200, faulty)
        faulty.stop()
        after_fault()
        self.assertCountEqual(self.published(), totals(0, 200, faulty_from=100))

        self.assertEqual(self.millrace("list", "state", "--json")["checkpoints"][-1]["run"], 2)
        self.millrace("show", "before", saying=["in the savepoint"])
        job = self.deploy(*flags, "--start_from=before")
        job.start().ends(1, "--abandon_run=2")
        self.feed(100)
        job.start("--abandon_run=2")
        self.await_lines(400, job)
        self.assertIn("going back to before as run 3", job.said())
        self.assertCountEqual(self.published(), totals(0, 300) + totals(100, 200, faulty_from=100))
        for path in self.files_of_run(2):
            path.unlink()
        self.assertCountEqual(self.published(), totals(0, 300))
        return job
