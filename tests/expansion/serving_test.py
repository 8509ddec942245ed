"""Beam's Python and Java pipelines use C++ transforms. Usage: serving_test.py CLASS[.TEST]..."""

import os
import sys
from pathlib import Path

import downloads

if Path(sys.executable).parent != downloads.beam_python():
    os.execl(downloads.beam_python() / "python3", downloads.beam_python() / "python3", *sys.argv)
# Only a process with no threads can leave the network, and NumPy would start some.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"

import json
import subprocess
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, Optional

import apache_beam as beam
import grpc
import millrace
import numpy as np
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_artifact_api_pb2, beam_runner_api_pb2
from apache_beam.testing.test_stream import TestStream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms import trigger, window
from apache_beam.transforms.external import ExternalTransform, SchemaAwareExternalTransform
from apache_beam.utils.timestamp import Timestamp

import clusters
import isolated
from clusters import BIN, JOB_ENDPOINT
from isolated import lines_of
from jobs import PATIENCE, PROCESS, JobTest
from servers import is_listening, listening_addresses

LOG = """\
10.0.0.1 - - [01/Jan/2026:00:00:01 +0000] "GET /a HTTP/1.1" 200 5
10.0.0.1 - - [01/Jan/2026:00:00:02 +0100] "GET /a?q=caf%C3%A9+noir HTTP/1.1" 500 -
10.0.0.1 - - [01/Jan/2026:00:00:03 -0130] "GET /b HTTP/1.1" 503 7
10.0.0.1 - - [28/Feb/2026:23:59:59 +0000] "POST /a HTTP/1.1" 500 0
10.0.0.2 - - [01/Jan/2026:00:00:05 +0000] "GET /b HTTP/1.1" 502 9
"""


class Place(NamedTuple):
    city: str
    height: Optional[float]  # noqa: UP045


class Everything(NamedTuple):
    """Its fields are in another order than the struct's, and it has one that the struct lacks."""

    unknown: Mapping[int, Sequence[Place]]
    places: Mapping[str, Place]
    numbers: Sequence[Optional[int]]  # noqa: UP045
    place: Place
    note: Optional[str]  # noqa: UP045
    price: Decimal
    time: Timestamp
    blob: bytes
    text: str
    ratio: float
    large: int
    small: np.int32
    flag: bool


beam.coders.registry.register_coder(Everything, beam.coders.RowCoder)


def plain(row):
    places = {name: tuple(place) for name, place in row.places.items()}
    scalars = (row.flag, row.small, row.large, row.ratio, row.text, row.blob, row.time.micros, row.price, row.note)
    return (*scalars, tuple(row.place), list(row.numbers), places)


def scores_at(pipeline, label, scores):
    """Each score is a player, points and a time in seconds."""
    return (
        pipeline
        | label >> beam.Create(scores)
        | f"{label}/Stamp" >> beam.Map(lambda score: window.TimestampedValue(score, score[2]))
        | f"{label}/Row" >> beam.Map(lambda score: beam.Row(player=str(score[0]), points=int(score[1])))
    )


def with_window(row, its=beam.DoFn.WindowParam):
    return (*row, int(its.start), int(its.end))


class ServiceTest(JobTest):
    def service(self, *flags, program="trial_service"):
        return self.enterContext(millrace.Service(BIN / program, *flags))


