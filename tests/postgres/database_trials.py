"""What the tests against a real server share, with psycopg as the other party."""

import itertools

import psycopg

import processes
from clusters import BIN
from local_postgres import PostgresServer

databases = (f"trial_{number}" for number in itertools.count())

ITEMS = "CREATE TABLE items (id bigint, version bigint, note text)"
LOG = """CREATE TABLE log (position bigint, kind int, old_id bigint, old_version bigint, id bigint, version bigint,
                           note text, lsn bigint, committed_at timestamptz, stamp timestamptz)"""
EVERYTHING = """
    CREATE TABLE everything (
        id bigint, flag boolean, small smallint, huge numeric(20), single real, number double precision,
        amount numeric, text text, data bytea, document jsonb, zoned timestamptz, plain timestamp, day date,
        span interval, token uuid, words text[], blobs bytea[], counts integer[])
"""

# Each of these changes how the server reads or writes values.
ODD_SETTINGS = {
    "TimeZone": "America/St_Johns",
    "DateStyle": "German, DMY",
    "IntervalStyle": "sql_standard",
    "bytea_output": "escape",
    "extra_float_digits": "-5",
    "client_encoding": "LATIN1",
}


class DatabaseTest(processes.ProcessTest):
    """Has a server for the whole class, and a database for each test."""

    IS_LOGICAL = False

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server = PostgresServer(cls.servers, logical=cls.IS_LOGICAL)
        cls.server.start()

    def setUp(self):
        super().setUp()
        self.database = next(databases)
        with psycopg.connect(self.server.url, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {self.database}")
        self.url = f"{self.server.url.rpartition('/')[0]}/{self.database}"
        self.connection = self.connect()

    def tearDown(self):
        password = self.server.PASSWORD.encode()
        for job in self.jobs:
            job.close()
        for path in self.scratch.rglob("*"):
            if path.is_file():
                self.assertNotIn(password, path.read_bytes(), path)

    def connect(self, **options):
        connection = psycopg.connect(self.url, **{"autocommit": True, **options})
        self.addCleanup(connection.close)
        return connection

    def sql(self, statement, *values):
        cursor = self.connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description is not None else None

    def value(self, query, *values):
        return self.sql(query, *values)[0][0]

    def set_for_jobs(self, settings):
        """The test's own connection is open already, and keeps what it has."""
        for name, value in settings.items():
            self.sql(f"ALTER DATABASE {self.database} SET {name} = '{value}'")

    def restart_server(self, meanwhile=lambda: None):
        self.server.kill()
        try:
            meanwhile()
        finally:
            self.server.start()
            self.connection = self.connect()

    def job(self, program, *flags):
        return self.process(BIN / f"postgres_{program}_job", f"--url={self.url}", "--workers=2", *flags)

    def blocked_sessions(self):
        waiting = "application_name = 'millrace' AND wait_event_type = 'Lock' AND datname = current_database()"
        return self.value(f"SELECT count(*) FROM pg_stat_activity WHERE {waiting}")
