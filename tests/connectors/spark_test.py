"""Spark reads the Parquet that we write, and we read Spark's copy of it."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import downloads
import processes
from typed_rows import AWKWARD, NESTED_AWKWARD, TypesTest, table_of

ENVIRONMENT = downloads.STORE.with_name("spark")


class Spark(TypesTest):
    def test_every_type_goes_there_and_back(self):
        tables = {"scalars": table_of(AWKWARD), "others": table_of(NESTED_AWKWARD)}
        for trial, table in tables.items():
            self.written(trial, table, ".parquet").rename(self.scratch / trial)
        python = ENVIRONMENT / "bin" / "python"
        spark = self.process(python, Path(__file__).with_name("spark_reader.py"), *tables)
        spark.start(JAVA_HOME=ENVIRONMENT / "lib" / "jvm", PYSPARK_PYTHON=python, SPARK_LOCAL_IP="127.0.0.1")
        spark.ends(0, seconds=5 * processes.PATIENCE)
        for trial, table in tables.items():
            with self.subTest(trial=trial):
                self.assert_tables_equal(pa.ipc.open_file(self.scratch / f"{trial}.arrow").read_all(), table)
                self.assert_tables_equal(
                    pq.read_table(self.convert(trial, f"{trial}.copy/*.parquet", ".parquet")), table
                )


if __name__ == "__main__":
    if processes.SCALE == 1:
        print("SKIPPED: Spark is large, so only ./dev soak installs it, and sets MILLRACE_SOAK to run this")
        sys.exit(77)
    processes.main()
