"""The sink's KPL aggregates, as protobuf's own library reads them."""

import hashlib
import random

from google.protobuf import descriptor_pb2, message_factory

import consumers
from fake_kinesis import Refusal, aggregate

MAGIC = bytes.fromhex("f3899ac2")


def aggregated_record_class():
    Field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="kpl.proto", syntax="proto2")
    inner = file.message_type.add(name="Record").field
    inner.add(name="key_index", number=1, type=Field.TYPE_UINT64, label=Field.LABEL_REQUIRED)
    inner.add(name="hash_key_index", number=2, type=Field.TYPE_UINT64, label=Field.LABEL_OPTIONAL)
    inner.add(name="data", number=3, type=Field.TYPE_BYTES, label=Field.LABEL_REQUIRED)
    outer = file.message_type.add(name="AggregatedRecord").field
    outer.add(name="keys", number=1, type=Field.TYPE_STRING, label=Field.LABEL_REPEATED)
    outer.add(name="records", number=3, type=Field.TYPE_MESSAGE, type_name="Record", label=Field.LABEL_REPEATED)
    return message_factory.GetMessages([file])["AggregatedRecord"]


AggregatedRecord = aggregated_record_class()


def unpack(record):
    """Returns pairs of key and data."""
    if not record.data.startswith(MAGIC):
        return [(record.key, record.data)]
    body, digest = record.data[4:-16], record.data[-16:]
    message = AggregatedRecord.FromString(body)
    assert hashlib.md5(body).digest() == digest and message.IsInitialized()
    assert not any(each.HasField("hash_key_index") for each in message.records)
    return [(message.keys[each.key_index], each.data) for each in message.records]


class Aggregation(consumers.FakeTest):
    def setUp(self):
        super().setUp()
        self.create(1)
        self.copies = self.kinesis.create("copies", 2)
        self.copy = self.job("copy", "--output=copies", "--aggregate_records=true", checkpoints=False)

    def pairs(self):
        return [pair for record in self.copies.records() for pair in unpack(record)]

    def copied(self):
        return [data.decode() for _, data in self.pairs()]

    def aggregates(self):
        return [record for record in self.copies.records() if record.data.startswith(MAGIC)]

    def test_a_hot_key_needs_few_round_trips_but_only_on_request(self):
        trips = []
        for flag in ("false", "true"):
            self.assertEqual(self.aggregates(), [])
            self.put(1000, keys=1)
            self.finish(self.copy.start(f"--aggregate_records={flag}"), self.copied)
            trips.append(self.gateway.count("PutRecords") - sum(trips))
        print(f"round trips for 1,000 records of one key: {trips[0]} plain, {trips[1]} aggregated")
        self.assertEqual(trips[0], 1000)
        self.assertLess(trips[1], 50)

    def test_order_and_shards_hold_through_throttling_partial_failures_and_reshards(self):
        chance = random.Random(6)
        reshards = [lambda: self.copies.split(0), lambda: self.copies.merge(3, 1), lambda: self.copies.split(4)]
        self.kinesis.fails_to_put = lambda key: chance.random() < 0.2

        def disturb(call):
            if call.operation != "PutRecords":
                return
            # The call's aggregates were made before the reshard.
            if reshards and self.gateway.count("PutRecords") % 2 == 0:
                reshards.pop(0)()
            if chance.random() < 0.2:
                raise Refusal("ProvisionedThroughputExceededException")

        self.gateway.before = disturb
        self.put(4000, keys=40)
        self.finish(self.copy.start("--workers=3"), self.copied)
        self.assertEqual(reshards, [])
        self.assertLess(len(self.copies.records()), 2000)
        for shard in self.copies.shards:
            for key, data in (pair for record in shard.records for pair in unpack(record)):
                self.assertTrue(shard.first <= int.from_bytes(hashlib.md5(key.encode()).digest()) <= shard.last)
                self.assertTrue(data.startswith(f"{key}:".encode()))

    def test_sizes_from_nothing_to_the_streams_limit(self):
        chance, long_key = random.Random(7), "\N{GRINNING FACE}" * 256
        sizes = [0, 0, 1, 127, 128, 16_383, 16_384, 2**20 - 1024, 0, 2**18 - 1100, 10, *[30_000] * 20]
        sent = [(long_key, chance.randbytes(size)) for size in sizes]
        sent += [(f"k{number % 30}", chance.randbytes(100_000)) for number in range(60)]
        self.put_all(sent)
        self.until("every record", lambda: len(self.pairs()) >= len(sent), self.copy.start())
        by_key = lambda pairs: sorted(pairs, key=lambda pair: pair[0])  # noqa: E731
        self.assertTrue(by_key(self.pairs()) == by_key(sent))
        largest = max(len(record.key.encode()) + len(record.data) for record in self.aggregates())
        self.assertTrue(2**17 < largest <= 2**18, largest)

    def test_data_that_is_an_aggregate_already_is_not_wrapped_again(self):
        self.put(3, keys=1)
        inner = aggregate(self.numbered(4, keys=1))
        # The job's source unpacks the outer one.
        self.stream.put("k0", aggregate([("k0", inner)]))
        self.put(3, keys=1)
        self.finish(self.copy.start(), self.copied)

    def test_nothing_is_aggregated_unless_keys_are_known_to_choose_the_shard(self):
        def forbid_describing(call):
            if call.operation == "DescribeStreamSummary" and call.request["StreamName"] == "copies":
                raise Refusal("AccessDeniedException")

        self.put(50, keys=1)
        self.gateway.before = forbid_describing
        self.finish(self.copy.start(), self.copied)
        self.assertIn("not aggregated until DescribeStreamSummary works", self.copy.said())
        self.put(50, keys=1)
        self.gateway.heal()
        self.copies.distribution = "AUTO"
        self.finish(self.copy.start(), self.copied)
        self.assertIn("strategy is AUTO", self.copy.said())
        self.assertEqual(self.aggregates(), [])


if __name__ == "__main__":
    consumers.main()
