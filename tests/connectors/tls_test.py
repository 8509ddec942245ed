"""Programs that were copied to another machine speak TLS, to servers under a private certificate authority."""

import re
import shlex
import shutil
import subprocess
import unittest
import urllib.request
from pathlib import Path

import kafka
import kafka.admin

import clusters
import downloads
import local_aws
import local_stores
import processes
from clusters import BIN
from servers import free_port, is_listening
from spoiling_proxy import SpoilingProxy

OF_THE_C_LIBRARY = re.compile(r"ld-linux|lib(c|m|mvec|dl|pthread|rt|resolv|util)\.")

# Its arguments are the folders to hide, `--`, and a command.
HIDE = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'


def copy_with_libraries(program, folder):
    """As staging does. Returns the folders that the libraries came from."""
    shutil.copy(program, folder)
    listed = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    libraries = [Path(path) for path in re.findall(r"=> (/\S+)", listed) if not OF_THE_C_LIBRARY.search(path)]
    for library in libraries:
        shutil.copy(library, folder)
        if library.name.startswith("libsasl2.") and (library.parent / "sasl2").is_dir():
            (folder / "sasl2").mkdir(exist_ok=True)
            shutil.copy(library.parent / "sasl2" / "libgssapiv2.so", folder / "sasl2")
    return {library.resolve().parent for library in libraries}


