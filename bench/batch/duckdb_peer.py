"""Usage: JOB DATA_FOLDER OUTPUT_FOLDER. Runs the job in DuckDB, and prints its time."""

import sys
from pathlib import Path

from batch_jobs import JOBS
from database import connect
from timing import print_seconds


def main() -> None:
    job, data, output = JOBS[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3])
    connection = connect()
    # Millrace does not keep the input's order either. An ORDER BY still holds.
    connection.sql("SET preserve_insertion_order = false")
    if job.partitioned_by:
        destination = f"'{output}' (FORMAT {job.format}, PARTITION_BY ({job.partitioned_by}))"
    else:
        destination = f"'{output}/part.{job.format}'"
    print_seconds(lambda: connection.sql(f"COPY ({job.query_in(data)}) TO {destination}"))


if __name__ == "__main__":
    main()
