"""Reading by enhanced fan-out, and its consumers."""

import itertools
import random
import re
import ssl
import subprocess
import time
from pathlib import Path

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import consumers
import processes
from fake_kinesis import Refusal, aggregate
from gateway import Gateway


class Reading(consumers.FanOutTest):
    def test_subscriptions_are_renewed_from_the_continuation_and_follow_reshards(self):
        self.create(2)
        self.kinesis.subscription_seconds = 0.7
        self.kinesis.most_records[self.stream.shards[1].id] = 7
        stop_putting = self.keep_putting()
        job = self.job("tail").start()
        self.until("two renewals", lambda: len(self.subscriptions(0)) >= 3, job)
        self.stream.split(0)
        self.stream.merge(3, 1)
        self.until("the last child", lambda: self.subscriptions(4), job)
        stop_putting()
        self.finish(job)
        self.assert_children_waited()
        self.assertEqual(self.gateway.count("GetRecords"), 0)
        self.assertEqual([each["ConsumerName"] for each in self.kinesis.consumers.values()], [self.name])
        for call, renewal in itertools.pairwise(self.subscriptions(0)):
            start = {"Type": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": call.events[-1]["ContinuationSequenceNumber"]}
            self.assertEqual(renewal.request["StartingPosition"], start)
        # The first call may have been slow to arrive, so this allows for one more than one a second.
        times = [call.time for call in self.subscriptions(0)]
        self.assertLessEqual(len(times) - 2, times[-1] - times[0])

    def test_kills_and_changes_to_and_from_polling(self):
        self.create(3)
        self.kinesis.subscription_seconds = 1
        stop_putting = self.keep_putting()
        job, chance = self.job("tail", "--failover_time=1s"), random.Random(5)
        for kill in range(5 * processes.SCALE):
            before = len(self.published())
            job.start(
                f"--enhanced_fan_out={str(kill % 5 != 2).lower()}",
                f"--storage_level={chance.choice(['memory', 'disk'])}",
            )
            self.until("more output", lambda before=before: len(self.published()) > before, job)
            if kill == 1:
                self.stream.split(1)
            if kill == 3:
                self.stream.merge(4, 2)
            time.sleep(chance.uniform(0, 0.4))
            job.kill()
        stop_putting()
        self.finish(job.start())
        self.assert_children_waited()
        self.assertGreater(self.gateway.count("GetRecords"), 0)

    def test_it_goes_on_within_an_aggregate_where_polling_stopped_and_the_reverse(self):
        self.create(1)
        self.stream.put("outer", aggregate(self.numbered(30)))
        self.put(5)
        for fan_out in ("true", "false"):
            self.job("tail", "--max_records=11", f"--enhanced_fan_out={fan_out}", checkpoints=False).start().ends(0)
        self.assertEqual(self.rows()[self.stream.shards[0].id]["checkpointSubSequenceNumber"], "21")
        self.finish(self.job("tail").start())

    def test_a_blocked_job_pauses_its_subscriptions_and_keeps_its_memory(self):
        self.create(16)
        self.kinesis.most_records = {shard.id: 5 for shard in self.stream.shards}
        block = self.scratch / "block"
        block.touch()
        job = self.job("sizes", f"--block_while={block}", "--memory_buffer=2MB", "--workers=1").start()
        self.until("subscriptions", lambda: sum(bool(call.events) for call in self.subscriptions()) == 16, job)

        def peak_megabytes():
            return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{job.process.pid}/status").read_text())[1]) / 1000

        at_first, data = peak_megabytes(), b"x" * 50_000
        with self.kinesis.lock:
            for shard, _ in itertools.product(range(16), range(120)):
                self.stream.put("k", data, shard=shard)
        sent = [-1]

        def has_stalled():
            self.await_calls("ListShards", 4, job)
            sent.append(sum(len(call.events) for call in self.subscriptions()))
            return sent[-1] == sent[-2]

        self.until("a standstill", has_stalled, job)
        # The backlog is 128 MB in base64.
        self.assertLess(peak_megabytes() - at_first, 20)
        block.unlink()
        self.until("every record", lambda: len(job.lines()) >= 16 * 120, job)
        job.stop()
        expected = [f"{record.number} 50000" for record in self.stream.records()]
        self.assertCountEqual([line.partition("\t")[0] for line in job.lines()], expected)
        self.assertEqual(len(self.subscriptions()), 16)

    def test_tls_and_the_signature(self):
        certificate, key = self.scratch / "certificate.pem", self.scratch / "key.pem"
        making = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
        making += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
        subprocess.run(making, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        tls.set_alpn_protocols(["h2", "http/1.1"])
        self.gateway = self.enterContext(Gateway(self.kinesis, self.dynamodb_url, tls))
        self.url = self.gateway.url
        self.create(1)
        self.put(2000)
        self.finish(self.job("tail").start(AWS_CA_BUNDLE=str(certificate), AWS_SESSION_TOKEN="token"))

        call = self.subscriptions()[0]
        headers = {**call.headers, "host": call.headers[":authority"]}
        names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", headers["authorization"]).groups()
        request = AWSRequest("POST", self.url, {name: headers[name] for name in names.split(";")}, call.body)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials("dummy", "dummy"), "kinesis", "us-east-1")
        self.assertEqual(
            signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request), signature
        )
        self.assertEqual(headers["x-amz-security-token"], "token")


