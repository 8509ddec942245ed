"""PostgresIO::lookup."""

import subprocess

from database_trials import ITEMS, DatabaseTest

import processes
from clusters import BIN


class LookupTest(DatabaseTest):
    def setUp(self):
        super().setUp()
        self.sql(f"{ITEMS}; INSERT INTO items SELECT n, 2 * n, 'note ' || n FROM generate_series(0, 499) n")

    def lookup(self, query="SELECT * FROM items WHERE id = $1"):
        command = [BIN / "postgres_lookup_job", self.url, query]
        process = self.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.addCleanup(process.kill)

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().rstrip("\n")

        return ask

    def test_many_threads_share_a_bounded_pool(self):
        ask = self.lookup()
        self.assertEqual([ask("id 7"), ask("id 500")], ["7 14 note 7", "nothing"])
        sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'millrace' AND datname = %s"
        self.assertEqual(self.value(sessions, self.database), 1)
        self.assertEqual(ask("crowd 600"), str(self.value("SELECT sum(version) FROM items")))
        self.assertIn(self.value(sessions, self.database), (2, 3))

    def test_a_struct_is_several_parameters_and_text_stays_text(self):
        ask = self.lookup("SELECT * FROM items WHERE id = $1 AND note = $2")
        self.assertEqual(ask("pair 7 note 7"), "7 14 note 7")
        self.assertEqual(ask("pair 7 ' OR '' = '"), "nothing")
        self.assertIn("has a zero byte", ask("pair 7 note 7~ and more"))

    def test_says_which_failures_may_pass(self):
        ask = self.lookup()
        self.sql("INSERT INTO items VALUES (1, 0, 'twin'), (600, NULL, 'odd')")
        self.assertRegex(ask("id 1"), r"^rejected: .*\$1: 1 found 2 rows")
        self.assertRegex(ask("id 600"), '^rejected: .*column "version": it has no value')
        self.assertRegex(self.lookup("SELECT id FROM items WHERE id = $1")("id 1"), '^fatal: .*field "version"')
        self.assertRegex(
            self.lookup("SELECT * FROM items WHERE id = $1::int2")("id 99999"), "^rejected: .*out of range"
        )
        self.assertRegex(self.lookup("SELEKT")("id 1"), "^fatal: .*syntax error")
        self.assertRegex(ask("pair 1 extra"), "^fatal: .*supplies 2 parameters")

        self.restart_server(lambda: [self.assertRegex(ask("id 2"), "^passing: cannot connect") for _ in range(5)])
        self.assertEqual(ask("id 2"), "2 4 note 2")

    def test_goes_on_after_a_restart_or_a_change_of_the_table(self):
        ask = self.lookup()
        self.assertEqual(ask("id 2"), "2 4 note 2")
        self.restart_server()
        self.assertEqual(ask("id 2"), "2 4 note 2")
        self.sql("ALTER TABLE items DROP version, ADD version int DEFAULT 9")
        self.assertEqual(ask("id 2"), "2 9 note 2")

    def test_a_wait_can_be_interrupted(self):
        ask = self.lookup()
        with self.connect().transaction() as holder:
            holder.connection.execute("LOCK items")
            self.assertEqual(ask("hasty 1"), "fatal: no answer came in time")
        self.assertEqual(ask("id 2"), "2 4 note 2")


if __name__ == "__main__":
    processes.main()
