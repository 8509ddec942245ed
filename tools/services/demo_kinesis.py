"""Runs examples/kinesis_clicks against local servers, and feeds it."""

import json
import os
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import local_aws
from demo_job import run_and_feed, seconds_to_run
from downloads import ROOT
from servers import Servers

USERS = ["ada", "barbara", "edsger", "grace", "tony"]


def put_clicks(kinesis: Any) -> None:
    clicks = [{"user": random.choice(USERS), "cents": random.randint(1, 500)} for _ in range(10)]
    records = [{"PartitionKey": click["user"], "Data": json.dumps(click)} for click in clicks]
    kinesis.put_records(StreamName="clicks", Records=records)


def main() -> None:
    seconds = seconds_to_run("kinesis", __doc__)
    os.environ.update(local_aws.DUMMY_ENVIRONMENT)
    with tempfile.TemporaryDirectory(prefix="millrace-demo-") as folder, Servers(Path(folder)) as servers:
        url = local_aws.start_kinesalite(servers)
        kinesis = local_aws.client("kinesis", url)
        kinesis.create_stream(StreamName="clicks", ShardCount=2)
        local_aws.await_stream(kinesis, "clicks")
        command = [
            str(ROOT / "build" / "release" / "bin" / "core" / "kinesis_clicks"),
            *("--app_name=click-totals", "--stream=clicks", "--initial_position=trim_horizon"),
            *(f"--endpoint_url={url}", f"--dynamodb_endpoint_url={local_aws.start_dynalite(servers)}"),
            f"--checkpoint_dir={folder}/state",
        ]
        print("Putting 20 clicks a second, until Ctrl-C, and running:\n ", *command, file=sys.stderr)
        status = run_and_feed(command, lambda: put_clicks(kinesis), seconds)
    sys.exit(status)


if __name__ == "__main__":
    main()
