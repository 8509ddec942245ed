"""pyarrow and DuckDB read what we write, and we what they write."""

import csv
import datetime
import json
import random

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

import processes
from trials import FLAT, TrialTest, by_id, flat_rows

POINT = pa.struct([("x", pa.int16()), ("y", pa.float32())])
NESTED = pa.schema(
    [
        ("id", pa.int64()),
        ("point", POINT),
        ("points", pa.list_(POINT)),
        ("tags", pa.map_(pa.string(), pa.list_(pa.string()))),
        ("time", pa.timestamp("ms", "UTC")),
    ]
)


def setUpModule():
    duckdb.sql("SET TimeZone = 'Asia/Kolkata'")


def nested_rows(count):
    chance = random.Random(2)

    def maybe(value):
        return None if chance.random() < 0.25 else value

    def point():
        return maybe({"x": chance.randint(-999, 999), "y": maybe(chance.randint(0, 99) / 4)})

    return [
        {
            "id": number,
            "point": point(),
            "points": maybe([point() for _ in range(chance.randrange(4))]),
            "tags": [(key, ["v"] * chance.randrange(3)) for key in "aé"[: chance.randrange(3)]],
            "time": maybe(
                datetime.datetime.fromtimestamp(chance.randrange(10**9), datetime.UTC)
                + datetime.timedelta(milliseconds=7)
            ),
        }
        for number in range(count)
    ]


