"""Counts a web server's errors by path, and names the clients that cause many. The parsing is done in C++."""

import argparse

import apache_beam as beam
import millrace
from apache_beam.options.pipeline_options import PipelineOptions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--program", default="build/release/bin/log_transforms")
    parser.add_argument("--input", required=True)
    parser.add_argument("--output", required=True)
    own, for_beam = parser.parse_known_args()

    with millrace.Service(own.program) as cpp, beam.Pipeline(options=PipelineOptions(for_beam)) as pipeline:
        errors = pipeline | beam.io.ReadFromText(own.input) | cpp.transform("parse_log", least_status=500)
        (
            errors
            | beam.Map(lambda request: request.path)
            | beam.combiners.Count.PerElement()
            | beam.MapTuple(lambda path, count: f"{path}: {count}")
            | "WritePaths" >> beam.io.WriteToText(f"{own.output}/paths")
        )
        errors | cpp.transform("busy_clients", limit=3) | "WriteClients" >> beam.io.WriteToText(f"{own.output}/clients")


if __name__ == "__main__":
    main()
