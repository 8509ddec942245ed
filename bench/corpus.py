"""The English text that word counts read: copies of the GCIDE dictionary, 40 MB each."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

from downloads import cached
from harness import WORK, measure

DICTIONARY = Path("usr/share/dictd/gcide.dict.dz")
COPIES = 10


def unpack_package(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if not shutil.which("apt-get") or subprocess.run(["apt-get", "download", "dict-gcide"], cwd=folder).returncode:
        sys.exit(f"this needs Debian's dict-gcide: install it, or put its file at {WORK / 'dict-gcide' / DICTIONARY}")
    measure(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder])


def dictionary_text() -> bytes:
    """Its three stray bytes are not UTF-8, which most programs refuse. Here they are U+FFFD, which is no letter."""
    root = Path("/") if ("/" / DICTIONARY).exists() else cached(WORK / "dict-gcide", unpack_package)
    return gzip.decompress((root / DICTIONARY).read_bytes()).decode(errors="replace").encode() + b"\n"


def text_file() -> Path:
    return cached(WORK / "gcide-utf8.txt", lambda path: path.write_bytes(dictionary_text() * COPIES))


def write_halves(folder: Path, text: bytes) -> None:
    """Flink reads a text file on one thread, so it gets one for each."""
    folder.mkdir()
    middle = text.index(b"\n", len(text) // 2) + 1
    (folder / "0.txt").write_bytes(text[:middle])
    (folder / "1.txt").write_bytes(text[middle:])


def checksum_of_lines(folder: Path) -> str:
    files = [path for path in folder.rglob("*") if path.is_file()]
    sort: list[str | Path] = ["sort", os.devnull, *files]
    with subprocess.Popen(sort, stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"}) as lines:
        return subprocess.run(["sha256sum"], stdin=lines.stdout, capture_output=True, text=True, check=True).stdout[:64]