class Expanding(ServiceTest):
    """What needs no runner."""

    def assert_refused(self, transform, elements, *texts):
        source = beam.Pipeline() if elements is None else beam.Pipeline() | elements
        with self.assertRaises(RuntimeError) as refusal:
            source | transform
        self.assert_says(str(refusal.exception), *texts)
        return str(refusal.exception)

    def test_discovery(self):
        found = SchemaAwareExternalTransform.discover(self.service().address)
        count, change = (next(each for each in found if each.identifier == name) for name in ("count", "change"))
        self.assertEqual((list(count.inputs), list(count.outputs)), ([], ["output"]))
        self.assertEqual((list(change.inputs), change.description), (["input"], "Changes every field"))

    def test_listens_only_on_loopback(self):
        beam.Pipeline() | self.service().transform("count")
        self.assertEqual(len(listening_addresses()), 2)
        self.assertLessEqual(
            {each.split(":")[0] for each in listening_addresses()}, {"0100007F", "0000000000000000FFFF00000100007F"}
        )

    def test_wrong_names_and_settings(self):
        cpp = self.service()
        with self.assertRaisesRegex(ValueError, "no transform is named 'cuont'; there are add_up, call_java"):
            cpp.transform("cuont")
        self.assert_refused(
            SchemaAwareExternalTransform("cuont", cpp.address, to=1), None, "there are add_up, call_java"
        )
        misspelt = SchemaAwareExternalTransform("count", cpp.address, too=1)
        self.assert_refused(misspelt, None, 'setting "too": the transform has no such setting; it has first, to')
        mistyped = SchemaAwareExternalTransform("count", cpp.address, to=[1])
        self.assert_refused(mistyped, None, 'setting "to": its type, a list, does not fit')

    def test_transform_refuses_its_settings(self):
        busy = self.service(program="log_transforms").transform("busy_clients", limit=0)
        self.assert_refused(busy, beam.Create(["a"]) | beam.Select(client=lambda x: str(x)), "must be at least 1")

    def test_wrong_input(self):
        cpp = self.service()
        self.assert_refused(cpp.transform("add_up"), beam.Create([object()]), "with_output_types")
        self.assert_refused(cpp.transform("add_up"), beam.Create(["a"]), "they are STRING, and a struct needs rows")
        rows = beam.Create(["a"]) | beam.Select(player=lambda x: str(x))
        self.assert_refused(cpp.transform("add_up"), rows, 'field "points": the schema has no such field, only player')
        self.assert_refused(cpp.transform("add_up"), None, "apply this transform to one collection")
        self.assert_refused(cpp.transform("count"), beam.Create(["a"]), "is a source")

    def test_state_in_sessions_is_refused_as_it_is_in_a_cpp_pipeline(self):
        sessions = scores_at(beam.Pipeline(), "Scores", [("a", 1, 0)]) | beam.WindowInto(window.Sessions(5))
        with self.assertRaisesRegex(RuntimeError, "trial_service.cpp.*merg"):
            sessions | self.service().transform("add_up")

    def test_steps_that_need_a_job_of_our_own(self):
        cpp = self.service()
        stream = TestStream().add_elements(["a"]).with_output_types(str) | beam.WindowInto(window.FixedWindows(1))
        self.assert_refused(cpp.transform("write", prefix="out"), stream, "write them with a sink of that SDK")
        rows = beam.Create(["a"]) | beam.Select(player=lambda x: str(x), points=lambda x: len(x))
        self.assert_refused(cpp.transform("call_java"), rows, 'step "JavaTransform"', "cannot call Java's")

    def test_callers_trigger_reaches_the_grouping(self):
        pipeline = beam.Pipeline()
        firings = trigger.AfterWatermark(early=trigger.AfterCount(7), late=trigger.AfterProcessingTime(3))
        mode = trigger.AccumulationMode.ACCUMULATING
        windows = beam.WindowInto(window.SlidingWindows(10, 5, 2), firings, mode, allowed_lateness=4)
        scores = scores_at(pipeline, "Scores", [("a", 1, 0)]) | windows
        scores | self.service().transform("sum")
        graph = pipeline.to_runner_api().components
        [grouping] = (
            each for each in graph.transforms.values() if "sum/" in each.unique_name and "group_by_key" in each.spec.urn
        )
        [windowing] = (each for each in graph.transforms.values() if each.unique_name.startswith("WindowInto"))
        ours, theirs = (
            graph.windowing_strategies[graph.pcollections[next(iter(each.values()))].windowing_strategy_id]
            for each in (grouping.inputs, windowing.outputs)
        )
        for part in ("window_fn", "trigger", "accumulation_mode", "allowed_lateness"):
            self.assertEqual(getattr(ours, part), getattr(theirs, part))

    def test_secret_in_the_settings_is_refused_and_not_repeated(self):
        cpp = self.service()
        for name, value in (("db.password", "hunter2"), ("uri", "postgresql://me:hunter2@db/x")):
            said = self.assert_refused(cpp.transform("count", properties={name: value}), None, f"properties.{name}")
            self.assertNotIn("hunter2", said)
        beam.Pipeline() | cpp.transform("count", properties={"uri": "postgresql://me@db:5432/x?ssl=true"})

    def test_serves_no_file_but_its_own(self):
        self.scratch.joinpath("private").write_text("private")
        path = beam_runner_api_pb2.ArtifactFilePayload(path=str(self.scratch / "private")).SerializeToString()
        file = beam_runner_api_pb2.ArtifactInformation(type_urn="beam:artifact:type:file:v1", type_payload=path)
        with ExternalTransform.service(self.service().address) as service, self.assertRaises(grpc.RpcError) as error:
            list(service.artifact_service().GetArtifact(beam_artifact_api_pb2.GetArtifactRequest(artifact=file)))
        self.assertEqual(error.exception.code(), grpc.StatusCode.NOT_FOUND)

    def test_program_that_cannot_start(self):
        with self.assertRaisesRegex(RuntimeError, "ended with status 2"):
            self.service("--environment_type=external")

    def test_program_ends_with_its_parent(self):
        command = [BIN / "trial_service", "--port=20000", "--until_input_ends"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as service:
            self.assertEqual(service.stdout.readline(), "listening on 127.0.0.1:20000\n")
            self.assertTrue(is_listening(20000))
            service.stdin.close()
            self.assertEqual(service.wait(PATIENCE), 0)


class ServingChecks:
    """What every runner must do."""

    def python_flags(self):
        return ["--runner=PortableRunner", f"--job_endpoint={JOB_ENDPOINT}", "--environment_type=LOOPBACK"]

    def pipeline(self, *flags):
        return beam.Pipeline(options=PipelineOptions([*self.python_flags(), *flags]))

    def log_file(self):
        path = self.scratch / "access.log"
        path.write_text(LOG)
        return path

    def test_python_example(self):
        example = downloads.ROOT / "examples" / "log_transforms" / "errors_by_path.py"
        flags = [f"--program={BIN / 'log_transforms'}", f"--input={self.log_file()}", f"--output={self.out}"]
        subprocess.run([sys.executable, example, *flags, *self.python_flags()], check=True, timeout=PATIENCE)
        self.assertEqual(lines_of(self.out, "paths"), ["/a: 2", "/b: 2"])
        self.assertEqual(lines_of(self.out, "clients"), ["10.0.0.1"])

    def test_java_pipeline_with_workers_in_processes(self):
        cpp = self.service(*PROCESS, program="log_transforms")
        jars, classes = downloads.beam_java(), self.scratch / "classes"
        source = Path(__file__).with_name("CallsCpp.java")
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, source], check=True)
        properties = [f"-Dservice={cpp.address}", f"-Dinput={self.log_file()}", f"-Doutput={self.out}"]
        properties += [
            f"-Djava.io.tmpdir={self.scratch}",
            "-Dfile.encoding=UTF-8",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        ]
        options = ["--runner=PortableRunner", f"--jobEndpoint={JOB_ENDPOINT}", "--defaultEnvironmentType=LOOPBACK"]
        command = [*clusters.LIGHT_JAVA, *properties, "-cp", f"{classes}:{jars}", "CallsCpp", *options]
        self.assertIn("DONE", subprocess.check_output(command, text=True, timeout=PATIENCE))
        errors = [
            "10.0.0.1 2025-12-31T23:00:02Z /a {q=café noir} 500 null",
            "10.0.0.1 2026-01-01T01:30:03Z /b {} 503 7",
            "10.0.0.1 2026-02-28T23:59:59Z /a {} 500 0",
            "10.0.0.2 2026-01-01T00:00:05Z /b {} 502 9",
        ]
        self.assertEqual(lines_of(self.out, "errors"), errors)
        self.assertEqual(lines_of(self.out, "clients"), ["10.0.0.1"])

    def check_types(self, pipeline, cpp):
        oslo, nowhere = Place("Oslo", 23.5), Place("", None)
        rows = [
            Everything({1: [oslo]}, {"x": nowhere}, [1, None], oslo, None, Decimal("12.34"), Timestamp(0),
                       b"\0", "ø", 0.25, -(2**62), -5, True),
            Everything({}, {}, [], nowhere, "note", Decimal(-1000), Timestamp(micros=1_700_000_000_123_457),
                       b"", "", -1.0, 2**63 - 1, 2**31 - 1, False),
        ]  # fmt: skip
        expected = [
            (False, -6, -(2**62) - 1, 0.5, "øé", b"\0\xff", -1, Decimal("-24.68"), "was null",
             ("Oslo", None), [1, None, None], {"x": ("", None), "home": ("Oslo", 23.5)}),
            (True, 2**31 - 2, 2**63 - 2, -2.0, "é", b"\xff", 1_700_000_000_123_456, Decimal(2000), None,
             ("", None), [None], {"home": ("", None)}),
        ]  # fmt: skip
        typed = pipeline | beam.Create([0]) | beam.FlatMap(lambda _: rows).with_output_types(Everything)
        assert_that(typed | cpp.transform("change") | beam.Map(plain), equal_to(expected), label="Types")

    def check_windows(self, pipeline, cpp):
        scores = scores_at(pipeline, "Scores", [("a", 1, 0), ("a", 2, 4), ("a", 4, 12), ("b", 8, 9)])
        by_ten = [("a", 3, 0, 10), ("a", 4, 10, 20), ("b", 8, 0, 10)]
        fixed = scores | "Fixed" >> beam.WindowInto(window.FixedWindows(10))
        sessions = scores | "Sessions" >> beam.WindowInto(window.Sessions(5))
        results = {
            "State": (fixed | cpp.transform("add_up"), by_ten),
            "OwnWindows": (scores | "Own" >> cpp.transform("sum", window_seconds=10), by_ten),
            "Sessions": (sessions | cpp.transform("sum"), [("a", 3, 0, 9), ("a", 4, 12, 17), ("b", 8, 9, 14)]),
        }
        for name, (result, expected) in results.items():
            assert_that(result | f"{name}/Windows" >> beam.Map(with_window), equal_to(expected), label=f"Check{name}")

    def test_types_state_windows_source_and_sink(self):
        cpp = self.service()
        with self.pipeline() as pipeline:
            self.check_types(pipeline, cpp)
            self.check_windows(pipeline, cpp)
            numbers = pipeline | SchemaAwareExternalTransform("count", cpp.address, to=3)
            numbers | beam.Map(str).with_output_types(str) | cpp.transform("write", prefix=str(self.out / "numbers"))
        self.assertEqual(lines_of(self.out, "numbers"), ["1", "2"])

    def test_exception_names_the_step_and_the_element(self):
        cpp = self.service(program="log_transforms")
        with self.assertRaises(Exception) as failure, self.pipeline() as pipeline:
            pipeline | beam.Create(["no log"]) | cpp.transform("parse_log")
        self.assert_says(str(failure.exception), 'step "Parse"', "log_transforms.cpp:", "is not a number", "no log")


