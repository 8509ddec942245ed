"""Jobs on a Flink cluster: ours, Flink's own Java, and Beam's Go and Python SDKs, by Flink's job times."""

import argparse
import json
import shlex
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import flink_cluster
import nexmark_streams
import parsing_step

import downloads
from clusters import JOB_ENDPOINT, start_flink
from corpus import COPIES, checksum_of_lines, dictionary_text, write_halves
from downloads import cached
from harness import BIN, WORK, Command, Targets, measure, print_table, use_two_cores
from servers import Servers, leave_network

HERE = Path(__file__).resolve().parent
OUTPUT = WORK / "output"
ON_FLINK = [f"--output={OUTPUT}/counts", "--parallelism=2", "--environment_cache_millis=10000"]

Contender = Callable[[Path], Command]


def millrace(program: str) -> Contender:
    return lambda folder: [BIN / program, f"--input={folder}/*", ON_FLINK[0], *flink_cluster.ON_FLINK]


def java(combines: bool) -> Contender:
    return lambda folder: flink_cluster.java_job("WordCount", folder, OUTPUT, "2", combines=combines)


def process_environment(name: str, script: str) -> list[str]:
    path = WORK / f"{name}-worker"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return ["--environment_type=PROCESS", "--environment_config=" + json.dumps({"command": str(path)})]


def go() -> Contender:
    folder = WORK / "go"
    folder.mkdir(exist_ok=True)
    shutil.copy(HERE / "wordcount.go", folder)
    sdk = "github.com/apache/beam/sdks/v2"
    (folder / "go.mod").write_text(f"module wordcount\ngo 1.26\nrequire {sdk} v{downloads.BEAM_GO_VERSION}\n")
    for output, package in (("wordcount", "."), ("boot", f"{sdk}/go/container")):
        measure(["go", "-C", folder, "build", "-mod=mod", "-o", output, package])
    boot = f'cd "$(mktemp -d)" && exec {shlex.quote(str(folder / "boot"))} --semi_persist_dir="$PWD" "$@"'
    flags = [f"--endpoint={JOB_ENDPOINT}", f"--worker_binary={folder}/wordcount", *process_environment("go", boot)]
    return lambda source: [folder / "wordcount", f"--input={source}/*", *flags, *ON_FLINK[:2]]


def python() -> Contender:
    program = [str(downloads.beam_python() / "python3"), str(HERE / "beam_wordcount.py")]
    flags = ["--runner=PortableRunner", f"--job_endpoint={JOB_ENDPOINT}", "--sdk_location=container", *ON_FLINK]
    flags += process_environment("python", f'exec {shlex.join(program)} "$@"')
    return lambda folder: [*program, f"--input={folder}/*", *flags]


def job_seconds(contender: Contender, folder: Path) -> float:
    """Exits unless its output is that of the embedded engine."""
    checksums = []
    embedded: Command = [BIN / "wordcount", f"--input={folder}/*", ON_FLINK[0]]
    for command in (embedded, contender(folder)):
        shutil.rmtree(OUTPUT, ignore_errors=True)
        flink_cluster.run_job(command)
        checksums.append(checksum_of_lines(OUTPUT))
    if checksums[0] != checksums[1]:
        sys.exit(f"the output of {contender(folder)[0]} is wrong: see {OUTPUT}")
    return flink_cluster.last_job_seconds()


def text(name: str, make: Callable[[], bytes]) -> Path:
    return cached(WORK / f"portable-{name}", lambda path: write_halves(path, make()))


def count_words(targets: Targets, rounds: int, sdks: dict[str, Contender]) -> None:
    whole = text("whole", lambda: dictionary_text() * COPIES)
    fast = {
        "Millrace": millrace("wordcount"),
        "Flink DataStream, Java": java(combines=False),
        "Java, combining before the shuffle": java(combines=True),
        "Millrace, shuffling every word": millrace("shuffled_wordcount"),
    }
    # The first round warms the cluster up, and is left out.
    runs = [[job_seconds(each, whole) for each in fast.values()] for _ in range(1 + rounds)][1:]
    times = dict(zip(fast, zip(*runs, strict=True), strict=True))
    seconds = {name: statistics.median(each) for name, each in times.items()}
    notes = {name: f"{min(each):.1f} to {max(each):.1f}" for name, each in times.items()}
    for name, contender in sdks.items():
        fixed = job_seconds(contender, text("tiny", lambda: b"to be\nor not\nto be\n"))
        part = job_seconds(contender, text("tenth", dictionary_text))
        seconds[name] = fixed + COPIES * (part - fixed)
        notes[name] = f"scaled from {fixed:.1f} for three lines and {part:.1f} for a tenth"

    ours = seconds["Millrace"]
    rows = [[name, f"{each:.1f}", notes[name], f"{each / ours:.1f}"] for name, each in seconds.items()]
    print_table(["400 MB on Flink", "Job seconds", "Runs", "Against the first"], rows)
    targets.at_least("Java's time over ours", seconds["Flink DataStream, Java"] / ours, 2)
    for name in sdks:
        targets.at_least(f"{name}'s time over ours", seconds[name] / ours, 10)


def main() -> None:
    parts = ["wordcount", "sdks", "nexmark", "parsing"]
    parser = argparse.ArgumentParser(prog="./dev bench portable", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--events", type=int, default=50_000_000, help="for each of Nexmark's queries")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="sdks adds rows to wordcount")
    args = parser.parse_args()
    use_two_cores()
    WORK.mkdir(parents=True, exist_ok=True)
    sdks = {"Beam Go": go(), "Beam Python": python()} if "sdks" in args.parts else {}
    dictionary_text()
    flink_cluster.java_jar()
    downloads.flink_job_server()
    parsing_step.fetch()
    leave_network()

    targets = Targets()
    if "parsing" in args.parts:
        parsing_step.compare_parsing(targets, args.rounds)
    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder)) as servers:
        start_flink(servers, slots=1, job_server=bool(sdks))
        if "wordcount" in args.parts or sdks:
            count_words(targets, args.rounds, sdks)
        if "nexmark" in args.parts:
            nexmark_streams.compare(targets, args.events, args.rounds)
    targets.report()


if __name__ == "__main__":
    main()
