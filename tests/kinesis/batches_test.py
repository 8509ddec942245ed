"""Kinesis as a DStream."""

import random
import subprocess
import sys
import time

import consumers
import local_aws
import processes
from servers import free_port

# PostgreSQL refuses to run as root, which the tests are in their namespace.
AS_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


class Handlers(consumers.FakeTest):
    def test_exception_on_record_50_of_100_stops_the_job_and_skips_nothing(self):
        self.create(1)
        self.put(100, keys=1)
        job = self.job("lines")
        for _ in range(2):
            job.start("--throw_on=k0:49").ends(1, "Handle", "it is poison", "k0:49")
        self.assertLess(len(job.lines()), 50)
        self.finish(job.start(), job.lines)

    def test_exception_goes_to_dead_letters_that_must_be_read(self):
        self.create(1)
        self.put(49, keys=1)
        self.stream.put("k0", "poison")
        self.put(50, keys=1)
        job = self.job("dead_letters", "--throw_on=poison", checkpoints=False)
        job.start().ends(1, "its failures lead to no output")
        self.finish(job.start("--output=dead/x"), job.lines)
        self.assertEqual(
            "".join(path.read_text() for path in self.scratch.glob("dead/*/part-*")), "poison: it is poison\n"
        )

    def test_short_form_json_and_optionals(self):
        self.create(1)
        self.stream.put("k", "raw")
        self.kinesis.create(f"{self.name}-json", 1).put("k", '{"text": "json"}')
        some = self.kinesis.create(f"{self.name}-some", 1)
        for data in ("", "some"):
            some.put("k", data)
        job = self.job("forms", "--job_name=named-by-job").start()
        self.until("three lines", lambda: len(job.lines()) >= 3, job)
        self.assertCountEqual([line.split()[0] for line in job.stop().lines()], ["raw", "json", "some"])
        self.assertIn("named-by-job", self.dynamodb.list_tables()["TableNames"])

    def test_graceful_stop_ends_a_batch_whose_time_is_never_used_again(self):
        self.create(1)
        job = self.job("lines", "--batch_interval=24h", checkpoints=False)
        for _ in range(2):
            self.put(10)
            job.start()
            self.await_calls("GetRecords", 4, job)
            self.assert_once_in_order(job.stop().lines())
        self.assertEqual(len({line.split()[-1] for line in job.lines()}), 2)

    def test_example_takes_a_file_and_the_environment(self):
        self.create(2)
        for user, cents in [("ada", 5), ("tony", 7), ("ada", 1.5), ("ada", 6)]:
            self.stream.put(user, f'{{"user": "{user}", "cents": {cents}}}')
        (self.scratch / "clicks.conf").write_text(
            f"stream = {self.name}\ninitial_position = TRIM_HORIZON\ncheckpoint_dir = state\n"
        )
        job = self.job("clicks")
        job.command = [job.command[0], "--config=clicks.conf"]
        job.start(MILLRACE_ENDPOINT_URL=self.url, MILLRACE_APP_NAME=self.name, MILLRACE_BATCH_INTERVAL="100ms")
        self.until("totals", lambda: {"ada: 11", "tony: 7"} <= set(job.lines()), job)
        self.assertIn("is no click: cents must be a whole number", job.stop().said())

    def test_demo(self):
        demo = [sys.executable, local_aws.__file__.replace("local_aws", "demo_kinesis"), "--seconds=10"]
        self.assertRegex(
            subprocess.run(demo, check=True, stdout=subprocess.PIPE, text=True).stdout, r"Time: \d+ ms\n-+\n\w+: \d+"
        )


class Database(consumers.FakeTest):
    def start_postgresql(self):
        data, port = self.servers.folder / "postgresql", free_port()
        subprocess.run(
            [*AS_USER, "initdb", "--no-sync", "--auth=trust", "--username=test", data], check=True, capture_output=True
        )
        settings = ["-h", "127.0.0.1", "-p", str(port), "-k", "", "-c", "fsync=off"]
        self.servers.start("postgresql", [*AS_USER, "postgres", "-D", data, *settings])
        self.database = f"postgresql://test@127.0.0.1:{port}/postgres"
        self.servers.wait_until(
            "PostgreSQL", lambda: subprocess.run(["pg_isready", "-qd", self.database], check=False).returncode == 0
        )

    def query(self, sql):
        return subprocess.run(
            ["psql", "-XAtc", sql, self.database], check=True, stdout=subprocess.PIPE, text=True
        ).stdout.splitlines()

    def test_batch_time_in_the_transaction_gives_exactly_once_under_sigkill(self):
        self.start_postgresql()
        self.query(
            "CREATE TABLE batches (time bigint PRIMARY KEY); CREATE TABLE records (id serial, batch bigint, data text)"
        )
        self.create(3)
        stop_putting = self.keep_putting(10)
        job, chance = self.job("database", f"--output={self.database}"), random.Random(5)
        for kill in range(16 * processes.SCALE):
            job.start()
            time.sleep(chance.uniform(0.1, 0.7))
            if kill % 2:  # As a batch is being stored.
                size = job.printed.stat().st_size
                self.until("a batch", lambda size=size: job.printed.stat().st_size > size, job)
            job.kill()
        stop_putting()
        self.finish(job.start(), lambda: self.query("SELECT data FROM records ORDER BY batch, id"))

        calls = [tuple(map(int, line.split())) for line in job.lines()]
        self.assertEqual(len(set(calls)), len(dict(calls)), "a batch came back with other records")
        self.assertTrue(any(count > 0 and calls.count((at, count)) > 1 for at, count in calls), "no batch came back")
        self.assertEqual(list(dict(calls)), list(range(calls[0][0], calls[-1][0] + 1, 100)))


if __name__ == "__main__":
    consumers.main()
