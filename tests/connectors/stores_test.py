"""s3:// against MinIO, and gs:// against fake-gcs-server."""

import concurrent.futures
import random
import signal
import time

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

import local_stores
import processes
from clusters import BIN
from store_trials import GcsTest, S3Test
from trials import FLAT, by_id, flat_rows


def by_window(files):
    """Which shard a line is in is left to chance."""
    return sorted((name.rsplit("-", 3)[0], line) for name, text in files.items() for line in text.splitlines())


class OnAnyStore:
    def test_watched_objects_are_known_by_their_contents(self):
        job = self.trial("watch_lines", f"--input={self.root}/in/*", "--checkpoint_dir=state")
        expected = []

        def await_more(*lines):
            """An object that is put last is read last, so any repeat has come by then."""
            expected.extend([*lines, f"marker {len(expected)}"])
            self.put(f"in/z{len(expected)}", expected[-1].encode())
            self.until(expected[-1], lambda: set(expected) <= set(job.lines()), job)
            self.assertCountEqual(job.lines(), expected)

        self.put("in/app.log", b"a\n")
        job.start()
        await_more("a")
        self.put("in/app.log", b"a\nb\ncu")
        await_more("b")
        job.stop()
        self.put("in/app.log.1", b"a\nb\ncut\n")
        self.put("in/app.log", b"a longer one\n")
        job.start()
        await_more("cut", "a longer one")
        job.stop()
        self.files.move(f"{self.bucket}/in/app.log.1", f"{self.bucket}/in/archived")
        self.put("in/app.log", b"of like size\n")
        job.start()
        await_more("of like size")

    def test_globs_over_paged_listings(self):
        keys = [f"in/{number}.txt" for number in range(1100)] + [
            "in/deep/er/a b+é%.txt",
            "in/.hidden.txt",
            "in/other.csv",
        ]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda key: self.put(key, key.encode()), keys))
        self.run_trial("copy_lines", f"--input={self.root}/in/**/*.txt")
        self.assertCountEqual(self.published(), keys[:-2])
        self.run_trial("copy_lines", f"--input={self.root}/in/deep")
        self.assertEqual(self.published(), [keys[-3]])
        self.run_trial("copy_lines", f"--input={self.root}/none*", status=1, saying=["no file matches"])
        self.run_trial(
            "copy_lines", f"--input={self.scheme}://no-such-bucket/a*", status=1, saying=["no-such-bucket", "404"]
        )

    def test_large_object_is_read_in_ranges_and_written_in_parts(self):
        text = b"".join(b"%0999d\n" % number for number in range(70_000))
        self.put("in.txt", text)
        self.run_trial("copy_lines", f"--input={self.root}/in.txt", f"--output={self.root}/out/x", "--shards=1")
        [(name, written)] = self.get_all("out").items()
        self.assertEqual(name, "x-00000-of-00001")
        self.assertTrue(sorted(written.splitlines()) == text.splitlines())
        self.put("in.csv", b"id\n" + text)
        self.convert("flat", f"{self.root}/in.csv", ".parquet")
        self.assertEqual(sorted(pq.read_table(self.scratch / "out")["id"].to_pylist()), list(range(70_000)))

    def test_partitions_go_there_and_back_while_requests_fail(self):
        rows, chance = flat_rows(2000, ["a", "b/c", "é"]), random.Random(1)
        pq.write_table(pa.Table.from_pylist(rows, FLAT), self.scratch / "in.parquet")
        self.proxy(lambda request: chance.choices([None, "lose the reply", (503, {}, b"")], [8, 1, 1])[0])
        for flags in (["--shards=2", f"--checkpoint_dir={self.root}/state"], []):
            self.run_trial("partition", "--input=in.parquet", f"--output={self.root}/out/", "--suffix=.parquet", *flags)
        self.assertEqual(len(self.get_all("out")), 4)
        self.assertEqual(by_id(pq.read_table(self.convert("flat", f"{self.root}/out/*/*.parquet", ".parquet"))), rows)

    def tally(self):
        """Returns a maker of jobs. They are slow, so that the input outlasts the kills on a busy machine too."""
        self.run_trial("tally", "--count=30000", "--output=expected/x")
        self.expected = by_window({path.name: path.read_bytes() for path in self.scratch.glob("expected/*")})
        places = [f"--output={self.root}/out/x", f"--checkpoint_dir={self.root}/state", "--checkpoint_interval=200ms"]
        return lambda rate=1500: self.trial(
            "tally", "--count=30000", f"--rate={rate}", *places, f"--temp_location=disk-{len(self.jobs)}"
        )

    def count_published(self):
        listed = self.files.get_file_info(pa.fs.FileSelector(f"{self.bucket}/out", allow_not_found=True))
        return sum(info.base_name.startswith("x-") for info in listed)

    def test_killed_job_resumes_from_an_empty_disk(self):
        new_job, chance = self.tally(), random.Random(2)
        for _ in range(5):
            job, before = new_job().start(), self.count_published()
            self.until("more output", lambda before=before: self.count_published() > before, job)
            time.sleep(chance.uniform(0, 0.2))
            job.kill()
        new_job(rate=30000).start().ends(0)
        self.assertTrue(by_window(self.get_all("out")) == self.expected)

    def test_unreachable_endpoint(self):
        job = self.trial("copy_lines", f"--input={self.root}/a").start(**{self.endpoint_variable: "http://127.0.0.1:9"})
        job.ends(1, f"cannot read {self.root}/a", "onnect", seconds=15)


class S3(OnAnyStore, S3Test):
    def test_rolling_deploys(self):
        new_job = self.tally()
        old = new_job().start()
        for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
            before = self.count_published()
            self.until("more output", lambda before=before: self.count_published() > before, old)
            new = new_job().start()
            self.until("a standby", lambda new=new: "waiting as a standby" in new.said(), old, new)
            old.process.send_signal(ending)
            if ending != signal.SIGSTOP:
                old.ends(0 if ending == signal.SIGTERM else -ending)
            self.until("a takeover", lambda new=new: "taking" in new.said(), new)
            former, old = old, new
        before = self.count_published()
        self.until("more output", lambda: self.count_published() > before, old)
        former.process.send_signal(signal.SIGCONT)
        former.ends(1, "has taken over")
        old.ends(0)
        self.assertTrue(
            by_window({name: text for name, text in self.get_all("out").items() if name[0] != "."}) == self.expected
        )

    def test_public_object_needs_no_credentials_and_the_stock_example_reads_it(self):
        self.put("words.txt", b"to be or not to be")
        nobody = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "HOME": str(self.scratch)}
        job = self.process(BIN / "wordcount", f"--input={self.root}/words.txt", "--output=out/x")
        job.start(**nobody).ends(1, "403", "no AWS credentials were found")
        self.assertNotIn(
            "wrong-secret", job.start(AWS_SECRET_ACCESS_KEY="wrong-secret").ends(1, "credentials are wrong").said()
        )
        self.open_to_all("s3:GetObject")
        job.start(**nobody).ends(0)
        self.assertIn("be: 2", self.published())


class Gcs(OnAnyStore, GcsTest):
    pass


if __name__ == "__main__":
    processes.main(local_stores.fake_gcs)
