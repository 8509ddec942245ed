"""PostgresIO::write."""

import datetime
import decimal
import random
import shutil
import signal
import uuid

from database_trials import EVERYTHING, ITEMS, ODD_SETTINGS, DatabaseTest

import processes
from local_stores import PrivateAuthority

STREAM = ["--checkpoint_dir=state", "--checkpoint_interval=50ms"]


def items(numbers, ids=2**63):
    return sorted((number % ids, number, f"note {number}") for number in numbers)


class SinkTest(DatabaseTest):
    def rows(self):
        return self.sql("SELECT id, version, note FROM items ORDER BY 1, 2")

    def latest(self):
        return self.value("SELECT coalesce(max(version), -1) FROM items")

    def await_progress(self, job):
        before = self.latest()
        self.until("more rows", lambda: self.latest() > before, job)

    def assert_all_up_to_latest(self):
        self.assertEqual(self.rows(), items(range(self.latest() + 1)))

    def test_writes_every_type_whatever_the_settings(self):
        self.sql(EVERYTHING)
        self.set_for_jobs(ODD_SETTINGS)
        self.job("sink", "--rows=everything", "--table=everything").start().ends(0)
        full = (
            *(-(2**63), True, -32768, 2**64 - 1, 1.5, 0.1 + 0.2),
            decimal.Decimal("-1234567890123456789012345678.0123456789"),
            *("a\tb\n\\.\n\\N 'é😀\"\r", b"\0\xff\\", {"a": [1, "\n"]}),
            datetime.datetime(2024, 2, 29, 23, 0, 0, 1, datetime.UTC),
            datetime.datetime.fromisoformat("2024-02-28 23:59:59.999999"),
            datetime.date(2024, 2, 29),
            -datetime.timedelta(hours=49, microseconds=5),
            *(uuid.UUID(int=0xAB), ["NULL", None, "", '{a,"b\\}'], [b'\\"'], [1, -2]),
        )
        self.assertEqual(self.sql("SELECT * FROM everything ORDER BY id"), [full, (0, *[None] * 17)])

    def test_quotes_names_and_leaves_other_columns_their_defaults(self):
        self.sql('CREATE SCHEMA "My.Shop"')
        table = '"My.Shop"."x""; DROP TABLE y; --"'
        self.sql(f'CREATE TABLE {table} (extra serial, "Note" text, version int, "ID" bigint UNIQUE)')
        for flags in ([], ["--key=id"]):
            self.job("sink", f"--table={table}", "--count=3", *flags).start().ends(0)
            self.assertEqual(self.sql(f'SELECT "ID", version, "Note" FROM {table} ORDER BY 1'), items(range(3)))

    def kill_both_sides(self, *flags):
        self.set_for_jobs({"synchronous_commit": "off"})
        chance = random.Random(1)
        job = self.job("sink", *STREAM, "--rate=5000", "--count=1000000000", *flags).start()
        for turn in range(8 * processes.SCALE):
            for _ in range(chance.randint(1, 3)):
                self.await_progress(job)
            if turn % 4 == 1:
                self.restart_server()
            else:
                job.kill()
                job.start(f"--workers={chance.randint(1, 3)}")
        self.await_progress(job)
        job.stop()

    def test_appends_exactly_once_through_kills(self):
        self.sql(ITEMS)
        self.kill_both_sides()
        self.assert_all_up_to_latest()

    def test_upserts_the_last_row_of_each_key_through_kills(self):
        self.sql(f"{ITEMS}; ALTER TABLE items ADD PRIMARY KEY (id)")
        # A row that came twice, or out of turn, would be refused.
        self.sql("""
            CREATE FUNCTION go_forward() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN IF new.version <= old.version THEN RAISE 'it went back'; END IF; RETURN new; END $$;
            CREATE TRIGGER go_forward BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION go_forward()""")
        self.kill_both_sides("--key=id", "--ids=37")
        self.assertEqual(self.rows(), items(range(self.latest() - 36, self.latest() + 1), 37))

    def test_shards_that_share_a_lock_do_not_deadlock(self):
        self.sql(f"""{ITEMS}; CREATE TABLE total AS SELECT 0::bigint AS rows;
            CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN UPDATE total SET rows = rows + (SELECT count(*) FROM added); RETURN NULL; END $$;
            CREATE TRIGGER add AFTER INSERT ON items REFERENCING NEW TABLE AS added EXECUTE FUNCTION add()""")
        for workers in (1, 3):
            self.job("sink", "--count=20000", f"--workers={workers}").start().ends(0)
        self.assertEqual(self.value("SELECT rows FROM total"), 40_000)

    def test_a_frozen_job_neither_blocks_its_successor_nor_writes_again(self):
        self.sql(ITEMS)
        flags = [*STREAM, "--rate=2000", "--count=1000000000"]
        frozen = self.job("sink", *flags).start()
        self.await_progress(frozen)
        with self.connect().transaction() as holder:
            holder.connection.execute("LOCK items IN SHARE MODE")
            self.until("a blocked transaction", self.blocked_sessions, frozen)
            frozen.freeze()
        shutil.copytree(self.scratch / "state", self.scratch / "taken")
        successor = self.job("sink", *flags, "--checkpoint_dir=taken").start()
        for _ in range(3):
            self.await_progress(successor)
        successor.stop()
        self.assert_all_up_to_latest()

        writers = self.value("SELECT sum(writer) FROM millrace_commits")
        # Like any job that has lost its folder, it can take no more checkpoints. It still has batches to commit.
        shutil.rmtree(self.scratch / "state")
        (self.scratch / "state").touch()
        frozen.process.send_signal(signal.SIGCONT)
        frozen.ends(1)
        self.assertGreater(self.value("SELECT sum(writer) FROM millrace_commits"), writers)
        self.assert_all_up_to_latest()

    def test_rows_in_a_checkpoint_keep_the_fields_that_they_had(self):
        self.sql(f"{ITEMS}; ALTER TABLE items ADD extra text, ADD CONSTRAINT early CHECK (version < 100)")
        job = self.job("sink", *STREAM, "--rate=1000", "--count=1000", "--ids=10")
        job.start().ends(1, "refuses the row", "note: note 1", 'violates check constraint "early"', "To go on")
        self.sql("ALTER TABLE items DROP CONSTRAINT early")
        job.start("--rows=later_items").ends(0)
        self.assertEqual(self.rows(), items(range(1000), 10))
        self.assertEqual(
            self.sql("SELECT extra FROM items WHERE version IN (100, 999) ORDER BY version"), [(None,), ("later",)]
        )

    def test_sets_refused_rows_aside_as_its_error_advises(self):
        self.sql("CREATE TABLE known AS SELECT generate_series(0, 999) AS version EXCEPT VALUES (7), (500), (501)")
        self.sql(f"{ITEMS}; ALTER TABLE items ADD UNIQUE (id); ALTER TABLE known ADD UNIQUE (version)")
        self.sql("ALTER TABLE items ADD FOREIGN KEY (version) REFERENCES known (version) INITIALLY DEFERRED")
        job = self.job("sink", *STREAM, "--rate=100000", "--key=id")
        job.start().ends(1, "refuses the row {id: ", "is not present in table", "with_refused_rows_in")
        job.start("--refused=refused").ends(0, "set aside")
        self.assertEqual(self.rows(), items(set(range(1000)) - {7, 500, 501}))
        self.assertCountEqual(self.sql("SELECT line FROM refused"), [(f"{n}\t{n}\tnote {n}",) for n in (7, 500, 501)])

    def test_refuses_values_that_the_server_would_round_or_cannot_hold(self):
        self.sql("CREATE TABLE prices (amount numeric(9, 2), rate numeric(9, 3), seen_at timestamp(1), label text)")
        self.job("sink", "--rows=prices", "--table=prices", "--refused=refused").start().ends(0)
        self.assertEqual(
            self.sql("SELECT amount::text, seen_at::text FROM prices"), [("1.25", "1970-01-01 00:00:01.5")]
        )
        causes = dict(self.sql("SELECT split_part(line, E'\\t', 4), cause FROM refused"))
        self.assertCountEqual(causes, ["amount", "rate", "time", "zero\\000", "latin\\351"])
        self.assertEqual(causes["amount"], 'the column "amount" keeps 2 places, so it would round 1.255')
        self.assertIn("invalid byte sequence", causes["latin\\351"])

    def test_names_the_column_of_a_number_that_is_too_large(self):
        self.sql("CREATE TABLE items (id smallint, version bigint, note text)")
        self.job("sink", "--count=32769").start().ends(
            1, "{id: 32768, ", "out of range for type smallint, in column id"
        )

    def test_fails_before_the_first_checkpoint(self):
        cases = {
            "CREATE TABLE other ()": 'has no table "items"',
            "CREATE TABLE items (id bigint, version bigint)": 'no column for the field "note"',
            "CREATE TABLE items (id real, version bigint, note text)": 'the column "id" is real',
            "CREATE TABLE items (id bigint, version bigint, note text, more int NOT NULL)": '"more" is NOT NULL',
            "CREATE UNLOGGED TABLE items (id bigint, version bigint, note text)": "unlogged",
            ITEMS: 'CREATE UNIQUE INDEX ON "public"."items" ("id")',
        }
        job = self.job("sink", "--checkpoint_dir=state", "--checkpoint_interval=1h", "--rate=100", "--count=1000000")
        for create, message in cases.items():
            self.sql(f"DROP TABLE IF EXISTS items; {create}")
            job.start("--key=id").ends(1, "WritePostgres", message)
        job.start("--key=name").ends(1, 'the key "name" is not a field')

    def test_advises_a_user_who_may_not_create_tables(self):
        self.sql(f"{ITEMS}; CREATE USER clerk PASSWORD 'clerk'; GRANT INSERT ON items TO clerk")
        job = self.job("sink", f"--url={self.url}?user=clerk&password=clerk").start().ends(1, "owner run: ")
        self.sql(job.said().partition("owner run: ")[2].splitlines()[0].replace("the job's user", "clerk"))
        job.start().ends(0)
        self.assertEqual(self.rows(), items(range(1000)))

    def test_fails_on_a_bad_login_without_showing_the_password(self):
        secret = self.server.PASSWORD
        cases = {
            self.url.replace(secret, f"{secret}x"): "password authentication failed",
            f"{self.url}x": "does not exist",
            f"{self.url}?sslmode=require": "does not support SSL",
            f"{self.url}?sslmode=strong": "invalid sslmode value",
            f"{self.url}?colour=red": "URL of the database is not valid",
            self.url.replace(secret, f"a@{secret}"): "write @ as %40",
            self.url.replace(secret, f"a/{secret}"): "/ as %2F",
            self.url.replace(secret, f"{secret}%zz"): "not valid",
        }
        for url, message in cases.items():
            self.job("sink", f"--url={url}").start().ends(1, message)

    def test_checks_the_servers_certificate_as_the_url_says(self):
        self.sql(ITEMS)
        authority, stranger = (PrivateAuthority(self.servers.folder / name) for name in ("authority", "stranger"))
        authority.server_pem.chmod(0o600)
        for name, value in {
            "ssl_cert_file": authority.server_pem,
            "ssl_key_file": authority.server_pem,
            "ssl": "on",
        }.items():
            self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.addCleanup(self.sql, "SELECT pg_reload_conf()")
        self.addCleanup(self.sql, "ALTER SYSTEM RESET ALL")
        self.sql("SELECT pg_reload_conf()")
        self.until("TLS", lambda: self.value("SHOW ssl") == "on")
        url = f"--url={self.url}?sslmode=verify-full&sslrootcert="
        self.job("sink", f"{url}{stranger.certificate}").start().ends(1, "certificate verify failed")
        self.job("sink", f"{url}{authority.certificate}").start().ends(0)
        self.assertEqual(self.rows(), items(range(1000)))

    def test_follows_a_column_that_is_widened_while_it_runs(self):
        self.sql("CREATE TABLE items (id bigint PRIMARY KEY, version bigint, note varchar(7))")
        job = self.job("sink", *STREAM, "--rate=200", "--count=1000000000", "--key=id", "--refused=refused").start()
        self.until("a refusal", lambda: "set aside" in job.said(), job)
        self.sql("ALTER TABLE items ALTER note TYPE text")
        self.until("longer notes", lambda: self.latest() >= 100, job)

    def test_waits_for_the_server_and_can_be_cancelled_meanwhile(self):
        self.sql(ITEMS)
        patient, cancelled = self.job("sink"), self.job("sink")

        def start_both():
            for job in (patient, cancelled):
                job.start()
                self.until("a warning", lambda job=job: "trying again" in job.said(), job)
            cancelled.process.terminate()
            cancelled.ends(128 + signal.SIGTERM)

        self.restart_server(start_both)
        patient.ends(0, "cannot connect to PostgreSQL at 127.0.0.1")
        self.assertEqual(self.rows(), items(range(1000)))

    def test_can_be_cancelled_while_it_waits_for_a_lock(self):
        self.sql(ITEMS)
        job = self.job("sink", "--rate=1000", "--count=1000000000").start()
        self.await_progress(job)
        with self.connect().transaction() as holder:
            holder.connection.execute("LOCK items")
            self.until("a blocked transaction", self.blocked_sessions, job)
            job.process.terminate()
            job.ends(128 + signal.SIGTERM)


if __name__ == "__main__":
    processes.main()
