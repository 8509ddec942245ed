"""Keeps DuckDB's result of a job, and compares an engine's output with it.

Usage: keep JOB DATA_FOLDER EXPECTED_FILE, or compare JOB EXPECTED_FILE OUTPUT_FOLDER.
"""

import sys
from pathlib import Path

from batch_jobs import JOBS, Job
from database import connect

# Sums of floating-point numbers depend on their order, so they may differ by this share.
TOLERANCE = 1e-9


def keep(job: Job, data: Path, expected: Path) -> None:
    connect().sql(f"COPY ({job.query_in(data)}) TO '{expected}' (FORMAT parquet)")


class Comparison:
    """Holds the two results as `expected` and `actual`, with the same columns and types."""

    def __init__(self, job: Job, expected: Path, output: Path) -> None:
        self._connection = connect()
        self._types = {
            f'"{name}"': "DOUBLE" if kind.startswith(("DECIMAL", "FLOAT")) else kind
            for name, kind, *_ in self._connection.sql(f"DESCRIBE FROM read_parquet('{expected}')").fetchall()
        }
        columns = ", ".join(f"{name}::{kind} AS {name}" for name, kind in self._types.items())
        self._connection.sql(f"CREATE VIEW expected AS SELECT {columns} FROM read_parquet('{expected}')")
        self._connection.sql(f"CREATE VIEW actual AS SELECT {columns} FROM ({rows_of(job, output)})")

    def difference_in_rows(self) -> str | None:
        """Compares them as multisets."""
        expected_count, expected_hash = self._fingerprint("expected")
        actual_count, actual_hash = self._fingerprint("actual")
        if expected_count == 0:
            return "DuckDB's result is empty, so nothing is compared"
        if actual_count != expected_count:
            return f"it has {actual_count:,} rows, and should have {expected_count:,}"
        if actual_hash == expected_hash:
            return None
        # The exact columns are sorted first, so that a difference in the last digits does not part two rows.
        order = ", ".join(sorted(self._types, key=lambda name: self._types[name] == "DOUBLE"))
        pairs = self._connection.sql(
            f"""SELECT a::VARCHAR, e::VARCHAR
            FROM (FROM actual ORDER BY {order}) a POSITIONAL JOIN (FROM expected ORDER BY {order}) e
            WHERE NOT ({" AND ".join(map(self._agreement, self._types))}) LIMIT 1"""
        ).fetchall()
        return f"in sorted order, it has {pairs[0][0]} in place of {pairs[0][1]}" if pairs else None

    def difference_in_order(self, ordered_by: str) -> str | None:
        # A table's row ids follow the order in which its files and their rows were read.
        self._connection.sql("CREATE TABLE written AS FROM actual")
        [(position,)] = self._connection.sql(
            f"""SELECT min(rowid) FROM (
                SELECT rowid, row_number() OVER (ORDER BY {ordered_by}, rowid) - 1 AS place FROM written)
            WHERE place <> rowid"""
        ).fetchall()
        return None if position is None else f"row {position + 1:,} is out of order by {ordered_by}"

    def _fingerprint(self, result: str) -> tuple[int, int]:
        """The count of rows and the sum of their hashes, which spare a sort when the results are exactly equal."""
        # DuckDB mixes the hashes of columns only lightly, so the row's is hashed again.
        row_hash = f"hash(hash({', '.join(self._types)}))"
        [(count, total)] = self._connection.sql(f"SELECT count(*), sum({row_hash}) FROM {result}").fetchall()
        return count, total

    def _agreement(self, name: str) -> str:
        same = f"a.{name} IS NOT DISTINCT FROM e.{name}"
        if self._types[name] != "DOUBLE":
            return same
        return f"({same} OR coalesce(abs(a.{name} - e.{name}) <= {TOLERANCE} * greatest(1, abs(e.{name})), false))"


def rows_of(job: Job, output: Path) -> str:
    """A query for the rows of all the files below a folder, in the order of the files' names."""
    # Without its suffix, a shard's name sorts before those of its further parts.
    files = [str(file) for file in sorted(output.rglob(f"*.{job.format}"), key=lambda file: file.with_suffix(""))]
    if not files:
        sys.exit(f"there is no {job.format} file in {output}")
    options = (
        ", header = true, delim = ',', quote = '\"', escape = '\"', all_varchar = true" if job.format == "csv" else ""
    )
    source = f"read_{job.format}({files}, hive_partitioning = false{options})"
    if column := job.partitioned_by:
        # The column is taken from the path alone, so that a row in the wrong folder is a wrong row.
        from_path = f"nullif(regexp_extract(filename, '/{column}=([^/]*)/', 1), '')"
        return f"SELECT COLUMNS(lambda name: name <> '{column}'), {from_path} AS {column} FROM {source}"
    return f"FROM {source}"


def compare(job: Job, expected: Path, output: Path) -> None:
    comparison = Comparison(job, expected, output)
    difference = comparison.difference_in_rows()
    if not difference and job.ordered_by:
        difference = comparison.difference_in_order(job.ordered_by)
    if difference:
        sys.exit(f"{job.name}: the output of {output.name} is wrong: {difference}")


if __name__ == "__main__":
    action = {"keep": keep, "compare": compare}[sys.argv[1]]
    action(JOBS[sys.argv[2]], Path(sys.argv[3]), Path(sys.argv[4]))
