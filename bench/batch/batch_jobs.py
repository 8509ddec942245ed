"""The jobs, each defined by the SQL that DuckDB runs. Its twins have the same name in C++ and in polars_peer.py."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Job:
    name: str
    family: str  # The folder of its C++ source. The program is batch_FAMILY.
    format: Literal["csv", "parquet"]  # Of the output.
    query: str  # It names each input as '$data/TABLE'.
    group: Literal["tuned", "late"] = "tuned"  # A late job was written after the engine was tuned.
    ordered_by: str | None = None  # An ORDER BY list of output columns, which must hold across the files.
    partitioned_by: str | None = None  # The output has a folder for each value of this column.

    @property
    def tables(self) -> list[str]:
        return sorted(set(re.findall(r"\$data/([\w.]+)", self.query)))

    def query_in(self, data: Path) -> str:
        return self.query.replace("$data", str(data))


def pagerank_query(rounds: int) -> str:
    steps = "".join(
        f""", ranks{done + 1} AS (SELECT target AS page, 0.15 + 0.85 * sum(rank * weight) AS rank
            FROM links JOIN ranks{done} ON source = page GROUP BY target)"""
        for done in range(rounds)
    )
    return f"""WITH degrees AS (SELECT source, count(*) AS degree FROM '$data/edges.parquet' GROUP BY source),
        links AS (SELECT source, target, 1 / degree AS weight FROM '$data/edges.parquet' JOIN degrees USING (source)),
        ranks0 AS (SELECT source AS page, 1::DOUBLE AS rank FROM degrees){steps}
        FROM ranks{rounds}"""


# A sum of integers is cast to BIGINT, since DuckDB would write its own wider type to Parquet inexactly.
ALL_JOBS = [
    Job(
        "tpch_q1",
        "tpch",
        "csv",
        """SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty, sum(l_extendedprice) AS sum_base_price,
            sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge, avg(l_quantity) AS avg_qty,
            avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc, count(*) AS count_order
        FROM '$data/lineitem.parquet' WHERE l_shipdate <= DATE '1998-09-02' GROUP BY ALL""",
    ),
    Job(
        "tpch_q3",
        "tpch",
        "csv",
        """SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
        FROM '$data/customer.parquet', '$data/orders.parquet', '$data/lineitem.parquet'
        WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
            AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
        GROUP BY ALL ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10""",
    ),
    Job(
        "tpch_q5",
        "tpch",
        "csv",
        """SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM '$data/customer.parquet', '$data/orders.parquet', '$data/lineitem.parquet', '$data/supplier.parquet',
            '$data/nation.parquet', '$data/region.parquet'
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey AND c_nationkey = s_nationkey
            AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'ASIA'
            AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
        GROUP BY ALL""",
    ),
    Job(
        "tpch_q6",
        "tpch",
        "csv",
        """SELECT sum(l_extendedprice * l_discount) AS revenue FROM '$data/lineitem.parquet'
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    ),
    Job(
        "tpch_q10",
        "tpch",
        "csv",
        """SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS revenue, c_acctbal, n_name, c_address,
            c_phone, c_comment
        FROM '$data/customer.parquet', '$data/orders.parquet', '$data/lineitem.parquet', '$data/nation.parquet'
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_nationkey = n_nationkey AND l_returnflag = 'R'
            AND o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01'
        GROUP BY ALL ORDER BY revenue DESC, c_custkey LIMIT 20""",
    ),
    Job(
        "tpch_q18",
        "tpch",
        "csv",
        """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity) AS quantity
        FROM '$data/customer.parquet', '$data/orders.parquet', '$data/lineitem.parquet'
        WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey AND o_orderkey IN (
            SELECT l_orderkey FROM '$data/lineitem.parquet' GROUP BY l_orderkey HAVING sum(l_quantity) > 300)
        GROUP BY ALL ORDER BY o_totalprice DESC, o_orderdate, o_orderkey LIMIT 100""",
    ),
    Job("group_few_keys", "h2o", "csv", "SELECT id1, sum(v1)::BIGINT AS v1 FROM '$data/groups.parquet' GROUP BY id1"),
    Job(
        "group_string_keys",
        "h2o",
        "parquet",
        """SELECT id3, sum(v1)::BIGINT AS sum_v1, min(v2) AS min_v2, max(v2) AS max_v2, avg(v3) AS mean_v3
        FROM '$data/groups.parquet' GROUP BY id3""",
    ),
    Job(
        "group_many_keys",
        "h2o",
        "parquet",
        """SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS count
        FROM '$data/groups.parquet' GROUP BY ALL""",
    ),
    Job(
        "top_two_by_key",
        "h2o",
        "parquet",
        "SELECT id6, unnest(max(v3, 2)) AS v3 FROM '$data/groups.parquet' GROUP BY id6",
    ),
    Job(
        "join_medium",
        "h2o",
        "parquet",
        "SELECT id3, id5, v1, v2 FROM '$data/facts.parquet' JOIN '$data/medium.parquet' USING (id2)",
    ),
    Job(
        "join_big",
        "h2o",
        "parquet",
        "SELECT id2, id3, v1, v2 FROM '$data/facts.parquet' JOIN '$data/big.parquet' USING (id3)",
    ),
    Job(
        "parse_logs",
        "etl",
        "parquet",
        r"""SELECT request.path, request.status::INT AS status, count(*) AS hits FROM (
            SELECT regexp_extract(line, '"[A-Z]+ (\S+) HTTP/[0-9.]+" ([0-9]{3}) ', ['path', 'status']) AS request
            FROM read_csv('$data/access.log', columns = {line: 'VARCHAR'}, delim = '\t', quote = '', header = false,
                          auto_detect = false))
        WHERE request.path <> '' GROUP BY ALL""",
    ),
    Job("csv_to_parquet", "etl", "parquet", "FROM '$data/purchases.csv'"),
    Job(
        "json_to_csv",
        "etl",
        "csv",
        "SELECT id, time, kind, url, device.os, device.version, amount FROM '$data/events.jsonl'",
    ),
    Job("many_folders", "etl", "parquet", "FROM '$data/sales.parquet'", partitioned_by="store"),
    Job(
        "small_files",
        "etl",
        "csv",
        # Left to detect each file's dialect, DuckDB takes many times as long.
        """SELECT sensor, avg(temperature) AS temperature
        FROM read_csv('$data/readings/*.csv', auto_detect = false, header = true,
                      columns = {time: 'TIMESTAMP', sensor: 'VARCHAR', temperature: 'DOUBLE', humidity: 'INT'})
        GROUP BY sensor""",
    ),
    Job(
        "sessions",
        "keyed",
        "parquet",
        """WITH marked AS (
            SELECT visitor, time, coalesce(time - lag(time) OVER by_time >= INTERVAL 30 MINUTES, true) AS starts
            FROM '$data/clicks.parquet' WINDOW by_time AS (PARTITION BY visitor ORDER BY time)),
        numbered AS (SELECT *, sum(starts::INT) OVER (PARTITION BY visitor ORDER BY time) AS visit FROM marked)
        SELECT visitor, min(time) AS first_click, max(time) AS last_click, count(*) AS clicks
        FROM numbered GROUP BY visitor, visit""",
    ),
    Job(
        "stateful_balances",
        "keyed",
        "parquet",
        """SELECT account, sum(cents)::BIGINT AS closing, min(balance)::BIGINT AS lowest FROM (
            SELECT account, cents,
                sum(cents) OVER (PARTITION BY account ORDER BY serial ROWS UNBOUNDED PRECEDING) AS balance
            FROM '$data/payments.parquet')
        GROUP BY account""",
    ),
    Job("pagerank", "keyed", "parquet", pagerank_query(rounds=5)),
    Job(
        "tpch_q4",
        "tpch",
        "csv",
        """SELECT o_orderpriority, count(*) AS order_count FROM '$data/orders.parquet'
        WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01' AND EXISTS (
            FROM '$data/lineitem.parquet' WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
        GROUP BY ALL""",
        group="late",
    ),
    Job(
        "tpch_q12",
        "tpch",
        "csv",
        """SELECT l_shipmode, count(*) FILTER (o_orderpriority IN ('1-URGENT', '2-HIGH')) AS high_line_count,
            count(*) FILTER (o_orderpriority NOT IN ('1-URGENT', '2-HIGH')) AS low_line_count
        FROM '$data/orders.parquet', '$data/lineitem.parquet'
        WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
            AND l_shipdate < l_commitdate AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
        GROUP BY ALL""",
        group="late",
    ),
    Job(
        "tpch_q13",
        "tpch",
        "csv",
        """SELECT c_count, count(*) AS custdist FROM (
            SELECT count(o_orderkey) AS c_count FROM '$data/customer.parquet' LEFT JOIN '$data/orders.parquet'
                ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
            GROUP BY c_custkey)
        GROUP BY ALL""",
        group="late",
    ),
    Job(
        "tpch_q14",
        "tpch",
        "csv",
        """SELECT 100 * sum(if(p_type LIKE 'PROMO%', l_extendedprice * (1 - l_discount), 0))
            / sum(l_extendedprice * (1 - l_discount)) AS promo_revenue
        FROM '$data/lineitem.parquet', '$data/part.parquet'
        WHERE l_partkey = p_partkey AND l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'""",
        group="late",
    ),
    Job(
        "group_sums",
        "h2o",
        "parquet",
        """SELECT id6, sum(v1)::BIGINT AS v1, sum(v2)::BIGINT AS v2, sum(v3) AS v3
        FROM '$data/groups.parquet' GROUP BY id6""",
        group="late",
    ),
    Job(
        "group_medians",
        "h2o",
        "parquet",
        "SELECT id4, id5, median(v3) AS median_v3, stddev_pop(v3) AS sd_v3 FROM '$data/groups.parquet' GROUP BY ALL",
        group="late",
    ),
    Job(
        "sort_purchases",
        "etl",
        "parquet",
        "SELECT id, day, customer, price FROM '$data/purchases.csv' ORDER BY customer, day",
        group="late",
        ordered_by="customer, day",
    ),
    Job(
        "narrow_range",
        "etl",
        "parquet",
        """SELECT l_orderkey, l_partkey, l_shipdate, l_comment FROM '$data/lineitem.parquet'
        WHERE l_orderkey BETWEEN 1000000 AND 1060000""",
        group="late",
    ),
    Job(
        "enrich_clicks",
        "keyed",
        "parquet",
        "SELECT visitor, time, country FROM '$data/clicks.parquet' LEFT JOIN '$data/members.csv' USING (visitor)",
        group="late",
    ),
    Job(
        "daily_visitors",
        "keyed",
        "csv",
        "SELECT time::DATE AS day, count(DISTINCT visitor) AS visitors FROM '$data/clicks.parquet' GROUP BY ALL",
        group="late",
    ),
    Job(
        "longest_pauses",
        "keyed",
        "parquet",
        """SELECT visitor, coalesce(max(pause), 0) AS milliseconds FROM (
            SELECT visitor, epoch_ms(time) - lag(epoch_ms(time)) OVER (PARTITION BY visitor ORDER BY time) AS pause
            FROM '$data/clicks.parquet')
        GROUP BY visitor""",
        group="late",
    ),
]

JOBS = {job.name: job for job in ALL_JOBS}
