"""What each step of state_job's stream holds, worked out from the job's input alone, as the lines of a dump."""

import collections
import datetime
import random
from typing import NamedTuple

HOUR = 3_600_000
HOT_KEY = "hot"


class Event(NamedTuple):
    time: int
    key: str
    id: int

    @property
    def value(self):
        return {"id": self.id, "text": f"event number {self.id}"}


def make_events(count):
    """Half are for one key, which comes to need pages. Each has a millisecond of its own."""
    dice = random.Random(1)
    keys = (HOT_KEY if dice.random() < 0.5 else f"key{dice.randrange(300)}" for _ in range(count))
    return [Event(number, key, number + 1) for number, key in enumerate(keys)]


def iso(milliseconds):
    time = datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=milliseconds)
    return time.isoformat(timespec="milliseconds") + "Z"


def window(start, end):
    return {"start": iso(start), "end": iso(end)}


def grouped(events, by):
    groups = collections.defaultdict(list)
    for event in events:
        groups[by(event)].append(event)
    return groups


def by_key(events):
    return grouped(events, lambda event: event.key).items()


def groups(events, watermark):
    for event in events:
        start = event.time // 1000 * 1000
        if start + 1000 > watermark:
            yield {"key": event.key, "window": window(start, start + 1000), "kind": "element", "value": event.value}


def open_window(key, start, end, events, nodes):
    place = {"key": key, "window": window(start, end)}
    progress = {"panes": 0, "panes_since_end": 0, "has_new_elements": True, "ended": False, "hold": iso(end - 1)}
    yield {**place, "kind": "trigger", **progress, "nodes": nodes}
    for event in events:
        yield {**place, "kind": "element", "value": event.value}


def panes(events, _watermark):
    for key, own in by_key(events):
        yield from open_window(key, 0, HOUR, own, [{"finished": False}, {"finished": False, "count": len(own)}])


def sessions(events, watermark):
    gap = 3
    for key, own in by_key(events):
        merged = []
        for event in own:
            if not merged or event.time >= merged[-1][-1].time + gap:
                merged.append([])
            merged[-1].append(event)
        for session in merged:
            if (end := session[-1].time + gap) > watermark:
                yield from open_window(key, session[0].time, end, session, [{"finished": False}])


def cells(events, _watermark):
    for key, own in by_key(events):

        def line(kind, name, key=key, **fields):
            return {"key": key, "kind": kind, "name": name, **fields}

        yield line("value", "last", value=own[-1].value)
        yield line("combining", "sum", value=sum(event.id for event in own))
        yield from (line("bag", "bag", value=event.value) for event in own)
        yield from (line("ordered list", "list", time=iso(event.time), value=event.id) for event in own)
        someday = "2200-01-01T00:00:00.000Z"
        yield line("processing timer", "someday", tag="", time=someday, output_time=iso(own[-1].time + 2 * HOUR))
        for slot, (*_, last) in sorted(grouped(own, lambda event: event.id * 7919 % 1009 - 500).items()):
            if last.id % 5 == 0:
                continue
            yield line("map", "map", map_key=slot, value=last.value["text"])
            yield line("map", "backwards", map_key={"number": slot}, value=last.id)
            yield line("set", "set", value=str(slot))
            times = {"time": iso(last.time + 2 * HOUR), "output_time": iso(last.time + HOUR)}
            yield line("event timer", "alarms", tag=str(slot), **times)


def latest(events, _watermark):
    for key, (*_, last) in by_key(events):
        if last.id % 3 != 0:
            yield {"key": key, "kind": "value", "name": "id", "value": last.id}


def windows(events, watermark):
    for start, own in grouped(events, lambda event: event.time // 4 * 4).items():
        yield from ({**line, "window": window(start, start + 4)} for line in latest(own, watermark))


def join(events, _watermark):
    for key, own in by_key(events):
        left, right = [event for event in own if event.id % 2 == 0], [event for event in own if event.id % 50 == 1]
        for side, values in {"left": left, "right": right}.items():
            name = f"{side} values" if left and right else f"{side} values with no partner"
            for event in values:
                yield {"key": key, "kind": "ordered list", "name": name, "time": iso(event.time), "value": event.value}


def waiting_for_pattern(events, watermark):
    for event in events:
        if event.time >= watermark:
            fields = {"name": "waiting events", "time": iso(event.time), "value": event.value}
            yield {"key": event.key, "kind": "ordered list", **fields}


def queued(events, _watermark):
    for event in events:
        pair = {"key": event.key, "value": event.value}
        yield {"kind": "queued", "window": window(0, HOUR), "time": iso(event.time), "value": pair}
