"""The jobs' input tables. Each is a function of its row numbers, so every run has the same data."""

from dataclasses import dataclass

# The queries below use these. `column` tells apart the random numbers of one row.
MACROS = """
CREATE MACRO pick(i, "column", count) AS (hash(i * 64 + "column") % count::UBIGINT)::BIGINT;
CREATE MACRO fraction(i, "column") AS pick(i, "column", 1000000000) / 1e9;
CREATE MACRO amount(i, "column") AS pick(i, "column", 100000) / 100;
CREATE MACRO one_of(i, "column", choices) AS choices[1 + pick(i, "column", len(choices))];
CREATE MACRO moment(i, "column", days) AS TIMESTAMP '2026-01-01' + to_seconds(pick(i, "column", days * 86400));
-- As by Zipf's law, the share of number k is about 1 / ((k + 1) * ln(count)).
CREATE MACRO zipf(i, "column", count) AS floor(pow(count, fraction(i, "column")))::BIGINT - 1;
-- A milder skew: the first hundredth of the numbers has a tenth of the rows.
CREATE MACRO skewed(i, "column", count) AS floor(count * pow(fraction(i, "column"), 2))::BIGINT;
CREATE MACRO uuid_of(number) AS md5(number::VARCHAR)::UUID::VARCHAR;
CREATE MACRO path_of(number) AS '/catalog/' || one_of(number, 40, ['garden', 'kitchen', 'books', 'electronics'])
    || '/' || md5(number::VARCHAR)[1 : 12 + pick(number, 41, 20)]
    || one_of(number, 42, ['.html', '/reviews', '/images/front-large.jpg', '/questions?sort=newest']);
"""


@dataclass(frozen=True)
class Table:
    """A query over the row numbers `numbers(i)`, in which `{rows}` stands for how many there are in all."""

    rows: int  # At size 1.
    query: str
    rows_per_file: int | None = None  # If this is set, the table is a folder of CSV files.


# These come from tpchgen-cli, with the size as the scale factor.
TPCH_TABLES = [f"{name}.parquet" for name in ("lineitem", "orders", "customer", "supplier", "nation", "region", "part")]

