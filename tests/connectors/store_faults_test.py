"""The habits of the real S3 and GCS that their stand-ins lack, put on by a proxy."""

import collections
import contextlib
import datetime
import email.utils
import gzip
import hashlib
import io
import json
import re
import threading
import urllib.parse
import urllib.request

import pyarrow as pa
import pyarrow.parquet as pq

import local_stores
import processes
from spoiling_proxy import SpoilingProxy
from store_trials import GcsTest, S3Test

# It takes three parts to upload.
LARGE = b"".join(b"%0999d\n" % number for number in range(18_000))


def s3_error(request, status, code, headers=(), message=""):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    return status, dict(headers), b"" if request.command == "HEAD" else body


def query_of(path):
    return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(path).query))


def region_of(request):
    return request.headers["authorization"].split("/")[2]


def pass_on_unsigned(request):
    for name in ("authorization", "x-amz-security-token"):
        del request.headers[name]


class OnAnyStore:
    def put_one_of_each_format(self):
        table = io.BytesIO()
        pq.write_table(pa.table({"id": [1]}), table)
        contents = {"a.csv": b"id\n1\n", "a.jsonl": b'{"id":1}\n', "a.parquet": table.getvalue()}
        contents["a.csv.gz"] = gzip.compress(contents["a.csv"])
        for name, data in contents.items():
            self.put(name, data)
        return contents

    def test_failure_of_the_service_is_never_set_aside_as_a_bad_file(self):
        names, refusal = self.put_one_of_each_format(), None
        self.proxy(lambda request: refusal(request) if self.is_download(request) else None)
        for index, (text, refusal) in enumerate(self.refusals.items()):  # noqa: B007
            for name in names if index == 0 else ["a.csv"]:
                flags = [f"--input={self.root}/{name}", "--suffix=.csv", "--most_failures=10"]
                self.run_trial("flat", *flags, status=1, saying=[text, name])
            self.run_trial("sizes", f"--input={self.root}/a.csv", status=1, saying=[text])
        self.assertEqual(self.published("failed"), [])

    def test_object_that_has_gone_since_the_listing_is_a_bad_file(self):
        for name in "ab":
            self.put(f"{name}.csv", b"id\n1\n")
        self.proxy(
            lambda request: self.gone(request) if self.is_download(request) and "b.csv" in request.path else None
        )
        self.run_trial("flat", f"--input={self.root}/*.csv", "--suffix=.jsonl", "--most_failures=1")
        self.assertEqual(len(self.published()), 1)
        self.assertIn("b.csv", self.published("failed")[0])

    def test_requests_overlap_and_each_small_file_is_fetched_once(self):
        lines = [f"line {number}" for number in range(40)]
        for line in lines:
            self.put(f"in/{line}", line.encode())
        waiting, overlapped, changed = collections.Counter(), set(), threading.Condition()

        def await_company(request):
            kind = self.kind_of(request)
            with changed:
                waiting[kind] += 1
                if waiting[kind] > 1:
                    overlapped.add(kind)
                    changed.notify_all()
                changed.wait_for(lambda: kind is None or kind in overlapped, timeout=0.5)
                waiting[kind] -= 1

        proxy = self.proxy(await_company)
        self.run_trial("to_folders", f"--input={self.root}/in/*", f"--output={self.root}/out/", "--workers=1")
        self.assertCountEqual(b"".join(self.get_all("out").values()).decode().splitlines(), lines)
        self.assertEqual(overlapped - {None}, {"download", "upload", "copy", "delete"})
        self.assertEqual(sum(method == "GET" and "range" in headers for method, _, headers in proxy.requests), 40)

    def kind_of(self, request):
        if self.is_download(request):
            return "download"
        if "x-amz-copy-source" in request.headers or "rewriteTo" in request.path:
            return "copy"
        return {"PUT": "upload", "POST": "upload", "DELETE": "delete"}.get(request.command)

    @staticmethod
    def is_download(request):
        return request.command == "GET" and "range" in request.headers

    def test_running_job_does_not_list_what_it_has_removed(self):
        """In a bucket with versions, a listing must pass over a marker for each."""
        proxy = self.proxy()
        places = [f"--checkpoint_dir={self.root}/state", "--checkpoint_interval=100ms"]
        job = self.trial("tally", "--count=10000000", "--rate=100", *places).start()
        self.until("renewals", lambda: any("lease-0000000000000003" in path for _, path, _ in proxy.requests), job)
        job.stop()
        listings = [query_of(path) for _, path, _ in proxy.requests if "prefix=state" in path]
        from_start = [each["prefix"] for each in listings if not {"start-after", "startOffset"} & each.keys()]
        self.assertGreater(len(listings), 6)
        self.assertLessEqual(len(from_start), 4, from_start)

    def test_objects_stored_with_gzip_encoding(self):
        text = b"".join(b"%d,%s\n" % (n, hashlib.sha512(b"%d" % n).hexdigest().encode()) for n in range(130_000))
        self.put_encoded("small.txt", gzip.compress(b"a\nb\n"))
        self.put_encoded("large.csv", gzip.compress(b"id,text\n" + text, 1))
        self.run_trial("copy_lines", f"--input={self.root}/small.txt")
        self.assertCountEqual(self.published(), ["a", "b"])
        written = self.convert("flat", f"{self.root}/large.csv", ".parquet")
        self.assertEqual(sorted(pq.read_table(written)["id"].to_pylist()), list(range(130_000)))


