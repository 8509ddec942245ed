"""s3:// against MinIO, and gs:// against fake-gcs-server."""

import base64
import concurrent.futures
import itertools
import json
import os
import random
import signal
import time
import urllib.parse

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

import local_aws
import local_stores
import processes
from clusters import BIN
from spoiling_proxy import SpoilingProxy
from trials import FLAT, TrialTest, by_id, flat_rows

buckets = (f"bucket-{number}" for number in itertools.count())


def by_window(files):
    """Which shard a line is in is left to chance."""
    return sorted((name.rsplit("-", 3)[0], line) for name, text in files.items() for line in text.splitlines())


class OnAnyStore:
    """The oracle is pyarrow's client, `self.files`."""

    def setUp(self):
        super().setUp()
        self.bucket = next(buckets)
        self.files.create_dir(self.bucket)
        self.root = f"{self.scheme}://{self.bucket}"
        os.environ[self.endpoint_variable] = self.url

    def put(self, key, contents):
        with self.files.open_output_stream(f"{self.bucket}/{key}", compression=None) as stream:
            stream.write(contents)

    def get_all(self, folder):
        listed = self.files.get_file_info(
            pa.fs.FileSelector(f"{self.bucket}/{folder}", allow_not_found=True, recursive=True)
        )
        return {
            info.path.removeprefix(f"{self.bucket}/{folder}/"): self.files.open_input_file(info.path).read()
            for info in listed
            if info.is_file
        }

    def proxy(self, *intercept):
        proxy = self.enterContext(SpoilingProxy(self.url, *intercept))
        os.environ[self.endpoint_variable] = proxy.url
        return proxy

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
        self.run_trial("copy_lines", f"--input={self.root}/in", status=1, saying=["is a folder"])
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


class S3(OnAnyStore, TrialTest):
    scheme, endpoint_variable = "s3", "AWS_ENDPOINT_URL"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        os.environ.update(local_stores.MINIO_KEYS)
        cls.url = local_stores.start_minio(cls.servers)
        keys = dict(zip(["access_key", "secret_key"], local_stores.MINIO_KEYS.values(), strict=True))
        cls.files = pa.fs.S3FileSystem(
            endpoint_override=cls.url, region="us-east-1", allow_bucket_creation=True, **keys
        )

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
        rule = {
            "Effect": "Allow",
            "Principal": "*",
            "Action": "s3:GetObject",
            "Resource": f"arn:aws:s3:::{self.bucket}/*",
        }
        s3 = local_aws.client("s3", self.url, *local_stores.MINIO_KEYS.values())
        s3.put_bucket_policy(Bucket=self.bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
        job.start(**nobody).ends(0)
        self.assertIn("be: 2", self.published())

    def test_bucket_in_another_region(self):
        self.put("a", b"found")
        moved = (301, {"x-amz-bucket-region": "us-east-1"}, b"")
        self.proxy(lambda request: moved if "eu-west-1" in request.headers["authorization"] else None)
        self.run_trial("copy_lines", f"--input={self.root}/a", AWS_REGION="eu-west-1")
        self.assertEqual(self.published(), ["found"])


class Gcs(OnAnyStore, TrialTest):
    scheme, endpoint_variable = "gs", "STORAGE_EMULATOR_HOST"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.url = local_stores.start_fake_gcs(cls.servers)
        address = cls.url.removeprefix("http://")
        cls.files = pa.fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=address, project_id="test")

    def test_each_kind_of_credentials_gives_its_token(self):
        self.put("a", b"found")
        key = rsa.generate_private_key(65537, 2048)

        def give_token(request):
            if "token" not in request.path:
                return None
            form = dict(urllib.parse.parse_qsl(request.body.decode()))
            if "assertion" in form:
                text, _, signature = form["assertion"].rpartition(".")
                key.public_key().verify(
                    base64.urlsafe_b64decode(signature + "=="), text.encode(), padding.PKCS1v15(), hashes.SHA256()
                )
                form["who"] = json.loads(base64.urlsafe_b64decode(text.partition(".")[2] + "=="))["iss"]
            token = form.get("who") or form.get("refresh_token") or request.headers["Metadata-Flavor"]
            return 200, {}, json.dumps({"access_token": token, "expires_in": 3600}).encode()

        proxy = self.proxy(give_token)
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()
        for kind, fields in {
            "service_account": {"client_email": "robot", "private_key": pem},
            "authorized_user": {"refresh_token": "a/b&c"},
        }.items():
            (self.scratch / kind).write_text(json.dumps({"type": kind, "token_uri": f"{proxy.url}/token", **fields}))
        for variables, expected in [
            ({}, None),
            ({"GOOGLE_APPLICATION_CREDENTIALS": "service_account"}, "Bearer robot"),
            ({"GOOGLE_APPLICATION_CREDENTIALS": "authorized_user"}, "Bearer a/b&c"),
            ({"GCE_METADATA_HOST": proxy.url.removeprefix("http://")}, "Bearer Google"),
        ]:
            self.run_trial("copy_lines", f"--input={self.root}/a", **variables)
            self.assertEqual((self.published(), proxy.requests[-1][2]["Authorization"]), (["found"], expected))


if __name__ == "__main__":
    processes.main(local_stores.fake_gcs)
