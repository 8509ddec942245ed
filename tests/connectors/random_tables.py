"""Makes random tables for the `Scalars` of types_job, and writes them in the many ways that Parquet allows."""

import math
import random
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq

type Draw = Callable[[random.Random], object]
type Kind = tuple[pa.DataType, Draw]

DAY = 86_400
YEARS = 200 * 365 * DAY
WORDS = ["", "a", "ab", "north", "é", "😀", "\x7f", "fifteen letters", "sixteen letters.", "z" * 70, "long " * 40]


def integers(least: int, most: int) -> Draw:
    return lambda chance: chance.choice([least, most]) if chance.random() < 0.01 else chance.randint(least, most)


def decimals(digits: int, places: int) -> Draw:
    return lambda chance: Decimal(f"{chance.randint(1 - 10**digits, 10**digits - 1)}e-{places}")


def real(chance: random.Random) -> float:
    if chance.random() < 0.05:
        return chance.choice([math.nan, math.inf, -math.inf, 0.0, -0.0])
    return chance.uniform(-1, 1) * 10.0 ** chance.randint(-5, 20)


def text(chance: random.Random) -> str:
    return "".join(chance.choices(WORDS, k=chance.randint(1, 2))) + chance.choice(["", str(chance.randrange(1000))])


def short_text(chance: random.Random) -> str:
    return str(chance.randrange(10 ** chance.randint(1, 18)))


