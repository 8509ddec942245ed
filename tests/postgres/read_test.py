"""PostgresIO::read and query."""

import datetime
import decimal
import json
import math
import random
import signal
import struct
import uuid

from database_trials import EVERYTHING, ITEMS, LOG, ODD_SETTINGS, DatabaseTest

import processes

TEXTS = ["", "NULL", " padded ", 'say "hi"', "{a,b}", "two\nlines\r\n", "é😀", "\\N", "\\", "\t"]
MICROSECOND = datetime.timedelta(microseconds=1)


def random_row(chance, number):
    def time():
        first, last = (edge.replace(tzinfo=datetime.UTC) for edge in (datetime.datetime.min, datetime.datetime.max))
        return chance.choice([first, last, first + chance.randrange((last - first) // MICROSECOND) * MICROSECOND])

    def floating(code, size):
        return chance.choice(
            [math.inf, -math.inf, math.nan, -0.0, *struct.unpack(f"4{code}", chance.randbytes(4 * size))]
        )

    values = [
        *(chance.random() < 0.5, chance.randint(-32768, 32767), chance.randrange(2**64), floating("f", 4)),
        floating("d", 8),
        decimal.Decimal(f"{chance.randint(1 - 10**38, 10**38 - 1)}e-{chance.randint(0, 38)}"),
        *(chance.choice(TEXTS), chance.randbytes(chance.randrange(9)), json.dumps(chance.sample(TEXTS, 2))),
        *(time(), time().replace(tzinfo=None), time().date(), chance.randint(-(10**13), 10**13) * MICROSECOND),
        uuid.UUID(int=chance.getrandbits(128)),
        chance.sample([*TEXTS, None], chance.randrange(5)),
        [chance.randbytes(3)],
        [chance.randint(-(2**31), 2**31 - 1) for _ in range(chance.randrange(3))],
    ]
    return [number, *(None if chance.random() < 0.1 else value for value in values)]


class ReadTest(DatabaseTest):
    def fill(self, count, create=ITEMS):
        self.sql(f"{create}; CREATE TABLE copied (LIKE items)")
        self.sql("INSERT INTO items SELECT n, 0, repeat('x', 100) || n FROM generate_series(1, %s::int) n", count)

    def assert_copied(self, query="TABLE items"):
        for first, second in ((query, "TABLE copied"), ("TABLE copied", query)):
            self.assertEqual(self.sql(f"({first}) EXCEPT ALL ({second}) LIMIT 3"), [])
        self.assertGreater(self.value("SELECT count(*) FROM copied"), 0)
        self.sql("TRUNCATE copied")

    def test_random_values_come_back_the_same_whatever_the_settings(self):
        self.sql(f"{EVERYTHING}; CREATE TABLE copied (LIKE everything)")
        chance = random.Random(1)
        with self.connection.cursor().copy("COPY everything FROM STDIN") as copy:
            for number in range(2000 * processes.SCALE):
                copy.write_row(random_row(chance, number))
        self.set_for_jobs(ODD_SETTINGS)
        self.job("source", "--trial=everything", "--table=everything").start().ends(0)
        self.assert_copied("TABLE everything")

    def test_values_that_no_field_can_hold_are_named_or_diverted(self):
        self.sql(f"{EVERYTHING}; CREATE TABLE copied (LIKE everything); ALTER TABLE everything ALTER huge TYPE numeric")
        bad = [
            *(("id", None), ("huge", "-1"), ("huge", "1.5"), ("amount", "NaN"), ("amount", "1e39")),
            *(("zoned", "infinity"), ("day", "10000-01-01"), ("plain", "0044-03-15 BC"), ("span", "1 month 2 days")),
            *(("counts", "{{1},{2}}"), ("counts", "[0:0]={1}"), ("counts", "{NULL}")),
        ]
        for number, (column, value) in enumerate(bad):
            self.sql("INSERT INTO everything (id) VALUES (%s)", number)
            self.sql(f"UPDATE everything SET {column} = %s WHERE id = %s", value, number)
        self.sql("INSERT INTO everything (id) VALUES (-1)")
        job = self.job("source", "--trial=everything", "--table=everything")
        job.start().ends(1, "in the table everything, the row {id: null, ", 'column "id"', "with_failures")
        self.sql("TRUNCATE copied")
        job.start("--diverts").ends(0)
        self.assertCountEqual(
            [line.partition('column "')[2].partition('"')[0] for line in job.lines()], [c for c, _ in bad]
        )
        self.assert_copied("SELECT * FROM everything WHERE id = -1")

    def test_reads_tables_partitions_views_and_queries_in_pieces(self):
        partitions = [
            f"CREATE TABLE part_{n} PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER {n})" for n in (0, 1)
        ]
        self.fill(50_000, ";".join([f"{ITEMS} PARTITION BY HASH (id)", *partitions]))
        self.sql("CREATE VIEW viewed AS SELECT *, nullif(id % 100, 0) AS bucket FROM items")
        self.job("source").start().ends(0)
        self.assert_copied()
        self.job("source", "--table=public.viewed", "--split_by=bucket").start().ends(0)
        self.assert_copied()
        query = "--query=SELECT $2::text AS note, id, version FROM items WHERE id >= $1 -- A comment."
        for flags in ([], ["--split_by=id"]):
            self.job("source", query, "--least=49000", "--text='); --", *flags).start().ends(0)
            self.assert_copied("SELECT id, version, '''); --' FROM items WHERE id >= 49000")

    def test_says_what_does_not_match(self):
        self.fill(1)
        for query, message in {
            "SELECT id, version FROM items": 'no column for the field "note"',
            "SELECT id, version::float8, note FROM items": 'the column "version" is double precision',
            "SELECT * FROM nowhere": 'relation "nowhere" does not exist',
        }.items():
            self.job("source", f"--query={query} WHERE $1::int = 0 AND $2::text = ''").start().ends(1, message)
        self.job("source", "--split_by=note").start().ends(1, 'no integer column "note"')
        self.job("source", "--table=Items").start().ends(1, 'no table "Items". Case matters')

    def test_a_read_that_is_cut_short_gives_only_the_rows_of_one_snapshot(self):
        """The view stalls at its last row while the test holds a lock, and each attempt sees other versions."""
        self.fill(30_000)
        self.sql("""CREATE VIEW stalling AS SELECT * FROM items WHERE
                    CASE WHEN id = 30000 THEN pg_advisory_xact_lock_shared(1)::text = '' ELSE true END""")
        job = self.job("source", "--table=stalling", "--checkpoint_dir=state", "--checkpoint_interval=20ms")
        gate = self.connect()
        gate.execute("SELECT pg_advisory_lock(1)")

        def await_saved_rows():
            self.until("a stall", self.blocked_sessions, job)
            first = processes.latest_checkpoint(self.scratch / "state")
            self.until("a checkpoint", lambda: processes.latest_checkpoint(self.scratch / "state") > first + 1, job)
            self.sql(
                "WITH old AS (DELETE FROM items RETURNING *) "
                "INSERT INTO items SELECT id, version + 1, note FROM old ORDER BY id"
            )

        job.start()
        await_saved_rows()
        job.kill()
        job.start()
        self.until("a new attempt", lambda: "starts again from a new snapshot" in job.said(), job)
        await_saved_rows()
        job.process.terminate()
        job.ends(128 + signal.SIGTERM)
        job.start()
        await_saved_rows()
        self.assertEqual(self.value("SELECT count(*) FROM copied"), 0)
        self.restart_server()
        job.ends(0)
        self.assert_copied()

    def test_all_connections_see_one_snapshot(self):
        self.fill(40_000)
        job = self.job("source").start()
        while job.process.poll() is None:
            self.sql("UPDATE items SET version = version + 1 WHERE id % 100 = 0")
        job.ends(0)
        self.assertEqual(self.sql("SELECT count(*), count(DISTINCT id) FROM copied"), [(40_000, 40_000)])
        self.assertEqual(self.value("SELECT count(DISTINCT version) FROM copied WHERE id % 100 = 0"), 1)

    def test_waits_for_a_rewrite_of_the_table(self):
        self.fill(100)
        with self.connect().transaction() as rewrite:
            rewrite.connection.execute("ALTER TABLE items ALTER version TYPE int")
            job = self.job("source").start()
            self.until("a blocked read", self.blocked_sessions, job)
        job.ends(0)
        self.assert_copied()

    def test_a_stock_server_has_no_changes_to_read(self):
        self.sql(LOG)
        self.job("source", "--trial=changes", "--checkpoint_dir=state").start().ends(1, "SET wal_level = logical")


if __name__ == "__main__":
    processes.main()
