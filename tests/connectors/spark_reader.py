"""Runs in Spark's environment. For each Parquet file that it is given, it leaves what Spark read in FILE.arrow, and
Spark's own Parquet of that in the folder FILE.copy."""

import sys

import pyarrow as pa
from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.sql.session.timeZone", "UTC")
    .getOrCreate()
)
for path in sys.argv[1:]:
    frame = spark.read.parquet(path)
    table = frame.toArrow()
    with pa.ipc.new_file(f"{path}.arrow", table.schema) as file:
        file.write_table(table)
    frame.write.parquet(f"{path}.copy")
spark.stop()
