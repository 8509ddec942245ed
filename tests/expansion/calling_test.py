"""C++ pipelines call Beam's JDBC and Iceberg. Usage: calling_test.py CLASS[.TEST]..."""

import json
import os
import subprocess
import unittest.mock
from pathlib import Path

import psycopg

import clusters
import downloads
import isolated
from clusters import JOB_ENDPOINT
from isolated import lines_of
from jobs import PROCESS, JobTest
from local_postgres import PostgresServer

COLUMNS = """(id bigint NOT NULL, quantity integer, shelf smallint, customer varchar(20), note text,
    price numeric(12, 2), weight double precision, share real, paid boolean, token bytea, placed timestamptz,
    due date)"""
ORDERS = r"""
    (1, 3, 7, 'Åsa', NULL, 19.99, 1.5, 0.25, true, '\x00ff', '2026-03-01 12:00:00.123+00', '2026-03-05'),
    (2, -4, -8, 'Bo', 'fragile', -0.5, 2, 1, false, '', '1969-12-31 23:59:59.5+00', '1969-07-20')"""
READ_ICEBERG = """
import json, sys
from pyiceberg.table import StaticTable
rows = StaticTable.from_metadata(sys.argv[1]).scan().to_arrow().sort_by("id").to_pylist()
print(json.dumps(rows, default=lambda value: value.hex() if isinstance(value, bytes) else value.isoformat()))
"""


class Refusing(JobTest):
    """What needs no Java."""

    ON_PRISM = ("--runner=prism", f"--job_endpoint={JOB_ENDPOINT}")
    needs = (downloads.prism,)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        clusters.start_prism(cls.servers)

    def refusal(self, *flags, **more):
        return self.run_job("java_caller", "--trial=copy", *flags, status=1, **more)

    def test_embedded_engine_says_what_to_use(self):
        self.assert_says(self.refusal(), 'step "ReadOrders"', "java_caller.cpp:", "--runner=prism", "PostgresIO")

    def test_secrets_are_refused_and_not_repeated(self):
        cases = {
            "--plain_password=hunter2": "password",
            "--url=jdbc:postgresql://db/x?user=me&password=hunter2": "jdbc_url",
            "--url=jdbc:sqlserver://db;PWD=hunter2": "jdbc_url",
            "--key=hunter2": "read_query",
        }
        for flag, setting in cases.items():
            with self.subTest(flag):
                said = self.refusal(*self.ON_PRISM, flag)
                self.assert_says(said, 'step "ReadOrders"', f'the setting "{setting}" holds a secret', "PGPASSFILE")
                self.assertNotIn("hunter2", said)

    def test_class_path_without_jars(self):
        self.assert_says(self.refusal(*self.ON_PRISM, "--jars=nowhere/*"), 'has no jar at "nowhere/*"')

    def test_machine_without_java(self):
        self.scratch.joinpath("empty.jar").touch()
        said = self.refusal(*self.ON_PRISM, "--jars=*", env={"PATH": str(self.scratch)})
        self.assert_says(said, "needs a JDK", "cannot execute java")


