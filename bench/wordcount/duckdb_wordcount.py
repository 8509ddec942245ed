"""Word count in DuckDB. Prints the seconds that the query took.

Usage: duckdb_wordcount.py INPUT OUTPUT THREADS
"""

import sys
import time

import duckdb

# No line has the delimiter, so each is one field.
QUERY = r"""
    COPY (
        SELECT word || ': ' || count(*)
        FROM (
            SELECT unnest(string_split_regex(line, '[^\p{L}]+')) AS word
            FROM read_csv($input, columns = {'line': 'VARCHAR'}, delim = e'\x01', quote = '', escape = '',
                          header = false, auto_detect = false)
        )
        WHERE word <> ''
        GROUP BY word
    ) TO $output (FORMAT csv, HEADER false, QUOTE '')
"""


def main() -> None:
    source, output, threads = sys.argv[1:]
    connection = duckdb.connect(config={"threads": threads, "preserve_insertion_order": "false"})
    connection.execute("SET enable_progress_bar = false")
    start = time.perf_counter()
    connection.execute(QUERY, {"input": source, "output": output})
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
