"""Random .proto files that fit event.h's struct, and messages for them."""

import datetime
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import events
from events import EPOCH, MICROSECOND
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from downloads import STORE

PROTOC = STORE.parent / "build" / "bin" / "protoc"
SIGNED_32, SIGNED_64 = ["int32", "sint32", "sfixed32"], ["int64", "sint64", "sfixed64"]


def compile_message(folder, path, name):
    """Returns the message's class."""
    command = [PROTOC, "--include_imports", "--descriptor_set_out=set.pb", path]
    compiled = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert compiled.returncode == 0, compiled.stderr
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((folder / "set.pb").read_bytes()).file:
        pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def same(value):
    return value


@dataclass
class Choice:
    """One type that a field may have. `narrow` makes a value fit it, and `store` gives that as a class takes it."""

    types: list
    narrow: Callable = same
    store: Callable = same
    can_be_absent: bool = False


def timestamp(time):
    seconds, rest = divmod(time - EPOCH, datetime.timedelta(seconds=1))
    return {"seconds": seconds, "nanos": rest // MICROSECOND * 1000}


def duration(microseconds):
    seconds = abs(microseconds) // 10**6 * (-1 if microseconds < 0 else 1)
    return {"seconds": seconds, "nanos": (microseconds - seconds * 10**6) * 1000}


def wrapped(value):
    return None if value is None else {"value": value}


def with_integer_keys(counts):
    return {int(key): count for key, count in counts.items()}


CHOICES = {
    "id": [Choice([*SIGNED_32, *SIGNED_64, "uint32", "fixed32"]), Choice(["string"], store=str)],
    "name": [Choice(["string"]), Choice(["bytes"], store=str.encode)],
    "note": [Choice(["string"], can_be_absent=True), Choice(["google.protobuf.StringValue"], store=wrapped)],
    "small_count": [Choice(SIGNED_32 + SIGNED_64), Choice(["google.protobuf.Int32Value"], store=wrapped)],
    "large_count": [Choice(["uint64", "fixed64"]), Choice(["uint32", "fixed32"], lambda count: count >> 32)],
    "ratio": [Choice(["double"])],
    "single": [Choice(["float"])],
    "flag": [Choice(["bool"])],
    "blob": [Choice(["bytes"])],
    "amount": [Choice(["string"], store=lambda amount: f"{amount:.4f}")],
    "day": [Choice(["string"], store=str)],
    "time": [Choice(["google.protobuf.Timestamp"], store=timestamp)],
    "took": [Choice(["int64"]), Choice(["google.protobuf.Duration"], lambda took: took - 43 * 10**9, duration)],
    "uuid": [Choice(["string"])],
    "color": [Choice(["Color", "string"])],
    "level": [Choice(SIGNED_32)],
    "tags": [Choice(["repeated string"])],
    "numbers": [Choice([f"repeated {each}" for each in SIGNED_64])],
    "counts": [
        Choice([f"map<string, {each}>" for each in SIGNED_64]),
        Choice([f"map<{each}, int64>" for each in SIGNED_32 + SIGNED_64], store=with_integer_keys),
    ],
    "places": [Choice(["map<string, geo.Place>"])],
    "home": [Choice(["geo.Place"])],
    "parts": [Choice(["repeated Part"])],
}
OTHERS = {
    "int32": -1,
    "fixed32": 1,
    "double": 0.5,
    "bytes": b"\xff\x00",
    "geo.Place": {"city": "x"},
    "repeated sint64": [-1, 2**40],
    "map<int32, string>": {1: "a"},
}
GEO = 'syntax = "proto3";\npackage geo;\nmessage Place { optional double height = 1; string city = 200; }\n'


class RandomProto:
    """One for reading lacks some of the struct's fields, and its messages have values in fields of their own."""

    def __init__(self, chance, for_writing):
        self.chance, self.syntax = chance, chance.choice(["proto2", "proto3"])
        self.numbers = chance.sample([*range(1, 40), 2047, 2048, 300_000, 2**29 - 1], 40)
        self.fields = {
            name: (events.respell(chance, name), chance.choice(choices))
            for name, choices in CHOICES.items()
            if for_writing or name not in events.MISSING or chance.random() < 0.8
        }
        lines = [
            self.declare(chance.choice(c.types), spelling, c.can_be_absent) for spelling, c in self.fields.values()
        ]
        types = {f"other{number}": kind for number, kind in enumerate(chance.sample(list(OTHERS), chance.randrange(5)))}
        lines += [self.declare(kind, name, True) for name, kind in types.items()]
        self.others = {} if for_writing else {name: OTHERS[kind] for name, kind in types.items()}
        lines.append(f"oneof payment {{ string card = {self.numbers.pop()}; sint64 account = {self.numbers.pop()}; }}")
        chance.shuffle(lines)
        label = "optional " if self.syntax == "proto2" else ""
        body = "\n  ".join(lines)
        self.text = f"""syntax = "{self.syntax}";
package shop;
import "geo.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
enum Color {{ RED = 0; GREEN = -5; BLUE = 300; }}
message Part {{ {label}int64 weight = 1; repeated Part parts = 2; }}
message Event {{
  {body}
}}
"""

    def declare(self, kind, name, can_be_absent):
        options = ""
        if kind.startswith("repeated") and kind.endswith("64") and self.chance.random() < 0.5:
            options = f" [packed = {'true' if self.syntax == 'proto2' else 'false'}]"
        if not kind.startswith(("repeated", "map")):
            labels = ["optional"] if self.syntax == "proto2" or can_be_absent else ["optional", "", ""]
            kind = f"{self.chance.choice(labels)} {kind}"
        return f"{kind} {name} = {self.numbers.pop()}{options};"

    def compile(self, folder):
        (folder / "geo.proto").write_text(GEO)
        (folder / "event.proto").write_text(self.text)
        self.kind = compile_message(folder, "event.proto", "shop.Event")
        return ["--schema=event.proto", "--message=Event", "--import=geo.proto"]

    def rows(self, count):
        """Returns events, and the same as messages."""
        wanted, stored = [], []
        for number in range(count):
            event = events.random_event(self.chance, number)
            fitted = {name: choice.narrow(event[name]) for name, (_, choice) in self.fields.items()}
            payment = {"card": event["card"], "account": event["account"]}
            wanted.append(events.MISSING | fitted | payment)
            values = {spelling: choice.store(fitted[name]) for name, (spelling, choice) in self.fields.items()}
            stored.append(self.kind(**values, **payment, **self.others))
        return wanted, stored
