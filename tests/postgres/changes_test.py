"""PostgresIO::changes. The job logs each change to a table, in order."""

import random
import shutil

from database_trials import ITEMS, LOG, DatabaseTest

import processes

SNAPSHOT, INSERT, UPDATE, DELETE, TRUNCATE = range(5)
PUBLISH = "ALTER TABLE items REPLICA IDENTITY FULL; CREATE PUBLICATION shop FOR TABLE items"


class ChangesTest(DatabaseTest):
    IS_LOGICAL = True

    def setUp(self):
        super().setUp()
        self.sql(f"{ITEMS}; {LOG}; {PUBLISH}")
        self.marks = 0

    def tearDown(self):
        super().tearDown()
        self.until("idle slots", lambda: not self.sql("SELECT FROM pg_replication_slots WHERE active"))
        self.sql("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")

    def reader(self, *flags):
        return self.job("source", "--trial=changes", "--checkpoint_dir=state", "--checkpoint_interval=50ms", *flags)

    def insert(self, first, last):
        self.sql("INSERT INTO items SELECT n, 0, md5(n::text) FROM generate_series(%s::int, %s::int) n", first, last)

    def logged(self):
        return self.value("SELECT count(*) FROM log")

    def catch_up(self, job):
        self.marks += 1
        self.sql("INSERT INTO items VALUES (%s, 0, 'mark')", -self.marks)
        is_whole = "SELECT count(*) = max(position) + 1 AND bool_or(id = %s) FROM log"
        self.until("the latest change", lambda: self.value(is_whole, -self.marks), job)

    def follow(self, *flags):
        """Returns a job that has done its snapshot."""
        job = self.reader(*flags).start()
        self.catch_up(job)
        self.catch_up(job)
        return job

    def assert_log_replays_to_table(self):
        """Each change must apply to the very row that the ones before it have left, so a gap or a repeat shows."""
        rows = {}
        log = self.sql("SELECT position, kind, old_id, old_version, id, version, note FROM log ORDER BY position")
        for expected, (position, kind, old_id, old_version, new_id, version, note) in enumerate(log):
            self.assertEqual(position, expected)
            if kind == TRUNCATE:
                rows.clear()
            if kind in (UPDATE, DELETE):
                self.assertEqual(rows.pop(old_id)[1], old_version)
            if kind in (SNAPSHOT, INSERT, UPDATE):
                self.assertNotIn(new_id, rows)
                rows[new_id] = (new_id, version, note)
        self.assertTrue(sorted(rows.values()) == self.sql("SELECT id, version, note FROM items ORDER BY id"))
        backwards = """SELECT FROM (SELECT lsn < lag(lsn) OVER w OR stamp < lag(stamp) OVER w OR stamp < committed_at
                       AS is_wrong FROM log WINDOW w AS (ORDER BY position)) AS each WHERE is_wrong"""
        self.assertEqual(self.sql(backwards), [])

    def test_gives_each_kind_of_change_with_whole_rows(self):
        self.sql("CREATE TABLE other (id int); ALTER PUBLICATION shop ADD TABLE other")
        self.sql("CREATE DOMAIN counter AS bigint; ALTER TABLE items ALTER version TYPE counter")
        large = random.Random(1).randbytes(50_000).hex()
        self.sql("INSERT INTO items VALUES (1, 0, %s)", large)
        job = self.follow()
        self.sql("UPDATE items SET id = 2, version = 1 WHERE id = 1; INSERT INTO other VALUES (1)")
        self.sql("ALTER TABLE items ADD unused int; DELETE FROM items WHERE id = 2")
        self.sql("BEGIN; INSERT INTO items VALUES (9, 9, 'undone'); ROLLBACK")
        self.sql("TRUNCATE other; TRUNCATE other, items; INSERT INTO items VALUES (3, 0, 'new')")
        self.catch_up(job)
        log = "SELECT kind, old_id, id, note FROM log WHERE note IS DISTINCT FROM 'mark' ORDER BY position"
        expected = [
            *((SNAPSHOT, None, 1, large), (UPDATE, 1, 2, large), (DELETE, 2, None, None)),
            *((TRUNCATE, None, None, None), (INSERT, None, 3, "new")),
        ]
        self.assertEqual(self.sql(log), expected)
        self.assert_log_replays_to_table()

    def test_has_no_gap_or_repeat_through_kills(self):
        chance = random.Random(1)
        self.insert(1, 30_000)
        job = self.reader("--slow=true").start()
        for turn in range(1, 1 + 10 * processes.SCALE):
            # These transactions fill several blocks, so a checkpoint can fall within one.
            self.sql("UPDATE items SET version = version + 1 WHERE id %% 8 = %s", chance.randrange(8))
            self.sql("DELETE FROM items WHERE id %% 1000 = %s", chance.randrange(1000))
            self.insert(100_000 * turn, 100_000 * turn + chance.randrange(100))
            goal = self.logged() + chance.randint(1, 3500)
            self.until("progress", lambda goal=goal: self.logged() >= goal, job)
            if turn % 5 == 3:
                self.restart_server()
            else:
                job.kill()
                job.start(f"--slow={str(turn < 5).lower()}", f"--workers={chance.randint(1, 3)}")
        self.catch_up(job)
        self.assert_log_replays_to_table()

    def test_resumes_in_the_middle_of_a_transaction(self):
        job = self.follow("--slow=true")
        self.sql("INSERT INTO items SELECT n, 0, repeat('x', 1000) FROM generate_series(1, 20000) n")
        self.until("its first changes", lambda: self.logged() > 2, job)
        job.kill()
        self.assertLess(self.logged(), 20_000)
        self.catch_up(job.start("--slow=false"))
        self.assert_log_replays_to_table()

    def test_a_snapshot_that_is_cut_short_is_taken_again_and_given_once(self):
        self.insert(1, 200_000)
        job = self.reader("--checkpoint_interval=5ms")

        copying = "FROM pg_stat_activity WHERE application_name = 'millrace' AND query LIKE '%ctid >%'"
        job.start()
        while "starts again from a new snapshot" not in job.said():
            self.until("a copy", lambda: self.sql(f"SELECT pg_terminate_backend(pid) {copying}"), job)
            self.assertEqual(self.logged(), 0)
        job.kill()
        self.sql("DELETE FROM items WHERE id > 1000")
        self.catch_up(job.start())
        self.assertLess(self.logged(), 1002)
        self.assert_log_replays_to_table()

    def test_a_drain_during_the_release_of_the_snapshot_loses_nothing(self):
        self.insert(1, 100_000)
        job = self.reader().start("--drains").ends(0)
        self.assertEqual(self.logged(), 100_000)
        self.sql("TRUNCATE log")
        self.catch_up(job.start())
        self.assertEqual(self.sql("SELECT kind, note FROM log"), [(INSERT, "mark")])

    def test_moves_the_slot_only_after_a_checkpoint_and_also_while_the_table_is_quiet(self):
        job = self.follow()
        self.sql("CREATE TABLE other AS SELECT 1")
        end = self.value("SELECT pg_current_wal_lsn()::text")
        has_passed = "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM pg_replication_slots"
        self.until("the slot to move", lambda: self.value(has_passed, end), job)

        job.stop().start("--checkpoint_interval=1h")
        self.insert(1, 10)
        end = self.value("SELECT pg_current_wal_lsn()::text")
        has_received = "SELECT FROM pg_stat_replication WHERE write_lsn >= %s::pg_lsn"
        self.until("the job's report", lambda: self.sql(has_received, end), job)
        self.assertFalse(self.value(has_passed, end))
        job.kill()
        self.catch_up(job.start())
        self.assert_log_replays_to_table()

    def test_time_passes_on_a_quiet_table_and_a_backlog_is_not_late(self):
        self.insert(1, 5)
        job = self.follow("--counts")
        self.until("closed windows", lambda: sum(map(int, job.lines())) == 7, job)
        job.stop()
        self.insert(6, 5000)
        self.until("closed windows", lambda: sum(map(int, job.lines())) == 5002, job.start())
        self.assertEqual(self.sql("SELECT FROM log WHERE id > 5 AND stamp <> committed_at"), [])

    def test_a_change_that_does_not_fit_is_named_or_diverted(self):
        job = self.follow()
        self.sql("INSERT INTO items VALUES (1, NULL, 'odd')")
        job.ends(1, "in the table items, the change at 0/", '{id: 1, version: null, note: odd}: column "version"')
        self.catch_up(job.start("--diverts"))
        self.assertIn("note: odd", job.lines()[0])

    def test_its_advice_sets_a_table_up(self):
        self.sql("DROP PUBLICATION shop; ALTER TABLE items REPLICA IDENTITY DEFAULT")
        job = self.reader()

        def follow_advice(expected):
            job.start().ends(1, expected)
            self.sql(job.said().rpartition("Run: ")[2].splitlines()[0])

        follow_advice("REPLICA IDENTITY FULL")
        follow_advice("CREATE PUBLICATION")
        self.sql("ALTER PUBLICATION shop DROP TABLE items; ALTER PUBLICATION shop SET (publish = 'insert')")
        follow_advice("ADD TABLE")
        follow_advice("leaves out some kinds")
        for table, message in {"items WHERE (id > 0)": "filters the rows", "items (id, note)": "{version}"}.items():
            self.sql(f"ALTER PUBLICATION shop SET TABLE {table}")
            job.start().ends(1, message)
        self.job("source", "--trial=changes").start().ends(1, "Give --checkpoint_dir")
        self.assertEqual(self.sql("SELECT FROM pg_replication_slots"), [])
        self.sql("ALTER PUBLICATION shop SET TABLE items")
        self.catch_up(job.start())

    def test_refuses_to_go_on_with_a_gap(self):
        job = self.follow().stop()
        self.reader("--checkpoint_dir=other").start().ends(1, "no checkpoint that goes with it")

        shutil.copytree(self.scratch / "state", self.scratch / "old")
        self.insert(1, 1)
        end = self.value("SELECT pg_current_wal_lsn()::text")
        has_passed = "SELECT confirmed_flush_lsn >= %s::pg_lsn FROM pg_replication_slots"
        self.until("the slot to move", lambda: self.value(has_passed, end), job.start())
        job.stop().start("--checkpoint_dir=old").ends(1, "past this checkpoint's")

        self.sql("ALTER TABLE items ADD PRIMARY KEY (id), REPLICA IDENTITY DEFAULT")
        self.sql("UPDATE items SET version = 1; ALTER TABLE items REPLICA IDENTITY FULL")
        job.start().ends(1, "while the table lacked REPLICA IDENTITY FULL")

        self.until("an idle slot", lambda: not self.sql("SELECT FROM pg_replication_slots WHERE active"))
        self.sql("SELECT pg_drop_replication_slot('items')")
        job.start().ends(1, "the replication slot items is gone", "empty checkpoint folder")
        self.sql("ALTER PUBLICATION shop DROP TABLE items; ALTER PUBLICATION shop ADD TABLE items")
        job.start().ends(1, "left its publication")

    def test_says_when_the_server_has_removed_the_log(self):
        job = self.follow().stop()
        self.addCleanup(self.sql, "SELECT pg_reload_conf()")
        self.addCleanup(self.sql, "ALTER SYSTEM RESET max_slot_wal_keep_size")
        self.sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0")
        self.sql("SELECT pg_reload_conf()")
        while self.value("SELECT wal_status FROM pg_replication_slots") != "lost":
            self.sql("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()")
            self.sql("CHECKPOINT")
        job.start().ends(1, "max_slot_wal_keep_size")

    def test_can_be_stopped_while_the_slot_waits_for_a_transaction(self):
        with self.connect().transaction() as early:
            early.connection.execute("INSERT INTO items VALUES (1, 0, 'early')")
            job = self.reader().start()
            self.until("a waiting slot", self.blocked_sessions, job)
            job.stop().start()
        self.catch_up(job)
        self.assert_log_replays_to_table()


if __name__ == "__main__":
    processes.main()