class S3(OnAnyStore, S3Test):
    refusals = {  # noqa: RUF012
        "ExpiredToken": lambda request: s3_error(request, 400, "ExpiredToken"),
        "credentials are wrong": lambda request: s3_error(request, 403, "InvalidAccessKeyId"),
        "NoSuchBucket": lambda request: s3_error(request, 404, "NoSuchBucket"),
    }

    @staticmethod
    def gone(request):
        return s3_error(request, 404, "NoSuchKey")

    def put_encoded(self, key, contents):
        self.s3.put_object(Bucket=self.bucket, Key=key, Body=contents, ContentEncoding="gzip")

    def test_requests_follow_the_memory_limit(self):
        text = b"".join(b"%0999d\n" % number for number in range(22_000))
        self.put("in.gz", gzip.compress(text, compresslevel=0))
        proxy = self.proxy()
        for limit, largest_read, largest_part in [("4GB", 4 << 20, 8 << 20), ("32MiB", 1 << 20, 5 << 20)]:
            with self.subTest(limit):
                proxy.requests.clear()
                flags = [f"--input={self.root}/in.gz", f"--output={self.root}/{limit}/x", "--shards=1", "--workers=2"]
                self.run_trial("copy_lines", *flags, f"--memory_limit={limit}")
                [written] = self.get_all(limit).values()
                self.assertTrue(sorted(written.splitlines()) == text.splitlines())
                ranges = [headers["range"][6:].split("-") for _, _, headers in proxy.requests if "range" in headers]
                self.assertEqual(max(int(last) + 1 - int(first) for first, last in ranges), largest_read)
                parts = [int(headers["content-length"]) for _, path, headers in proxy.requests if "partNumber" in path]
                self.assertEqual(max(parts), largest_part)

    def test_workers_meet_the_region_redirect_together(self):
        both = threading.Barrier(2)

        def redirect(request):
            if region_of(request) == "us-east-1":
                return None
            if request.command == "PUT" and not both.broken:
                with contextlib.suppress(threading.BrokenBarrierError):
                    both.wait(5)
                both.abort()
            return s3_error(request, 301, "PermanentRedirect", {"x-amz-bucket-region": "us-east-1"})

        self.proxy(redirect)
        # A sink with folders does not look at its bucket before the workers write there.
        (self.scratch / "in").write_text("".join(f"{number}\n" for number in range(32)))
        self.run_trial("to_folders", "--input=in", f"--output={self.root}/out/", "--workers=2", AWS_REGION="eu-west-1")
        self.assertEqual(len(self.get_all("out")), 32)

    def test_region_is_asked_of_the_bucket_if_a_refusal_does_not_give_it(self):
        self.put("a", b"found")

        def refuse(request):
            if region_of(request) == "us-east-1":
                return None
            is_of_bucket = request.command == "HEAD" and request.path.strip("/") == self.bucket
            where = {"x-amz-bucket-region": "us-east-1"} if is_of_bucket else {}
            return s3_error(request, 400, "IllegalLocationConstraintException", where)

        self.proxy(refuse)
        for pattern in ("a", "a*"):
            self.run_trial("copy_lines", f"--input={self.root}/{pattern}", AWS_REGION="af-south-1")
            self.assertEqual(self.published(), ["found"])

    def test_clock_that_is_an_hour_out(self):
        self.put("a", b"found")
        self.open_to_all()

        def judge_time(request):
            now = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
            if abs(datetime.datetime.fromisoformat(request.headers["x-amz-date"]) - now).total_seconds() > 900:
                return s3_error(request, 403, "RequestTimeTooSkewed", {"Date": email.utils.format_datetime(now, True)})
            return pass_on_unsigned(request)

        self.proxy(judge_time)
        self.run_trial("copy_lines", f"--input={self.root}/a", f"--output={self.root}/out/x")
        self.assertEqual(list(self.get_all("out").values()), [b"found\n"])

    def test_keys_that_come_late_or_expire_are_fetched_again(self):
        self.put("a", b"found")
        self.open_to_all()
        asked, keys = [], {"AccessKeyId": "first", "SecretAccessKey": "secret", "Token": "token"}

        def give_keys(request):
            asked.append(request)
            if len(asked) <= 3:
                return 404, {}, b""
            return 200, {}, json.dumps({**keys, "Expiration": "2100-01-01T00:00:00Z"}).encode()

        def judge_keys(request):
            if "authorization" not in request.headers:
                return s3_error(request, 403, "AccessDenied")
            if self.is_download(request) and "=first/" in request.headers["authorization"]:
                keys["AccessKeyId"] = "second"
                return s3_error(request, 400, "ExpiredToken")
            return pass_on_unsigned(request)

        self.proxy(judge_keys)
        agent = self.enterContext(SpoilingProxy("", give_keys))
        nobody = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "HOME": str(self.scratch)}
        self.run_trial("copy_lines", f"--input={self.root}/a", AWS_CONTAINER_CREDENTIALS_FULL_URI=agent.url, **nobody)
        self.assertEqual((self.published(), keys["AccessKeyId"]), (["found"], "second"))

    def test_uploads_have_checksums(self):
        """MinIO checks them. A bucket with Object Lock demands them."""
        (self.scratch / "large").write_bytes(LARGE)
        (self.scratch / "small").write_bytes(b"small\n")
        proxy = self.proxy()
        for setting, header in (("", "content-md5"), ("when_supported", "x-amz-checksum-crc32c")):
            for name in ("small", "large"):
                proxy.requests.clear()
                flags = [f"--input={name}", f"--output={self.root}/out/x", "--shards=1"]
                self.run_trial("copy_lines", *flags, AWS_REQUEST_CHECKSUM_CALCULATION=setting)
                sent = [h for method, _, h in proxy.requests if method == "PUT" and "x-amz-copy-source" not in h]
                self.assertEqual([header in each for each in sent], [True] * (3 if name == "large" else 1))
                [written] = self.get_all("out").values()
                self.assertTrue(sorted(written.splitlines()) == (self.scratch / name).read_bytes().splitlines())

    def test_bucket_that_demands_encryption_and_payment(self):
        self.put("in", LARGE)
        self.open_to_all()

        def enforce(request):
            creates = request.path.endswith("?uploads") or (request.command == "PUT" and "?" not in request.path)
            encryption = [request.headers[f"x-amz-server-side-encryption{end}"] for end in ("", "-aws-kms-key-id")]
            if request.headers["x-amz-request-payer"] != "requester" or creates != (encryption == ["aws:kms", "k"]):
                return s3_error(request, 403, "AccessDenied")
            for name in [name for name in request.headers if "encryption" in name]:
                del request.headers[name]
            return pass_on_unsigned(request)

        self.proxy(enforce)
        flags = [f"--input={self.root}/in", f"--output={self.root}/out/x", f"--checkpoint_dir={self.root}/state"]
        self.run_trial("copy_lines", *flags, "--shards=1", "--kms_key_id=k", "--requester_pays=true")
        self.assertEqual([len(each) for each in self.get_all("out").values()], [len(LARGE)])

    def test_directory_bucket(self):
        real = "fast--use1-az4--x-s3"
        self.root = f"s3://{real}"
        self.open_to_all()
        for name in ("part-1", "part-2", "other"):
            self.put(f"in/{name}", name.encode())

        def enforce(request):
            query = query_of(request.path)
            if not re.fullmatch("(.*/)?", query.get("prefix", "")) or "start-after" in query:
                return s3_error(request, 400, "InvalidRequest")
            if "content-md5" in request.headers:
                return s3_error(request, 400, "InvalidRequest")
            request.path = request.path.replace(real, self.bucket)
            if source := request.headers["x-amz-copy-source"]:
                request.headers.replace_header("x-amz-copy-source", source.replace(real, self.bucket))
            return pass_on_unsigned(request)

        self.proxy(enforce)
        flags = [f"--input={self.root}/in/part-*", f"--output={self.root}/out/x", f"--checkpoint_dir={self.root}/state"]
        self.run_trial("copy_lines", *flags)
        self.assertCountEqual(b"".join(self.get_all("out").values()).split(), [b"part-1", b"part-2"])


