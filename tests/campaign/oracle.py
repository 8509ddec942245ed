"""Judges a job's output files against the lines that were written. It knows nothing of how the job ran."""

import collections
import csv
import io
import json
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet

# The outputs that must have every line that neither failed nor was late.
COMPLETE = ["archive", "grouped", "buffered", "timed"]


class Fault(Exception):
    """The job did something that it must not."""


@dataclass(frozen=True)
class Row:
    """An output's record of one line. What that output does not tell is None."""

    id: int
    amount: int | None = None
    note: str | None = None
    key: str | None = None
    window: tuple | None = None
    text: str | None = None


def row_of_text(text):
    return Row(int(text.split(",")[1]), text=text)


def row_of_description(text):
    start, end, key, number, amount, note = text.split(",")
    return Row(int(number), int(amount), note, key, (int(start), int(end)))


def row_of_fields(fields):
    return Row(int(fields["id"]), int(fields["cents" if "cents" in fields else "amount"]), fields.get("note") or "")


def parse_count(text):
    start, end, key, count = text.split(",")
    return ((int(start), int(end)), key), int(count)


def parse_archive(path, content):
    if path.suffix == ".parquet":
        return pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False).to_pylist()
    if path.suffix == ".csv":
        return list(csv.DictReader(io.StringIO(content.decode())))
    return [json.loads(text) for text in content.splitlines()]


PARSERS = {
    "failed": row_of_text,
    "late": row_of_text,
    "audit": row_of_text,
    "timed": row_of_text,
    "behind": row_of_text,
    "grouped": row_of_description,
    "buffered": row_of_description,
    "counts": parse_count,
}


class Output:
    """The files that have been published in a folder, as they were when first seen."""

    def __init__(self, folder):
        self.folder = folder
        self.contents = {}
        self.records = collections.defaultdict(list)

    def take_in_new_files(self):
        """Returns whether there were any."""
        before = len(self.contents)
        for folder, _, names in self.folder.walk():
            for path in (folder / name for name in names if not name.startswith(".")):
                if path not in self.contents:
                    self._take_in(path)
        return len(self.contents) > before

    def _take_in(self, path):
        content = self.contents[path] = path.read_bytes()
        name = path.relative_to(self.folder).parts[0]
        try:
            if name == "archive":
                self.records[name] += map(row_of_fields, parse_archive(path, content))
            else:
                self.records[name] += map(PARSERS[name], content.decode().splitlines())
        except (ValueError, LookupError, TypeError) as error:
            raise Fault(f"malformed output: {path.name} of {name} has {content[:200]}: {error}") from error

    def check_unchanged(self):
        """A stream never writes over or removes a file that it has published."""
        for path, content in self.contents.items():
            if not path.exists() or path.read_bytes() != content:
                raise Fault(f"destroyed output: {path.relative_to(self.folder)} was changed or removed")

    def remove(self, paths):
        """Removes the files, as an operator does with those of an abandoned run."""
        for path in paths:
            path.unlink()
        self.contents.clear()
        self.records.clear()
        self.take_in_new_files()

    def ids(self, name):
        """A line that came behind the watermark cannot go by time, and counts as timed once it is set aside."""
        names = [name, "behind"] if name == "timed" else [name]
        return collections.Counter(row.id for each in names for row in self.records[each])


def listed(lines):
    shown = [f"{line.text} of {line.host}" for line in lines[:4]]
    return "; ".join(shown) + (f"; and {len(lines) - 4} more" if len(lines) > 4 else "")


def find_missing(output, lines):
    """Describes the lines that some output should have and does not, or returns None."""
    failed, late = output.ids("failed"), output.ids("late")
    if missing := [line for line in lines if line.is_bad and line.id not in failed]:
        return f"failed lacks {listed(missing)}"
    on_time = [line for line in lines if not line.is_bad and line.id not in late]
    for name in [*COMPLETE, "audit"]:
        ids = output.ids(name)
        if missing := [line for line in on_time if line.id not in ids and (name != "audit" or line.is_audited)]:
            return f"{name} lacks {listed(missing)}"
    return None


def check_row(name, row, line, has_event_time):
    is_right = (
        row.text in (None, line.text)
        and row.amount in (None, line.amount)
        and row.key in (None, line.key)
        and (row.note in (None, f"n{line.id}") or (row.note == "" and not line.keeps_note))
        and (row.window is None or not has_event_time or row.window[0] <= line.time < row.window[1])
    )
    if not is_right:
        raise Fault(f"wrong value: {name} has {row} for {listed([line])}")


def check_nothing_wrong(output, lines, has_event_time):
    """This holds at every moment, even while the job has more to publish."""
    by_id = {line.id: line for line in lines}
    late = output.ids("late")
    for name in ["failed", "late", *COMPLETE, "audit"]:
        for row in output.records[name]:
            if row.id not in by_id:
                raise Fault(f"wrong value: {name} has {row}, which is no input")
            check_row(name, row, by_id[row.id], has_event_time)
        ids = output.ids(name)
        present = [by_id[number] for number in ids]
        if doubled := [line for line in present if ids[line.id] > 1 or (name != "late" and line.id in late)]:
            raise Fault(f"doubled: {name} repeats {listed(doubled)}")
        if misplaced := [line for line in present if line.is_bad != (name == "failed")]:
            raise Fault(f"misplaced: {name} has {listed(misplaced)}")
    if in_order := [by_id[number] for number in late + output.ids("behind") if not by_id[number].may_be_late]:
        raise Fault(f"late though in order: {listed(in_order)}")


def check_exact(output, lines, has_event_time):
    """This holds once the job has finished or drained."""
    check_nothing_wrong(output, lines, has_event_time)
    if missing := find_missing(output, lines):
        raise Fault(f"lost: {missing}")
    counts = collections.Counter()
    for group, count in output.records["counts"]:
        counts[group] += count
    expected = collections.Counter((row.window, row.key) for row in output.records["grouped"])
    if counts != expected:
        raise Fault(f"wrong counts: {dict(counts - expected)} too many, and {dict(expected - counts)} too few")
