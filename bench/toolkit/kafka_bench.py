"""The exactly-once Kafka sink against the plain one: the same job, with checkpoints, and a broker on the same cores."""

import statistics
import tempfile
from pathlib import Path

import confluent_kafka
import confluent_kafka.admin

import harness
import local_stores
from servers import Servers

RECORDS = 8_000_000
PARTITIONS = 4
ROUNDS = 3


def read_committed(brokers: str, topic: str) -> tuple[int, int]:
    """Returns the number of records, and a sum of their hashes that covers each one's partition, key and value."""
    consumer = confluent_kafka.Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "check",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.queue.backoff.ms": 10,
        }
    )
    consumer.assign([confluent_kafka.TopicPartition(topic, number, 0) for number in range(PARTITIONS)])
    count, digest = 0, 0
    ended: set[int | None] = set()
    while len(ended) < PARTITIONS:
        for record in consumer.consume(10_000, 0.1):
            if not (error := record.error()):
                count += 1
                digest += hash((record.partition(), record.key(), record.value()))
            elif error.name() == "_PARTITION_EOF":
                ended.add(record.partition())
            else:
                raise confluent_kafka.KafkaException(error)
    consumer.close()
    return count, digest


class Trials:
    """Gives each run a new topic and a new folder of checkpoints."""

    def __init__(self, brokers: str, folder: Path) -> None:
        self._brokers, self._folder, self._runs = brokers, folder, 0
        self._admin = confluent_kafka.admin.AdminClient({"bootstrap.servers": brokers, "log_level": 0})
        self._contents: set[tuple[int, int]] = set()

    def run(self, flags: list[str], *, compares: bool) -> harness.Measurement:
        self._runs += 1
        topic = f"run-{self._runs}"
        self._admin.create_topics([confluent_kafka.admin.NewTopic(topic, PARTITIONS)])[topic].result()
        place = [f"--brokers={self._brokers}", f"--topic={topic}", f"--checkpoint_dir={self._folder / topic}"]
        measured = harness.measure(
            [harness.BIN / "toolkit_kafka", *place, f"--count={RECORDS}", "--workers=2", "--log_level=warning", *flags]
        )
        if compares:
            self._contents.add(read_committed(self._brokers, topic))
            if [count for count, _ in self._contents] != [RECORDS]:
                raise SystemExit(f"the topic's contents are wrong after a run with {flags}: {self._contents}")
        self._admin.delete_topics([topic])[topic].result()
        return measured


def run(targets: harness.Targets) -> None:
    harness.WORK.mkdir(parents=True, exist_ok=True)
    rows = []
    with tempfile.TemporaryDirectory(dir=harness.WORK) as folder, Servers(Path(folder)) as servers:
        broker = local_stores.KafkaBroker(servers, {"log.segment.delete.delay.ms": 0})
        broker.start()
        trials = Trials(broker.address, Path(folder))
        for mode, flags in {"batch": [], "stream": ["--streams"]}.items():
            sinks = {"plain": flags, "exactly once": [*flags, "--exactly_once"]}
            # The runs whose topics are compared also warm the broker up. The timed ones take turns.
            for sink_flags in sinks.values():
                trials.run(sink_flags, compares=True)
            rounds = [{sink: trials.run(each, compares=False) for sink, each in sinks.items()} for _ in range(ROUNDS)]
            rates = {}
            for sink in sinks:
                runs = [each[sink] for each in rounds]
                rates[sink] = RECORDS / statistics.median(each.seconds for each in runs)
                cpu_seconds = statistics.median(each.cpu_seconds for each in runs)
                peak = max(each.peak_megabytes for each in runs)
                rows.append([mode, sink, f"{rates[sink]:,.0f}", f"{cpu_seconds:.2f}", f"{peak:.0f}"])
            share = rates["exactly once"] / rates["plain"]
            targets.at_least(f"Exactly-once Kafka sink's share of the plain one's rate, in a {mode}", share, 0.7)
    harness.print_table(["Job", "Kafka sink", "Records a second", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    harness.use_two_cores()
    results = harness.Targets()
    run(results)
    results.report()
