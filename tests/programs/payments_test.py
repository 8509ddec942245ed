"""examples/payments, killed again and again while its servers crash too, against an undisturbed run and a model."""

import collections
import json
import random
import tempfile
import time
from pathlib import Path

import psycopg

import local_shop
import local_stores
import processes
from downloads import ROOT
from local_postgres import PostgresServer
from local_shop import Event
from servers import Servers

KILLS = 20 * processes.SCALE
ORDERS_PER_KILL = 40
MINUTE = 60_000


def expected_output(events):
    """Returns the payments' rows, the totals and the alerts, by plain loops."""
    orders = {event.body["order_id"]: event for event in events if event.topic == "orders"}
    rows, totals, alerts = [], collections.Counter(), []
    declines = collections.defaultdict(list)
    for event in (event for event in events if event.topic == "payments"):
        order = orders.get(event.body["order_id"])
        if order is None or event.time_ms > order.time_ms + 10 * MINUTE:
            continue
        customer, cents, approved = order.body["customer"], event.body["cents"], event.body["approved"]
        rows.append((customer, order.body["order_id"], cents, approved, local_shop.risk_of(cents)))
        if not approved:
            declines[customer].append(event.time_ms)
            continue
        totals[customer] += cents
        if sum(time_ms >= event.time_ms - 5 * MINUTE for time_ms in declines[customer]) >= 3:
            alerts.append(rows[-1])
            declines[customer].clear()
    return sorted(rows), sorted(totals.items()), sorted(alerts)


class World:
    """The servers of one run, and what has been written to them."""

    def __init__(self, test):
        servers = test.enterContext(Servers(Path(test.enterContext(tempfile.TemporaryDirectory()))))
        self.broker, self.database = local_stores.KafkaBroker(servers), PostgresServer(servers)
        self.broker.start()
        self.database.start()
        local_shop.create_topics_and_tables(self.broker.address, self.database.url)
        self.till, self.reader = local_shop.Till(self.broker.address), local_shop.alert_reader(self.broker.address)
        test.addCleanup(self.reader.close)
        self.alerts, self.state = [], servers.folder / "state"
        self.job = test.process(
            ROOT / "build" / "release" / "bin" / "core" / "payments",
            *(f"--brokers={self.broker.address}", f"--database={self.database.url}"),
            *(f"--scorer={local_shop.start_scorer()}", f"--checkpoint_dir={self.state}", "--checkpoint_interval=50ms"),
        )

    def output(self):
        while records := self.reader.consume(1000, 0.05):
            self.alerts += [tuple(json.loads(record.value()).values()) for record in records if not record.error()]
        with psycopg.connect(self.database.url) as connection:
            rows, totals = (connection.execute(f"select * from {table}").fetchall() for table in ("payments", "totals"))
        return sorted(rows), sorted(totals), sorted(self.alerts)


class Payments(processes.ProcessTest):
    def finish(self, world, last_time_ms, expected):
        """Events that match nothing move every partition on, and the job must then write all that it owes."""
        for topic, body in [
            ("orders", {"order_id": -1, "customer": ""}),
            ("payments", {"order_id": -2, "cents": 0, "approved": True}),
        ]:
            world.till.put(
                [Event(last_time_ms + 30 * MINUTE + each, topic, body) for each in range(3 * local_shop.PARTITIONS)]
            )

        def has_all():
            rows, totals, alerts = world.output()
            return len(rows) >= len(expected[0]) and len(alerts) >= len(expected[2]) and totals == expected[1]

        world.job.start()
        self.until("whole output", has_all, world.job)
        world.job.stop()
        self.assertNotIn(PostgresServer.PASSWORD, world.job.said())
        return world.output()

    def disturb(self, world, rounds):
        chance = random.Random(7)
        restarts = {KILLS * part // 7: server for part, server in enumerate([world.database, world.broker] * 3, 1)}
        if processes.SCALE == 1:
            restarts = dict(list(restarts.items())[1:3])
        for number, events in enumerate(rounds):
            before = processes.latest_checkpoint(world.state)
            world.job.start(f"--workers={chance.randint(1, 4)}", f"--memory_limit={chance.choice(['8MiB', '256MiB'])}")
            world.till.put(events)
            # Most kills come around a checkpoint's commits, and the rest while the job starts.
            wanted = before + chance.choice([0, 2, 4, 6, 10])
            self.until(
                "checkpoint", lambda wanted=wanted: processes.latest_checkpoint(world.state) >= wanted, world.job
            )
            if server := restarts.get(number):
                server.kill()
                server.start()
            time.sleep(chance.random() * 0.06)
            world.job.kill()

    def test_kills_and_crashing_servers_change_nothing(self):
        shop = local_shop.Shop(seed=3, start_ms=int(time.time() - 3 * 86400) * 1000)
        rounds = [shop.next_events(ORDERS_PER_KILL) for _ in range(KILLS)]
        events = [event for each in rounds for event in each]
        expected = expected_output(events)
        self.assertGreater(len(expected[2]), KILLS)

        calm = World(self)
        calm.till.put(events)
        self.assertEqual(self.finish(calm, events[-1].time_ms, expected), expected)
        calm.broker.kill()

        disturbed = World(self)
        self.disturb(disturbed, rounds)
        written_meanwhile = len(disturbed.output()[0])
        self.assertGreater(written_meanwhile, len(expected[0]) / 4, "the kills must fall while the job writes")
        self.assertEqual(self.finish(disturbed, events[-1].time_ms, expected), expected)
        print(f"{KILLS} kills: {len(expected[0])} rows, {written_meanwhile} between kills; {len(expected[2])} alerts")

    def test_the_example_is_short(self):
        self.assertLess(len((ROOT / "examples" / "payments" / "payments.cpp").read_text().splitlines()), 100)


if __name__ == "__main__":
    processes.main(local_stores.kafka)
