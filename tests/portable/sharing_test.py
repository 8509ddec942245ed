"""A runner's requests to a running job, in a network that has only loopback. Usage: sharing_test.py CLASS"""

import json
import os
import sys
import unittest
from pathlib import Path

import clusters
import downloads
import fake_google_cloud
from clusters import JOB_ENDPOINT
from jobs import JobTest, published
from servers import leave_network_or_skip


class Prism(JobTest):
    def test_shares_a_slow_restriction(self):
        clusters.start_prism(self.servers)
        said = self.run_job("straggler_job", "--runner=prism", f"--job_endpoint={JOB_ENDPOINT}", "--output=out/x")
        # Each line has a number, and the end of the restriction that it came from.
        rows = [line.split() for each in published(self.out).values() for line in each]
        self.assertEqual(sorted(int(number) for number, _ in rows), list(range(20_000)))
        self.assertGreater(len({end for _, end in rows}), 1)
        self.assert_says(said, "Straggle numbers 20000\n")


class RunsUntilDrained(fake_google_cloud.Handler):
    def reply(self, status, body, **headers):
        if body is fake_google_cloud.FINISHED_JOB:
            body = {**body, "currentState": "JOB_STATE_DRAINED" if self.server.requests else "JOB_STATE_RUNNING"}
            if self.command == "GET":
                self.server.is_followed.touch()
        super().reply(status, body, **headers)

    def do_PUT(self):
        if "/jobs/1" in self.path:
            self.server.requests.append(json.loads(self.body())["requestedState"])
            self.reply(200, {})
        else:
            super().do_PUT()


class Dataflow(JobTest):
    """It runs in the Python that has Beam's SDK."""

    def test_asks_the_service_to_drain(self):
        from google.cloud.dataflow_v1beta3 import JobState

        cloud = self.enterContext(fake_google_cloud.FakeGoogleCloud())
        cloud.RequestHandlerClass, cloud.requests, cloud.is_followed = RunsUntilDrained, [], self.scratch / "followed"
        variables = {
            "PATH": f"{downloads.beam_python()}:{os.environ['PATH']}",
            "STORAGE_EMULATOR_HOST": cloud.url,
            "TMPDIR": str(self.scratch),
            "NO_GCE_CHECK": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.run_job(
            "straggler_job",
            *("--output=unused", "--drain_when=followed", "--runner=dataflow", "--project=a-project", "--region=r"),
            *("--temp_location=gs://bucket/temp", "--sdk_container_image=example.invalid/millrace:1"),
            *("--runner_option=no_auth=true", f"--runner_option=dataflow_endpoint={cloud.url}"),
            env={**os.environ, **variables},
        )
        self.assertEqual(cloud.requests, [JobState.JOB_STATE_DRAINING])


if __name__ == "__main__":
    if sys.argv[1:] != ["Dataflow"]:
        downloads.prism()
    elif Path(sys.executable).parent != downloads.beam_python():
        os.execl(downloads.beam_python() / "python3", downloads.beam_python() / "python3", *sys.argv)
    leave_network_or_skip()
    unittest.main(verbosity=2)
