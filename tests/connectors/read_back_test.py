"""What we write by default, with awkward values, is read back equal by DuckDB, pyarrow, Polars and Millrace."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

import processes
from typed_rows import AWKWARD, NESTED_AWKWARD, TypesTest, table_of

TABLE = table_of(AWKWARD)

# Text has no types, so each reader is told them, and how null differs from empty text where it must be told.
DUCKDB_TYPES = dict(zip(TABLE.column_names, map(str, duckdb.from_arrow(TABLE).types), strict=True))
POLARS_TYPES = pl.from_arrow(TABLE).schema


def with_types(schema, **types):
    return pa.schema([(field.name, types.get(field.name, field.type)) for field in schema])


def only_finite(table):
    """JSON has null for NaN and the infinities."""
    for name in ("number", "single"):
        table = table.set_column(
            table.column_names.index(name), name, pc.if_else(pc.is_finite(table[name]), table[name], None)
        )
    return table


class ReadBack(TypesTest):
    def assert_all_read(self, path, expected, readers, trial="scalars"):
        path = path.rename(self.scratch / f"written{path.suffix}")
        readers["Millrace"] = lambda path: pq.read_table(self.convert(trial, path.name, ".parquet"))
        for name, read in readers.items():
            with self.subTest(reader=name):
                self.assert_tables_equal(read(path), expected)

    def test_parquet(self):
        readers = {
            "DuckDB": lambda path: duckdb.read_parquet(str(path)).to_arrow_table(),
            "pyarrow": pq.read_table,
            "Polars": lambda path: pl.read_parquet(path).to_arrow(),
        }
        self.assert_all_read(self.written("scalars", TABLE, ".parquet"), TABLE, readers)
        self.assertEqual(
            pq.read_schema(self.scratch / "written.parquet").types,
            with_types(TABLE.schema, span=pa.duration("us")).types,
        )

        nested = table_of(NESTED_AWKWARD)
        # Polars has no maps, and gives a list of pairs.
        pairs = pa.list_(pa.struct([("key", pa.string()), ("value", NESTED_AWKWARD["orders"][0].item_type)]))
        del readers["Polars"]
        self.assert_all_read(self.written("others", nested, ".parquet"), nested, readers, "others")
        in_polars = pl.read_parquet(self.scratch / "written.parquet").to_arrow()
        self.assert_tables_equal(in_polars, nested.cast(with_types(nested.schema, orders=pairs)))

    def test_csv(self):
        lines = pa.csv.ParseOptions(newlines_in_values=True)
        types = pa.csv.ConvertOptions(
            column_types=with_types(TABLE.schema, fine_time=pa.timestamp("ns", "UTC")),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        readers = {
            "DuckDB": lambda path: duckdb.sql(
                f"FROM read_csv('{path}', types = {DUCKDB_TYPES}, allow_quoted_nulls = false)"
            ).to_arrow_table(),
            "pyarrow": lambda path: pa.csv.read_csv(path, None, lines, types),
            "Polars": lambda path: pl.read_csv(path, schema=POLARS_TYPES).to_arrow(),
        }
        self.assert_all_read(self.written("scalars", TABLE, ".csv"), TABLE, readers)

    def test_json_lines(self):
        # These two cannot be asked for some types in JSON, so they read others and convert them.
        types = with_types(TABLE.schema, day=pa.string(), fine_time=pa.timestamp("ns", "UTC"))
        decimals = {name: POLARS_TYPES[name] for name in ("exact", "money")}
        polars_types = {**POLARS_TYPES, **dict.fromkeys(decimals, pl.String), "tiny": pl.Int64}
        readers = {
            "DuckDB": lambda path: duckdb.sql(f"FROM read_json('{path}', columns = {DUCKDB_TYPES})").to_arrow_table(),
            "pyarrow": lambda path: pa.json.read_json(path, parse_options=pa.json.ParseOptions(types)),
            "Polars": lambda path: pl.read_ndjson(path, schema=polars_types).cast(decimals).to_arrow(),
        }
        self.assert_all_read(self.written("scalars", TABLE, ".jsonl"), only_finite(TABLE), readers)

    def test_text_formats_load_with_no_options(self):
        # An untold reader guesses its own types, so only the text and the signed integers are sure to be as they were.
        sure = TABLE.select(["id", "text", "integer"])
        sure = sure.filter(pc.invert(pc.is_in(sure["text"], pa.array(["", None]))))
        for suffix, reader, read in [
            (".csv", "DuckDB", lambda path: duckdb.read_csv(str(path)).to_arrow_table()),
            (".csv", "pyarrow", pa.csv.read_csv),
            (".csv", "Polars", lambda path: pl.read_csv(path)[sure.column_names].to_arrow()),
            (".jsonl", "DuckDB", lambda path: duckdb.read_json(str(path)).to_arrow_table()),
            (".jsonl", "pyarrow", pa.json.read_json),
            (".jsonl", "Polars", lambda path: pl.read_ndjson(path)[sure.column_names].to_arrow()),
        ]:
            with self.subTest(suffix=suffix, reader=reader):
                found = read(self.written("scalars", TABLE, suffix)).select(sure.column_names).cast(sure.schema)
                self.assert_tables_equal(found.filter(pc.is_in(found["id"], sure["id"])), sure)

    def test_whole_doubles_are_not_taken_for_integers(self):
        table = pa.table({"id": range(25_000), "number": [3.0] * 24_999 + [1.5]})
        for suffix, read_in_polars in [(".csv", pl.read_csv), (".jsonl", pl.read_ndjson)]:
            with self.subTest(suffix=suffix):
                path = self.written("scalars", table, suffix)
                self.assertEqual(duckdb.sql(f"SELECT min(number) FROM '{path}'").fetchone(), (1.5,))
                self.assertEqual(read_in_polars(path)["number"].min(), 1.5)


if __name__ == "__main__":
    processes.main()