def instants(unit: str, zone: str | None = None) -> Kind:
    ticks = YEARS * {"ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
    return pa.timestamp(unit, zone), integers(-ticks, ticks)


DATES: Kind = (pa.date32(), integers(-YEARS // DAY, YEARS // DAY))
TIMES: list[Kind] = [instants("ms", "UTC"), instants("us"), instants("ns", "Asia/Tokyo"), DATES]

# For each field, the columns whose every value fits it. The first is what ParquetIO writes for the field.
FITTING: dict[str, list[Kind]] = {
    "text": [(pa.string(), text), (pa.string(), short_text), (pa.large_string(), text), (pa.binary(), text)],
    "number": [
        (pa.float64(), real),
        (pa.float32(), real),
        (pa.int64(), integers(-(2**50), 2**50)),
        (pa.decimal128(15, 2), decimals(15, 2)),
        (pa.decimal128(30, 7), decimals(12, 7)),
    ],
    "single": [
        (pa.float32(), real),
        (pa.float64(), real),
        (pa.int32(), integers(-(2**31), 2**31 - 1)),
        (pa.decimal128(9, 3), decimals(9, 3)),
    ],
    "flag": [(pa.bool_(), lambda chance: chance.random() < 0.5)],
    "tiny": [(pa.int8(), integers(-128, 127)), (pa.int64(), integers(-128, 127)), (pa.uint16(), integers(0, 127))],
    "integer": [
        (pa.int64(), integers(-(2**63), 2**63 - 1)),
        (pa.int16(), integers(-(2**15), 2**15 - 1)),
        (pa.uint32(), integers(0, 2**32 - 1)),
        (pa.decimal128(15, 2), lambda chance: Decimal(chance.randint(-(10**12), 10**12))),
    ],
    "count": [
        (pa.uint32(), integers(0, 2**32 - 1)),
        (pa.int64(), integers(0, 2**32 - 1)),
        (pa.uint8(), integers(0, 255)),
    ],
    "large": [(pa.uint64(), integers(0, 2**64 - 1)), (pa.int64(), integers(0, 2**63 - 1))],
    "exact": [
        (pa.decimal128(38, 18), decimals(38, 18)),
        (pa.decimal128(38, 18), decimals(6, 2)),
        (pa.decimal128(20, 4), decimals(20, 4)),
        (pa.int64(), integers(-(2**63), 2**63 - 1)),
    ],
    "money": [(pa.decimal128(38, 2), decimals(38, 2)), (pa.decimal128(5, 2), decimals(5, 2))],
    "day": [DATES, *TIMES],
    "stamp": TIMES,
    "time": [instants("us", "UTC"), *TIMES],
    "fine_time": [instants("us", "UTC"), *TIMES],
    "span": [
        (pa.duration("us"), integers(-(2**62), 2**62)),
        (pa.duration("s"), integers(-YEARS, YEARS)),
        (pa.time32("ms"), integers(0, 1000 * DAY - 1)),
        (pa.int64(), integers(-(2**62), 2**62)),
    ],
}

# For some fields, a column whose values mostly fit, and a value that does not or that is read in another way.
STRAYS: dict[str, tuple[Kind, object]] = {
    "text": ((pa.binary(), text), b"caf\xe9"),
    "number": ((pa.decimal128(38, 2), decimals(9, 2)), Decimal("9" * 30)),
    "single": ((pa.float64(), real), 1e300),
    "tiny": ((pa.int32(), integers(-128, 127)), 128),
    "integer": ((pa.uint64(), integers(0, 2**63 - 1)), 2**63),
    "count": ((pa.decimal128(9, 1), lambda chance: Decimal(chance.randrange(1000))), Decimal("0.5")),
    "large": ((pa.int8(), integers(0, 127)), -1),
    "day": (DATES, 2**31 - 1),
    "time": (instants("us"), -(2**63) + 1),
    "fine_time": (instants("ms"), 2 * YEARS * 1000),
    "span": ((pa.duration("ns"), lambda chance: 1000 * chance.randrange(10**9)), 1),
}


def random_values(chance: random.Random, draw: Draw, count: int) -> list[object]:
    """They may have few or many different values, be in order, and have no nulls, scattered ones or long runs."""
    choices = [draw(chance) for _ in range(min(count, chance.choice([1, 3, 40, count // 4 + 1, count])))]
    values = chance.choices(choices, k=count) if len(choices) < count else choices
    if chance.random() < 0.5:
        values.sort(key=lambda value: (value != value, value if value == value else 0))
    share, run = chance.choice([(0, 1), (0, 1), (0.01, 1), (0.5, 1), (0.3, count // 5 + 1)])
    are_null = [chance.random() < share for _ in range(count // run + 1)]
    return [None if are_null[row // run] else value for row, value in enumerate(values)]


def random_table(chance: random.Random, count: int, *, strays: bool = False, as_written: bool = False) -> pa.Table:
    columns = {"id": pa.array(range(count), pa.int64())}
    stray = chance.choice(list(STRAYS)) if strays else None
    for name, kinds in FITTING.items():
        kind, draw = STRAYS[name][0] if name == stray else kinds[0] if as_written else chance.choice(kinds)
        values = random_values(chance, draw, count)
        if name == stray:
            values[chance.randrange(count)] = STRAYS[name][1]
        columns[name] = pa.array(values, kind)
    fields = [
        pa.field(name, values.type, values.null_count > 0 or chance.random() < 0.5) for name, values in columns.items()
    ]
    return pa.table(columns, pa.schema(fields))


def other_encoding(kind: pa.DataType, chance: random.Random) -> str:
    if pa.types.is_floating(kind):
        return "BYTE_STREAM_SPLIT"
    if pa.types.is_integer(kind):
        return chance.choice(["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"])
    if pa.types.is_boolean(kind):
        return "RLE"
    return "DELTA_LENGTH_BYTE_ARRAY" if pa.types.is_string(kind) else "PLAIN"


def write_by_pyarrow(table: pa.Table, path: Path, chance: random.Random) -> None:
    encodings = {field.name: other_encoding(field.type, chance) for field in table.schema}
    style = chance.choice(["dictionary", "dictionary", "plain", "other"])
    pq.write_table(
        table,
        path,
        row_group_size=chance.choice([table.num_rows, table.num_rows // 3 + 1]),
        compression=chance.choice(["snappy", "snappy", "zstd", "none"]),
        use_dictionary=style == "dictionary",
        column_encoding=encodings if style == "other" else None,
        dictionary_pagesize_limit=chance.choice([1000, 1 << 20]),
        data_page_size=chance.choice([100, 2000, 1 << 20]),
        write_batch_size=chance.choice([37, 1024]),
        data_page_version=chance.choice(["1.0", "2.0"]),
        write_page_index=chance.random() < 0.5,
        write_page_checksum=chance.random() < 0.5,
        store_decimal_as_integer=chance.random() < 0.5,
        use_deprecated_int96_timestamps=chance.random() < 0.15,
    )


def write_by_duckdb(table: pa.Table, path: Path, chance: random.Random) -> None:
    with duckdb.connect(config={"threads": 1}) as connection:
        # An interval, which is what DuckDB makes of a duration, holds no negative one.
        connection.register("rows", table.drop_columns("span"))
        connection.sql(f"COPY rows TO '{path}' (ROW_GROUP_SIZE 2048, PARQUET_VERSION {chance.choice(['V1', 'V2'])})")


def write_by_polars(table: pa.Table, path: Path, chance: random.Random) -> None:
    polars.DataFrame(table).write_parquet(
        path,
        compression="snappy" if chance.random() < 0.5 else "zstd",
        row_group_size=table.num_rows // 2 + 1,
        data_page_size=chance.choice([500, 1 << 20]),
    )


def write_somehow(table: pa.Table, path: Path, chance: random.Random) -> None:
    chance.choice([write_by_pyarrow, write_by_pyarrow, write_by_duckdb, write_by_polars])(table, path, chance)
