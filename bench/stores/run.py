"""Jobs on 200 small files in S3 and GCS stand-ins, with 30 ms added to each request."""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow.fs
from distance import DistantServer

import local_aws
import local_stores
from harness import BIN, Targets, measure, print_table, use_two_cores
from servers import Servers

FILES = 200
ROWS_IN_A_FILE = 100
DELAY_SECONDS = 0.030
LEAST_SPEEDUP = 5
BUCKET = "bench"

# The flags of connector_job, where @ stands for the bucket. Each job writes to the store.
JOBS = {
    "200 text files to 200": ["--trial=copy_lines", "--input=@/flat/*.csv", f"--shards={FILES}"],
    "200 text files to one": ["--trial=copy_lines", "--input=@/flat/*.csv", "--shards=1"],
    "200 CSV folders to 200": ["--trial=partition", "--input=@/folders/*/*.csv", "--suffix=.csv"],
}
JUDGED = ["200 text files to 200", "200 CSV folders to 200"]


@dataclass(frozen=True)
class Store:
    scheme: str
    files: pyarrow.fs.FileSystem
    distant: DistantServer


@dataclass(frozen=True)
class Result:
    seconds: float
    requests: int
    names: list[str]
    lines: list[bytes]


def start_stores(servers: Servers) -> Iterator[Store]:
    s3, gcs = local_stores.start_minio(servers), local_stores.start_fake_gcs(servers)
    distant_s3, distant_gcs = DistantServer(s3, DELAY_SECONDS), DistantServer(gcs, DELAY_SECONDS)
    os.environ.update(local_aws.DUMMY_ENVIRONMENT | local_stores.MINIO_KEYS)
    os.environ.update(AWS_ENDPOINT_URL_S3=distant_s3.url, STORAGE_EMULATOR_HOST=distant_gcs.url)
    for name in ("AWS_SESSION_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS", "GCE_METADATA_HOST"):
        os.environ.pop(name, None)
    key, secret = local_stores.MINIO_KEYS.values()
    s3_files = pyarrow.fs.S3FileSystem(
        endpoint_override=s3, region=local_aws.REGION, allow_bucket_creation=True, access_key=key, secret_key=secret
    )
    yield Store("s3", s3_files, distant_s3)
    address = gcs.removeprefix("http://")
    gcs_files = pyarrow.fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=address, project_id="bench")
    yield Store("gs", gcs_files, distant_gcs)


def put_input(store: Store) -> None:
    store.files.create_dir(BUCKET)
    for file in range(FILES):
        rows = "".join(f"{file * ROWS_IN_A_FILE + row},k{file}\n" for row in range(ROWS_IN_A_FILE))
        for key in (f"flat/{file:03}.csv", f"folders/{file:03}/rows.csv"):
            with store.files.open_output_stream(f"{BUCKET}/{key}") as stream:
                stream.write(f"id,text\n{rows}".encode())


def run(program: Path, flags: list[str], store: Store, folder: str) -> Result:
    root, before = f"{store.scheme}://{BUCKET}", store.distant.requests
    seconds = measure([program, *(flag.replace("@", root) for flag in flags), f"--output={root}/{folder}/x"]).seconds
    listed = store.files.get_file_info(pyarrow.fs.FileSelector(f"{BUCKET}/{folder}", recursive=True))
    paths = sorted(info.path for info in listed if info.is_file)
    lines = sorted(line for path in paths for line in store.files.open_input_stream(path).read().splitlines())
    if len(lines) < FILES * ROWS_IN_A_FILE:
        sys.exit(f"{program} {flags} wrote only {len(lines)} lines")
    names = [path.removeprefix(f"{BUCKET}/{folder}/") for path in paths]
    return Result(seconds, store.distant.requests - before, names, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=BIN / "connector_job")
    parser.add_argument("--peer", type=Path, help="another build's connector_job, to compare output and time with")
    parser.add_argument("--rounds", type=int, default=3, help="of the program; the peer runs once")
    options = parser.parse_args()
    use_two_cores()
    folders, targets, rows = (f"out-{number}" for number in itertools.count()), Targets(), []
    with tempfile.TemporaryDirectory() as scratch, Servers(Path(scratch)) as servers:
        for store in start_stores(servers):
            put_input(store)
            for job, flags in JOBS.items():
                ours = [run(options.program, flags, store, next(folders)) for _ in range(options.rounds)]
                seconds = statistics.median(result.seconds for result in ours)
                rows.append([store.scheme, job, f"{seconds:.2f}", str(ours[0].requests)])
                if not options.peer:
                    continue
                theirs = run(options.peer, flags, store, next(folders))
                if any((result.names, result.lines) != (theirs.names, theirs.lines) for result in ours):
                    sys.exit(f"{job}: the outputs differ")
                rows[-1] += [f"{theirs.seconds:.2f}", str(theirs.requests)]
                if job in JUDGED:
                    targets.at_least(f"{store.scheme}, {job}: speed-up", theirs.seconds / seconds, LEAST_SPEEDUP)
    print_table(["Store", "Job", "s", "Requests", *(["Peer s", "Peer requests"] if options.peer else [])], rows)
    if options.peer:
        targets.report()


if __name__ == "__main__":
    main()
