"""File sinks, with rows that wait in a grouping, in temporary files, or to be published."""

import csv
import gzip
import json

import pyarrow.parquet

import processes
from fixtures import CRASHED, FixtureTest, id_of, key_of, marked

BATCH = range(3000)
UNSHARDED = ["Text", "Csv", "Json", "Parquet"]
SINKS = [*UNSHARDED, "Shards", "Parts", "CsvShards", "JsonShards", "ParquetShards", "Partitions"]


def from_rows(rows):
    items = [f"{row['id']}:{row['run']}" for row in rows]
    assert [row["key"] for row in rows] == list(map(key_of, items)), rows
    return items


def read_lines(path):
    return (gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()).splitlines()


def read_csv(path):
    return from_rows(list(csv.DictReader(read_lines(path))))


def read_json(path):
    return from_rows([json.loads(line) for line in read_lines(path)])


def read_parquet(path):
    return from_rows(pyarrow.parquet.ParquetFile(path).read().to_pylist())


def read_partition(path):
    items = read_parquet(path)
    assert {f"group={key_of(item)}" for item in items} == {path.parent.name}, path
    return items


READERS = {
    "text": read_lines,
    "shards": read_lines,
    "parts": read_lines,
    "csv": read_csv,
    "csv_shards": read_csv,
    "json": read_json,
    "json_shards": read_json,
    "parquet": read_parquet,
    "parquet_shards": read_parquet,
    "partitions": read_partition,
}


class Sinks(FixtureTest):
    def files(self, folder=""):
        return [path for path in (self.scratch / "out" / folder).rglob("[!.]*") if path.is_file()]

    def written(self):
        """Each sink's items."""
        self.assertEqual(list(self.scratch.glob("out/**/*.tmp")), [])
        return {name: [item for path in self.files(name) for item in read(path)] for name, read in READERS.items()}

    def assert_written(self, expected):
        for name, items in self.written().items():
            self.assertCountEqual(items, expected, name)

    def test_batch_sinks(self):
        def write():
            self.start("batch_sinks", "--stop_after=200").ends(0)

        def resume():
            self.assertEqual(self.files(), [])
            self.start("batch_sinks").ends(0)
            for items in self.written().values():
                self.assert_each_once_from_both_runs(items, BATCH)

        grouped = [f"keyed {sink}/GroupRecords" for sink in ("Parts", "ParquetShards", "Partitions")]
        grouped += [f"keyed {sink}/GroupByKey" for sink in ("Shards", "CsvShards", "JsonShards")]
        self.check(write, resume, [*grouped, *(f"queued {sink}/AsList" for sink in UNSHARDED)])

    def test_batch_sinks_about_to_publish(self):
        def write():
            self.start("batch_sinks", "--crash_after_commit").ends(CRASHED)

        def resume():
            self.assertEqual(self.files(), [])
            self.start("batch_sinks").ends(0)
            self.assert_written(marked(BATCH))

        self.check(write, resume, [f"queued {sink}/Publish" for sink in SINKS])

    def test_finished_batch_job(self):
        """Its next run starts afresh, and replaces the earlier files."""

        def resume():
            self.assert_written(marked(BATCH))
            self.start("batch_sinks").ends(0)
            self.assert_written(marked([], BATCH))

        self.check(lambda: self.start("batch_sinks").ends(0), resume, [], status="finished")

    def await_a_file_of_each_sink(self, pattern):
        def has_files():
            return all(any((self.scratch / "out" / name).rglob(pattern)) for name in READERS)

        self.until("a file of each sink", has_files, self.job)

    def grouped_rows(self):
        sized = ("Parts", "Parquet", "ParquetShards", "Partitions")
        return [f"keyed {sink}/{'GroupRecords' if sink in sized else 'GroupByKey'}" for sink in SINKS]

    def test_stream_sinks(self):
        """The first minute is published, and the second has rows from both runs."""

        def write():
            self.start("stream_sinks", "--checkpoint_interval=100ms")
            self.push(10, range(10))
            self.push(70, range(10, 20))
            self.tell("watermark Main 65")
            self.await_a_file_of_each_sink("[!.]*-of-*")
            self.end("stop")

        def resume():
            self.start("stream_sinks")
            self.push(80, range(20, 30))
            self.end("close Main")
            self.assert_written(marked(range(20), range(20, 30)))
            by_minute = [sorted(map(id_of, read_lines(path))) for path in sorted(self.files("text"))]
            self.assertEqual(by_minute, [list(range(10)), list(range(10, 30))])

        self.check(write, resume, self.grouped_rows())

    def test_stream_sinks_with_late_rows(self):
        """The late rows of both runs make a pane, whose file must not take the name of the first pane's."""

        def write():
            self.start("triggered_sinks", "--checkpoint_interval=100ms")
            self.push(10, range(10))
            self.tell("watermark Main 65")
            self.await_a_file_of_each_sink("[!.]*-of-*")
            self.push(20, range(10, 20))
            self.end("stop")

        def resume():
            self.start("triggered_sinks")
            self.push(30, range(20, 30))
            self.end("close Main")
            self.assert_written(marked(range(20), range(20, 30)))

        self.check(write, resume, self.grouped_rows())

    def test_stream_sinks_about_to_publish(self):
        def write():
            self.start("stream_sinks", "--crash_after_commit")
            self.push(10, range(10))
            self.push(70, range(10, 20))
            self.tell("watermark Main 65")
            self.await_a_file_of_each_sink("*.tmp")
            self.end("stop", status=CRASHED)

        def resume():
            self.assertEqual(self.files(), [])
            self.start("stream_sinks")
            self.push(80, range(20, 30))
            self.end("close Main")
            self.assert_written(marked(range(20), range(20, 30)))

        self.check(write, resume, [f"queued {sink}/Publish" for sink in SINKS])


if __name__ == "__main__":
    processes.main()