class Interop(TrialTest):
    def assert_same(self, table, rows, schema):
        for ours, expected in zip(by_id(table.cast(schema)), rows, strict=True):
            self.assertEqual(ours, expected)

    def duckdb_reads(self, paths, schema):
        reader = (
            "read_parquet" if ".parquet" in paths[0].name else "read_json" if ".jsonl" in paths[0].name else "read_csv"
        )
        empty = schema.empty_table()
        types = dict(zip(schema.names, map(str, duckdb.from_arrow(empty).types), strict=True))
        options = {
            "read_parquet": "",
            "read_json": f", columns = {types}",
            "read_csv": f", columns = {types}, header = true, allow_quoted_nulls = false",
        }
        return duckdb.sql(f"FROM {reader}({list(map(str, paths))}{options[reader]})").to_arrow_table()

    def test_they_read_ours(self):
        for trial, schema, rows, suffixes in [
            ("flat", FLAT, flat_rows(3000), [".parquet", ".csv", ".csv.gz", ".jsonl", ".jsonl.zst"]),
            ("nested", NESTED, nested_rows(3000), [".parquet", ".jsonl"]),
        ]:
            pq.write_table(pa.Table.from_pylist(rows, schema), self.scratch / "in.parquet", row_group_size=700)
            for suffix in suffixes:
                with self.subTest(trial=trial, suffix=suffix):
                    paths = self.convert(trial, "in.parquet", suffix, "--shards=1")
                    self.assert_same(self.duckdb_reads(paths, schema), rows, schema)
                    if suffix == ".parquet":
                        self.assert_same(pq.read_table(paths[0]), rows, schema)
                    elif ".csv" in suffix:
                        types = pa.csv.ConvertOptions(
                            column_types=schema,
                            null_values=[""],
                            strings_can_be_null=True,
                            quoted_strings_can_be_null=False,
                        )
                        self.assert_same(
                            pa.csv.read_csv(paths[0], None, pa.csv.ParseOptions(newlines_in_values=True), types),
                            rows,
                            schema,
                        )
                    elif trial == "flat":
                        as_text = pa.json.ParseOptions(schema.set(5, pa.field("day", pa.string())))
                        self.assert_same(pa.json.read_json(paths[0], parse_options=as_text), rows, schema)

    def test_we_read_theirs(self):
        for trial, schema, rows, kinds in [
            ("flat", FLAT, flat_rows(3000), ["parquet", "csv", "jsonl"]),
            ("nested", NESTED, nested_rows(3000), ["parquet", "jsonl"]),
        ]:
            table = pa.Table.from_pylist(rows, schema)
            zoned = table.cast(schema.set(4, pa.field("time", pa.timestamp("ns", "America/New_York"))))
            pq.write_table(zoned.append_column("more", table["id"]), self.scratch / "arrow.parquet")
            pq.write_table(
                table,
                self.scratch / "spark.parquet",
                use_deprecated_int96_timestamps=True,
                use_compliant_nested_type=False,
                store_schema=False,
            )
            sources = ["arrow.parquet", "spark.parquet", *(f"duck.{kind}" for kind in kinds)]
            for kind in kinds:
                duckdb.sql(f"COPY (FROM '{self.scratch}/arrow.parquet') TO '{self.scratch}/duck.{kind}'")
            if trial == "flat":
                pa.csv.write_csv(table, self.scratch / "arrow.csv")
                sources.append("arrow.csv")
            for source in sources:
                with self.subTest(trial=trial, source=source):
                    self.assert_same(
                        pa.concat_tables(map(pq.read_table, self.convert(trial, source, ".parquet"))), rows, schema
                    )

    def test_large_files_are_cut_between_rows(self):
        rows = [
            {"id": number, "text": "\n1,a\r\n" * (number % 9) + '"' * (number % 4) + "x" * 400}
            for number in range(90_000)
        ]
        (self.scratch / "in.jsonl").write_text("".join(json.dumps(row) + "\r\n" for row in rows) + "{}")
        with (self.scratch / "in.csv").open("w") as text:
            csv.writer(text).writerows([["id", "text"], *(row.values() for row in rows), ["", "y"]])
        for source, last_line in [
            ("in.jsonl", 90_001),
            ("in.csv", (self.scratch / "in.csv").read_bytes().count(b"\n")),
        ]:
            paths = self.convert("flat", source, ".parquet", "--most_failures=1", "--workers=3")
            self.assertTrue(by_id(pq.read_table(paths, columns=["id", "text"])) == rows)
            self.assertEqual([json.loads(line)["line"] for line in self.published("failed")], [last_line])

    def test_only_the_structs_columns_are_read(self):
        path = self.scratch / "in.parquet"
        pq.write_table(
            pa.table({"id": [1, 2], "point": [{"x": 1, "z": "a" * 99}] * 2, "other": ["b" * 99] * 2}),
            path,
            compression="none",
        )
        contents = bytearray(path.read_bytes())
        for column in map(pq.read_metadata(path).row_group(0).column, (2, 3)):
            contents[column.dictionary_page_offset : column.dictionary_page_offset + column.total_compressed_size] = (
                b"\xff" * column.total_compressed_size
            )
        path.write_bytes(contents)
        self.convert("nested", "in.parquet", ".jsonl")
        self.assertEqual([json.loads(line)["point"] for line in self.published()], [{"x": 1, "y": None}] * 2)

    def test_bad_rows_and_files_become_failures(self):
        pq.write_table(pa.table({"id": [1.0, 2.5, None, 4.0]}), self.scratch / "a.parquet")
        pq.write_table(pa.table({"id": [[1]]}), self.scratch / "b.parquet")
        (self.scratch / "c.parquet").write_text("not Parquet")
        self.convert("flat", "*.parquet", ".jsonl", "--most_failures=4")
        self.assertCountEqual([json.loads(line)["id"] for line in self.published()], [1, 4])
        failures = sorted(map(json.loads, self.published("failed")), key=lambda each: (each["path"], each["line"]))
        self.assertEqual(
            [(each["path"], each["line"]) for each in failures],
            [("a.parquet", 2), ("a.parquet", 3), ("b.parquet", 0), ("c.parquet", 0)],
        )
        self.assertIn('a.parquet, row 2, column "id": 2.5 is not a whole number', failures[0]["cause"])
        self.run_trial("flat", "--input=*.parquet", "--most_failures=3", status=1, saying=["more than 3"])
        self.run_trial(
            "nested", "--input=a.parquet", "--suffix=.csv", status=1, saying=['CSV cannot hold the field "point"']
        )


if __name__ == "__main__":
    processes.main()
