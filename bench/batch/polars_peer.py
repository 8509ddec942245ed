"""Usage: JOB DATA_FOLDER OUTPUT_FOLDER. Runs the job's function below in Polars, and prints its time."""

import sys
from datetime import date, timedelta
from pathlib import Path

import polars as pl  # type: ignore[import-not-found]  # It lives in another environment than the linters'.
from batch_jobs import JOBS, Job
from timing import print_seconds

# These are doubles, since Polars rounds a product of decimals to the places of its factors.
PRICE, DISCOUNT, TAX = (pl.col(name).cast(pl.Float64) for name in ("l_extendedprice", "l_discount", "l_tax"))
REVENUE = PRICE * (1 - DISCOUNT)


def scan(data: Path, table: str) -> pl.LazyFrame:
    return pl.scan_parquet(data / f"{table}.parquet")


def tpch_q1(data: Path) -> pl.LazyFrame:
    return (
        scan(data, "lineitem")
        .filter(pl.col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            sum_qty=pl.sum("l_quantity"),
            sum_base_price=PRICE.sum(),
            sum_disc_price=REVENUE.sum(),
            sum_charge=(REVENUE * (1 + TAX)).sum(),
            avg_qty=pl.mean("l_quantity"),
            avg_price=PRICE.mean(),
            avg_disc=DISCOUNT.mean(),
            count_order=pl.len(),
        )
    )


