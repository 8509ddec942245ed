"""Kills a job that writes sorted files, again and again, and checks what it ends with."""

import itertools

import processes
from clusters import BIN

COUNT = 2_000_000


class SortedKills(processes.ProcessTest):
    def kill_after_checkpoints(self, job, count):
        """The job may end by itself first."""
        state = self.scratch / "state"
        last = processes.latest_checkpoint(state) + count
        self.until("checkpoint", lambda: job.process.poll() is not None or processes.latest_checkpoint(state) >= last)
        job.close()

    def test_ends_with_every_number_once_and_in_order(self):
        flags = ["--trial=sorts", f"--count={COUNT}", "--output=out/x", "--memory_limit=16MB"]
        job = self.process(BIN / "trial_job", *flags, "--checkpoint_dir=state", "--checkpoint_interval=20ms")
        for kills in itertools.count():
            # Each run may take more checkpoints than the last, so the job ends however slow the machine is.
            self.kill_after_checkpoints(job.start(f"--workers={1 + kills % 3}"), 1 + kills)
            if job.process.returncode >= 0:
                break
        job.ends(0)
        self.assertGreater(kills, 0)
        text = "".join(path.read_text() for path in sorted(self.scratch.glob("out/x-*")))
        self.assertTrue(text == "".join(f"{number}\n" for number in range(COUNT)))


if __name__ == "__main__":
    processes.main()
