"""What the tests of Kinesis share."""

import collections
import itertools
import threading

import local_aws
import processes
from clusters import BIN
from fake_fan_out import FanOutKinesis
from gateway import Gateway

PROGRAMS = {"tail": BIN / "core" / "kinesis_tail", "clicks": BIN / "core" / "kinesis_clicks"}
names = (f"app-{number}" for number in itertools.count())


class ConsumerTest(processes.ProcessTest):
    """Has dynalite for the whole class. A subclass sets `url` and has `put_all`."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.dynamodb_url = local_aws.start_dynalite(cls.servers)
        cls.dynamodb = local_aws.client("dynamodb", cls.dynamodb_url)

    def setUp(self):
        super().setUp()
        self.name = next(names)
        self.table_url = self.dynamodb_url
        self.sent = collections.Counter()

    def job(self, program, *flags, checkpoints=True):
        command = [
            *([PROGRAMS[program]] if program in PROGRAMS else [BIN / "kinesis_job", f"--trial={program}"]),
            *(f"--app_name={self.name}", f"--stream={self.name}", "--initial_position=trim_horizon"),
            *(f"--endpoint_url={self.url}", f"--dynamodb_endpoint_url={self.table_url}"),
            *("--poll_interval=100ms", "--failover_time=2s", "--batch_interval=100ms", "--checkpoint_interval=100ms"),
            *(["--output=out/x"] if program in ("tail", "windows", "own_times", "bounded") else []),
            *(["--checkpoint_dir=state"] if checkpoints else []),
            *flags,
        ]
        return self.process(*command)

    def numbered(self, count, keys=16):
        """Pairs of key and data. The data says the key, and how many came before it with that key."""
        records = []
        for _ in range(count):
            key = f"k{self.sent.total() % keys}"
            records.append((key, f"{key}:{self.sent[key]}"))
            self.sent[key] += 1
        return records

    def put(self, count, keys=16):
        self.put_all(self.numbered(count, keys))

    def keep_putting(self, count=20, seconds=0.02):
        """Returns a function that stops it."""
        done = threading.Event()

        def produce():
            while not done.wait(seconds):
                self.put(count)

        def stop():
            done.set()
            thread.join()

        thread = threading.Thread(target=produce)
        thread.start()
        self.addCleanup(stop)
        return stop

    def assert_once_in_order(self, lines):
        numbers = collections.defaultdict(list)
        for line in lines:
            key, _, number = line.partition("\t")[0].partition(":")
            numbers[key].append(int(number))
        self.assertEqual(sorted(numbers), sorted(self.sent))
        for key, count in self.sent.items():
            self.assertTrue(numbers[key] == list(range(count)), f"{key} had {count}, and came as {numbers[key]}")

    def finish(self, job, lines=None):
        """Waits for all that was put, stops the job, and checks what it committed."""
        lines = lines or self.published
        self.until("every record", lambda: len(lines()) >= self.sent.total(), job)
        job.stop()
        self.assert_once_in_order(lines())

    def rows(self):
        try:
            pages = list(self.dynamodb.get_paginator("scan").paginate(TableName=self.name, ConsistentRead=True))
        except self.dynamodb.exceptions.ResourceNotFoundException:
            return {}
        rows = [
            {name: next(iter(value.values())) for name, value in item.items()}
            for page in pages
            for item in page["Items"]
        ]
        return {row["leaseKey"]: row for row in rows}


class FakeTest(ConsumerTest):
    """With the fake Kinesis, and DynamoDB behind the same gateway."""

    def setUp(self):
        super().setUp()
        self.kinesis = FanOutKinesis()
        self.gateway = self.enterContext(Gateway(self.kinesis, self.dynamodb_url))
        self.url = self.table_url = self.gateway.url

    def create(self, shards):
        self.stream = self.kinesis.create(self.name, shards)

    def put_all(self, records):
        for key, data in records:
            self.stream.put(key, data)

    def await_calls(self, operation, more, *alive):
        enough = self.gateway.count(operation) + more
        self.until(operation, lambda: self.gateway.count(operation) >= enough, *alive)

    def replies(self, operation):
        return [call.reply for call in self.gateway.calls if call.operation == operation and call.reply]

    def pass_quiet_time(self, seconds, job):
        """Returns once the job has found that every open shard got nothing in that time."""
        with self.kinesis.lock:
            self.kinesis.ahead += seconds
            self.gateway.calls.clear()
        # A shard counts as read only up to the time of the last listing.
        self.await_calls("ListShards", 3, job)
        self.gateway.calls.clear()

        def caught_up():
            polls = [call for call in self.gateway.calls if call.operation == "GetRecords" and call.reply]
            return collections.Counter(call.shard for call in polls if call.reply["MillisBehindLatest"] == 0)

        shards = [shard.id for shard in self.stream.shards if not shard.closed_at]
        self.until("the end of each shard", lambda: all(caught_up()[shard] >= 3 for shard in shards), job)

    def assert_children_waited(self):
        ended = set()
        parents = {shard.id: set(shard.parents) for shard in self.stream.shards}
        for call in self.gateway.calls:
            if call.checkpoint == "SHARD_END" and call.reply:
                ended.add(call.shard)
            if call.operation in ("GetShardIterator", "SubscribeToShard"):
                self.assertLessEqual(parents[call.shard], ended)

    def assert_counts_by_window(self, job, time_of=lambda record: round(record.arrival * 1000)):
        """A late record would be missing, or in another window."""
        counts = collections.Counter((time_of(record) // 1000 * 1000, record.key) for record in self.stream.records())
        total = lambda: sum(int(line.split()[2]) for line in self.published())  # noqa: E731
        self.until("every window", lambda: total() >= counts.total(), job)
        self.assertCountEqual(self.published(), [f"{start} {key} {count}" for (start, key), count in counts.items()])


class FanOutTest(FakeTest):
    """Its jobs read by enhanced fan-out."""

    def job(self, program, *flags, checkpoints=True):
        return super().job(program, "--enhanced_fan_out=true", *flags, checkpoints=checkpoints)

    def subscriptions(self, shard=None):
        calls = [call for call in self.gateway.calls if call.operation == "SubscribeToShard"]
        return [call for call in calls if shard is None or call.shard == self.stream.shards[shard].id]

    def await_output(self, job):
        self.until("every record so far", lambda: len(self.published()) >= self.sent.total(), job)


def main(*needs):
    processes.main(local_aws.node_modules, *needs)