def tpch_q3(data: Path) -> pl.LazyFrame:
    day = date(1995, 3, 15)
    return (
        scan(data, "customer")
        .filter(pl.col("c_mktsegment") == "BUILDING")
        .join(scan(data, "orders"), left_on="c_custkey", right_on="o_custkey")
        .join(scan(data, "lineitem"), left_on="o_orderkey", right_on="l_orderkey")
        .filter(pl.col("o_orderdate") < day, pl.col("l_shipdate") > day)
        .group_by("o_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=REVENUE.sum())
        .rename({"o_orderkey": "l_orderkey"})
        .sort("revenue", "o_orderdate", "l_orderkey", descending=[True, False, False])
        .head(10)
    )


def tpch_q5(data: Path) -> pl.LazyFrame:
    return (
        scan(data, "region")
        .join(scan(data, "nation"), left_on="r_regionkey", right_on="n_regionkey")
        .join(scan(data, "customer"), left_on="n_nationkey", right_on="c_nationkey")
        .join(scan(data, "orders"), left_on="c_custkey", right_on="o_custkey")
        .join(scan(data, "lineitem"), left_on="o_orderkey", right_on="l_orderkey")
        .join(scan(data, "supplier"), left_on=["l_suppkey", "n_nationkey"], right_on=["s_suppkey", "s_nationkey"])
        .filter(pl.col("r_name") == "ASIA")
        .filter(pl.col("o_orderdate").is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left"))
        .group_by("n_name")
        .agg(revenue=REVENUE.sum())
    )


def tpch_q6(data: Path) -> pl.LazyFrame:
    return (
        scan(data, "lineitem")
        .filter(
            pl.col("l_shipdate").is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left"),
            pl.col("l_discount").is_between(0.05, 0.07),
            pl.col("l_quantity") < 24,
        )
        .select(revenue=(PRICE * DISCOUNT).sum())
    )


def tpch_q10(data: Path) -> pl.LazyFrame:
    return (
        scan(data, "customer")
        .join(scan(data, "orders"), left_on="c_custkey", right_on="o_custkey")
        .join(scan(data, "lineitem"), left_on="o_orderkey", right_on="l_orderkey")
        .join(scan(data, "nation"), left_on="c_nationkey", right_on="n_nationkey")
        .filter(pl.col("o_orderdate").is_between(date(1993, 10, 1), date(1994, 1, 1), closed="left"))
        .filter(pl.col("l_returnflag") == "R")
        .group_by("c_custkey", "c_name", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment")
        .agg(revenue=REVENUE.sum())
        .sort("revenue", "c_custkey", descending=[True, False])
        .head(20)
    )


def tpch_q18(data: Path) -> pl.LazyFrame:
    large = (
        scan(data, "lineitem")
        .group_by("l_orderkey")
        .agg(quantity=pl.sum("l_quantity"))
        .filter(pl.col("quantity") > 300)
    )
    return (
        scan(data, "orders")
        .join(large, left_on="o_orderkey", right_on="l_orderkey")
        .join(scan(data, "customer"), left_on="o_custkey", right_on="c_custkey")
        .select("c_name", "o_orderkey", "o_orderdate", "o_totalprice", "quantity", c_custkey="o_custkey")
        .sort("o_totalprice", "o_orderdate", "o_orderkey", descending=[True, False, False])
        .head(100)
    )


def group_few_keys(data: Path) -> pl.LazyFrame:
    return scan(data, "groups").group_by("id1").agg(pl.sum("v1"))


def group_string_keys(data: Path) -> pl.LazyFrame:
    return (
        scan(data, "groups")
        .group_by("id3")
        .agg(sum_v1=pl.sum("v1"), min_v2=pl.min("v2"), max_v2=pl.max("v2"), mean_v3=pl.mean("v3"))
    )


def group_many_keys(data: Path) -> pl.LazyFrame:
    return scan(data, "groups").group_by("id1", "id2", "id3", "id4", "id5", "id6").agg(pl.sum("v3"), count=pl.len())


def top_two_by_key(data: Path) -> pl.LazyFrame:
    return scan(data, "groups").group_by("id6").agg(pl.col("v3").top_k(2)).explode("v3")


def join_medium(data: Path) -> pl.LazyFrame:
    return scan(data, "facts").join(scan(data, "medium"), on="id2").select("id3", "id5", "v1", "v2")


def join_big(data: Path) -> pl.LazyFrame:
    return scan(data, "facts").join(scan(data, "big"), on="id3")


def parse_logs(data: Path) -> pl.LazyFrame:
    pattern = r'"[A-Z]+ (?<path>\S+) HTTP/[0-9.]+" (?<status>[0-9]{3}) '
    return (
        pl.scan_lines(data / "access.log")
        .select(pl.col("line").str.extract_groups(pattern))
        .unnest("line")
        .drop_nulls()
        .group_by("path", pl.col("status").cast(pl.Int32))
        .agg(hits=pl.len())
    )


def csv_to_parquet(data: Path) -> pl.LazyFrame:
    return pl.scan_csv(data / "purchases.csv", try_parse_dates=True)


def json_to_csv(data: Path) -> pl.LazyFrame:
    # Left to find the format of each time as it scans, Polars takes many times as long.
    time = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%SZ")
    return pl.scan_ndjson(data / "events.jsonl").select("id", time, "kind", "url", "device", "amount").unnest("device")


def many_folders(data: Path) -> pl.LazyFrame:
    return scan(data, "sales")


def small_files(data: Path) -> pl.LazyFrame:
    return pl.scan_csv(data / "readings" / "*.csv").group_by("sensor").agg(pl.mean("temperature"))


def sessions(data: Path) -> pl.LazyFrame:
    starts = (pl.col("visitor") != pl.col("visitor").shift()) | (pl.col("time").diff() >= timedelta(minutes=30))
    return (
        scan(data, "clicks")
        .sort("visitor", "time")
        .group_by(visit=starts.fill_null(True).cum_sum())
        .agg(pl.first("visitor"), first_click=pl.min("time"), last_click=pl.max("time"), clicks=pl.len())
        .drop("visit")
    )


def stateful_balances(data: Path) -> pl.LazyFrame:
    return (
        scan(data, "payments")
        .sort("serial")
        .group_by("account")
        .agg(closing=pl.sum("cents"), lowest=pl.col("cents").cum_sum().min())
    )


def pagerank(data: Path) -> pl.LazyFrame:
    edges = scan(data, "edges")
    degrees = edges.group_by("source").agg(degree=pl.len())
    links = edges.join(degrees, on="source").select("source", "target", weight=1 / pl.col("degree"))
    ranks = degrees.select(page="source", rank=pl.lit(1.0))
    for _ in range(5):
        ranks = (
            links.join(ranks, left_on="source", right_on="page")
            .group_by(page="target")
            .agg(rank=0.15 + 0.85 * (pl.col("rank") * pl.col("weight")).sum())
        )
    return ranks


def tpch_q4(data: Path) -> pl.LazyFrame:
    late_items = scan(data, "lineitem").filter(pl.col("l_commitdate") < pl.col("l_receiptdate"))
    return (
        scan(data, "orders")
        .filter(pl.col("o_orderdate").is_between(date(1993, 7, 1), date(1993, 10, 1), closed="left"))
        .join(late_items, left_on="o_orderkey", right_on="l_orderkey", how="semi")
        .group_by("o_orderpriority")
        .agg(order_count=pl.len())
    )


def tpch_q12(data: Path) -> pl.LazyFrame:
    is_high = pl.col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    return (
        scan(data, "orders")
        .join(scan(data, "lineitem"), left_on="o_orderkey", right_on="l_orderkey")
        .filter(
            pl.col("l_shipmode").is_in(["MAIL", "SHIP"]),
            pl.col("l_commitdate") < pl.col("l_receiptdate"),
            pl.col("l_shipdate") < pl.col("l_commitdate"),
            pl.col("l_receiptdate").is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left"),
        )
        .group_by("l_shipmode")
        .agg(high_line_count=is_high.sum(), low_line_count=(~is_high).sum())
    )


def tpch_q13(data: Path) -> pl.LazyFrame:
    orders = scan(data, "orders").filter(~pl.col("o_comment").str.contains("special.*requests"))
    return (
        scan(data, "customer")
        .join(orders, left_on="c_custkey", right_on="o_custkey", how="left")
        .group_by("c_custkey")
        .agg(c_count=pl.count("o_orderkey"))
        .group_by("c_count")
        .agg(custdist=pl.len())
    )


def tpch_q14(data: Path) -> pl.LazyFrame:
    promoted = REVENUE.filter(pl.col("p_type").str.starts_with("PROMO"))
    return (
        scan(data, "lineitem")
        .join(scan(data, "part"), left_on="l_partkey", right_on="p_partkey")
        .filter(pl.col("l_shipdate").is_between(date(1995, 9, 1), date(1995, 10, 1), closed="left"))
        .select(promo_revenue=100 * promoted.sum() / REVENUE.sum())
    )


def group_sums(data: Path) -> pl.LazyFrame:
    return scan(data, "groups").group_by("id6").agg(pl.sum("v1", "v2", "v3"))


def group_medians(data: Path) -> pl.LazyFrame:
    return scan(data, "groups").group_by("id4", "id5").agg(median_v3=pl.median("v3"), sd_v3=pl.std("v3", ddof=0))


def sort_purchases(data: Path) -> pl.LazyFrame:
    return csv_to_parquet(data).select("id", "day", "customer", "price").sort("customer", "day")


def narrow_range(data: Path) -> pl.LazyFrame:
    return (
        scan(data, "lineitem")
        .filter(pl.col("l_orderkey").is_between(1_000_000, 1_060_000))
        .select("l_orderkey", "l_partkey", "l_shipdate", "l_comment")
    )


def enrich_clicks(data: Path) -> pl.LazyFrame:
    members = pl.scan_csv(data / "members.csv")
    return scan(data, "clicks").join(members, on="visitor", how="left").select("visitor", "time", "country")


def daily_visitors(data: Path) -> pl.LazyFrame:
    return scan(data, "clicks").group_by(day=pl.col("time").dt.date()).agg(visitors=pl.n_unique("visitor"))


def longest_pauses(data: Path) -> pl.LazyFrame:
    longest = pl.col("time").sort().diff().max().dt.total_milliseconds().fill_null(0)
    return scan(data, "clicks").group_by("visitor").agg(milliseconds=longest)


def run(job: Job, data: Path, output: Path) -> None:
    rows = globals()[job.name](data)
    destination = (
        pl.PartitionBy(output, key=job.partitioned_by) if job.partitioned_by else output / f"part.{job.format}"
    )
    keeps_order = job.ordered_by is not None
    if job.format == "csv":
        rows.sink_csv(destination, maintain_order=keeps_order, mkdir=True)
    else:
        # The other two write Snappy, which is quicker than the zstd that Polars would choose.
        rows.sink_parquet(destination, compression="snappy", maintain_order=keeps_order, mkdir=True)


if __name__ == "__main__":
    print_seconds(lambda: run(JOBS[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3])))
