"""What the tests of object stores share."""

import itertools
import json
import os

import pyarrow as pa
import pyarrow.fs

import local_aws
import local_stores
from spoiling_proxy import SpoilingProxy
from trials import TrialTest

buckets = (f"bucket-{number}" for number in itertools.count())


class StoreTest(TrialTest):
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


class S3Test(StoreTest):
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
        cls.s3 = local_aws.client("s3", cls.url, *local_stores.MINIO_KEYS.values())

    def open_to_all(self, action="s3:*"):
        """A proxy can then judge signatures as it likes, and pass requests on without them."""
        resources = [f"arn:aws:s3:::{self.bucket}/*", *([f"arn:aws:s3:::{self.bucket}"] if action == "s3:*" else [])]
        rule = {"Effect": "Allow", "Principal": "*", "Action": action, "Resource": resources}
        self.s3.put_bucket_policy(Bucket=self.bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))


class GcsTest(StoreTest):
    scheme, endpoint_variable = "gs", "STORAGE_EMULATOR_HOST"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.url = local_stores.start_fake_gcs(cls.servers)
        address = cls.url.removeprefix("http://")
        cls.files = pa.fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=address, project_id="test")
