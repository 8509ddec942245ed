"""A Kinesis with a clock that can be moved, and with the limits and habits that the local servers lack."""

import base64
import bisect
import hashlib
import itertools
import json
import math
import threading
import time
from dataclasses import dataclass, field

ITERATOR_SECONDS = 300


class Refusal(Exception):
    def __init__(self, name, message="", status=400):
        super().__init__(message)
        self.name, self.status = name, status


@dataclass
class Stored:
    number: int
    arrival: float
    key: str
    data: bytes


@dataclass
class Shard:
    id: str
    first: int
    last: int
    parents: list
    opened_at: float
    closed_at: float | None = None
    records: list = field(default_factory=list)


class Stream:
    def __init__(self, service, name, shards):
        self.service, self.name, self.created = service, name, round(service.now(), 3)
        self.arn = f"arn:aws:kinesis:{service.region}:123456789012:stream/{name}"
        self.status, self.most_record_kib = "ACTIVE", 1024
        self.distribution = "USER_PARTITION_KEY"
        self.first_number = next(service.numbers)
        self.shards = []
        for index in range(shards):
            self._add(2**128 * index // shards, 2**128 * (index + 1) // shards - 1, [])

    def _add(self, first, last, parents):
        name = f"shardId-{len(self.shards):012}"
        self.shards.append(Shard(name, first, last, [each.id for each in parents], self.service.now()))
        for parent in parents:
            parent.closed_at = self.service.now()

    def put(self, key, data, shard=None):
        with self.service.lock:
            hashed = int.from_bytes(hashlib.md5(key.encode()).digest())
            open_shards = (each for each in self.shards if each.closed_at is None)
            into = (
                next(each for each in open_shards if each.first <= hashed <= each.last)
                if shard is None
                else self.shards[shard]
            )
            data = data.encode() if isinstance(data, str) else data
            into.records.append(Stored(next(self.service.numbers), round(self.service.now(), 3), key, data))
            return into.records[-1]

    def split(self, index):
        with self.service.lock:
            parent = self.shards[index]
            middle = (parent.first + parent.last) // 2
            self._add(parent.first, middle, [parent])
            self._add(middle + 1, parent.last, [parent])

    def merge(self, left, right):
        with self.service.lock:
            self._add(self.shards[left].first, self.shards[right].last, [self.shards[left], self.shards[right]])

    def records(self):
        return sorted((record for shard in self.shards for record in shard.records), key=lambda record: record.number)

    def horizon(self):
        return self.service.now() - 24 * 3600

    def listed(self):
        return [shard for shard in self.shards if shard.closed_at is None or shard.closed_at > self.horizon()]

    def shard(self, name):
        index = int(name.rpartition("-")[2])
        if index >= len(self.shards) or (self.shards[index].closed_at or self.service.now()) <= self.horizon():
            raise Refusal("ResourceNotFoundException", f"Shard {name} does not exist")
        return self.shards[index]


class FakeKinesis:
    def __init__(self):
        self.lock = threading.RLock()
        self.ahead = 0.0
        self.numbers = itertools.count(49 * 10**54, 7919)
        self.streams = {}
        self.most_records = {}  # In a reply, by shard. With 0, replies are empty though there is a backlog.
        self.longest_stretch = 2 * 3600  # The seconds without a record that one call gets through.
        self.region = "us-east-1"
        self.fails_to_put = lambda key: False

    def now(self):
        return time.time() + self.ahead

    def create(self, name, shards):
        self.streams[name] = Stream(self, name, shards)
        return self.streams[name]

    def answer(self, operation, request):
        with self.lock:
            return getattr(self, operation)(request)

    def _stream(self, request, must_be_active=True):
        name = request.get("StreamName") or request["StreamARN"].rpartition("/")[2]
        if name not in self.streams or (must_be_active and self.streams[name].status == "CREATING"):
            raise Refusal("ResourceNotFoundException", f"Stream {name} not found")
        return self.streams[name]

    def DescribeStreamSummary(self, request):
        stream = self._stream(request, must_be_active=False)
        summary = {"StreamARN": stream.arn, "StreamStatus": stream.status, "RetentionPeriodHours": 24}
        summary["MaxRecordSizeInKiB"] = stream.most_record_kib
        summary["RecordDistributionStrategy"] = stream.distribution
        return {"StreamDescriptionSummary": {**summary, "StreamCreationTimestamp": stream.created}}

    def ListShards(self, request):
        if "NextToken" in request and set(request) - {"NextToken", "MaxResults"}:
            raise Refusal("InvalidArgumentException", "NextToken comes alone")
        if "NextToken" in request:
            name, start, since = json.loads(request["NextToken"])
        else:
            wanted = request.get("ShardFilter", {"Type": "FROM_TRIM_HORIZON"})
            times = {"FROM_TRIM_HORIZON": -math.inf, "AT_LATEST": math.inf, "FROM_TIMESTAMP": wanted.get("Timestamp")}
            name, start, since = self._stream(request).name, 0, times[wanted["Type"]]
        shards = [each for each in self._stream({"StreamName": name}).listed() if (each.closed_at or math.inf) >= since]
        end = start + min(request.get("MaxResults", 1000), 1000)
        page = [
            {
                "ShardId": shard.id,
                **dict(zip(["ParentShardId", "AdjacentParentShardId"], shard.parents, strict=False)),
                "HashKeyRange": {"StartingHashKey": str(shard.first), "EndingHashKey": str(shard.last)},
                "SequenceNumberRange": {
                    "StartingSequenceNumber": "1",
                    **({"EndingSequenceNumber": "2"} if shard.closed_at else {}),
                },
            }
            for shard in shards[start:end]
        ]
        return {"Shards": page, **({"NextToken": json.dumps([name, end, since])} if end < len(shards) else {})}

    def _iterator(self, stream, shard, index, reached):
        return json.dumps([stream.name, stream.created, shard.id, index, reached, self.now()])

    def GetShardIterator(self, request):
        stream = self._stream(request)
        shard = stream.shard(request["ShardId"])
        index, reached = 0, shard.opened_at
        match request["ShardIteratorType"]:
            case "AT_TIMESTAMP":
                if request["Timestamp"] > self.now():
                    raise Refusal("InvalidArgumentException", "The timestamp is in the future")
                index = bisect.bisect_left(shard.records, request["Timestamp"], key=lambda record: record.arrival)
                reached = max(reached, request["Timestamp"])
            case "AT_SEQUENCE_NUMBER":
                number = int(request["StartingSequenceNumber"])
                index = bisect.bisect_left(shard.records, number, key=lambda record: record.number)
                if index == len(shard.records) or shard.records[index].number != number:
                    raise Refusal("InvalidArgumentException", "The sequence number did not come from this stream")
                reached = shard.records[index].arrival
            case kind:
                assert kind == "TRIM_HORIZON", kind
        return {"ShardIterator": self._iterator(stream, shard, index, reached)}

    def GetRecords(self, request):
        name, created, shard_id, index, reached, issued = json.loads(request["ShardIterator"])
        stream = self._stream({"StreamName": name})
        if created != stream.created:
            raise Refusal("ResourceNotFoundException", "No such shard")
        if self.now() - issued > ITERATOR_SECONDS:
            raise Refusal("ExpiredIteratorException", "Iterator expired")
        assert 1 <= request["Limit"] <= 10_000
        shard = stream.shard(shard_id)
        index = max(index, bisect.bisect_left(shard.records, stream.horizon(), key=lambda record: record.arrival))
        records = shard.records[index : index + min(request["Limit"], self.most_records.get(shard_id, 10_000))]
        reached, tip = max(reached, stream.horizon()), shard.closed_at or self.now()
        records = list(self._until_a_silence(records, reached))
        index += len(records)
        next_event = shard.records[index].arrival if index < len(shard.records) else tip
        if records:
            reached = records[-1].arrival
        if not records or next_event - reached <= self.longest_stretch:
            reached = min(next_event, reached + self.longest_stretch)
        is_at_end = index == len(shard.records) and reached >= tip
        if is_at_end and shard.closed_at:
            children = [each for each in stream.shards if shard.id in each.parents]
            way_on = {"ChildShards": [{"ShardId": each.id, "ParentShards": each.parents} for each in children]}
        else:
            way_on = {"NextShardIterator": self._iterator(stream, shard, index, reached)}
        return {
            "Records": [
                {
                    "SequenceNumber": str(record.number),
                    "ApproximateArrivalTimestamp": record.arrival,
                    "PartitionKey": record.key,
                    "Data": base64.b64encode(record.data).decode(),
                }
                for record in records
            ],
            "MillisBehindLatest": 0 if is_at_end else 1 + int(1000 * max(self.now() - reached, 0)),
            **way_on,
        }

    def _until_a_silence(self, records, reached):
        for record in records:
            if record.arrival - reached > self.longest_stretch:
                return
            reached = record.arrival
            yield record

    def PutRecords(self, request):
        stream = self._stream(request)
        entries = [(entry["PartitionKey"], base64.b64decode(entry["Data"])) for entry in request["Records"]]
        if len(entries) > 500 or sum(len(key) + len(data) for key, data in entries) > 5 * 2**20:
            raise Refusal("ValidationException", "Too much in one call")
        if any(len(key) + len(data) > 1024 * stream.most_record_kib for key, data in entries):
            limit = f"Member must have length less than or equal to {1024 * stream.most_record_kib}"
            raise Refusal("ValidationException", limit)
        throttled = {"ErrorCode": "ProvisionedThroughputExceededException", "ErrorMessage": "Rate exceeded"}
        results = [
            throttled if self.fails_to_put(key) else {"SequenceNumber": str(stream.put(key, data).number)}
            for key, data in entries
        ]
        return {"FailedRecordCount": results.count(throttled), "Records": results}


def aggregate(records):
    """KPL's format, for pairs of key and data."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def sized(tag, content):
        return varint(tag << 3 | 2) + varint(len(content)) + content

    records = [(key, data.encode() if isinstance(data, str) else data) for key, data in records]
    keys = sorted({key for key, _ in records})
    message = b"".join(sized(1, key.encode()) for key in keys)
    message += b"".join(sized(3, b"\x08" + varint(keys.index(key)) + sized(3, data)) for key, data in records)
    return b"\xf3\x89\x9a\xc2" + message + hashlib.md5(message).digest()
