"""Reads a manifest of format version 1, so that tests can see what a fixture holds without asking Millrace."""

import io
from dataclasses import dataclass

ROLES = ["impulse", "queued", "waiting", "keyed"]
STATUSES = ["running", "draining", "drained", "finished"]


@dataclass
class Manifest:
    status: str
    held: set  # "ROLE NAME" for each step that has stored bytes.


class Reader(io.BytesIO):
    def varint(self):
        number, shift = 0, 0
        while True:
            (byte,) = self.read(1)
            number |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return number

    def text(self):
        return self.read(self.varint()).decode()

    def each(self, read_one):
        return [read_one() for _ in range(int.from_bytes(self.read(4)))]

    def schema(self):
        return self.text(), self.each(self.schema)

    def part_size(self):
        _key_group, _file, _offset, size, _checksum = (self.varint() for _ in range(5))
        return size

    def step(self):
        name, role, _signature = self.text(), ROLES[self.varint()], self.text()
        self.each(lambda: (self.text(), self.schema()))
        if self.varint():
            self.read(8)  # The watermark.
        size = sum(self.each(self.part_size))
        self.each(lambda: (self.varint(), self.read(8), self.varint()))  # The holds.
        return f"{role} {name}", size


def read_latest(folder):
    """Returns None for a later version, or for a job that had no checkpoints."""
    if not folder.exists():
        return None
    reader = Reader(max(folder.glob("manifest-*")).read_bytes())
    assert reader.read(8) == b"MILLRACE"
    if int.from_bytes(reader.read(4)) != 1:
        return None
    _id, _job, _generation, status = (reader.varint() for _ in range(4))
    steps = reader.each(reader.step)
    assert len(reader.read()) == 8, "only the checksum should be left"
    return Manifest(STATUSES[status], {step for step, size in steps if size > 0})
