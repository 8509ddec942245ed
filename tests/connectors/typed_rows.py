"""Runs types_job, and makes rows of awkward values for it."""

import datetime
import json
import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from clusters import BIN
from trials import TrialTest


def utc(*parts):
    return datetime.datetime(*parts, tzinfo=datetime.UTC)


TEXTS = ["-", "+1 555", "@home", "-5", "+44 20 7946 0958", "- item", "a=b", "'quoted", "'=1", 'say "hi"', '"', ""]
TEXTS += [
    " padded ",
    "a,b;c\td|e",
    "two\nlines",
    "cr\rlf\r\n",
    "é😀\u2028",
    "back\\slash\\",
    "NULL",
    "NaN",
    "\\N",
    "007",
]
TEXTS += ["#comment", "\x01\x7f"]
NUMBERS = [math.nan, math.inf, -math.inf, -0.0, 0.1, 1 / 3, 5e-324, 1.7976931348623157e308, 1e21, 2.0**53 + 2, 3.0]
TIMES = [utc(1970, 1, 1), utc(1969, 12, 31, 23, 59, 59, 999000), utc(2026, 2, 28, 23, 30, 0, 7000)]
FAR_TIMES = [utc(1, 1, 1), utc(1582, 10, 10), utc(9999, 12, 31, 23, 59, 59, 999000)]

# The columns of `Scalars`, each with its type and values.
AWKWARD = {
    "text": (pa.string(), TEXTS),
    "number": (pa.float64(), NUMBERS),
    "single": (pa.float32(), [0.10000000149011612, 3.4028234663852886e38, -1.5, math.nan, math.inf]),
    "flag": (pa.bool_(), [True, False]),
    "tiny": (pa.int8(), [-128, 127]),
    "integer": (pa.int64(), [-(2**63), 2**63 - 1, 2**53 + 1, 0]),
    "count": (pa.uint32(), [0, 2**32 - 1]),
    "large": (pa.uint64(), [0, 2**63, 2**64 - 1]),
    "exact": (pa.decimal128(38, 18), [*map(Decimal, ["9" * 20 + "." + "9" * 18, "-1e-18", "0", "1.125", "1000"])]),
    "money": (pa.decimal128(38, 2), [*map(Decimal, ["-" + "9" * 36 + ".99", "19.90", "0.01", "5"])]),
    "day": (pa.date32(), [time.date() for time in TIMES + FAR_TIMES]),
    "stamp": (pa.timestamp("ms", "UTC"), TIMES + FAR_TIMES),
    "time": (pa.timestamp("us", "UTC"), [*TIMES, *FAR_TIMES, utc(1969, 1, 1, 0, 0, 0, 1)]),
    "fine_time": (pa.timestamp("us", "UTC"), [*TIMES, utc(2026, 1, 1, 0, 0, 0, 123456)]),
    "span": (pa.int64(), [0, -1, 90_061_000_001]),
}

LINE = pa.struct([("name", pa.string()), ("price", pa.decimal128(38, 2))])
BOLT = {"name": "bolt", "price": Decimal("0.15")}

# The same for `Others`.
NESTED_AWKWARD = {
    "bytes": (pa.binary(), [b"", b"\x00\xff"]),
    "json": (pa.string(), ['{"a": [1]}']),
    "line": (LINE, [BOLT]),
    "texts": (pa.list_(pa.string()), [[], ["", None, "é"]]),
    "orders": (pa.map_(pa.string(), pa.list_(LINE)), [[], [("", []), ("a", [BOLT, BOLT])]]),
}


def table_of(columns):
    """Each column goes through its values again and again, with a null between rounds unless it is a container."""
    count = 2 * len(TEXTS)
    arrays = {"id": pa.array(range(count))}
    for name, (kind, values) in columns.items():
        turn = values if pa.types.is_list(kind) or pa.types.is_map(kind) else [*values, None]
        arrays[name] = pa.array([turn[row % len(turn)] for row in range(count)], kind)
    return pa.table(arrays)


class TypesTest(TrialTest):
    maxDiff = None

    def trial(self, name, *flags):
        return self.process(BIN / "types_job", f"--trial={name}", "--output=out/x", *flags)

    def written(self, trial, table, suffix):
        pq.write_table(table, self.scratch / "in.parquet")
        [path] = self.convert(trial, "in.parquet", suffix)
        return path

    def records(self, folder="out"):
        paths = self.scratch.glob(f"{folder}/[!.]*")
        return [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]

    def assert_tables_equal(self, found, expected):
        """It compares what the values print as, so that NaN equals itself, and the two zeros differ."""
        self.assertEqual(found.num_rows, expected.num_rows)
        found = found.sort_by("id")
        for name, column in zip(expected.column_names, expected.columns, strict=True):
            with self.subTest(column=name):
                values = found[name].cast(column.type).to_pylist()
                self.assertEqual(list(map(repr, values)), list(map(repr, column.to_pylist())))
