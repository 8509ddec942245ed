"""What the tests that deploy streams on Flink share."""

import contextlib
import os
import shutil
import signal
import time
from pathlib import Path

import clusters
import downloads
import processes
from clusters import flink_says

NEEDS = (downloads.flink, downloads.flink_jars)


def active_jobs():
    return [job for job in flink_says("jobs/overview")["jobs"] if job["end-time"] < 0]


def checkpoint_counts():
    """Of the job that is running, or none."""
    running = [job for job in active_jobs() if job["state"] == "RUNNING"]
    return flink_says(f"jobs/{running[0]['jid']}/checkpoints")["counts"] if running else {"completed": 0, "restored": 0}


class OnFlink(processes.ProcessTest):
    """Has two task managers of two slots for the whole class, and no job server."""

    heap = "3g"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if logs := os.environ.get("MILLRACE_KEEP_LOGS"):
            cls.addClassCleanup(lambda: [shutil.copy(log, logs) for log in cls.servers.folder.glob("*.log")])
        clusters.start_flink(cls.servers, heap=cls.heap, job_server=False)

    def setUp(self):
        super().setUp()
        self.jars = f"--flink_jars={downloads.flink_jars()}"
        self.on_flink = ["--runner=flink", f"--flink_master={clusters.FLINK_MASTER}", self.jars]
        self.addCleanup(self.cancel_all)

    def cancel_all(self):
        for job in active_jobs():
            clusters.flink_says(f"jobs/{job['jid']}?mode=cancel", "PATCH")
        self.until("an idle cluster", lambda: not active_jobs())

    def while_progressing(self, what, is_so, *alive):
        """Waits for as long as new output comes or Flink changes the job's state, however slowly."""

        def signs():
            return len(list(self.scratch.glob("out/[!.]*"))), [(job["jid"], job["state"]) for job in active_jobs()]

        deadline = time.monotonic() + 10 * processes.PATIENCE
        while not is_so():
            self.assertLess(time.monotonic(), deadline, f"the job keeps busy, but there is no {what}")
            before = signs()
            self.until(what, lambda before=before: time.sleep(0.2) or is_so() or signs() != before, *alive)

    def await_more_output(self, *alive):
        before = len(self.published())
        self.while_progressing("more output", lambda: len(self.published()) > before, *alive)

    def await_checkpoints(self, more, *alive):
        self.while_progressing("running job", lambda: checkpoint_counts()["completed"], *alive)
        enough = checkpoint_counts()["completed"] + more
        self.while_progressing("checkpoint", lambda: checkpoint_counts()["completed"] >= enough, *alive)

    def workers(self):
        """The ids of the workers that this cluster's task managers have started."""
        found = []
        for link in Path("/proc").glob("[0-9]*/exe"):
            try:
                if link.readlink().is_relative_to(self.servers.folder) and link.readlink().name == "worker":
                    found.append(int(link.parent.name))
            except OSError:
                continue
        return found

    def kill_worker(self, choose=min):
        """Returns once Flink has restarted the job. A worker that was on its way out anyway causes no restart."""
        before, again_at = checkpoint_counts()["restored"], 0

        def has_restarted():
            nonlocal again_at
            if time.monotonic() > again_at and (workers := self.workers()):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(choose(workers), signal.SIGKILL)
                again_at = time.monotonic() + 20
            return checkpoint_counts()["restored"] > before

        self.while_progressing("restart", has_restarted)

    def kill_task_manager(self, number):
        before = checkpoint_counts()["restored"]
        self.servers.kill(f"task-manager-{number}")
        clusters.start_task_manager(self.servers, f"task-manager-{number}", heap=self.heap)
        self.while_progressing("restart", lambda: checkpoint_counts()["restored"] > before)
