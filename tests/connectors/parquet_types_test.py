"""Each of Parquet's types, as pyarrow and DuckDB write it, is read rightly or refused."""

import datetime
import json
import shutil
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import processes
from typed_rows import BOLT, TypesTest, utc

ID = uuid.UUID("00112233-4455-4677-8899-aabbccddeeff")
DAY = datetime.date(2026, 2, 1)
LONG = Decimal("12345678901234567890.123456789012345678")


def one(value, kind=None):
    return pa.array([value], kind)


def zoned(zone, *parts, unit="us"):
    return one(datetime.datetime(*parts, tzinfo=ZoneInfo(zone)), pa.timestamp(unit, zone))


class ParquetTypes(TypesTest):
    def write_cases(self, cases, **options):
        """A case starts with a field's name and its column: an array of one value, or an expression of DuckDB's."""
        shutil.rmtree(self.scratch / "in", ignore_errors=True)
        (self.scratch / "in").mkdir()
        for number, (field, column, _) in enumerate(cases):
            path = self.scratch / "in" / f"{number}.parquet"
            if isinstance(column, str):
                duckdb.sql(f"COPY (SELECT {number} AS id, {column} AS \"{field}\") TO '{path}'")
            else:
                pq.write_table(pa.table({"id": [number], field: column}), path, **options)

    def assert_read(self, cases, trial="scalars", **options):
        self.write_cases(cases, **options)
        [path] = self.convert(trial, "in/*.parquet", ".parquet")
        rows = pq.read_table(path).sort_by("id").to_pylist()
        for row, (field, column, expected) in zip(rows, cases, strict=True):
            with self.subTest(field=field, column=column):
                self.assertEqual(row[field], expected)

    def assert_refused(self, cases):
        self.write_cases(cases)
        self.convert("scalars", "in/*.parquet", ".jsonl", "--most_failures=99")
        causes = {failure["path"]: failure["cause"] for failure in self.records("failed")}
        for number, (field, column, saying) in enumerate(cases):
            with self.subTest(field=field, column=column):
                self.assertIn(f'column "{field}"', causes.get(f"in/{number}.parquet", "it was read"))
                self.assertIn(saying, causes[f"in/{number}.parquet"])

    def test_a_timestamps_date_is_that_of_its_zone(self):
        cases = [
            ("day", zoned("Europe/Berlin", 2026, 2, 1), DAY),
            ("day", zoned("Europe/Berlin", 2026, 7, 1, unit="s"), datetime.date(2026, 7, 1)),
            ("day", zoned("Europe/Berlin", 2090, 7, 1, unit="ms"), datetime.date(2090, 7, 1)),
            ("day", zoned("America/Los_Angeles", 2026, 2, 1, 23, 59, 59, 999999, unit="ns"), DAY),
            ("day", zoned("America/New_York", 1950, 1, 31, 23, 30), datetime.date(1950, 1, 31)),
            ("day", one(utc(2026, 1, 31, 18, 30), pa.timestamp("us", "+05:30")), DAY),
            ("day", one(utc(2026, 2, 2, 3, 29), pa.timestamp("us", "-03:30")), DAY),
            ("day", one(datetime.datetime(2026, 2, 1, 23, 59), pa.timestamp("us")), DAY),
            ("time", zoned("Europe/Berlin", 2026, 2, 1), utc(2026, 1, 31, 23)),
        ]
        self.assert_read(cases)
        self.assert_read(cases, use_deprecated_int96_timestamps=True)

    def test_a_zone_may_be_noted_only_by_pandas(self):
        table = pa.table({"id": [1], "day": zoned("Asia/Tokyo", 2026, 2, 1)})
        notes = {"columns": [{"field_name": "day", "metadata": {"timezone": "Asia/Tokyo"}}]}
        with pq.ParquetWriter(self.scratch / "in.parquet", table.schema, store_schema=False) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({"pandas": json.dumps(notes)})
        self.convert("scalars", "in.parquet", ".jsonl")
        self.assertEqual([row["day"] for row in self.records()], ["2026-02-01"])

    def test_dates_and_times(self):
        span = datetime.timedelta(hours=13, minutes=5, seconds=7, milliseconds=250)
        clock = datetime.time(13, 5, 7, 250_000)
        self.assert_read(
            [
                *(("day", one(20260201, kind), DAY) for kind in (pa.int32(), pa.uint64(), pa.float64())),
                ("day", "20260201::DECIMAL(8, 0)", DAY),
                ("day", one(DAY, pa.date64()), DAY),
                ("time", one(DAY), utc(2026, 2, 1)),
                ("text", one(DAY), "2026-02-01"),
                ("text", zoned("Europe/Berlin", 2026, 2, 1, unit="ms"), "2026-01-31T23:00:00.000Z"),
                ("text", "TIMESTAMP '2026-02-01 12:00'", "2026-02-01T12:00:00.000000"),
                ("text", "'infinity'::DATE", "infinity"),
                ("text", "'-infinity'::TIMESTAMP", "-infinity"),
                *(("span", one(clock, kind), span) for kind in (pa.time32("ms"), pa.time64("us"), pa.time64("ns"))),
                *(("span", one(-span, pa.duration(unit)), -span) for unit in ("ms", "us", "ns")),
                ("span", one(90, pa.duration("s")), datetime.timedelta(seconds=90)),
                ("span", "TIME '13:05:07.25'", span),
                ("span", "INTERVAL '2 days 13:05:07.25'", span + datetime.timedelta(days=2)),
                ("span", one("-13:05:07.25"), -span),
                ("text", one(clock), "13:05:07.25"),
                ("text", one(-2 * span), "-26:10:14.5"),
            ]
        )

    def test_numbers(self):
        kinds = [pa.decimal32(5, 2), pa.decimal64(12, 4), pa.decimal128(30, 2), pa.decimal256(70, 50)]
        price = Decimal("-19.99")
        cases = [
            *((field, one(1.5).cast(pa.float16()), 1.5) for field in ("number", "single", "exact")),
            *(("exact", one(price, kind), price) for kind in kinds),
            *(("number", one(price, kind), -19.99) for kind in kinds),
            *(("exact", one(-19.99, kind), price) for kind in (pa.float32(), pa.float64())),
            ("exact", one(LONG), LONG),
            ("exact", one(2**64 - 1, pa.uint64()), 2**64 - 1),
            ("integer", one(Decimal("12.00")), 12),
            ("integer", one(2**32 - 1, pa.uint32()), 2**32 - 1),
            ("large", "18446744073709551615::UBIGINT", 2**64 - 1),
            ("text", one(Decimal("-0.00000010")), "-0.00000010"),
            ("text", one(True), "true"),
        ]
        self.assert_read(cases)
        self.assert_read(cases, store_decimal_as_integer=True, store_schema=False)

    def test_text(self):
        kinds = [pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(5)]
        self.assert_read(
            [
                *(("text", one("café".encode(), kind), "café") for kind in kinds),
                ("text", one("café").dictionary_encode(), "café"),
                ("text", "'b'::ENUM('a', 'b')", "b"),
                ("text", f"'{ID}'::UUID", str(ID)),
                ("text", one(ID.bytes, pa.uuid()), str(ID)),
                ("text", "'[1]'::JSON", "[1]"),
                ("text", one(None), None),
            ]
        )

    def test_nested_types(self):
        lists = [pa.large_list(pa.string_view()), pa.list_(pa.string(), 2), pa.list_view(pa.string())]
        self.assert_read(
            [
                *(("texts", one(["a", None], kind), ["a", None]) for kind in lists),
                ("texts", f"['{ID}'::UUID, NULL]", [str(ID), None]),
                ("bytes", f"'{ID}'::UUID", ID.bytes),
                ("json", "'[1]'::JSON", "[1]"),
                ("line", """'{"name": "bolt", "price": 0.15}'::JSON""", BOLT),
                ("orders", "MAP {7: [{name: 'bolt', price: 0.15}]}", [("7", [BOLT])]),
                ("minutes", one(7200, pa.duration("s")), datetime.timedelta(hours=2)),
            ],
            "others",
        )

    def test_what_does_not_fit_is_refused(self):
        self.assert_refused(
            [
                ("day", "'infinity'::DATE", "it is infinity"),
                ("day", "'-infinity'::DATE", "it is -infinity"),
                ("day", "'infinity'::TIMESTAMPTZ", "it is infinity"),
                ("time", "'-infinity'::TIMESTAMP", "it is -infinity"),
                ("fine_time", "'infinity'::TIMESTAMP_NS", "it is infinity"),
                ("day", "DATE '70000-01-01'", "out of range"),
                ("day", one(20485), "epoch_unit"),
                ("day", one(20260231), "no day of the calendar"),
                ("day", one(0, pa.timestamp("us", "Mars/Olympus")), "time zone"),
                ("integer", one(5, pa.duration("s")), "std::chrono::microseconds"),
                ("span", one(5, pa.duration("ns")), "finer"),
                ("span", "INTERVAL 1 MONTH", "no fixed length"),
                ("text", "INTERVAL 1 DAY", "std::chrono::milliseconds"),
                ("text", one(b"caf\xe9"), "not UTF-8"),
                ("integer", one(2**63, pa.uint64()), "outside the field's range"),
                ("exact", one(float("nan")), "cannot be nan"),
                ("exact", one(Decimal("1" * 39)), "38 digits"),
            ]
        )

    def test_options_settle_ambiguous_strings(self):
        self.assert_refused([("day", one("01/02/2026"), "date_order"), ("exact", one("1,125"), "decimal_mark")])
        self.convert("scalars", "in/*.parquet", ".jsonl", "--date_order=day_first", "--decimal_mark=comma")
        self.assertCountEqual([row["day"] or row["exact"] for row in self.records()], ["2026-02-01", "1.125"])

    def test_nanoseconds_are_written_only_on_request(self):
        table = pa.table({"id": [1, 2], "fine_time": pa.array([1_999, -1], pa.timestamp("ns", "UTC"))})
        for trial, unit, counts in [("scalars", "us", [-1, 1]), ("instant", "ns", [-1, 1_999])]:
            column = pq.read_table(self.written(trial, table, ".parquet"))["fine_time"]
            self.assertEqual((column.type.unit, sorted(column.cast(pa.int64()).to_pylist())), (unit, counts))


if __name__ == "__main__":
    processes.main()
