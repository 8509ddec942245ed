"""Word count in Beam's Python SDK. A runner starts its workers from this file too."""

import argparse
import os
import re
import sys

import apache_beam as beam
import grpc
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_provision_api_pb2, beam_provision_api_pb2_grpc
from apache_beam.runners.worker import sdk_worker_main
from google.protobuf import json_format


def serve(worker_id: str, provision_endpoint: str) -> None:
    """What Beam's container does, less installing packages."""
    service = beam_provision_api_pb2_grpc.ProvisionServiceStub(grpc.insecure_channel(provision_endpoint))
    request = beam_provision_api_pb2.GetProvisionInfoRequest()
    info = service.GetProvisionInfo(request, metadata=[("worker_id", worker_id)]).info
    os.environ.update(
        WORKER_ID=worker_id,
        CONTROL_API_SERVICE_DESCRIPTOR=str(info.control_endpoint),
        LOGGING_API_SERVICE_DESCRIPTOR=str(info.logging_endpoint),
        PIPELINE_OPTIONS=json_format.MessageToJson(info.pipeline_options),
    )
    sdk_worker_main.main(sys.argv)


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("input", "output", "id", "provision_endpoint"):
        parser.add_argument(f"--{name}")
    flags, rest = parser.parse_known_args()
    if flags.provision_endpoint:
        serve(flags.id, flags.provision_endpoint)
        return
    letters = re.compile(r"[^\W\d_]+")
    with beam.Pipeline(options=PipelineOptions(rest)) as p:
        (
            p
            | beam.Create([flags.input])
            # Unlike ReadFromText, it spreads the files over Flink's slots.
            | beam.io.ReadAllFromText()
            | beam.FlatMap(lambda line: letters.findall(line)).with_output_types(str)
            | beam.combiners.Count.PerElement()
            | beam.MapTuple(lambda word, count: f"{word}: {count}")
            | beam.io.WriteToText(flags.output)
        )


if __name__ == "__main__":
    main()
