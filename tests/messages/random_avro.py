"""Random Avro schemas that fit event.h's struct, and values for them."""

import decimal
import itertools
import uuid
from collections.abc import Callable
from dataclasses import dataclass

import events
from events import EPOCH, MICROSECOND, integer, several


def same(value):
    return value


@dataclass
class Choice:
    """One type that a field may have. `narrow` makes a value fit it, and `store` gives that as fastavro has it."""

    schema: object
    narrow: Callable = same
    store: Callable = same
    is_writable: bool = True


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def fixed(name, size, **more):
    return {"type": "fixed", "name": name, "size": size, **more}


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": each} for key, each in fields.items()]}


def array(items):
    return {"type": "array", "items": items}


def in_milliseconds(time):
    return time.replace(microsecond=time.microsecond // 1000 * 1000)


def time_of_day(microseconds):
    return (EPOCH + microseconds * MICROSECOND).time()


PLACE = record("geo.Place", height=["null", "double"], city="string")
PART = record("Part", weight="long", parts=array("Part"))
CHOICES = {
    "id": [Choice("long"), Choice("int"), Choice("string", store=str)],
    "name": [Choice("string"), Choice({"type": "string"}), Choice("bytes", store=str.encode)],
    "note": [Choice(["null", "string"]), Choice(["string", "null"]), Choice("string", lambda note: note or "")],
    "small_count": [Choice("int"), Choice("long"), Choice(["int", "long"]), Choice("double")],
    "large_count": [
        Choice("long", lambda count: count >> 1),
        Choice(logical("bytes", "decimal", precision=20), store=decimal.Decimal),
    ],
    "ratio": [
        Choice("double"),
        Choice("float", events.single, is_writable=False),
        Choice("long", lambda ratio: float(int(ratio)), int, is_writable=False),
    ],
    "single": [Choice("float")],
    "flag": [Choice("boolean")],
    "blob": [Choice("bytes"), Choice(fixed("Blob", 4), lambda blob: (blob + bytes(4))[:4])],
    "amount": [
        Choice(logical("bytes", "decimal", precision=38, scale=4)),
        Choice(logical("bytes", "decimal", precision=38, scale=7)),
        Choice(fixed("Amount", 20, logicalType="decimal", precision=45, scale=4)),
        Choice(fixed("Amount", 13, logicalType="decimal", precision=30, scale=4)),
    ],
    "day": [Choice(logical("int", "date")), Choice("string", store=str)],
    "time": [
        Choice(logical("long", "timestamp-micros")),
        Choice(logical("long", "timestamp-millis"), in_milliseconds),
        Choice(logical("long", "timestamp-nanos"), store=lambda time: (time - EPOCH) // MICROSECOND * 1000),
        Choice(logical("long", "local-timestamp-micros"), store=lambda time: time.replace(tzinfo=None)),
    ],
    "took": [
        Choice("long"),
        Choice(logical("long", "time-micros"), store=time_of_day),
        Choice(logical("int", "time-millis"), lambda took: took // 1000 * 1000, time_of_day),
        Choice(
            fixed("Took", 12, logicalType="duration"), lambda took: took // 50 * 1000, lambda took: took * MICROSECOND
        ),
    ],
    "uuid": [
        Choice(logical("string", "uuid"), store=uuid.UUID),
        Choice(fixed("Uuid", 16, logicalType="uuid"), store=uuid.UUID),
    ],
    "color": [
        Choice({"type": "enum", "name": "Color", "symbols": events.COLORS}),
        Choice({"type": "enum", "name": "Color", "namespace": "", "symbols": ["GREY", *reversed(events.COLORS)]}),
        Choice(logical("string", "unheard-of")),
    ],
    "level": [Choice("int"), Choice(["null", "long"])],
    "tags": [Choice(array("string")), Choice(["null", array(["null", "string"])])],
    "numbers": [Choice(array("long")), Choice(array(["int", "long"]))],
    "counts": [Choice({"type": "map", "values": "long"})],
    "places": [Choice({"type": "map", "values": PLACE})],
    "home": [Choice(["null", PLACE]), Choice([PLACE, "null"])],
    "card": [Choice(["null", "string"])],
    "account": [Choice(["null", "long"]), Choice(["string", "long", "null"])],
    "parts": [Choice(array(PART))],
}


def random_type(chance, names, for_default, depth=3):
    """Returns any type, for a field that the struct lacks, and a function that makes its values."""
    name = f"other.Type{next(names)}"
    scalars = [
        ("null", lambda: None),
        ("boolean", lambda: chance.random() < 0.5),
        ("int", lambda: integer(chance, 32)),
        ("long", lambda: integer(chance, 64)),
        ("float", lambda: 0.5),
        ("double", lambda: 0.1),
        ("bytes", lambda: chance.randbytes(chance.randrange(5))),
        ("string", lambda: events.text(chance)),
        (fixed(name, 3), lambda: chance.randbytes(3)),
        ({"type": "enum", "name": name, "symbols": ["A", "B"]}, lambda: chance.choice("AB")),
        (record(name), dict),
    ]
    if depth == 0 or chance.random() < 0.4:
        return chance.choice(scalars)
    (first, make_first), (second, make_second) = (random_type(chance, names, for_default, depth - 1) for _ in range(2))
    return chance.choice(
        [
            (array(first), lambda: several(chance, make_first)),
            (
                {"type": "map", "values": first},
                lambda: dict(several(chance, lambda: (events.text(chance), make_first()))),
            ),
            (record(name, a=first, b=second), lambda: {"a": make_first(), "b": make_second()}),
            # Most programs take a default only of a union's first branch.
            (["null", array(first)], lambda: None if for_default else events.maybe(chance, [make_first()])),
            ([array(first), "null"], lambda: [make_first()] if for_default else events.maybe(chance, [make_first()])),
        ]
    )


def define_once(schema, defined):
    """Replaces each later definition of the type Place by its name."""
    if schema is PLACE and defined:
        return PLACE["name"]
    if schema is PLACE:
        defined.append(True)
    elif isinstance(schema, list):
        return [define_once(branch, defined) for branch in schema]
    elif isinstance(schema, dict):
        return {key: define_once(value, defined) for key, value in schema.items()}
    return schema


def as_default(value):
    """Spells a value as a schema's default does."""
    if isinstance(value, list):
        return [as_default(item) for item in value]
    if isinstance(value, dict):
        return {key: as_default(item) for key, item in value.items()}
    return value.decode("latin-1") if isinstance(value, bytes) else value


class RandomSchema:
    """One for reading lacks some of the struct's fields. In one for writing, its own other fields have defaults."""

    def __init__(self, chance, for_writing):
        self.chance = chance
        self.fields = {
            name: (
                events.respell(chance, name),
                chance.choice([c for c in choices if c.is_writable or not for_writing]),
            )
            for name, choices in CHOICES.items()
            if for_writing or name not in events.MISSING or chance.random() < 0.8
        }
        members = [{"name": spelling, "type": choice.schema} for spelling, choice in self.fields.values()]
        for member in members:
            if not isinstance(member["type"], list) and chance.random() < 0.2:
                member["type"] = chance.sample(["null", member["type"]], 2)
        self.others, names = {}, itertools.count()
        for name in (f"other{number}" for number in range(chance.randrange(8))):
            schema, make = random_type(chance, names, for_writing)
            members.append({"name": name, "type": schema})
            if for_writing:
                constant = make()
                members[-1]["default"] = as_default(constant)
                make = lambda constant=constant: constant  # noqa: E731
            self.others[name] = make
        chance.shuffle(members)
        self.schema = define_once({"type": "record", "name": "Event", "namespace": "shop", "fields": members}, [])

    def rows(self, count):
        """Returns events, and the same as fastavro has them."""
        wanted, stored = [], []
        for number in range(count):
            event = events.random_event(self.chance, number)
            fitted = {name: choice.narrow(event[name]) for name, (_, choice) in self.fields.items()}
            wanted.append(events.MISSING | fitted)
            stored.append({spelling: choice.store(fitted[name]) for name, (spelling, choice) in self.fields.items()})
            stored[-1].update({name: make() for name, make in self.others.items()})
        return wanted, stored