class Consumers(consumers.FanOutTest):
    def test_only_the_owner_subscribes(self):
        self.create(2)
        self.kinesis.subscription_seconds = 1
        stop_putting = self.keep_putting()
        first, second = (self.job("tail", f"--aws_access_key_id={key}", "--aws_secret_access_key=x") for key in "AB")

        def made_by(key):
            return [call for call in self.subscriptions() if f"Credential={key}/" in call.headers["authorization"]]

        self.until("output", self.published, first.start())
        self.until("a standby", lambda: "waiting as a standby" in second.said(), first, second.start())
        self.await_calls("SubscribeToShard", 2, first, second)
        self.assertEqual(made_by("B"), [])

        def keep_it_in_the_dark(call):
            if call.operation == "UpdateItem" and "Credential=A/" in call.headers["authorization"]:
                raise Refusal("ThrottlingException")

        # The former owner goes on running, with no word that it has lost the leases.
        self.gateway.before = keep_it_in_the_dark
        self.until("a takeover", lambda: made_by("B"), second)
        before = len(made_by("A"))
        self.until("renewals", lambda: len(made_by("B")) >= 6, second)
        self.assertEqual(len(made_by("A")), before)
        first.close()
        stop_putting()
        self.finish(second)

    def test_a_consumer_is_found_by_arn_and_registered_again_only_by_name(self):
        self.create(1)
        self.put(10)
        job = self.job("tail", "--consumer_name=mine").start()
        self.await_output(job)
        self.kinesis.consumers.clear()
        self.put(10)
        self.finish(job)
        (arn,) = self.kinesis.consumers
        self.put(10)
        self.await_output(job.start(f"--consumer_name={arn}"))
        self.kinesis.consumers.clear()
        job.ends(1, f"the consumer {arn} does not exist")
        self.assertEqual(self.gateway.count("RegisterStreamConsumer"), 2)

    def test_mistakes_are_named(self):
        self.create(1)
        job = self.job("tail")
        job.start("--consumer_name=mine", "--enhanced_fan_out=false").ends(1, "consumer_name needs enhanced_fan_out")
        job.start("--consumer_name=my own").ends(1, "neither an ARN nor a name")
        job.start(f"--consumer_name={self.stream.arn}2/consumer/mine:1").ends(1, "does not belong to the stream")
        for operation in ("DescribeStreamConsumer", "RegisterStreamConsumer", "SubscribeToShard"):

            def deny(call, operation=operation):
                if call.operation == operation:
                    raise Refusal("AccessDeniedException")

            self.gateway.before = deny
            job.start().ends(1, f"denied these credentials {operation}")
        self.gateway.heal()

        def lack_the_key(call, event):
            raise Refusal("KMSAccessDeniedException", f"no key for {call.headers['x-amz-security-token']}")

        self.gateway.on_event = lack_the_key
        job.start(AWS_SESSION_TOKEN="token-of-mine").ends(1, "KMSAccessDeniedException: no key for [secret]")

    @processes.slow
    def test_too_low_a_limit_on_open_files_is_named(self):
        self.create(130)
        job = self.job("tail", "--fetch_threads=2", "--workers=1", checkpoints=False)
        job.command = ["prlimit", "--nofile=160", *job.command]
        job.start().ends(1, "only 160 open files", "ulimit -n")


if __name__ == "__main__":
    consumers.main()
