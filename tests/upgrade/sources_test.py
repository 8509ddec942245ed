"""The cursors of files, sequences and sources of the user's own."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet

import processes
from fixtures import CRASHED, FixtureTest, grouped, marked

SEQUENCE = range(20_000)

# A file of up to 256 KiB is one piece, and a cursor is within a file only if that has several.
PADDING = "x" * 500
ROWS = 3000

COMPRESSORS = {
    "": lambda data: data,
    ".gz": lambda data: gzip.compress(data, mtime=0),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def timed_lines(ids):
    """Each line is ten seconds after the last, so an hour has 360."""
    return "".join(f"{number} {number * 10}\n" for number in ids)


def hour_of_line(number):
    return number * 10 // 3600 * 3600


class BoundedFiles(FixtureTest):
    """The first run stops within the first of two files."""

    def check_files(self, pipeline, step, suffix, to_bytes, then=lambda: None):
        def write():
            for index in range(2):
                self.put_file(f"in/{index}{suffix}", to_bytes(range(index * ROWS, (index + 1) * ROWS)))
            self.start(pipeline, "--input=in/*", "--stop_after=200").ends(0)

        def resume():
            self.start(pipeline, "--input=in/*").ends(0)
            items = self.published()
            self.assert_each_once_from_both_runs(items, range(2 * ROWS))
            self.assertLess(sum(item.endswith("old") for item in items), ROWS, "it did not stop within a file")
            then()

        self.check(write, resume, [f"queued {step}"])

    def check_text(self, compression):
        def to_bytes(ids):
            return COMPRESSORS[compression]("".join(f"{number} {PADDING}\n" for number in ids).encode())

        self.check_files("text", "Read/Read", ".txt" + compression, to_bytes)

    def check_csv(self, compression):
        """The delimiter and the order of columns are found in the header, which a resumed job is past."""

        def to_bytes(ids):
            rows = [f"{PADDING};{number}" for number in ids]
            return COMPRESSORS[compression]("\n".join(["note;id", "first;bad", *rows, "last;bad\n"]).encode())

        def check_bad_rows():
            places = [f"in/{index}.csv{compression}:{line}" for index in range(2) for line in (2, ROWS + 3)]
            self.assertCountEqual(self.published("failed"), places)

        self.check_files("csv", "Read/Cut", ".csv" + compression, to_bytes, check_bad_rows)

    def check_json(self, compression):
        def to_bytes(ids):
            rows = [json.dumps({"note": PADDING, "id": number}) + "\n" for number in ids]
            return COMPRESSORS[compression]("".join(rows).encode())

        self.check_files("json", "Read/Cut", ".jsonl" + compression, to_bytes)

    def test_text(self):
        self.check_text("")

    def test_text_in_gzip(self):
        self.check_text(".gz")

    def test_text_in_zstd(self):
        self.check_text(".zst")

    def test_csv(self):
        self.check_csv("")

    def test_csv_in_gzip(self):
        self.check_csv(".gz")

    def test_json(self):
        self.check_json("")

    def test_json_in_zstd(self):
        self.check_json(".zst")

    def test_parquet(self):
        def to_bytes(ids):
            file = pa.BufferOutputStream()
            table = pa.table({"id": ids, "note": [PADDING] * len(ids)})
            pyarrow.parquet.write_table(table, file, row_group_size=250, use_dictionary=False, compression="none")
            return file.getvalue().to_pybytes()

        self.check_files("parquet", "Read/Cut", ".parquet", to_bytes)


class Sequences(FixtureTest):
    def check_sequence(self, pipeline, holds, check_output):
        def write():
            self.start(pipeline, "--stop_after=200").ends(0)

        def resume():
            self.start(pipeline).ends(0)
            check_output()

        self.check(write, resume, holds)

    def check_files(self):
        self.assert_each_once_from_both_runs(self.published(), SEQUENCE)

    def check_hours(self):
        items = [item for _hour, _key, *group in self.groups("Hours") for item in group]
        self.assert_each_once_from_both_runs(items, SEQUENCE)
        self.assertCountEqual(self.groups("Hours"), grouped(items, lambda second: second // 3600 * 3600))

    def test_range(self):
        self.check_sequence("range", ["queued Read/Emit"], self.check_files)

    def test_create(self):
        self.check_sequence("create", ["queued Read/Emit"], self.check_files)

    def test_sequence(self):
        self.check_sequence("sequence", ["queued Read/Emit", "keyed Hours"], self.check_hours)

    def test_own_source(self):
        self.check_sequence("own_source", ["queued Read", "keyed Hours"], self.check_hours)

    def check_clocked(self, pipeline, due_at_noon):
        """These sources emit once a minute, and the rest of their 30 numbers are due once the job resumes."""

        def write():
            self.start(pipeline)
            self.await_read(due_at_noon)
            self.end("stop")

        def resume():
            self.clock.step(3600)
            self.start(pipeline).ends(0)
            self.assert_each_once_from_both_runs(self.items(), range(30))

        self.check(write, resume, ["queued Read/Emit"])

    def test_paced_sequence(self):
        self.check_clocked("paced_sequence", 1)

    def test_periodic_impulse(self):
        self.check_clocked("ticks", 11)


class WatchedFiles(FixtureTest):
    def test_watched_files(self):
        def write():
            self.put_file("in/grows.log", timed_lines(range(10)))
            self.put_file("in/stays.log", timed_lines(range(10, 20)))
            self.put_file("in/stays.log.gz", COMPRESSORS[".gz"](timed_lines(range(20, 30)).encode()))
            self.put_file("in/was_empty.log", "")
            self.start("watch", "--input=in/*")
            self.await_read(30)
            self.end("stop")

        def resume():
            self.put_file("in/grows.log", timed_lines(range(30, 40)))
            self.put_file("in/was_empty.log", timed_lines(range(40, 50)))
            self.put_file("in/new.log", timed_lines(range(50, 60)))
            self.start("watch", "--input=in/*")
            self.await_read(30)
            # A file that was read again would have been by the time that a later look finds this.
            self.put_file("in/z.log", timed_lines([60]))
            self.until("the last line", lambda: "60:new" in self.items(), self.job)
            self.end("stop")
            self.assertCountEqual(self.items(), marked(range(30), range(30, 61)))

        self.check(write, resume, ["queued Read/Watch"])

    def check_backlog(self, compression):
        """The first run stops within the first of two files, with a window open."""

        def write():
            for index in range(2):
                lines = timed_lines(range(index * 10_000, (index + 1) * 10_000))
                self.put_file(f"in/{index}.log{compression}", COMPRESSORS[compression](lines.encode()))
            self.start("watch_with_times", "--input=in/*", "--stop_after=200").ends(0)
            self.notes["read"] = self.read_count()

        def resume():
            with pa.input_stream(self.scratch / f"in/0.log{compression}") as file:
                rows = file.read().count(b"\n")
            self.assertLess(self.notes["read"], rows, "it did not stop within a file")
            self.start("watch_with_times", "--input=in/*")
            self.await_read(2 * rows - self.notes["read"])
            self.end("drain")
            items = [item for _hour, _key, *group in self.groups("Hours") for item in group]
            self.assert_each_once_from_both_runs(items, range(2 * rows))
            self.assertCountEqual(self.groups("Hours"), grouped(items, hour_of_line))

        self.check(write, resume, ["queued Read/Watch", "keyed Hours"])

    def test_watched_backlog(self):
        self.check_backlog("")

    def test_watched_backlog_in_gzip(self):
        self.check_backlog(".gz")


class Drains(FixtureTest):
    """The lines before and after the drain are of one window, whose file must not be written over."""

    def write_and_drain(self, *flags, status=0):
        self.put_file("in/app.log", timed_lines(range(100)))
        self.start("watch_to_files", "--input=in/*", *flags)
        self.await_read(100)
        self.end("drain", status=status)

    def go_on(self):
        self.put_file("in/app.log", timed_lines(range(100, 150)))
        self.start("watch_to_files", "--input=in/*")
        self.await_read(50)
        self.end("drain")
        self.assertCountEqual(self.published(), marked(range(100), range(100, 150)))

    def test_drained_job(self):
        self.check(self.write_and_drain, self.go_on, ["queued Read/Watch"], status="drained")

    def test_job_that_crashed_while_draining(self):
        def resume():
            self.assertEqual(self.published(), [])
            self.start("watch_to_files", "--input=in/*").ends(0)
            self.assertCountEqual(self.published(), marked(range(100)))
            self.go_on()

        self.check(
            lambda: self.write_and_drain("--crash_after_commit", status=CRASHED),
            resume,
            ["queued Read/Watch", "queued Write/Publish"],
            status="draining",
        )


if __name__ == "__main__":
    processes.main()