class CallingChecks:
    """What every runner must do."""

    @classmethod
    def start_database(cls):
        """Every process that is started after this finds the password in its environment."""
        cls.postgres = PostgresServer(cls.servers)
        cls.postgres.start()
        passwords = cls.servers.folder / "pgpass"
        passwords.write_text(f"127.0.0.1:{cls.postgres.port}:*:postgres:{PostgresServer.PASSWORD}\n")
        cls.enterClassContext(unittest.mock.patch.dict(os.environ, PGPASSFILE=str(passwords)))
        cls.database = cls.enterClassContext(psycopg.connect(cls.postgres.url, autocommit=True))
        cls.database.execute(f"CREATE TABLE orders {COLUMNS}; CREATE TABLE copies {COLUMNS}")
        cls.database.execute(f"INSERT INTO orders VALUES {ORDERS}")

    def call(self, trial, *flags, status=0, jars=None):
        url = f"--url=jdbc:postgresql://127.0.0.1:{self.postgres.port}/postgres?user=postgres"
        places = [f"--jars={jars or downloads.beam_connectors()}", url, f"--warehouse={self.scratch}/warehouse"]
        said = self.run_job("java_caller", f"--trial={trial}", *places, *flags, status=status)
        if status == 0:
            self.assertNotIn("error:", said)
        return said

    def test_reads_and_writes_postgres_with_workers_in_processes(self):
        said = self.call("copy", *PROCESS)
        changed = "id, quantity * -2, shelf, customer, note, price * 2, weight, share, paid, token, placed, due"
        expected = self.database.execute(f"SELECT {changed} FROM orders ORDER BY id").fetchall()
        self.assertEqual(self.database.execute("SELECT * FROM copies ORDER BY id").fetchall(), expected)
        self.assertEqual(len(expected), 2)
        for text in (said, *(log.read_text(errors="replace") for log in self.servers.folder.glob("*.log"))):
            self.assertNotIn(PostgresServer.PASSWORD, text)

    def test_writes_iceberg_that_pyiceberg_and_beam_read(self):
        self.call("to_iceberg")
        metadata = max((self.scratch / "warehouse/shop/shipments/metadata").glob("v*.metadata.json"))
        rows = json.loads(subprocess.check_output([downloads.pyiceberg() / "python3", "-c", READ_ICEBERG, metadata]))
        first = {"id": 1, "note": None, "token": "00ff", "placed": "2026-03-01T12:00:00.123000+00:00"}
        first |= {"due": "2026-03-05", "size": {"weight": 1.5, "quantity": 3}, "words": ["Åsa", "x"]}
        second = {"id": 2, "note": "fragile", "token": "", "placed": "1969-12-31T23:59:59.500000+00:00"}
        second |= {"due": "1969-07-20", "size": {"weight": 2, "quantity": -4}, "words": ["Bo", "x"]}
        self.assertEqual(rows, [first | {"counts": [["shelf", 7]]}, second | {"counts": [["shelf", -8]]}])

        self.call("from_iceberg")
        lines = [
            "1 null 2 2026-03-01T12:00:00.123Z 2026-03-05T00:00:00.000Z 3 Åsa 7",
            "2 fragile 0 1969-12-31T23:59:59.500Z 1969-07-20T00:00:00.000Z -4 Bo -8",
        ]
        self.assertEqual(lines_of(self.out, "shipments"), lines)


class CallingOnPrism(CallingChecks, JobTest):
    flags = ("--runner=prism", f"--job_endpoint={JOB_ENDPOINT}")
    needs = (downloads.prism, downloads.beam_connectors, downloads.pyiceberg)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start_database()
        clusters.start_prism(cls.servers)

    def test_struct_is_checked_against_the_schema(self):
        said = self.call("copy", "--query=SELECT id, note FROM orders", status=1)
        self.assert_says(said, 'step "ReadOrders"', 'field "quantity": the schema has no such field, only id, note')

    def test_javas_refusal_has_its_cause(self):
        said = self.call("copy", "--query=SELECT * FROM absent", status=1)
        self.assert_says(said, 'step "ReadOrders"', 'relation "absent" does not exist')
        self.assertNotIn("\tat ", said)

    def test_unknown_transform(self):
        self.assert_says(self.call("copy", "--identifier=jdbc", status=1), 'no transform named "jdbc"', "jdbc_read:v1")


class CallingOnFlink(CallingChecks, JobTest):
    needs = (downloads.flink, downloads.flink_jars, downloads.beam_connectors, downloads.pyiceberg)

    @property
    def flags(self):
        return ["--runner=flink", f"--flink_master={clusters.FLINK_MASTER}", f"--flink_jars={downloads.flink_jars()}"]

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start_database()
        clusters.start_flink(cls.servers, job_server=False)

    def test_worker_that_cannot_start_says_why(self):
        without_jamm = (jar for jar in Path(downloads.beam_connectors()).parent.glob("*.jar") if "jamm" not in jar.name)
        said = self.call("copy", jars=":".join(map(str, without_jamm)), status=1)
        self.assert_says(said, "a worker cannot start", "org/github/jamm/MemoryMeter")


if __name__ == "__main__":
    isolated.main(globals())
