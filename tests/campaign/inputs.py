"""The lines that the campaign feeds its jobs, and the hosts that write and rotate them."""

import gzip
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

MAX_OUT_OF_ORDER = 2000  # As in operator_job.cpp. All times here are in milliseconds.


@dataclass
class Line:
    """An input, with what the oracle may demand of it."""

    id: int
    time: int
    host: str
    is_bad: bool = False
    is_far_ahead: bool = False
    may_be_late: bool = False
    keeps_note: bool = True  # No deploy since it was written has lacked that field.
    is_audited: bool = False  # No deploy since it was written has lacked that branch.

    @property
    def key(self):
        return f"k{self.id % 3}"

    @property
    def amount(self):
        return 100_000 + 7 * self.id

    @property
    def text(self):
        return f"{self.time},{self.id},{self.key},{'unknown' if self.is_bad else self.amount}"


@dataclass
class LogFile:
    path: Path
    ids: set = field(default_factory=set)  # Of the lines that have any bytes in it.
    earlier_ids: set = field(default_factory=set)  # Of those that it had before it was truncated.


class Host:
    """A process that appends to its log, and logrotate beside it. The log is one partition of the stream."""

    def __init__(self, folder, name, time):
        self.name = name
        self.time = time  # The latest of its lines, other than those that are far ahead.
        self.last_was_in_order = True
        self.log = LogFile(folder / f"{name}.log")
        self.log.path.touch()
        self.rotated = []  # The newest first.
        self.open_log = self.log  # After a rename, the process goes on in the rotated file until it reopens its log.
        self.unwritten = b""  # The rest of a line at which the process has paused.
        self.paused_at = None

        # A job that finds this log may have passed any time before this. It is None while no job can find it.
        self.joined_at = None

    def write(self, lines, pause_after=None):
        """With `pause_after`, it writes only that share of the last line."""
        self.finish_line()
        data = b"".join(f"{line.text}\n".encode() for line in lines)
        if pause_after is not None:
            last = len(lines[-1].text) + 1
            left = max(1, int((last - 1) * (1 - pause_after)))
            data, self.unwritten, self.paused_at = data[:-left], data[-left:], lines[-1]
        self._append(data, lines)

    def finish_line(self):
        if self.unwritten:
            self._append(self.unwritten, [self.paused_at])
            self.unwritten = b""

    def _append(self, data, lines):
        with self.open_log.path.open("ab") as file:
            file.write(data)
        self.open_log.ids.update(line.id for line in lines)

    def reopen(self):
        if self.open_log is not self.log:
            self.finish_line()
            self.open_log = self.log

    def rotate_by_renaming(self, compresses):
        self._make_way(compresses)
        path = self.log.path
        self.log.path = path.rename(self._rotated_path(1))
        self.rotated.insert(0, self.log)
        self.log = LogFile(path)
        path.touch()

    def rotate_by_copying(self, compresses):
        self._make_way(compresses)
        copy = LogFile(shutil.copyfile(self.log.path, self._rotated_path(1)), self.log.ids)
        self.rotated.insert(0, copy)
        os.truncate(self.log.path, 0)
        self.log.earlier_ids |= self.log.ids
        self.log.ids = set()

    def replace_log(self, lines):
        draft = self.log.path.with_name(".draft")
        draft.write_text("".join(f"{line.text}\n" for line in lines))
        draft.rename(self.log.path)
        self.log = self.open_log = LogFile(self.log.path, {line.id for line in lines})

    def remove_oldest(self):
        self.rotated.pop().path.unlink()

    def _rotated_path(self, number, suffix=""):
        return self.log.path.with_name(f"{self.name}.log.{number}{suffix}")

    def _make_way(self, compresses):
        """Gives each rotated file the next number, and perhaps compresses the one that was the newest."""
        self.reopen()
        for number, file in reversed(list(enumerate(self.rotated, start=2))):
            file.path = file.path.rename(self._rotated_path(number, ".gz" if file.path.suffix == ".gz" else ""))
        if compresses and self.rotated:
            plain, packed = self.rotated[0].path, self._rotated_path(2, ".gz")
            packed.write_bytes(gzip.compress(plain.read_bytes()))
            shutil.copystat(plain, packed)
            plain.unlink()
            self.rotated[0].path = packed
