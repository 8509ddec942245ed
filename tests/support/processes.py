"""What the tests of connectors share: jobs to start and kill, in a network that has only loopback."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import local_aws
from servers import Servers, leave_network_or_skip

SCALE = 10 if os.environ.get("MILLRACE_SOAK") else 1
PATIENCE = 120

slow = unittest.skipUnless(SCALE > 1, "it is slow, and ./dev soak runs it")


def latest_checkpoint(folder):
    """Its number, or 0 if the folder has none."""
    return max((int(path.name[-16:], 16) for path in folder.glob("manifest-*")), default=0)


class Job:
    """Its output and its log go on from one run to the next."""

    def __init__(self, command, folder, name):
        self.command, self.folder = command, folder
        self.printed, self.log = folder / f"{name}.out", folder / f"{name}.log"
        self.process = None
        self.log.touch()
        self.run_starts_at = 0

    def start(self, *flags, **variables):
        """Of flags with one name, the last counts."""
        command = {
            str(word).partition("=")[0] if "=" in str(word) else index: word
            for index, word in enumerate([*self.command, *flags])
        }
        self.run_starts_at = len(self.said())
        with self.printed.open("ab") as out, self.log.open("ab") as log:
            self.process = subprocess.Popen(
                list(command.values()), cwd=self.folder, stdout=out, stderr=log, env={**os.environ, **variables}
            )
        return self

    def said(self):
        return self.log.read_text(errors="replace")

    def lines(self):
        return self.printed.read_text().split("\n")[:-1]

    def kill(self):
        assert self.process.poll() in (None, -signal.SIGKILL), self.said()
        self.process.kill()
        self.process.wait()

    def freeze(self):
        """The signal stops nothing until the thread that gets it is scheduled, so this waits for every thread."""
        self.process.send_signal(signal.SIGSTOP)
        change = os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert change.si_code == os.CLD_STOPPED, self.said()

    def ends(self, status, *saying, seconds=PATIENCE):
        assert self.process.wait(seconds) == status, (self.process.returncode, self.said())
        for text in saying:
            assert text in self.said()[self.run_starts_at :], (text, self.said())
        return self

    def stop(self):
        self.process.terminate()
        return self.ends(0)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class ProcessTest(unittest.TestCase):
    """Has servers for the whole class, and a scratch folder for each test."""

    @classmethod
    def setUpClass(cls):
        cls.servers = cls.enterClassContext(Servers(Path(cls.enterClassContext(tempfile.TemporaryDirectory()))))

    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.jobs = []

    def process(self, *command):
        self.jobs.append(Job(command, self.scratch, len(self.jobs)))
        self.addCleanup(self.jobs[-1].close)
        return self.jobs[-1]

    def until(self, what, is_so, *alive):
        deadline = time.monotonic() + PATIENCE
        while not is_so():
            for job in alive:
                self.assertIsNone(job.process.poll(), f"it ended before {what}:\n{job.said()}")
            self.assertLess(time.monotonic(), deadline, f"no {what}:\n" + "".join(job.said() for job in self.jobs))
            time.sleep(0.03)

    def published(self, folder="out"):
        """In the order of their files' names."""
        return [line for path in sorted(self.scratch.glob(f"{folder}/[!.]*")) for line in path.read_text().splitlines()]


def main(*needs):
    """Starts again by way of this file, since a process whose imports have started threads cannot leave the network."""
    if "HAS_LEFT_NETWORK" in os.environ:
        unittest.main(verbosity=2)
    for fetch in needs:
        fetch()
    os.execl(sys.executable, sys.executable, __file__, *sys.argv)


if __name__ == "__main__":
    leave_network_or_skip()
    os.environ.update(local_aws.DUMMY_ENVIRONMENT, HAS_LEFT_NETWORK="true")
    os.execl(sys.executable, sys.executable, *sys.argv[1:])
