"""Usage: TABLE SIZE PATH. Writes one of the input tables there."""

import subprocess
import sys
import tempfile
from pathlib import Path

from database import connect
from tables import MACROS, TABLES, TPCH_TABLES

FORMATS = {
    ".parquet": "FORMAT parquet",
    ".csv": "FORMAT csv",
    ".jsonl": "FORMAT json",
    ".log": "FORMAT csv, HEADER false, DELIMITER '\t', QUOTE ''",
}


def make_tpch_table(name: str, size: float, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        flags = [f"--scale-factor={size}", f"--tables={Path(name).stem}", f"--output-dir={folder}", "--quiet"]
        subprocess.run(["tpchgen-cli", "parquet", *flags], check=True)
        Path(folder, name).rename(path)


def make_generated_table(name: str, size: float, path: Path) -> None:
    table = TABLES[name]
    rows = round(table.rows * size)
    connection = connect()
    connection.sql(MACROS)

    def write(begin: int, end: int, file: Path, suffix: str) -> None:
        numbers = f"WITH numbers(i) AS (FROM range({begin}, {end}))"
        connection.sql(f"COPY ({numbers} {table.query.format(rows=rows)}) TO '{file}' ({FORMATS[suffix]})")

    if table.rows_per_file is None:
        write(0, rows, path, Path(name).suffix)
    else:
        path.mkdir()
        for begin in range(0, rows, table.rows_per_file):
            write(begin, min(begin + table.rows_per_file, rows), path / f"{begin:09}.csv", ".csv")


if __name__ == "__main__":
    make = make_tpch_table if sys.argv[1] in TPCH_TABLES else make_generated_table
    make(sys.argv[1], float(sys.argv[2]), Path(sys.argv[3]))
