"""Sinks in an object store keep the files that are not theirs."""

import os

import pyarrow as pa
import pyarrow.fs

import local_stores
import processes
from trials import TrialTest


class InS3(TrialTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        os.environ.update(local_stores.MINIO_KEYS)
        os.environ["AWS_ENDPOINT_URL"] = url = local_stores.start_minio(cls.servers)
        keys = dict(zip(["access_key", "secret_key"], local_stores.MINIO_KEYS.values(), strict=True))
        cls.files = pa.fs.S3FileSystem(endpoint_override=url, region="us-east-1", allow_bucket_creation=True, **keys)

    def objects(self, bucket):
        listed = self.files.get_file_info(pa.fs.FileSelector(bucket, recursive=True))
        return {info.base_name: self.files.open_input_file(info.path).read() for info in listed if info.is_file}

    def test_streams_that_run_together_and_again_keep_each_others_windows(self):
        self.files.create_dir("streams")
        flags = ["--count=6000", "--rate=30000", "--output=s3://streams/out/x"]
        self.run_trial("tally", *flags)
        first = self.objects("streams")
        for job in [self.trial("tally", *flags).start() for _ in range(2)]:
            job.ends(0)
        after = self.objects("streams")
        self.assertLessEqual(first.items(), after.items())
        self.assertCountEqual(b"".join(after.values()).splitlines(), b"".join(first.values()).splitlines() * 3)
        self.assertEqual([name.rsplit(".", 1)[1] for name in after if name.startswith(".")], ["ledger"])

    def test_job_cannot_replace_its_input(self):
        self.files.create_dir("input")
        with self.files.open_output_stream("input/x-00001-of-00002") as stream:
            stream.write(b"line\n")
        flags = ["--input=s3://input/x-*", "--output=s3://input/x"]
        self.run_trial("copy_lines", *flags, status=1, saying=["which this job reads"])
        self.assertEqual(self.objects("input"), {"x-00001-of-00002": b"line\n"})


if __name__ == "__main__":
    processes.main()