class ServingOnPrism(ServingChecks, ServiceTest):
    needs = (downloads.prism, downloads.beam_java)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        clusters.start_prism(cls.servers)

    def test_each_workers_metrics_stay_its_own(self):
        cpp, pipeline = self.service(), self.pipeline()
        for number in (1, 2):
            scores = scores_at(pipeline, f"Scores{number}", [("a", 1, 0)] * 10**number)
            scores | f"Add{number}" >> cpp.transform("add_up")
        result = pipeline.run()
        result.wait_until_finish()
        counters = result.metrics().query(beam.metrics.MetricsFilter().with_name("scores"))["counters"]
        self.assertEqual(sum(counter.committed for counter in counters), 110)

    def test_timers_fire_as_a_streams_watermark_moves(self):
        """The 4 comes late, once its window's timer has fired, and sets that again."""
        script = TestStream().add_elements([1, 2], event_timestamp=3).advance_watermark_to(15)
        script = script.add_elements([4], event_timestamp=5).add_elements([8], event_timestamp=16)
        cpp = self.service()
        with self.pipeline("--streaming") as pipeline:
            windows = beam.WindowInto(window.FixedWindows(10), allowed_lateness=100)
            points = pipeline | script.advance_watermark_to_infinity() | windows
            totals = points | beam.Select(player=lambda _: "a", points=lambda x: int(x)) | cpp.transform("add_up")
            # Prism frees a window's state at its end, whatever the lateness, so the second total is not checked.
            starts = totals | beam.Map(with_window) | beam.Map(lambda total: total[2])
            assert_that(starts, equal_to([0, 0, 10]))


class ServingOnFlink(ServingChecks, ServiceTest):
    needs = (downloads.flink, downloads.flink_job_server, downloads.beam_java)

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        clusters.start_flink(cls.servers)

    def python_flags(self):
        """Python's loopback pool mixes up the workers of two task managers, which number theirs alike."""
        worker = self.scratch / "python-worker"
        script = downloads.ROOT / "bench" / "portable" / "beam_wordcount.py"
        worker.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "$@"\n')
        worker.chmod(0o755)
        environment = ["--environment_type=PROCESS", "--environment_config=" + json.dumps({"command": str(worker)})]
        shared = ["--sdk_location=container", "--environment_cache_millis=10000", "--parallelism=2"]
        return ["--runner=PortableRunner", f"--job_endpoint={JOB_ENDPOINT}", *environment, *shared]

    def test_state_and_windows_in_streaming_mode(self):
        cpp = self.service(*PROCESS)
        with self.pipeline("--streaming") as pipeline:
            self.check_windows(pipeline, cpp)


if __name__ == "__main__":
    isolated.main(globals())