TABLES = {
    "groups.parquet": Table(
        10_000_000,
        """SELECT printf('id%03d', 1 + pick(i, 1, 100)) AS id1, printf('id%03d', 1 + pick(i, 2, 100)) AS id2,
            printf('id%010d', 1 + pick(i, 3, {rows} // 100)) AS id3,
            1 + pick(i, 4, 100)::INT AS id4, 1 + pick(i, 5, 100)::INT AS id5, 1 + pick(i, 6, {rows} // 100)::INT AS id6,
            1 + pick(i, 7, 5)::INT AS v1, 1 + pick(i, 8, 15)::INT AS v2, pick(i, 9, 100000000) / 1e6 AS v3
        FROM numbers""",
    ),
    # Nine in ten of its rows have a partner in `medium`, and nine in ten have one in `big`.
    "facts.parquet": Table(
        10_000_000,
        """SELECT pick(i, 1, {rows} // 1000)::INT AS id2, i::INT AS id3, pick(i, 2, 100000000) / 1e6 AS v1
        FROM numbers ORDER BY hash(i * 64 + 3)""",
    ),
    "medium.parquet": Table(
        10_000,
        """SELECT (i + {rows} // 10)::INT AS id2, 'id' || id2 AS id5, pick(i, 4, 100000000) / 1e6 AS v2
        FROM numbers ORDER BY hash(i * 64 + 5)""",
    ),
    "big.parquet": Table(
        10_000_000,
        """SELECT (i + {rows} // 10)::INT AS id3, pick(i, 6, 100000000) / 1e6 AS v2
        FROM numbers ORDER BY hash(i * 64 + 7)""",
    ),
    # Apache's combined log format, with one line in a thousand that is not a request.
    "access.log": Table(
        1_500_000,
        """SELECT printf('10.%d.%d.%d - - [%s +0000] "%s" %d %d "-" "%s"',
            pick(i, 1, 256), pick(i, 2, 256), pick(i, 3, 256),
            strftime(TIMESTAMP '2026-01-01' + to_milliseconds(i * 20), '%d/%b/%Y:%H:%M:%S'),
            if(pick(i, 4, 1000) = 0, '-',
               one_of(i, 5, ['GET', 'GET', 'GET', 'POST']) || ' ' || path_of(zipf(i, 6, {rows} // 2)) || ' HTTP/1.1'),
            one_of(i, 7, [200, 200, 200, 200, 200, 200, 200, 304, 404, 500]), pick(i, 8, 50000),
            one_of(i, 9, ['Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0', 'curl/8.14.1',
                          'Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15']))
        FROM numbers""",
    ),
    "purchases.csv": Table(
        3_000_000,
        """SELECT i AS id, moment(i, 1, 365)::DATE AS day,
            'user' || pick(i, 2, {rows} // 10) || '@example.com' AS customer,
            one_of(i, 3, ['DE', 'FR', 'GB', 'IN', 'JP', 'US']) AS country, 'product-' || zipf(i, 4, 5000) AS product,
            1 + pick(i, 5, 20) AS quantity, amount(i, 6) AS price,
            one_of(i, 7, [NULL, NULL, NULL, 'gift', 'ring twice, then wait', 'leave at the "blue" door']) AS note
        FROM numbers""",
    ),
    "events.jsonl": Table(
        1_500_000,
        """SELECT i AS id, strftime(moment(i, 1, 30), '%Y-%m-%dT%H:%M:%SZ') AS time,
            one_of(i, 2, ['view', 'view', 'click', 'purchase']) AS kind, path_of(zipf(i, 3, 100000)) AS url,
            struct_pack(os := one_of(i, 4, ['android', 'ios', 'linux']), version := pick(i, 5, 20)) AS device,
            ['campaign-' || pick(i, 6, 50), 'test-' || pick(i, 7, 4)] AS tags,
            if(kind = 'purchase', amount(i, 8), NULL) AS amount
        FROM numbers""",
    ),
    "sales.parquet": Table(
        1_000_000,
        """SELECT i AS id, skewed(i, 1, 2000)::INT AS store, moment(i, 2, 365)::DATE AS day,
            'product-' || zipf(i, 3, 5000) AS product, amount(i, 4) AS price
        FROM numbers""",
    ),
    "readings": Table(
        2_000_000,
        """SELECT moment(i, 1, 30) AS time, 'sensor-' || pick(i, 2, 1000) AS sensor,
            (pick(i, 3, 6000) - 1500) / 100 AS temperature, pick(i, 4, 100) AS humidity
        FROM numbers""",
        rows_per_file=500,
    ),
    # A visit has eight clicks on average, within an hour, and they lie anywhere in the file.
    "clicks.parquet": Table(
        4_000_000,
        """SELECT 'visitor-' || skewed(visit, 2, {rows} // 25) AS visitor,
            moment(visit, 3, 30) + to_milliseconds(pick(i, 4, 3600000)) AS time, zipf(i, 5, 5000)::INT AS page
        FROM (SELECT i, pick(i, 1, {rows} // 8) AS visit FROM numbers)""",
    ),
    # Three in four of the visitors in `clicks` are members.
    "members.csv": Table(
        160_000,
        """SELECT 'visitor-' || i AS visitor, one_of(i, 1, ['DE', 'FR', 'GB', 'IN', 'JP', 'US']) AS country
        FROM numbers WHERE pick(i, 2, 4) <> 0""",
    ),
    "payments.parquet": Table(
        4_000_000,
        """SELECT uuid_of(skewed(i, 1, {rows} * 3 // 4)) AS account, i AS serial, pick(i, 2, 20000) - 9000 AS cents
        FROM numbers ORDER BY hash(i * 64 + 3)""",
    ),
    "edges.parquet": Table(
        5_000_000,
        "SELECT skewed(i, 1, {rows} // 10) AS source, zipf(i, 2, {rows} // 10) AS target FROM numbers",
    ),
}