def gcs_error(status, message):
    return status, {}, json.dumps({"error": {"code": status, "message": message}}).encode()


class Gcs(OnAnyStore, GcsTest):
    refusals = {  # noqa: RUF012
        "Invalid Credentials": lambda request: gcs_error(401, "Invalid Credentials"),
        "billing account": lambda request: gcs_error(403, "The billing account is disabled"),
        "bucket does not exist": lambda request: (404, {}, b"The specified bucket does not exist."),
    }

    @staticmethod
    def gone(request):
        return 404, {}, b"No such object"

    def put_encoded(self, key, contents):
        """The stand-in inflates such an object, as GCS does, for a client that does not accept gzip."""
        with self.files.open_output_stream(f"{self.bucket}/{key}", None, metadata={"Content-Encoding": "gzip"}) as out:
            out.write(contents)

    def test_object_that_was_inflated_on_its_way_is_refused(self):
        self.put_encoded("a", gzip.compress(b"line\n" * 1000))

        def accept_nothing(request):
            del request.headers["accept-encoding"]

        self.proxy(accept_nothing)
        self.run_trial("copy_lines", f"--input={self.root}/a", status=1, saying=["as it is stored"])

    def test_uploads_have_checksums_and_name_who_pays(self):
        (self.scratch / "large").write_bytes(LARGE)
        (self.scratch / "small").write_bytes(b"small\n")
        claimed = []

        def enforce(request):
            if request.command != "PUT" and query_of(request.path).get("userProject") != "a&b":
                return gcs_error(400, "Bucket is a requester pays bucket but no user project provided.")
            claimed.extend(re.findall('"crc32c":"(.*?)"', request.body[:500].decode()))
            claimed.extend(re.findall("crc32c=(.*)", request.headers.get("x-goog-hash", "")))
            return None

        self.proxy(enforce)
        for name in ("small", "large"):
            flags = [f"--input={name}", f"--output={self.root}/out/x", "--shards=1", "--billing_project=a&b"]
            self.run_trial("copy_lines", *flags)
            with urllib.request.urlopen(f"{self.url}/storage/v1/b/{self.bucket}/o/out%2Fx-00000-of-00001") as reply:
                self.assertEqual(claimed, [json.load(reply)["crc32c"]])
            claimed.clear()


if __name__ == "__main__":
    processes.main(local_stores.fake_gcs)
