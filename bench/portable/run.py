"""Word count on a Flink cluster: ours, Flink's own Java, and Beam's Go and Python SDKs, by Flink's job times."""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import downloads
from clusters import JAVA, JOB_ENDPOINT, REST_PORT, flink_says, start_flink
from corpus import COPIES, checksum_of_lines, dictionary_text, write_halves
from downloads import cached
from flink_peer import SOURCES
from harness import BIN, WORK, Command, Targets, measure, print_table, use_two_cores
from servers import Servers, leave_network

HERE = Path(__file__).resolve().parent
OUTPUT = WORK / "output"
ON_FLINK = [f"--output={OUTPUT}/counts", "--parallelism=2", "--environment_cache_millis=10000"]

Contender = Callable[[Path], Command]


def millrace(program: str) -> Contender:
    flags = ["--runner=flink", f"--job_endpoint={JOB_ENDPOINT}", "--environment_type=process", *ON_FLINK[:2]]
    return lambda folder: [BIN / program, f"--input={folder}/*", *flags]


def java() -> Contender:
    classes, jar = WORK / "cluster-classes", WORK / "cluster-wordcount.jar"
    sources = [SOURCES / "WordCount.java", SOURCES / "LocalFlink.java"]
    measure(["javac", "-proc:none", "-nowarn", "-cp", downloads.flink(), "-d", classes, *sources])
    measure(["jar", "--create", f"--file={jar}", "-C", classes, "."])
    return lambda folder: [
        *JAVA,
        "-cp",
        f"{jar}:{downloads.flink()}",
        "WordCount",
        folder,
        OUTPUT,
        "2",
        str(REST_PORT),
        jar,
    ]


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
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode != 0:
            sys.exit(f"{done.stderr[-5000:]}\n{command[0]} failed")
        checksums.append(checksum_of_lines(OUTPUT))
    if checksums[0] != checksums[1]:
        sys.exit(f"the output of {contender(folder)[0]} is wrong: see {OUTPUT}")
    return float(max(flink_says("jobs/overview")["jobs"], key=lambda job: job["start-time"])["duration"] / 1000)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench portable", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    use_two_cores()
    WORK.mkdir(parents=True, exist_ok=True)
    whole = cached(WORK / "portable-whole", lambda path: write_halves(path, dictionary_text() * COPIES))
    tenth = cached(WORK / "portable-tenth", lambda path: write_halves(path, dictionary_text()))
    tiny = cached(WORK / "portable-tiny", lambda path: write_halves(path, b"to be\nor not\nto be\n"))
    fast = {
        "Millrace": millrace("wordcount"),
        "Flink DataStream, Java": java(),
        "Millrace, shuffling every word": millrace("shuffled_wordcount"),
    }
    slow = {"Beam Go": go(), "Beam Python": python()}
    downloads.flink_job_server()
    leave_network()

    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder)) as servers:
        start_flink(servers)
        # The first round warms the cluster up, and is left out.
        runs = [[job_seconds(each, whole) for each in fast.values()] for _ in range(1 + rounds)][1:]
        times = dict(zip(fast, zip(*runs, strict=True), strict=True))
        seconds = {name: statistics.median(each) for name, each in times.items()}
        notes = {name: f"{min(each):.1f} to {max(each):.1f}" for name, each in times.items()}
        for name, contender in slow.items():
            fixed, part = job_seconds(contender, tiny), job_seconds(contender, tenth)
            seconds[name] = fixed + COPIES * (part - fixed)
            notes[name] = f"scaled from {fixed:.1f} for three lines and {part:.1f} for a tenth"

    ours = seconds["Millrace"]
    rows = [[name, f"{each:.1f}", notes[name], f"{each / ours:.1f}"] for name, each in seconds.items()]
    print_table(["400 MB on Flink", "Job seconds", "Runs", "Against the first"], rows)
    targets = Targets()
    targets.at_least("Java's time over ours", seconds["Flink DataStream, Java"] / ours, 1)
    for name in slow:
        targets.at_least(f"{name}'s time over ours", seconds[name] / ours, 10)
    targets.report()


if __name__ == "__main__":
    main()
