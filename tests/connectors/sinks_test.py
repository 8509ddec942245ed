"""Shards, sizes, folders and pipes."""

import gzip
import subprocess
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import processes
from clusters import BIN
from trials import FLAT, TrialTest, flat_rows

SUFFIXES = [".csv", ".jsonl", ".parquet"]


class Files(TrialTest):
    def give(self, rows):
        pq.write_table(pa.Table.from_pylist(rows, FLAT), self.scratch / "in.parquet", row_group_size=5000)

    def query(self, columns, suffix):
        reader = {".csv": "read_csv", ".jsonl": "read_json", ".parquet": "read_parquet"}[suffix]
        return duckdb.sql(f"SELECT {columns} FROM {reader}('{self.scratch}/out/**/*{suffix}') ORDER BY 1").fetchall()

    def test_shard_count_and_size_limit(self):
        self.give(flat_rows(20_000))
        for suffix in SUFFIXES:
            with self.subTest(suffix):
                self.assertEqual(len(self.convert("flat", "in.parquet", suffix, "--shards=7")), 7)
                for flags in ([], ["--shards=2"]):
                    sizes = [
                        path.stat().st_size
                        for path in self.convert("flat", "in.parquet", suffix, "--max_file_size=100kB", *flags)
                    ]
                    self.assertGreater(len(sizes), 4)
                    self.assertTrue(60_000 < max(sizes) <= 100_000, sizes)
                    self.assertEqual(self.query("id", suffix), [(number,) for number in range(20_000)])
                self.run_trial("flat", "--input=in.parquet", f"--suffix={suffix}", "--shards=1")
                self.assertEqual([path.name for path in self.scratch.glob("out/*")], ["x-00000-of-00001" + suffix])

    def test_no_rows_still_give_a_file_with_the_columns(self):
        self.give([])
        [path] = self.convert("flat", "in.parquet", ".parquet")
        self.assertEqual(pq.read_table(path).schema.names, FLAT.names)

    def test_any_text_is_a_partition_that_duckdb_reads(self):
        rows = flat_rows(
            500, ["a", "../../up", "/root", "a/b=c", "100%", "é ü", ".", "x\ny", "NULL", "__HIVE_DEFAULT_PARTITION__"]
        )
        self.give(rows)
        for suffix in SUFFIXES:
            with self.subTest(suffix):
                paths = self.convert("partition", "in.parquet", suffix, "--shards=2")
                self.assertEqual((len(paths), {path.parent.parent for path in paths}), (22, {self.scratch / "out"}))
                self.assertEqual(self.query("id, key", suffix), [(row["id"], row["text"]) for row in rows])

    def test_partitions_of_duckdbs_are_columns(self):
        duckdb.sql(
            f"COPY (SELECT range AS id, ['a/b', NULL][1 + id] AS text FROM range(2))"
            f" TO '{self.scratch}/in' (FORMAT parquet, PARTITION_BY (text))"
        )
        self.convert("flat", "in/**/*.parquet", ".jsonl")
        self.assertEqual(self.query("id, text", ".jsonl"), [(0, "a/b"), (1, None)])

    def test_rerun_replaces_only_the_partitions_that_it_writes(self):
        self.give([{"id": 1, "text": "a"}, {"id": 2, "text": "b"}])
        self.convert("partition", "in.parquet", ".parquet", "--shards=3")
        self.give([{"id": 3, "text": "b"}])
        self.run_trial("partition", "--input=in.parquet", "--suffix=.parquet")
        self.assertEqual(self.query("id, key", ".parquet"), [(1, "a"), (3, "b")])

    def test_thousand_destinations_with_few_files_and_little_memory(self):
        count, path = 400_000, self.scratch / "in.parquet"
        duckdb.sql(
            f"COPY (SELECT range AS id, repeat('x', 230) || range % 1000 AS text FROM range({count})) TO '{path}'"
        )
        command = [
            BIN / "connector_job",
            "--trial=partition",
            "--input=in.parquet",
            "--output=out/",
            "--suffix=.parquet",
            "--memory_limit=40MB",
            "--workers=2",
        ]
        with subprocess.Popen(["prlimit", "--nofile=32", *command], cwd=self.scratch) as job:
            peak = 0
            while job.poll() is None:
                with Path(f"/proc/{job.pid}/status").open() as status:
                    peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("RssAnon"))])
                time.sleep(0.01)
        self.assertEqual(job.returncode, 0)
        self.assertLess(peak, 110_000, "kB, for 100 MB of rows")
        self.assertEqual(
            self.query("count(DISTINCT id), count(DISTINCT key), bool_and(key = text)", ".parquet"),
            [(count, 1000, True)],
        )

    def test_destination_cannot_leave_the_folder(self):
        for line in ["../up", "a/../../up", "/root", "", ".hidden", "a\\b", "x" * 300]:
            (self.scratch / "in").write_text(f"fine\n{line}\n")
            self.run_trial(
                "to_folders",
                "--input=in",
                status=1,
                saying=["too long" if len(line) > 99 else "not a path within the output folder"],
            )
        (self.scratch / "in").write_text("a/b\nc\n")
        self.run_trial("to_folders", "--input=in")
        self.assertCountEqual(
            [str(path.relative_to(self.scratch)) for path in self.scratch.rglob("x-*")],
            ["out/a/b/x-00000-of-00001", "out/c/x-00000-of-00001"],
        )

    def test_whole_files_and_those_that_cannot_be_read(self):
        for name, contents in {
            "a.gz": gzip.compress(b"12345"),
            "b.gz": gzip.compress(b"12345")[:10] + b"\xff is no block of deflated data",
            "c.gz": gzip.compress(bytes(10**7)),
        }.items():
            (self.scratch / name).write_bytes(contents)
        self.run_trial("sizes", "--input=*.gz")
        self.assertEqual(self.published(), ["a.gz 5"])
        self.assertRegex(
            " ".join(sorted(self.published("failed"))), "b.gz is not valid gzip.* c.gz has more than 1024 bytes"
        )


class Pipes(TrialTest):
    COPY = (BIN / "connector_job", "--trial=copy_lines", "--input=-", "--output=-")

    def test_lines_pass_through(self):
        lines = [b"%d" % number for number in range(300_000)]
        printed = subprocess.run(
            [*self.COPY, "--workers=1"], input=b"\xef\xbb\xbf" + b"\r\n".join(lines), stdout=subprocess.PIPE, check=True
        ).stdout
        self.assertTrue(printed.split(b"\n") == [*lines, b""])

    def test_line_does_not_wait_for_the_next_and_a_signal_ends_the_wait(self):
        with subprocess.Popen(self.COPY, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
            for line in (b"a\n", b"b\n"):
                job.stdin.write(line)
                self.assertEqual(job.stdout.readline(), line)
            job.terminate()
            self.assertEqual(job.wait(30), 143)

    def test_what_cannot_work_is_refused(self):
        self.run_trial("copy_lines", "--input=-", "--checkpoint_dir=state", status=1, saying=["cannot be read again"])
        self.run_trial(
            "flat", "--input=a.csv", "--output=-", "--suffix=.parquet", status=1, saying=["only plain lines"]
        )


if __name__ == "__main__":
    processes.main()
