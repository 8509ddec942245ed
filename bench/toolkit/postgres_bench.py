"""The PostgreSQL sink and source against psql's \\copy, on one stock server that shares the cores with them."""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import harness
from local_postgres import PostgresServer
from servers import Servers

ROWS = 1_000_000
ROUNDS = 3
PROGRAM = harness.BIN / "toolkit_postgres"

SOURCE = f"""
    CREATE TABLE source (id bigint, customer text, amount numeric(12, 2), score double precision, is_refund boolean,
                         paid_at timestamptz, note text);
    INSERT INTO source
    SELECT n, 'customer-' || n % 50021, n * 7919 % 1000003 / 100.0, n % 997 / 997.0, n % 13 = 0,
           timestamptz '2026-01-01Z' + n * interval '37 ms', CASE WHEN n % 3 > 0 THEN md5(n::text) END
    FROM generate_series(1::bigint, {ROWS}) n
"""


class Database:
    def __init__(self, url: str) -> None:
        self._psql = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", url]
        self._expected = ""

    def run(self, *commands: str) -> harness.Measurement:
        return harness.measure([*self._psql, *(f"--command={command}" for command in commands)])

    def digest(self, table: str) -> str:
        """Of all the rows, in any order."""
        return self.run(f"SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {table} t").output

    def time_load(self, load: Callable[[], harness.Measurement], *, has_key: bool) -> float:
        """Loads a new table, and checks that it has the source's rows."""
        key = ", PRIMARY KEY (id)" if has_key else ""
        self.run(f"DROP TABLE payments; CREATE TABLE payments (LIKE source{key})", "CHECKPOINT")
        seconds = load().seconds
        self._expected = self._expected or self.digest("source")
        if self.digest("payments") != self._expected:
            sys.exit("the loaded table differs from the source")
        return seconds


def run(targets: harness.Targets) -> None:
    harness.WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=harness.WORK) as scratch, Servers(Path(scratch)) as servers:
        server = PostgresServer(servers)
        server.start()
        os.environ["MILLRACE_URL"] = server.url
        database, file = Database(server.url), Path(scratch, "payments.csv")
        database.run(SOURCE, "VACUUM source", f"\\copy source TO '{file}' CSV HEADER", "CREATE TABLE payments ()")

        def copy() -> harness.Measurement:
            return database.run(f"\\copy payments FROM '{file}' CSV HEADER")

        def job(*flags: str) -> Callable[[], harness.Measurement]:
            return lambda: harness.measure([PROGRAM, f"--input={file}", *flags])

        appends = {
            "psql \\copy": copy,
            "Append": job(),
            "Append, one connection": job("--connections=1"),
            "Append, with checkpoints": job(f"--checkpoint_dir={scratch}/state"),
        }
        rounds = [
            {name: database.time_load(load, has_key=False) for name, load in appends.items()} for _ in range(ROUNDS)
        ]
        seconds = {name: statistics.median(each[name] for each in rounds) for name in appends}
        rows = [(name, seconds[name], seconds["psql \\copy"]) for name in appends]

        keyed_copy = database.time_load(copy, has_key=True)
        rows.append(("psql \\copy, with a primary key", keyed_copy, keyed_copy))
        rows.append(("Upsert", database.time_load(job("--upserts"), has_key=True), keyed_copy))

        copy_out = database.run(f"\\copy payments TO '{os.devnull}'").seconds
        read = harness.measure([PROGRAM])
        if read.output != database.run("SELECT sum(amount) FROM source").output:
            sys.exit("the amounts that were read have another sum than the source's")
        rows += [("psql \\copy out", copy_out, copy_out), ("Read", read.seconds, copy_out)]

    harness.print_table(
        [f"PostgreSQL, {ROWS:,} rows", "Seconds", "Rows a second", "Of psql's rate"],
        [[name, f"{took:.2f}", f"{ROWS / took:,.0f}", f"{peer / took:.2f}"] for name, took, peer in rows],
    )
    for name in ("Append", "Append, with checkpoints"):
        targets.at_least(f"PostgreSQL: {name.lower()}, of psql's rate", seconds["psql \\copy"] / seconds[name], 0.8)


if __name__ == "__main__":
    harness.use_two_cores()
    all_targets = harness.Targets()
    run(all_targets)
    all_targets.report()
