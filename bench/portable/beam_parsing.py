"""A Beam Python pipeline that parses vehicles' GPS messages, in Python or in C++. It prints what it spent."""

import argparse
import contextlib
import json
import os
import time
from functools import reduce
from operator import xor
from typing import Any, NamedTuple

import apache_beam as beam
import millrace
from apache_beam.options.pipeline_options import PipelineOptions


class Upload(NamedTuple):
    vehicle: str
    fixes: int
    damaged: int
    top_knots: float
    north: float
    east: float


def to_degrees(angle: str, side: str) -> float:
    minutes = angle.index(".") - 2
    degrees = int(angle[:minutes]) + float(angle[minutes:]) / 60
    return -degrees if side in "SW" else degrees


def parse_upload(message: str) -> Upload:
    vehicle, *sentences = message.split(";")
    fixes, damaged, top_knots, north, east = 0, 0, 0.0, -90.0, -180.0
    for sentence in sentences:
        body, _, checksum = sentence[1:].partition("*")
        if reduce(xor, body.encode()) != int(checksum, 16):
            damaged += 1
            continue
        kind, _, status, latitude, north_or_south, longitude, east_or_west, knots, _ = body.split(",", 8)
        if kind == "GPRMC" and status == "A":
            fixes += 1
            top_knots = max(top_knots, float(knots))
            north = max(north, to_degrees(latitude, north_or_south))
            east = max(east, to_degrees(longitude, east_or_west))
    return Upload(vehicle, fixes, damaged, top_knots, north, east)


def by_vehicle(upload: Any) -> tuple[str, Any]:
    return upload.vehicle, (upload.fixes, upload.damaged, upload.top_knots, upload.north, upload.east)


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("input", "output", "program", "step"):
        parser.add_argument(f"--{name}")
    flags, rest = parser.parse_known_args()
    start, cpu_at_start = time.perf_counter(), sum(os.times()[:4])
    with contextlib.ExitStack() as stack:
        if flags.step == "python":
            parse_files = beam.io.ReadFromText(flags.input) | beam.Map(parse_upload)
        else:
            cpp = stack.enter_context(millrace.Service(flags.program))
            if flags.step == "cpp_parses":
                parse_files = beam.io.ReadFromText(flags.input) | cpp.transform("parse_upload")
            else:
                parse_files = cpp.transform("parse_files", pattern=flags.input)
        (
            stack.enter_context(beam.Pipeline(options=PipelineOptions(rest)))
            | parse_files
            | beam.Map(by_vehicle)
            | beam.CombinePerKey(beam.combiners.TupleCombineFn(sum, sum, max, max, max))
            | beam.MapTuple(lambda vehicle, totals: f"{vehicle}: {totals}")
            | beam.io.WriteToText(flags.output)
        )
    print(json.dumps({"seconds": time.perf_counter() - start, "cpu": sum(os.times()[:4]) - cpu_at_start}))


if __name__ == "__main__":
    main()
