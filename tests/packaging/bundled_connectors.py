"""A bundled job speaks TLS and knows time zones, in a root that has only the C library. run.sh builds the bundle."""

import contextlib
import datetime
import os
import shutil
import socket
import ssl
from pathlib import Path

import pyarrow
import pyarrow.parquet

import local_aws
import local_stores
import processes
from local_postgres import PostgresServer
from spoiling_proxy import SpoilingProxy

BUNDLE = Path(os.environ["BUNDLE"])
BARE_ROOT = Path(__file__).with_name("bare_root.sh")


class Bundled(processes.ProcessTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.root = cls.servers.folder / "root"
        shutil.copytree(BUNDLE, cls.root / "opt" / "any name", symlinks=True)
        cls.authority = local_stores.PrivateAuthority(cls.servers.folder / "ours")
        cls.stranger = local_stores.PrivateAuthority(cls.servers.folder / "stranger")

    def reach(self, kind, address, **variables):
        variables = [f"{name}={value}" for name, value in {**local_aws.DUMMY_ENVIRONMENT, **variables}.items()]
        program = ["/opt/any name/reach", f"--kind={kind}", f"--address={address}"]
        return self.process(BARE_ROOT, self.root, *variables, *program).start()

    @contextlib.contextmanager
    def certificates(self, *, bundled=None, system=None):
        """Meanwhile the bundle's file and the machine's hold these authorities."""
        own, machines = self.root / "opt/any name/ssl/cacert.pem", self.root / "etc/ssl/certs/ca-certificates.crt"
        machines.parent.mkdir(parents=True, exist_ok=True)
        for authority, file in [(bundled, own), (system, machines)]:
            if authority:
                shutil.copy(authority.certificate, file)
        try:
            yield
        finally:
            shutil.copy(BUNDLE / "ssl/cacert.pem", own)
            machines.unlink(missing_ok=True)

    def check_trust(self, is_trusted, is_refused):
        """Each function runs the job, and checks what becomes of it."""
        is_refused()
        with self.certificates(bundled=self.authority):
            is_trusted()
        with self.certificates(system=self.authority):
            is_trusted()
        with self.certificates(bundled=self.authority, system=self.stranger):
            is_refused()

    def check_prints(self, line, kind, address, **variables):
        self.check_trust(
            lambda: self.assertEqual(self.reach(kind, address, **variables).ends(0).lines(), [line]),
            lambda: self.reach(kind, address, **variables).ends(1, "certificate"),
        )

    def test_carries_the_public_authorities(self):
        context = ssl.create_default_context(cafile=BUNDLE / "ssl/cacert.pem")
        names = {value for authority in context.get_ca_certs() for ((_, value),) in authority["subject"]}
        self.assertLessEqual({"ISRG Root X1", "Amazon Root CA 1"}, names)

    def test_carries_the_plugin_for_kerberos(self):
        self.assertTrue((BUNDLE / "lib/sasl2/libgssapiv2.so").is_file())

    def test_http(self):
        server = self.enterContext(SpoilingProxy("", lambda _: (200, {}, b"found"), self.authority.server_pem))
        self.check_prints("found", "http", server.url)

    def test_s3(self):
        url = local_stores.start_minio(self.servers)
        s3 = local_aws.client("s3", url, *local_stores.MINIO_KEYS.values())
        s3.create_bucket(Bucket="bucket")
        s3.put_object(Bucket="bucket", Key="a", Body=b"found")
        secure = self.enterContext(SpoilingProxy(url, key_and_certificate=self.authority.server_pem)).url
        self.check_prints("found", "text", "s3://bucket/a", AWS_ENDPOINT_URL=secure, **local_stores.MINIO_KEYS)

    def test_postgres(self):
        server = PostgresServer(self.servers)
        pem = self.authority.server_pem
        pem.chmod(0o600)
        with (server.folder / "postgresql.conf").open("a") as settings:
            settings.write(f"ssl = on\nssl_cert_file = '{pem}'\nssl_key_file = '{pem}'\n")
        server.start()
        self.addCleanup(server.kill)
        self.check_prints("7", "postgres", f"{server.url}?sslrootcert=system")
        self.check_prints("7", "postgres", server.url, PGSSLROOTCERT="system")
        with self.certificates(system=self.authority):
            self.reach("postgres", f"{server.url}?sslrootcert=system&sslmode=require").ends(1, "weak sslmode")

    def test_kafka(self):
        """A client sends its first request only to a broker that it trusts. Connectors.tls has a whole broker."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.authority.server_pem)

        @contextlib.contextmanager
        def first_connection():
            with socket.create_server(("127.0.0.1", 0)) as listener:
                listener.settimeout(processes.PATIENCE)
                job = self.reach("kafka", f"127.0.0.1:{listener.getsockname()[1]}")
                with listener.accept()[0] as connection, contextlib.closing(job):
                    connection.settimeout(processes.PATIENCE)
                    yield connection

        def is_trusted():
            with first_connection() as connection, context.wrap_socket(connection, server_side=True) as secure:
                self.assertIn(b"librdkafka", secure.recv(1000))

        def is_refused():
            with first_connection() as connection, self.assertRaisesRegex(ssl.SSLError, "UNKNOWN_CA"):
                context.wrap_socket(connection, server_side=True)

        self.check_trust(is_trusted, is_refused)

    def test_time_zone_of_a_parquet_column(self):
        evening = datetime.datetime(1970, 1, 10, 20, tzinfo=datetime.UTC)  # In Tokyo it is the next day.
        column = pyarrow.array([evening], pyarrow.timestamp("ms", "Asia/Tokyo"))
        pyarrow.parquet.write_table(pyarrow.table({"day": column}), self.root / "days.parquet")
        self.assertEqual(self.reach("parquet", "/days.parquet").ends(0).lines(), ["10"])

    def test_time_zone_of_the_standard_library(self):
        self.assertEqual(self.reach("chrono", "Asia/Tokyo").ends(0).lines(), [str(9 * 3600)])


if __name__ == "__main__":
    processes.main()
