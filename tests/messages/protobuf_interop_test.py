"""Protobuf messages against Python's protobuf, both ways."""

import itertools
import random

import events
from random_protos import RandomProto

import processes


class RandomProtos(events.ConversionTest):
    def for_random_protos(self, check, for_writing):
        for seed in range(24 * processes.SCALE):
            with self.subTest(seed=seed):
                made = RandomProto(random.Random(seed), for_writing)
                flags = made.compile(self.scratch)
                check(made, flags, *made.rows(30))

    def test_reads_what_python_writes(self):
        def check(_made, flags, wanted, stored):
            self.assertEqual(self.decode("protobuf", [each.SerializeToString() for each in stored], *flags), wanted)

        self.for_random_protos(check, for_writing=False)

    def test_python_reads_what_is_written(self):
        def check(made, flags, given, stored):
            messages = self.encode("protobuf", given, *flags)
            self.assertEqual([made.kind.FromString(each) for each in messages], stored)
            # So zeros are left out, and numbers are packed, just where Python does so.
            self.assertEqual([len(each) for each in messages], [each.ByteSize() for each in stored])

        self.for_random_protos(check, for_writing=True)

    def test_joined_messages_are_merged_as_python_merges_them(self):
        def check(made, flags, _wanted, stored):
            joined = [
                first.SerializeToString() + second.SerializeToString() for first, second in itertools.pairwise(stored)
            ]
            merged = [made.kind.FromString(each).SerializeToString() for each in joined]
            self.assertCountEqual(self.decode("protobuf", joined, *flags), self.decode("protobuf", merged, *flags))

        self.for_random_protos(check, for_writing=False)


if __name__ == "__main__":
    processes.main()
