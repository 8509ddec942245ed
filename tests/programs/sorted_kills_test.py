"""Kills a job that writes sorted files, again and again, and checks what it ends with. Usage: TRIAL_JOB"""

import itertools
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROGRAM = sys.argv.pop(1)
COUNT = 2_000_000


def latest_checkpoint(folder):
    return max(
        (int(path.name.removeprefix("manifest-"), 16) for path in folder.glob("manifest-" + "?" * 16)), default=0
    )


class SortedKills(unittest.TestCase):
    def test_ends_with_every_number_once_and_in_order(self):
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        state = scratch / "state"
        command = [PROGRAM, "--trial=sorts", f"--count={COUNT}", f"--output={scratch}/out/x", "--memory_limit=16MB"]
        command += [f"--checkpoint_dir={state}", "--checkpoint_interval=20ms"]
        for kills in itertools.count():
            # Each run may take more checkpoints than the last, so the job ends however slow the machine is.
            fatal_checkpoint = latest_checkpoint(state) + 1 + kills
            with subprocess.Popen([*command, f"--workers={1 + kills % 3}"]) as job:
                while job.poll() is None and latest_checkpoint(state) < fatal_checkpoint:
                    time.sleep(0.002)
                job.kill()
            if job.returncode >= 0:
                break
        self.assertEqual(job.returncode, 0)
        self.assertGreater(kills, 0)
        text = "".join(path.read_text() for path in sorted(scratch.glob("out/x-*")))
        self.assertTrue(text == "".join(f"{number}\n" for number in range(COUNT)))


if __name__ == "__main__":
    unittest.main()
