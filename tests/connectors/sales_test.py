"""The examples, on files as people save them."""

import collections
import csv
import datetime
import decimal
import gzip
import io
import json
import random
import shutil
import subprocess

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import processes
from clusters import BIN

NAMES = ["date", "region", "product", "quantity", "price"]
chance = random.Random(1)
SALES = [
    [
        datetime.date(2025, 11, 1) + datetime.timedelta(days=number // 150),
        chance.choice(["north", "south", "Île-de-France", "east, far"]),
        chance.choice(["pipe", '5" nail', "two\nlines", "a;b"]),
        chance.randint(-2, 2000),
        decimal.Decimal(chance.randint(1, 300_000)) / 100,
    ]
    for number in range(15_000)
]
TOTALS = collections.Counter()
for date, region, _, quantity, price in SALES:
    TOTALS[region, f"{date:%Y-%m}"] += quantity * price
EXPECTED = sorted([*key, f"{total:.2f}"] for key, total in TOTALS.items())


def as_csv(header=NAMES, row=lambda *values: values, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", "quoting": csv.QUOTE_MINIMAL, **dialect}).writerows(
        [header, *(row(*sale) for sale in SALES)]
    )
    return text.getvalue()


def with_dates(form):
    return as_csv(row=lambda date, *rest: [date.strftime(form), *rest])


def as_json(row=lambda sale: sale, ending="\n", **more):
    sales = ({**dict(zip(NAMES, sale, strict=True)), "date": str(sale[0]), "price": float(sale[4])} for sale in SALES)
    return "".join(json.dumps(row(sale), **more) + ending for sale in sales)


class Sales(processes.ProcessTest):
    def totals(self, name, contents, *flags):
        (self.scratch / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        return self.process(BIN / "core" / "sales_totals", f"--input={name}", "--output=out/x").start(*flags)

    def assert_all_give_the_totals(self, name, variants):
        for variant, contents in variants.items():
            with self.subTest(variant):
                self.totals(name, contents).ends(0)
                self.assertEqual(sorted(csv.reader(self.published())), EXPECTED)

    def test_csv_variants(self):
        clean, german = as_csv(), str.maketrans(",.", ".,")
        variants = {
            "clean": clean,
            "mark and CRLF": "\ufeff" + as_csv(lineterminator="\r\n"),
            "CR": as_csv(lineterminator="\r"),
            "no last ending": clean.rstrip(),
            "tabs": as_csv(delimiter="\t"),
            "backslashes": as_csv(doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
            "a delimiter after each row": as_csv(row=lambda *sale: [*sale, ""]),
            "all quoted": as_csv(quoting=csv.QUOTE_ALL),
            "German": as_csv(
                row=lambda d, r, p, q, price: [
                    f"{d:%d.%m.%Y}",
                    r,
                    p,
                    f"{q:,}".translate(german),
                    f"{price:,} €".translate(german),
                ],
                delimiter=";",
            ),
            "dollars": as_csv(row=lambda d, r, p, q, price: [d, r, p, f"{q:,}", f"${price:,.2f}"]),
            "other order, and more": as_csv(
                ["", *reversed(NAMES), "notes", ""], lambda *sale: [1, *reversed(sale), "x"]
            ),
            "header case": as_csv([" Date", "REGION ", "Product", "Quantity", "Price"]),
            "typed with spaces": ", ".join(NAMES)
            + "\n"
            + "".join(f'{d}, "{r}" , x, {q} , {price}\n' for d, r, _, q, price in SALES),
            "titles and empty rows": 'sep=,\n"Sales, by region",,,,\nAs of 1 March "26\n\n,,,,\n'
            + clean.replace("\n2026-01-05", "\n\n,,,,\n \n2026-01-05")
            + ",,,,\n\n",
            "joined files": clean.replace("\n2026-01-05", "\n\ufeff" + ",".join(NAMES) + "\n2026-01-05", 1),
            "whole quantities": as_csv(row=lambda d, r, p, q, price: [d, r, p, f"{q}.0", price]),
            **{
                form: with_dates(form)
                for form in [
                    "%m/%d/%Y",
                    "%d/%m/%Y",
                    "%-m/%-d/%y",
                    "%d-%b-%Y",
                    "%B %-d, %Y",
                    "%Y/%m/%d",
                    "%Y-%m-%d 00:00:00",
                ]
            },
        }
        self.assert_all_give_the_totals("sales.csv", variants)
        self.assert_all_give_the_totals("sales.CSV.gz", {"gzip": gzip.compress(clean.encode())})
        self.assert_all_give_the_totals("sales.csv.zst", {"zstd": pa.compress(clean.encode(), "zstd", asbytes=True)})

    def test_json_variants(self):
        variants = {
            "clean": as_json(),
            "mark, CRLF and blank lines": "\ufeff" + as_json(ending="\r\n\r\n", ensure_ascii=False),
            "compact": as_json(separators=(",", ":"), sort_keys=True).rstrip(),
            "more keys": as_json(lambda sale: {"id": 10**30, "of": {"price": [None]}, **sale, "Price": 1}),
            "array": "[" + as_json(ending=", ")[:-2] + "]",
            "indented array": "[\r\n" + as_json(ending=",\n", indent=2)[:-2] + "\n]\n",
            "indented": as_json(indent="\t"),
            "run together": as_json(ending=""),
            "run together later": as_json().replace('}\n{"date": "2026-01-05', '}{"date": "2026-01-05'),
            "months first": as_json(
                lambda sale: {**sale, "date": f"{datetime.date.fromisoformat(sale['date']):%m/%d/%Y}"}
            ),
            "capitals": as_json(lambda sale: {name.title(): value for name, value in sale.items()}),
            "all text": as_json(lambda sale: {name: str(value) for name, value in sale.items()}),
            "times": as_json(
                lambda sale: {**sale, "date": sale["date"] + "T09:00:00.000Z", "quantity": float(sale["quantity"])}
            ),
        }
        self.assert_all_give_the_totals("sales.jsonl", variants)

    def test_parquet_variants(self):
        table = pa.table(dict(zip(NAMES, map(list, zip(*SALES, strict=True)), strict=True)))
        others = [
            pa.timestamp("ns"),
            pa.dictionary(pa.int32(), pa.string()),
            pa.large_string(),
            pa.int16(),
            pa.float64(),
        ]
        variants = {}
        for name, each in {"decimal": table, "pandas": table.cast(pa.schema(zip(NAMES, others, strict=True)))}.items():
            pq.write_table(each, sink := io.BytesIO(), row_group_size=4000, compression="zstd")
            variants[name] = sink.getvalue()
        self.assert_all_give_the_totals("sales.parquet", variants)

    def test_messages_name_the_place_and_the_cause(self):
        header, good = ",".join(NAMES) + "\n", '2026-01-31,north,"two\nlines",1,2.50\n'
        for name, contents, *saying in [
            (
                "a.csv",
                header + good * 20_000 + "2026-01-31,north,x,two,2.50\n",
                'a.csv, line 40002, column "quantity": "two" is not a number',
            ),
            ("a.csv", header + good + "2026-01-31,north,x,2.5,1\n", "line 4", "not a whole number"),
            ("a.csv", header + "2026-01-31,north,x,1,\n", 'column "price"', "no value"),
            ("a.csv", header + "2026-01-31,north,x,1,2,50\n", "6 values for 5 columns", "decimal comma"),
            ("a.csv", header + '2026-01-31,"north,x,1,2\n2026-01-31,north,x,1,2\n', "line 2", "never closed"),
            ("a.csv", header + "03/04/2026,north,x,1,2\n", "ambiguous", "date_order"),
            ("a.csv", header + "13/04/2026,n,x,1,2\n14/04/2026,n,x,1,2\n04/13/2026,n,x,1,2\n", "line 4", "day_first"),
            ("a.csv", header.replace(",", ";") + "2026-01-31;north;x;1;1.250\n", "ambiguous", "decimal_mark"),
            ("a.csv", header.replace("price", "cost") + good, 'no header has the column "price"', "cost"),
            ("a.csv", header.replace("product", "price") + good, "both named"),
            ("a.csv", (header + good).encode("utf-16"), "UTF-16", "encoding"),
            ("a.csv", (header + good).encode("utf-16-le"), "line 1", "encoding"),
            ("a.csv", (header + good.replace("2.50", "€2")).encode("cp1252"), "line 2", "encoding"),
            ("a.json", '{"date": "2026-01-31", "region": "Île"}'.encode("cp1252"), "a.json, line 1", "encoding"),
            ("a.csv", (header + good.replace("north", "Île")).encode("cp1252"), "a.csv, line 2", "UTF-8", "encoding"),
            ("a.csv.gz", gzip.compress(as_csv().encode())[:-100], "truncated"),
            (
                "a.jsonl",
                as_json() + '{"date": "2026-01-31", "region": "n", "quantity": null, "price": 1}',
                'line 15001, key "quantity"',
            ),
            ("a.json", '[\n{"a": 1}\n]', 'a.json, line 2, key "date"'),
            ("a.json", "[" + as_json(ending=","), "a.json", "array is never closed"),
            ("a.csv", header + good * 3 + "2026-01-31,north,x,1,NaN\n" + good, "a.csv, line 8", "not a number"),
            ("a.json", as_json().replace('"price": ', '"price": NaN, "was": ', 1), "a.json, line 1", "not a number"),
            ("a.parquet", header, "a.parquet", "Parquet"),
            ("a.xlsx", "", "does not end in .csv"),
        ]:
            with self.subTest(saying):
                self.totals(name, contents).ends(1, *saying)
                self.assertEqual(self.published(), [])

    def test_options_settle_what_is_ambiguous(self):
        self.totals(
            "a.csv",
            "date;region;quantity;price\n03/04/2026;=n;1;1.250\n",
            "--date_order=day_first",
            "--decimal_mark=comma",
        ).ends(0)
        self.assertEqual(self.published(), ['"\'=n",2026-04,1250.00'])

    def test_options_read_other_dialects_and_encodings(self):
        for name, contents, *flags in [
            ("a.csv", as_csv(quotechar="'"), "--quote='"),
            ("a.csv", as_csv(quoting=csv.QUOTE_NONE, escapechar="\\"), "--escape=backslash"),
            ("a.csv", with_dates("%y/%m/%d"), "--date_order=year_first"),
            ("firehose-1", as_json(ending=""), "--format=json"),
            ("a.csv", as_csv(delimiter=":"), "--delimiter=:"),
            ("a.csv", as_csv().encode("cp1252"), "--encoding=windows-1252"),
            ("a.json", as_json(ensure_ascii=False).encode("utf-16"), "--encoding=UTF-16"),
        ]:
            with self.subTest(flags):
                self.totals(name, contents, *flags).ends(0)
                self.assertEqual(sorted(csv.reader(self.published())), EXPECTED)

    def test_in_a_pipe(self):
        command = [BIN / "core" / "sales_totals", "--input=-", "--output=-"]
        printed = subprocess.run(command, input=as_csv(), text=True, stdout=subprocess.PIPE, check=True).stdout
        self.assertEqual(sorted(csv.reader(printed.splitlines())), EXPECTED)


class EnrichLogs(processes.ProcessTest):
    def test_agrees_with_duckdb(self):
        for part in range(3):
            logs = [
                {
                    "@timestamp": f"2026-01-{1 + n % 5:02}T23:30:00-0{part}:00",
                    "user": f"u{n % 7}",
                    "path": f"/{part}/{n}",
                    "status": 200 + n % 4 * 100,
                    "millis": n,
                }
                for n in range(1000)
            ]
            (self.scratch / f"{part}.jsonl.gz").write_bytes(
                gzip.compress("".join(json.dumps(log) + "\n" for log in logs).encode())
            )
        (self.scratch / "bad.jsonl.gz").write_bytes(gzip.compress(b"{oops}\n"))
        (self.scratch / "users.csv").write_text(
            "user,country,plan\n" + "".join(f"u{n},c{n},p{n % 2}\n" for n in range(5))
        )
        (self.scratch / "model.json").write_text('{"bias": -1, "millis": 0.001, "is_error": 1, "is_known": 0.5}')
        flags = ["--logs=*.jsonl.gz", "--users=users.csv", "--model=model.json", "--output=out"]
        self.process(BIN / "core" / "enrich_logs", *flags).start().ends(0, "1 lines or files were rejected")
        duckdb.sql("SET TimeZone = 'UTC'")
        ours = f"""SELECT path, country, day, round(score, 9)
            FROM read_parquet('{self.scratch}/out/*/*.parquet', hive_partitioning = true) ORDER BY 1"""
        theirs = f"""SELECT path, country, "@timestamp"::TIMESTAMPTZ::DATE,
            round(1 / (1 + exp(1 - millis / 1000 - (status >= 500)::INT - 0.5 * (plan IS NOT NULL)::INT)), 9)
            FROM read_json('{self.scratch}/[0-9].jsonl.gz', timestampformat = 'none')
            LEFT JOIN '{self.scratch}/users.csv' USING (user) ORDER BY 1"""
        self.assertEqual(duckdb.sql(ours).fetchall(), duckdb.sql(theirs).fetchall())
        self.assertEqual(len(duckdb.sql(ours)), 3000)


if __name__ == "__main__":
    processes.main()
