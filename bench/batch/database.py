"""Opens DuckDB, for the peer and for the scripts that make data and compare results."""

import duckdb

from harness import CORES, WORK


def connect() -> duckdb.DuckDBPyConnection:
    settings = {"threads": CORES, "autoinstall_known_extensions": False, "temp_directory": str(WORK / "duckdb")}
    connection = duckdb.connect(config=settings)
    connection.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection
