"""Fetches other projects' programs, each once."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STORE = Path(os.environ.get("MILLRACE_ENVS", ROOT / ".envs")) / "downloads"

BEAM_VERSION = "2.77.0"
BEAM_GO_VERSION = "2.76.0"
FLINK_VERSION = "1.20.3"


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    # Tests run side by side, and two may want the same download.
    with path.with_name(path.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = path.with_name(path.name + ".partial")
            shutil.rmtree(partial, ignore_errors=True)
            make(partial)
            partial.rename(path)
    return path


def jars(name: str, *artifacts: str) -> str:
    """A class path with the artifacts, each GROUP:NAME:VERSION, and all that they depend on."""

    def copy(folder: Path) -> None:
        print(f"fetching {name}, once", file=sys.stderr)
        dependencies = "".join(
            "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>".format(
                *artifact.split(":")
            )
            for artifact in artifacts
        )
        folder.mkdir()
        (folder / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>millrace</groupId><artifactId>jars</artifactId>"
            f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=."]
        subprocess.run(["mvn", "--quiet", "--batch-mode", *goal], cwd=folder, check=True)

    return f"{cached(STORE / name, copy)}/*"


def flink() -> str:
    return jars(
        f"flink-cluster-{FLINK_VERSION}",
        f"org.apache.flink:flink-clients:{FLINK_VERSION}",
        f"org.apache.flink:flink-runtime-web:{FLINK_VERSION}",
        f"org.apache.flink:flink-connector-files:{FLINK_VERSION}",
        "org.slf4j:slf4j-simple:1.7.36",
    )


def flink_job_server() -> str:
    runner = f"org.apache.beam:beam-runners-flink-1.20:{BEAM_VERSION}"
    return jars(f"flink-job-server-{BEAM_VERSION}", runner, "org.slf4j:slf4j-simple:2.0.16")


def flink_jars() -> Path:
    """The folder for --flink_jars, which is built again whenever the launcher has changed."""
    project = ROOT / "src" / "beam" / "flink" / "launcher"
    sources = sorted(path for path in project.rglob("*") if path.is_file())
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]

    def build(folder: Path) -> None:
        print("building the launcher for Flink, once", file=sys.stderr)
        maven: list[str | Path] = ["mvn", "--quiet", "--batch-mode", "--file", project, f"-Dtarget={folder}", "package"]
        subprocess.run(maven, stdout=sys.stderr, check=True)

    return cached(STORE / f"flink-launcher-{version}", build) / "jars"


def spark_job_server() -> str:
    spark = [f"org.apache.spark:spark-{part}_2.12:3.5.0" for part in ("sql", "streaming")]
    return jars(f"spark-job-server-{BEAM_VERSION}", f"org.apache.beam:beam-runners-spark-3:{BEAM_VERSION}", *spark)


# Beam's Java worker needs jamm, but does not declare it.
JAVA_WORKER = [
    f"org.apache.beam:beam-sdks-java-harness:{BEAM_VERSION}",
    "com.github.jbellis:jamm:0.4.0",
    "org.slf4j:slf4j-simple:2.0.16",
]


def beam_java() -> str:
    """What a Java pipeline needs to run on a job server."""
    runner = f"org.apache.beam:beam-runners-portability-java:{BEAM_VERSION}"
    return jars(f"beam-java-{BEAM_VERSION}", runner, *JAVA_WORKER)


def beam_connectors() -> str:
    """Beam's JDBC and Iceberg, with the expansion service and the worker that they need."""
    parts = ("expansion-service", "managed", "io-jdbc", "io-iceberg")
    beam = [f"org.apache.beam:beam-sdks-java-{part}:{BEAM_VERSION}" for part in parts]
    others = ["org.postgresql:postgresql:42.7.4", "org.apache.hadoop:hadoop-client-runtime:3.3.5"]
    return jars(f"beam-connectors-{BEAM_VERSION}", *beam, *JAVA_WORKER, *others)


def prism() -> Path:
    def build(folder: Path) -> None:
        print("building Prism, once; it takes a few minutes", file=sys.stderr)
        package = f"github.com/apache/beam/sdks/v2/go/cmd/prism@v{BEAM_GO_VERSION}"
        subprocess.run(["go", "install", package], env={**os.environ, "GOBIN": str(folder)}, check=True)

    return cached(STORE / f"prism-{BEAM_GO_VERSION}", build) / "prism"


def virtual_environment(name: str, requirement: str) -> Path:
    """A folder whose python3 has that package."""

    def install(folder: Path) -> None:
        print(f"fetching {name}, once", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = ["-m", "pip", "install", "--quiet", "--no-compile", requirement]
        subprocess.run([folder / "bin" / "python3", *pip], check=True)

    return cached(STORE / name, install) / "bin"


def beam_python() -> Path:
    """A folder whose python3 has Beam's SDK."""
    return virtual_environment(f"beam-python-{BEAM_VERSION}", f"apache-beam[gcp]=={BEAM_VERSION}")


def pyiceberg() -> Path:
    """A folder whose python3 can read Iceberg tables."""
    return virtual_environment("pyiceberg-0.10.0", "pyiceberg[pyarrow]==0.10.0")
