"""What examples/payments needs around it: topics, tables, a scoring service, and a shop that makes up events."""

import http.server
import json
import random
import threading
from dataclasses import dataclass
from typing import Any

import confluent_kafka
import confluent_kafka.admin
import psycopg

PARTITIONS = 2
CUSTOMERS = ["ada", "barbara", "donald", "edsger", "frances", "grace", "john", "tony"]
ORDER_EVERY_MS = 10_000
TABLES = """
    create table payments (customer text, order_id bigint, cents bigint, approved boolean, risk integer);
    create table totals (customer text primary key, cents bigint)
"""


@dataclass(frozen=True)
class Event:
    time_ms: int
    topic: str
    body: dict[str, Any]


class Shop:
    """Its clock moves only as orders are made. Some are never paid, some too late, and some after several tries."""

    def __init__(self, seed: int, start_ms: int) -> None:
        self._chance, self._now_ms, self._orders = random.Random(seed), start_ms, 0
        self._to_come: list[Event] = []
        self._times_taken: set[int] = set()

    def next_events(self, orders: int) -> list[Event]:
        """Returns them in time order. No two payments have one time, so their order is never a matter of chance."""
        for _ in range(orders):
            self._orders += 1
            self._now_ms += ORDER_EVERY_MS
            order = {"order_id": self._orders, "customer": self._chance.choice(CUSTOMERS)}
            self._to_come.append(Event(self._now_ms, "orders", order))
            self._plan_payments()
        due = [event for event in self._to_come if event.time_ms <= self._now_ms]
        self._to_come = [event for event in self._to_come if event.time_ms > self._now_ms]
        self._times_taken -= {event.time_ms for event in due}
        return sorted(due, key=lambda event: event.time_ms)

    def _plan_payments(self) -> None:
        cents, time_ms = self._chance.randint(100, 20_000), self._now_ms + self._chance.randint(1, 11 * 60_000)
        declined = self._chance.choice([0, 0, 0, 0, 1, 3])
        for approved in [False] * declined + [True] * (self._chance.random() < 0.9):
            while time_ms in self._times_taken:
                time_ms += 1
            self._times_taken.add(time_ms)
            payment = {"order_id": self._orders, "cents": cents, "approved": approved}
            self._to_come.append(Event(time_ms, "payments", payment))
            time_ms += self._chance.randint(1, 40_000)


def risk_of(cents: int) -> int:
    return cents * 7 % 100


class _Scorer(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        payment = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = str(risk_of(payment["cents"])).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


class _ScoringServer(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_: Any) -> None:
        """A job that is killed leaves its calls unfinished, which is no news."""


def start_scorer() -> str:
    """Returns its URL. It ends with this process."""
    server = _ScoringServer(("127.0.0.1", 0), _Scorer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/score"


def create_topics_and_tables(brokers: str, database: str) -> None:
    admin = confluent_kafka.admin.AdminClient({"bootstrap.servers": brokers, "log_level": 0})
    topics = [confluent_kafka.admin.NewTopic(name, PARTITIONS) for name in ("orders", "payments", "alerts")]
    for created in admin.create_topics(topics).values():
        created.result()
    with psycopg.connect(database) as connection:
        connection.execute(TABLES)


class Till:
    """Puts the shop's events on their topics, dealing each topic's to its partitions in turn."""

    def __init__(self, brokers: str) -> None:
        self._producer = confluent_kafka.Producer(
            {"bootstrap.servers": brokers, "enable.idempotence": True, "log_level": 0}
        )
        self._counts = {"orders": 0, "payments": 0}

    def put(self, events: list[Event]) -> None:
        for event in events:
            self._counts[event.topic] += 1
            partition = self._counts[event.topic] % PARTITIONS
            self._producer.produce(event.topic, json.dumps(event.body), partition=partition, timestamp=event.time_ms)
        self._producer.flush()


def alert_reader(brokers: str) -> Any:
    """Returns a consumer of the alerts that have been committed."""
    settings = {"group.id": "alerts", "isolation.level": "read_committed", "enable.auto.commit": False, "log_level": 0}
    consumer = confluent_kafka.Consumer({"bootstrap.servers": brokers, **settings})
    consumer.assign([confluent_kafka.TopicPartition("alerts", partition, 0) for partition in range(PARTITIONS)])
    return consumer
