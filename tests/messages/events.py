"""Random values of event.h's struct, and the job that converts them."""

import base64
import datetime
import decimal
import json
import shutil
import struct
import uuid
from pathlib import Path

import processes

JOB = Path(__file__).resolve().parents[2] / "build" / "release" / "bin" / "message_job"
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
MICROSECOND = datetime.timedelta(microseconds=1)
COLORS = ["RED", "GREEN", "BLUE"]
decimal.getcontext().prec = 60


def integer(chance, bits, signed=True):
    """Of any length, and often at an end of the range."""
    least, most = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return chance.choice([least, most, 0, *(chance.randint(least, most) >> chance.randrange(bits) for _ in range(7))])


def text(chance):
    return "".join(chance.choices('ab "\\\n\0é€😀', k=chance.choice([0, 1, 5, 14, 200])))


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


def several(chance, make):
    return [make() for _ in range(chance.choice([0, 1, 3]))]


def maybe(chance, value):
    return chance.choice([None, value])


def place(chance):
    return {"city": text(chance), "height": maybe(chance, chance.choice([0.0, chance.uniform(-400, 9000)]))}


def parts(chance, depth=3):
    return several(chance, lambda: {"weight": integer(chance, 64), "parts": parts(chance, depth - 1)}) if depth else []


def random_event(chance, number):
    """Its values fit every type that the random schemas give their fields, unless those change them."""
    pays_by_card = chance.random() < 0.5
    return {
        "id": number,
        "name": text(chance),
        "note": maybe(chance, text(chance)),
        "small_count": integer(chance, 32),
        "large_count": integer(chance, 64, signed=False),
        "ratio": chance.choice([0.0, 1e-300, chance.uniform(-1e9, 1e9)]),
        "single": single(chance.uniform(-1e9, 1e9)),
        "flag": chance.random() < 0.5,
        "blob": chance.randbytes(chance.choice([0, 3, 300])),
        "amount": decimal.Decimal(integer(chance, 100)).scaleb(-4),
        "day": datetime.date.fromordinal(chance.randint(1, datetime.date.max.toordinal())),
        "time": EPOCH + chance.randint(-(10**15), 4 * 10**15) * MICROSECOND,
        "took": chance.randrange(86_400_000_000),
        "uuid": str(uuid.UUID(int=chance.getrandbits(128))),
        "color": chance.choice(COLORS),
        "level": integer(chance, 32),
        "tags": several(chance, lambda: text(chance)),
        "numbers": several(chance, lambda: integer(chance, 64)),
        "counts": dict(several(chance, lambda: (str(integer(chance, 32)), integer(chance, 64)))),
        "places": dict(several(chance, lambda: (text(chance), place(chance)))),
        "home": maybe(chance, place(chance)),
        "card": maybe(chance, text(chance)) if pays_by_card else None,
        "account": None if pays_by_card else maybe(chance, integer(chance, 64)),
        "parts": parts(chance),
    }


# What a field is when the schema lacks it.
MISSING = {"note": None, "level": 7, "tags": [], "numbers": [], "counts": {}, "places": {}, "home": None, "parts": []}


def respell(chance, name):
    """In one of the ways that still match the struct's field."""
    return chance.choice([name, name, name.upper(), name.title().replace("_", "")])


def to_json(value):
    def spell(other):
        return base64.b64encode(other).decode() if isinstance(other, bytes) else str(other)

    return json.dumps(value, default=spell)


def from_json(line):
    event = json.loads(line)
    return event | {
        "single": single(event["single"]),
        "blob": base64.b64decode(event["blob"]),
        "amount": decimal.Decimal(event["amount"]),
        "day": datetime.date.fromisoformat(event["day"]),
        "time": datetime.datetime.fromisoformat(event["time"]),
    }


class ConversionTest(processes.ProcessTest):
    maxDiff = None

    def start(self, source, path, *flags, **variables):
        for folder in ("out", "failures"):
            shutil.rmtree(self.scratch / folder, ignore_errors=True)
        return self.process(JOB, f"--from={source}", f"--input={path}").start(*flags, **variables)

    def put(self, name, content):
        (self.scratch / name).write_text(content)
        return name

    def put_events(self, events):
        return self.put("events.jsonl", "".join(to_json(event) + "\n" for event in events))

    def put_messages(self, messages, header=None):
        envelopes = ({"offset": at, "value": message, "header": header} for at, message in enumerate(messages))
        return self.put("messages.jsonl", "".join(to_json(envelope) + "\n" for envelope in envelopes))

    def events(self):
        return sorted(map(from_json, self.published()), key=lambda event: event["id"])

    def messages(self):
        envelopes = sorted(map(json.loads, self.published()), key=lambda envelope: envelope["offset"])
        return [base64.b64decode(envelope["value"]) for envelope in envelopes]

    def failures(self):
        return sorted(self.published("failures"))

    def read(self, source, path, *flags):
        self.start(source, path, *flags).ends(0)
        self.assertEqual(self.failures(), [])
        return self.events()

    def decode(self, source, messages, *flags):
        return self.read(source, self.put_messages(messages), *flags)

    def encode(self, target, events, *flags):
        self.start("json", self.put_events(events), f"--to={target}", *flags).ends(0)
        self.assertEqual(self.failures(), [])
        return self.messages() if target != "file" else sorted(self.scratch.glob("out/*.avro"))
