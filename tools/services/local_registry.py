"""Apicurio Registry on loopback, as a schema registry with Confluent's interface. It keeps its schemas in memory."""

import subprocess
import sys
import tarfile
from pathlib import Path

from downloads import STORE, cached
from servers import Servers, free_port, is_listening

VERSION = "2.3.1.Final"
NAME = f"apicurio-registry-app-{VERSION}"


def apicurio() -> Path:
    """Returns its jar, which it fetches once."""

    def unpack(folder: Path) -> None:
        print("fetching Apicurio Registry, once", file=sys.stderr)
        folder.mkdir()
        artifact = f"io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
        goal = ["dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", *goal], cwd=folder, check=True)
        archive = folder / f"{NAME}-all.tar.gz"
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        archive.unlink()

    return cached(STORE / NAME, unpack) / f"{NAME}-runner.jar"


def start_registry(servers: Servers) -> str:
    """Returns the URL for Confluent's clients."""
    port = free_port()
    settings = ["-XX:TieredStopAtLevel=1", "-Xmx512m", "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    servers.start("registry", ["java", *settings, "-jar", apicurio()])
    servers.wait_until("schema registry", lambda: is_listening(port))
    return f"http://127.0.0.1:{port}/apis/ccompat/v6"
