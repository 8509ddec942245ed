"""Object stores and Kafka, on loopback."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

import local_aws
from downloads import STORE, cached, jars
from servers import Servers, free_port, is_listening

MINIO_KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummydummy"}
FAKE_GCS_VERSION = "1.56.1"
KAFKA_VERSION = "4.4.0"


def _serves_s3(url: str) -> bool:
    try:
        local_aws.client("s3", url, *MINIO_KEYS.values()).list_buckets()
    except (BotoCoreError, ClientError):
        return False
    return True


def start_minio(servers: Servers) -> str:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    variables = dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    variables.update(zip(["MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"], MINIO_KEYS.values(), strict=True))
    folders = ["--certs-dir", str(servers.folder / "certs"), str(servers.folder / "minio")]
    servers.start("minio", ["minio", "server", "--address", f"127.0.0.1:{port}", *folders], variables)
    # It listens before its storage is ready, and refuses requests until then.
    servers.wait_until("MinIO", lambda: is_listening(port) and _serves_s3(url))
    return url


def fake_gcs() -> Path:
    def build(folder: Path) -> None:
        print("building fake-gcs-server, once; it takes a minute or two", file=sys.stderr)
        package = f"github.com/fsouza/fake-gcs-server@v{FAKE_GCS_VERSION}"
        subprocess.run(["go", "install", package], env={**os.environ, "GOBIN": str(folder)}, check=True)

    return cached(STORE / f"fake-gcs-server-{FAKE_GCS_VERSION}", build) / "fake-gcs-server"


def start_fake_gcs(servers: Servers) -> str:
    port = free_port()
    address = ["-scheme", "http", "-host", "127.0.0.1", "-port", str(port), "-public-host", f"127.0.0.1:{port}"]
    servers.start(
        "gcs",
        [
            fake_gcs(),
            *address,
            "-external-url",
            f"http://127.0.0.1:{port}",
            "-backend",
            "memory",
            "-log-level",
            "error",
        ],
    )
    servers.wait_until("fake-gcs-server", lambda: is_listening(port))
    return f"http://127.0.0.1:{port}"


def kafka() -> str:
    return jars(
        f"kafka-{KAFKA_VERSION}", f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", "org.slf4j:slf4j-simple:1.7.36"
    )


class PrivateAuthority:
    """A certificate authority, and a key and certificate that it has issued for 127.0.0.1."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.certificate, self.server_pem = folder / "authority.pem", folder / "server.pem"

        def issue(*arguments: str) -> None:
            new_key = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
            subprocess.run([*new_key, *arguments], cwd=folder, check=True, capture_output=True)

        issue("-keyout", "authority.key", "-out", "authority.pem", "-subj", f"/CN={folder.name}")
        issue(
            *("-keyout", "server.key", "-out", "server.crt", "-subj", "/CN=127.0.0.1"),
            *("-CA", "authority.pem", "-CAkey", "authority.key"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
        )
        self.server_pem.write_text((folder / "server.key").read_text() + (folder / "server.crt").read_text())


class KafkaBroker:
    """One node in KRaft mode. Its second listener has TLS, and SASL for the user `reader`."""

    PASSWORD = "reader-secret"

    def __init__(self, servers: Servers, more_settings: Mapping[str, object] | None = None) -> None:
        self._servers, self._port = servers, free_port()
        self.address, self.secure_address, controller = (
            f"127.0.0.1:{port}" for port in (self._port, free_port(), free_port())
        )
        authority = PrivateAuthority(servers.folder / "kafka-tls")
        self.certificate, key = authority.certificate, authority.server_pem
        login = "org.apache.kafka.common.security.plain.PlainLoginModule"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{login} required user_reader="{self.PASSWORD}";',
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": key,
            "log.dirs": servers.folder / "kafka",
            "auto.create.topics.enable": "false",
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            **{
                f"{topic}.{what}": 1
                for topic in ("offsets.topic", "transaction.state.log")
                for what in ("replication.factor", "num.partitions")
            },
            "transaction.state.log.min.isr": 1,
            **(more_settings or {}),
        }
        self._settings = servers.folder / "kafka.properties"
        self._settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self._java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", kafka()]
        tool = ["kafka.tools.StorageTool", "format", "-t", "bWlsbHJhY2UtY2x1c3Rlcg", "-c", str(self._settings)]
        subprocess.run([*self._java, *tool], check=True, capture_output=True)

    def start(self) -> None:
        log = self._servers.log("kafka")
        log.unlink(missing_ok=True)
        self._servers.start("kafka", [*self._java, "kafka.Kafka", self._settings])
        self._servers.wait_until("Kafka", lambda: "Kafka Server started" in log.read_text())

    def kill(self) -> None:
        self._servers.kill("kafka")