class Elsewhere(processes.ProcessTest):
    @classmethod
    def setUpClass(cls):
        attempt = subprocess.run(["unshare", "--mount", "sh", "-c", HIDE, "sh", BIN, "--", "true"], capture_output=True)
        if attempt.returncode != 0:
            raise unittest.SkipTest(f"this needs a mount namespace of its own: {attempt.stderr.decode()}")
        super().setUpClass()
        cls.copy = cls.servers.folder / "copy"
        cls.copy.mkdir()
        sources = set()
        for program in (BIN / "connector_job", BIN / "core" / "kinesis_tail"):
            sources |= copy_with_libraries(program, cls.copy)
        environments = [folder.parent for folder in sources if (folder.parent / "conda-meta").is_dir()]
        cls.hidden = [*environments, BIN.parent]
        cls.authority = local_stores.PrivateAuthority(cls.servers.folder / "ours")
        cls.stranger = local_stores.PrivateAuthority(cls.servers.folder / "stranger")

    def start(self, program, *flags, system_bundle=None, **variables):
        """The program has only these variables."""
        variables = {**local_aws.DUMMY_ENVIRONMENT, "LD_LIBRARY_PATH": self.copy, **variables}
        script = HIDE
        if system_bundle:
            certificates = "/etc/ssl/certs"
            script = (
                f"mount -t tmpfs none {certificates}; cp {system_bundle} {certificates}/ca-certificates.crt; {HIDE}"
            )
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        launcher = self.scratch / f"launch-{len(self.jobs)}"
        words = ["env", "-i", *(f"{name}={value}" for name, value in variables.items()), self.copy / program, *flags]
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *self.hidden, "--", *words]
        launcher.write_text("exec " + shlex.join(map(str, command)))
        return self.process("/bin/sh", launcher).start()

    def behind_tls(self, url):
        return self.enterContext(SpoilingProxy(url, key_and_certificate=self.authority.server_pem)).url

    def check(self, start, certificate, *own_variables):
        """`start` takes the ways to find certificates, and starts a job that writes the line `found` if it can."""
        hashed = self.scratch / "hashed"
        hashed.mkdir()
        shutil.copy(certificate, hashed)
        subprocess.run(["openssl", "rehash", hashed], check=True)
        refused = {
            "SSL_CERT_FILE": start(),
            str(self.stranger.certificate): start(SSL_CERT_FILE=self.stranger.certificate),
        }
        for advice, job in refused.items():
            job.ends(1, "certificate", advice)
        start(SSL_CERT_FILE="absent.pem").ends(1, "SSL_CERT_FILE names absent.pem")
        ways = [{name: certificate} for name in ("system_bundle", "SSL_CERT_FILE", "CURL_CA_BUNDLE", *own_variables)]
        for way in [*ways, {"SSL_CERT_DIR": hashed}]:
            job = start(**way)
            self.until(f"a line with {way}", lambda job=job: self.published() or job.process.poll() is not None)
            self.assertEqual(self.published(), ["found"], job.said())
            job.close()

    def copy_lines(self, source, **variables):
        return self.start("connector_job", "--trial=copy_lines", f"--input={source}", "--output=out/x", **variables)

    def test_s3(self):
        url = local_stores.start_minio(self.servers)
        s3 = local_aws.client("s3", url, *local_stores.MINIO_KEYS.values())
        s3.create_bucket(Bucket="bucket")
        s3.put_object(Bucket="bucket", Key="a", Body=b"found")
        settings = {"AWS_ENDPOINT_URL": self.behind_tls(url), **local_stores.MINIO_KEYS}
        self.check(
            lambda **way: self.copy_lines("s3://bucket/a", **settings, **way),
            self.authority.certificate,
            "AWS_CA_BUNDLE",
        )

    def test_gcs(self):
        url = local_stores.start_fake_gcs(self.servers)
        for path, body in [
            ("storage/v1/b", b'{"name": "bucket"}'),
            ("upload/storage/v1/b/bucket/o?uploadType=media&name=a", b"found"),
        ]:
            urllib.request.urlopen(
                urllib.request.Request(f"{url}/{path}", body, {"Content-Type": "text/plain"})
            ).close()
        secure = self.behind_tls(url)
        self.check(
            lambda **way: self.copy_lines("gs://bucket/a", STORAGE_EMULATOR_HOST=secure, **way),
            self.authority.certificate,
        )

    def test_kinesis_and_dynamodb(self):
        url = local_aws.start_kinesalite(self.servers)
        kinesis = local_aws.client("kinesis", url)
        kinesis.create_stream(StreamName="s", ShardCount=1)
        local_aws.await_stream(kinesis, "s")
        kinesis.put_record(StreamName="s", PartitionKey="k", Data=b"found")
        flags = [
            f"--endpoint_url={self.behind_tls(url)}",
            f"--dynamodb_endpoint_url={self.behind_tls(local_aws.start_dynalite(self.servers))}",
            *("--stream=s", "--initial_position=trim_horizon", "--batch_interval=100ms", "--output=out/x"),
        ]
        self.check(
            lambda **way: self.start("kinesis_tail", f"--app_name=app-{len(self.jobs)}", *flags, **way),
            self.authority.certificate,
            "AWS_CA_BUNDLE",
        )

    def test_kafka(self):
        broker = local_stores.KafkaBroker(self.servers)
        broker.start()
        self.addCleanup(broker.kill)
        admin = kafka.KafkaAdminClient(bootstrap_servers=broker.address)
        admin.create_topics([kafka.admin.NewTopic("topic", 1, 1)])
        admin.close()
        producer = kafka.KafkaProducer(bootstrap_servers=broker.address)
        producer.send("topic", b"found").get(processes.PATIENCE)
        producer.close()
        settings = ["security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "sasl.username=reader"]
        flags = [
            *("--trial=windows", "--output=out/x", "--topic=topic", f"--brokers={broker.secure_address}"),
            *("--max_out_of_order=100ms", "--idle_after=100ms", *(f"--kafka_setting={each}" for each in settings)),
        ]
        secret = {"MILLRACE_KAFKA_SECRET": f"sasl.password={broker.PASSWORD}"}

        def start(**way):
            return self.start("connector_job", *flags, **secret, **way)

        self.check(start, broker.certificate)
        job = start(SSL_CERT_FILE=broker.certificate)
        self.until("a line", self.published, job)
        if (self.copy / "sasl2").exists():
            self.assertIn(str(self.copy / "sasl2"), Path(f"/proc/{job.process.pid}/maps").read_text())

    def test_kerberos_plugin_is_staged_beside_a_workers_libraries(self):
        if not (self.copy / "sasl2").exists():
            self.skipTest("the SASL library has no plugins")
        clusters.start_prism(self.servers)
        port = free_port()
        self.servers.start("pool", [BIN / "millrace_boot", f"--worker_pool={port}"], {"TMPDIR": str(self.scratch)})
        self.servers.wait_until("the pool", lambda: is_listening(port))
        (self.scratch / "in").write_text("found")
        flags = ["--runner=prism", f"--job_endpoint={clusters.JOB_ENDPOINT}", "--environment_type=external"]
        job = self.process(BIN / "connector_job", "--trial=copy_lines", "--input=in", "--output=out/x", *flags)
        job.start(f"--environment_config=127.0.0.1:{port}").ends(0)
        [library] = self.scratch.glob("millrace-programs-*/*/libsasl2.*")
        self.assertTrue((library.parent / "sasl2" / "libgssapiv2.so").is_file())


if __name__ == "__main__":
    processes.main(local_stores.fake_gcs, local_stores.kafka, local_aws.node_modules, downloads.prism)
