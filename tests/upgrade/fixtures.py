"""Resumes what each release stored, and what this build stores, and checks the results.

A test has two halves. `write` runs fixture_job as the run "old", and leaves it with the state that the test is about.
`resume` runs it again as "new", and checks the output of both runs. A release's fixture is the folder as `write` left
it, in fixtures/RELEASE/TEST.tar.xz. Every item is marked with the run that read it, so a job that starts afresh, or
that loses its state, cannot pass.

With MILLRACE_WRITE_FIXTURES=RELEASE, the tests first write that release's missing fixtures, by the program in
MILLRACE_FIXTURE_JOB or else by this build. A released fixture is never written again.
"""

import collections
import datetime
import json
import os
import re
import tarfile
import tempfile
from pathlib import Path

import manifest_v1
import processes
from clusters import BIN
from stepped_clock import SteppedClock

FIXTURES = Path(__file__).parent / "fixtures"
THIS_BUILD = BIN / "fixture_job"
CRASHED = 9

# Fixtures are written at this time, and resumed soon after, whatever today's date is.
NOON = int(datetime.datetime(2026, 1, 1, 12, tzinfo=datetime.UTC).timestamp())


def marked(old, new=()):
    """The items that the first run and the second should have read."""
    return [f"{number}:old" for number in old] + [f"{number}:new" for number in new]


def key_of(item):
    return f"k{id_of(item) % 3}"


def id_of(item):
    return int(item.partition(":")[0])


def grouped(items, window_of):
    """What the pipelines print for a grouping: a window, a key and the key's items."""
    groups = collections.defaultdict(list)
    for item in items:
        groups[str(window_of(id_of(item))), key_of(item)].append(item)
    return [[window, key, *sorted(group)] for (window, key), group in groups.items()]


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=NOON, deep=False)


class FixtureTest(processes.ProcessTest):
    maxDiff = 2000

    def check(self, write, resume, holds, status="running"):
        """`holds` has "ROLE NAME" for the steps whose state the test is about, as format version 1 names them."""
        name = f"{self._testMethodName.removeprefix('test_')}.tar.xz"
        if release := os.environ.get("MILLRACE_WRITE_FIXTURES"):
            archive = FIXTURES / release / name
            if not archive.exists():
                self.write_fixture(write, archive, os.environ.get("MILLRACE_FIXTURE_JOB", THIS_BUILD))

        archives = sorted(FIXTURES.glob(f"*/{name}"))
        self.assertTrue(archives, "no release has a fixture for this test; see `./dev fixtures`")
        for archive in archives:
            with self.subTest(release=archive.parent.name):
                self.unpack(archive)
                manifest = manifest_v1.read_latest(self.scratch / "state")
                if manifest:
                    self.assertEqual(manifest.status, status)
                    self.assertLessEqual(set(holds), manifest.held)
                resume()

        # This keeps `write` in working order for the next release.
        with self.subTest(release="this build"):
            self.begin("old", NOON)
            write()
            self.run_name = "new"
            self.clock.step(5)
            resume()

    def begin(self, run_name, time):
        """Moves to an empty folder. `notes` is for what a test must know of the first run, such as a server's data."""
        for job in self.jobs:
            job.close()
        self.private = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.scratch = self.private / "work"
        self.scratch.mkdir()
        self.clock = SteppedClock(self.private / "clock")
        self.clock.set(time)
        self.program, self.run_name, self.notes = THIS_BUILD, run_name, {}
        self.is_unpacked = False

    def write_fixture(self, write, archive, program):
        self.begin("old", NOON)
        self.program = program
        write()
        (self.scratch / "notes.json").write_text(json.dumps({**self.notes, "ended_at": self.clock.now()}, indent=1))
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(archive, "w:xz") as packed:
            for path in sorted(self.scratch.iterdir()):
                if path.suffix != ".log":
                    packed.add(path, path.name, filter=without_owner)

    def unpack(self, archive):
        self.begin("new", NOON)
        with tarfile.open(archive) as packed:
            packed.extractall(self.scratch, filter="data")
        self.notes = json.loads((self.scratch / "notes.json").read_text())
        self.clock.set(self.notes["ended_at"] + 5)
        self.is_unpacked = True

    def start(self, pipeline, *flags, checkpoints=True):
        """The first run has one worker, so that it stops at the same place each time. It is resumed on three."""
        self.commands = self.private / f"{self.run_name}.commands"
        self.commands.write_text("")
        command = [
            self.program,
            *(f"--pipeline={pipeline}", f"--run={self.run_name}", f"--commands={self.commands}"),
            *(["--workers=1", "--checkpoint_interval=1h"] if self.run_name == "old" else ["--workers=3"]),
            *(["--checkpoint_dir=state"] if checkpoints else []),
        ]
        self.job = processes.Job(command, self.scratch, self.run_name)
        self.jobs.append(self.job)
        self.addCleanup(self.job.close)
        return self.job.start(*flags, **self.clock.variables)

    def tell(self, *commands):
        with self.commands.open("a") as file:
            file.write("".join(f"{command}\n" for command in commands))

    def push(self, second, ids, channel="Main"):
        self.tell(f"push {channel} {second} {' '.join(map(str, ids))}")

    def read_count(self):
        counts = re.findall(r"read (\d+) items", self.job.said()[self.job.run_starts_at :])
        return int(counts[-1]) if counts else 0

    def await_read(self, count):
        self.until(f"{count} items", lambda: self.read_count() >= count, self.job)

    def await_results(self, name, count):
        self.until(f"{count} results of {name}", lambda: len(self.results(name)) >= count, self.job)

    def end(self, *commands, status=0):
        self.tell(*commands)
        self.job.ends(status)

    def results(self, name, runs=("old", "new")):
        """The words of each line that the step printed, from its window on."""
        paths = [self.scratch / f"{run}.out" for run in runs]
        lines = [line.split() for path in paths if path.exists() for line in path.read_text().split("\n")[:-1]]
        return [words[1:] for words in lines if words[0] == name]

    def groups(self, name):
        return [[window, key, *sorted(items)] for window, key, *items in self.results(name)]

    def items(self, name="Items"):
        return [item for _window, item in self.results(name)]

    def assert_each_once_from_both_runs(self, items, ids):
        self.assertEqual(sorted(map(id_of, items)), sorted(ids))
        self.assertEqual({item.partition(":")[2] for item in items}, {"old", "new"})

    def put_file(self, name, content):
        """Appends, if the file is there."""
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(content.encode() if isinstance(content, str) else content)
