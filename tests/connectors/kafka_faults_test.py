"""Brokers' errors, and logins by token, against librdkafka's mock cluster."""

import base64
import datetime
import time
import urllib.parse
from unittest import mock

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import mock_kafka
import processes
from clusters import BIN
from trials import TrialTest

UNKNOWN_SERVER_ERROR, CORRUPT_MESSAGE, REQUEST_TIMED_OUT = -1, 2, 7
TOPIC_AUTHORIZATION_FAILED, THROTTLING_QUOTA_EXCEEDED, INCONSISTENT_TOPIC_ID = 29, 89, 103
VALUES = [str(number) for number in range(10)]
USUAL = [
    "--topic=in",
    "--idle_after=1s",
    "--max_out_of_order=0s",
    "--checkpoint_interval=200ms",
    "--checkpoint_dir=state",
]


class MockTest(TrialTest):
    def setUp(self):
        super().setUp()
        self.cluster = self.enterContext(mock_kafka.MockCluster())
        self.cluster.create("in")
        mock_kafka.produce(self.cluster.address, "in", [value.encode() for value in VALUES])

    def assert_reads_all(self, job):
        self.until("every record", lambda: len(self.published()) >= len(VALUES), job)
        self.assertCountEqual(self.published(), VALUES)


class Errors(MockTest):
    def reader(self):
        return self.trial("windows", f"--brokers={self.cluster.address}", *USUAL)

    def test_those_of_fetches_that_may_pass_are_outlasted(self):
        self.cluster.fail_fetches(
            [UNKNOWN_SERVER_ERROR, REQUEST_TIMED_OUT, THROTTLING_QUOTA_EXCEEDED, INCONSISTENT_TOPIC_ID]
        )
        job = self.reader().start()
        self.assert_reads_all(job)
        self.assertRegex(job.said(), 'partition 0 of "in".*Unknown broker error; trying again')

    def test_a_denial_or_a_corrupt_batch_stops_the_job(self):
        for error in (TOPIC_AUTHORIZATION_FAILED, CORRUPT_MESSAGE):
            self.cluster.fail_fetches([error])
            self.reader().start().ends(1, 'cannot read partition 0 of "in"')

    def test_a_topic_that_cannot_be_described_yet_is_waited_for(self):
        self.cluster.describe_as("in", UNKNOWN_SERVER_ERROR)
        job = self.reader().start()
        self.until("a warning", lambda: "trying again" in job.said(), job)
        self.cluster.describe_as("in", 0)
        self.assert_reads_all(job)

    def test_a_forbidden_topic_is_not(self):
        self.cluster.describe_as("in", TOPIC_AUTHORIZATION_FAILED)
        self.assertNotIn("trying again", self.reader().start().ends(1, "authorization failed").said())


class Tokens(MockTest):
    def behind_door(self, accepts, *flags):
        self.door = self.enterContext(mock_kafka.Door(self.cluster, accepts))
        settings = ["--kafka_setting", "security.protocol=SASL_PLAINTEXT", "--kafka_setting=debug=security,broker,conf"]
        return self.process(BIN / "kafka_job", f"--brokers={self.door.address}", *settings, *USUAL, *flags)

    def assert_stored_nowhere(self, *secrets):
        stored = b"".join(path.read_bytes() for path in self.scratch.rglob("*") if path.is_file())
        for secret in secrets:
            self.assertFalse(secret.encode() in stored, secret)

    def test_they_are_renewed_through_failures_and_never_shown(self):
        vault, valid = self.servers.folder / "token", ["first-token-of-mine"]
        job = self.behind_door(valid.__contains__, f"--token_file={vault}", "--token_life=4s", "--log_level=info")
        vault.write_text("wrong-token-of-mine")
        job.start().ends(1, "refuses this client", "Access denied to [token]")
        vault.write_text(valid[0])
        self.assert_reads_all(job.start())
        vault.write_text("")
        self.until("a warning", lambda: "the vault is sealed; trying again" in job.said(), job)
        valid[0] = "second-token-of-mine"
        vault.write_text(valid[0])
        self.door.hang_up()
        self.until("a new login", lambda: (valid[0], {"logicalCluster": "lkc-1"}) in self.door.logins, job)
        job.stop()
        self.assert_stored_nowhere("of-mine")

    def test_they_do_not_go_with_another_mechanism(self):
        job = self.behind_door(bool, "--token_file=none")
        job.start("--kafka_setting=sasl.mechanism=PLAIN").ends(1, "logs in with tokens")

    def is_signed_for_msk(self, token):
        """botocore signs the same URL, as it does for AWS's own MSK signer."""
        url = urllib.parse.urlsplit(base64.urlsafe_b64decode(token + "==").decode())
        query = dict(urllib.parse.parse_qsl(url.query))
        signed_at = datetime.datetime.strptime(query["X-Amz-Date"], "%Y%m%dT%H%M%S%z")
        request = AWSRequest(
            "GET", "https://kafka.eu-west-1.amazonaws.com/", params={"Action": "kafka-cluster:Connect"}
        )
        with mock.patch("botocore.auth.get_current_datetime", return_value=signed_at):
            SigV4QueryAuth(self.keys, "kafka-cluster", "eu-west-1", expires=900).add_auth(request)
        expected = urllib.parse.urlsplit(request.url)
        is_same = url[:3] == expected[:3] and query == dict(urllib.parse.parse_qsl(expected.query)) | {
            "User-Agent": "millrace"
        }
        return is_same and "=" not in token and abs(time.time() - signed_at.timestamp()) < 300

    def test_iam_signs_them_as_aws_does(self):
        self.keys = Credentials("dummy", "dummy-secret-of-mine", "session+token/of=mine")
        job = self.behind_door(self.is_signed_for_msk, "--iam", "--log_level=info")
        variables = {"AWS_SECRET_ACCESS_KEY": self.keys.secret_key, "AWS_SESSION_TOKEN": self.keys.token}
        job.start("--region=eu-west-2", **variables).ends(1, "Access denied to [token]")
        self.assert_reads_all(job.start(**variables, AWS_REGION="eu-west-1"))
        job.stop()
        self.assert_stored_nowhere("of-mine", "of=mine", "of%3Dmine", *(token[:40] for token, _ in self.door.logins))

    def test_iam_serves_a_sink_and_takes_the_region_from_the_brokers_names(self):
        self.cluster.create("out")
        self.keys = Credentials("dummy-key", "dummy-secret")
        job = self.behind_door(self.is_signed_for_msk, "--iam", "--output_topic=out")
        keys = ["--aws_access_key_id=dummy-key", "--aws_secret_access_key=dummy-secret"]
        job.start(*keys, "--iam_brokers=boot-abc123.c1.kafka-serverless.eu-west-1.amazonaws.com:9098")
        reader = [*keys, "--iam", "--region=eu-west-1", "--topic=out", "--checkpoint_dir=other"]
        self.assert_reads_all(self.process(*job.command).start(*reader, "--output_topic="))

    def test_iam_without_credentials_says_so(self):
        job = self.behind_door(bool, "--iam")
        job.start(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="", HOME=str(self.scratch))
        job.ends(1, "cannot get a token for Kafka", "no AWS credentials")


if __name__ == "__main__":
    processes.main()
