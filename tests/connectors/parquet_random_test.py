"""On random files, the quick ways to read, skip and write Parquet give what the plain ways do."""

import json
import math
import random
import shutil
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq

import processes
from random_tables import FITTING, random_table, write_somehow
from typed_rows import TypesTest

type Row = dict[str, object]


def with_ids_as_text(table: pa.Table) -> pa.Table:
    """Only the general reader parses numbers, so it then reads all the columns."""
    return table.set_column(0, "id", table["id"].cast(pa.string()))


class RandomParquet(TypesTest):
    def lines(self, folder: str) -> list[bytes]:
        """Takes what a job wrote there."""
        paths = self.scratch.glob(f"{folder}/[!.]*")
        lines = sorted(line for path in paths for line in path.read_bytes().splitlines())
        shutil.rmtree(self.scratch / folder, ignore_errors=True)
        return lines

    def read(self, table: pa.Table, seed: int) -> tuple[list[bytes], list[bytes]]:
        """Returns the good rows and the bad."""
        write_somehow(table, self.scratch / "in.parquet", random.Random(seed))
        self.convert("scalars", "in.parquet", ".jsonl", "--most_failures=100000")
        return self.lines("out"), self.lines("failed")

    def test_reading_by_column_gives_what_reading_by_row_does(self) -> None:
        bad_rows = 0
        for seed in range(40):
            with self.subTest(seed=seed):
                chance = random.Random(seed)
                table = random_table(chance, chance.choice([1, 9, 1500, 3000]), strays=seed % 2 == 1)
                good, bad = self.read(table, seed)
                self.assertEqual(len(good) + len(bad), table.num_rows)
                self.assertTrue((good, bad) == self.read(with_ids_as_text(table), seed))
                bad_rows += len(bad)
        self.assertGreater(bad_rows, 10)

    def test_where_gives_what_a_filter_does(self) -> None:
        partial_matches = 0
        for seed in range(7):
            chance = random.Random(seed)
            table = random_table(chance, 2500)
            lines, _ = self.read(with_ids_as_text(table) if seed % 6 == 0 else table, seed)
            # Numbers stay as they are spelt, so that a bound equals a value in the file.
            rows: list[Row] = [json.loads(line, parse_float=str, parse_constant=lambda _: None) for line in lines]
            for name in FITTING:
                lower: Row = {"id": 0}
                upper: Row = {"id": 0}
                for field in (name, chance.choice([name, name, *FITTING])):
                    value = chance.choice(rows).get(field)
                    if field == "text" or str(value).lower() != "nan":
                        chance.choice([lower, upper])[field] = value
                flags = [f"--lower={json.dumps(lower)}", f"--upper={json.dumps(upper)}"]
                flags += chance.choice([[], ["--strict"]])
                with self.subTest(seed=seed, flags=flags):
                    self.run_trial("filter", "--input=in.parquet", *flags)
                    found = self.lines("out")
                    self.assertTrue(found == self.lines("expected"))
                    partial_matches += 0 < len(found) < len(rows)
        self.assertGreater(partial_matches, 35)

    def assert_statistics_are_arrows(self, path: Path) -> None:
        file = pq.ParquetFile(path)
        for group in range(file.num_row_groups):
            pq.write_table(file.read_row_group(group), self.scratch / "again.parquet")
            again = pq.read_metadata(self.scratch / "again.parquet").row_group(0)
            for column, name in enumerate(file.schema.names):
                ours, theirs = file.metadata.row_group(group).column(column).statistics, again.column(column).statistics
                self.assertEqual(ours.null_count, theirs.null_count, name)
                if name == "text" and theirs.has_min_max and max(len(theirs.min_raw), len(theirs.max_raw)) > 64:
                    continue
                self.assertEqual(repr((ours.min_raw, ours.max_raw)), repr((theirs.min_raw, theirs.max_raw)), name)

    def test_others_read_what_is_written(self) -> None:
        for seed, count in enumerate([1, 8, 33, 1000, 1000, 1000, 20_000, 35_000]):
            with self.subTest(seed=seed):
                table = random_table(random.Random(seed), count, as_written=True)
                path = self.written("scalars", table, ".parquet")
                self.assert_statistics_are_arrows(path)
                by_pyarrow = pq.read_table(path, page_checksum_verification=True)
                self.assertEqual(by_pyarrow.schema.types, table.schema.types)
                expected = polars.DataFrame(table).with_columns(polars.col("span").to_physical())
                with duckdb.connect() as connection:
                    by_duckdb = connection.sql(f"FROM '{path}'").pl()
                for found in (polars.DataFrame(by_pyarrow), polars.read_parquet(path), by_duckdb):
                    self.assertTrue(found.sort("id").cast(expected.schema).equals(expected))
                signs = [
                    [math.copysign(1, number) for number in each.sort_by("id")["number"].to_pylist() if number == 0]
                    for each in (by_pyarrow, table)
                ]
                self.assertEqual(*signs)

    def test_a_damaged_file_fails_cleanly(self) -> None:
        path = self.scratch / "in.parquet"
        failures = 0
        for seed in range(10):
            chance = random.Random(seed)
            # A damaged time may be one that is read, but that JSON cannot hold.
            write_somehow(random_table(chance, 300).drop_columns(["stamp", "time"]), path, chance)
            whole = path.read_bytes()
            pages_end = len(whole) - pq.read_metadata(path).serialized_size - 8
            for copy in range(30):
                damaged = bytearray(whole)
                for _ in range(5):
                    damaged[chance.randrange(4, pages_end)] = chance.randrange(256)
                (self.scratch / f"damaged-{copy}.parquet").write_bytes(damaged)
            self.convert("scalars", "damaged-*.parquet", ".jsonl", "--most_failures=100000")
            failures += len(self.lines("failed"))
        self.assertGreater(failures, 100)


if __name__ == "__main__":
    processes.main()
