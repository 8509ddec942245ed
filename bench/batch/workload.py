"""Runs a job in any engine, on data that is made on first use.

DuckDB and Polars are only ever loaded by child processes, since a child's peak memory includes this process's own.
"""

import shutil
import sys
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from batch_jobs import Job
from tables import MACROS, TABLES

from downloads import cached
from harness import BIN, WORK, Command, Measurement, measure

FOLDER = WORK / "batch"
OURS = "Millrace"
PEERS = {"DuckDB": "duckdb_peer.py", "Polars": "polars_peer.py"}


def script(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, Path(__file__).with_name(name), *arguments]


def checksum(*recipe: object) -> str:
    return f"{zlib.crc32(repr(recipe).encode()):08x}"


def make_table(name: str, size: float, path: Path) -> None:
    print(f"making {name} at size {size:g}, once", file=sys.stderr)
    measure(script("make_table.py", name, str(size), path))


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in path.iterdir()) if path.is_dir() else path.stat().st_size


class Workload:
    """A job at one size. What is cached has a checksum of its SQL in its name, so a change of the SQL makes it anew."""

    def __init__(self, job: Job, size: float, scratch: Path) -> None:
        self.job = job
        self._scratch = scratch
        cache = FOLDER / f"size-{size:g}"
        # The engines see this folder, in which each of the job's tables is linked under its plain name.
        self._data = cache / "tables"
        self._data.mkdir(parents=True, exist_ok=True)
        files = [self._provide_table(name, size, cache) for name in job.tables]
        self.input_bytes = sum(map(size_on_disk, files))
        self._expected = cached(
            cache / f"{checksum(job.query, [file.name for file in files])}-result-{job.name}.parquet",
            lambda path: measure(script("results.py", "keep", job.name, self._data, path)),
        )

    def _provide_table(self, name: str, size: float, cache: Path) -> Path:
        version = checksum(MACROS, TABLES[name]) if name in TABLES else "tpch"
        file = cached(cache / f"{version}-{name}", lambda path: make_table(name, size, path))
        link, target = self._data / name, Path("..", file.name)
        if not link.is_symlink() or link.readlink() != target:
            link.unlink(missing_ok=True)
            link.symlink_to(target)
        return file

    def run(self, engine: str, *, check: bool, flags: Sequence[str] = ()) -> Measurement:
        """Exits if `check` is set and the output is not DuckDB's. The flags are for Millrace."""
        output = self._scratch / engine
        output.mkdir()
        if engine == OURS:
            paths = [f"--data={self._data}", f"--output={output}/part", f"--temp_location={self._scratch}"]
            run = measure([BIN / f"batch_{self.job.family}", f"--job={self.job.name}", *paths, *flags])
        else:
            run = measure(script(PEERS[engine], self.job.name, self._data, output))
            seconds, cpu_seconds = map(float, run.output.split())
            run = replace(run, seconds=seconds, cpu_seconds=cpu_seconds)
        if check:
            measure(script("results.py", "compare", self.job.name, self._expected, output))
        shutil.rmtree(output)
        return run
