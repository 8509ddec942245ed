"""Runs examples/payments against a local broker, database and scoring service, and shows what it writes."""

import os
import sys
import tempfile
import time
from pathlib import Path

import psycopg

import local_shop
from demo_job import run_and_feed, seconds_to_run
from downloads import ROOT
from local_postgres import PostgresServer
from local_stores import KafkaBroker
from servers import Servers


def main() -> None:
    seconds = seconds_to_run("payments", __doc__)
    with tempfile.TemporaryDirectory(prefix="millrace-demo-") as folder, Servers(Path(folder)) as servers:
        print("Starting Kafka and PostgreSQL", file=sys.stderr)
        broker, database = KafkaBroker(servers), PostgresServer(servers)
        broker.start()
        database.start()
        local_shop.create_topics_and_tables(broker.address, database.url)
        # The shop's clock runs sixty times too fast, and a time ahead of the real one would not move the watermark.
        shop = local_shop.Shop(seed=1, start_ms=int(time.time() - 6 * 86400) * 1000)
        till, alerts = local_shop.Till(broker.address), local_shop.alert_reader(broker.address)
        shown: list[tuple[str, int]] = []

        def feed() -> None:
            till.put(shop.next_events(orders=3))
            for alert in alerts.consume(100, 0):
                if not alert.error():
                    print("alert:", alert.value().decode(), flush=True)
            with psycopg.connect(database.url) as connection:
                totals = connection.execute("select customer, cents from totals order by 1").fetchall()
            if totals != shown:
                shown[:] = totals
                print("totals:", ", ".join(f"{name} {cents / 100:.2f}" for name, cents in totals), flush=True)

        os.environ["MILLRACE_DATABASE"] = database.url
        command = [
            str(ROOT / "build" / "release" / "bin" / "core" / "payments"),
            *(f"--brokers={broker.address}", f"--scorer={local_shop.start_scorer()}"),
            *(f"--checkpoint_dir={folder}/state", "--checkpoint_interval=2s"),
        ]
        print("Making a minute's orders each second, until Ctrl-C, and running:", file=sys.stderr)
        print(f"  MILLRACE_DATABASE={database.url}", *command, file=sys.stderr)
        status = run_and_feed(command, feed, seconds)
    sys.exit(status)


if __name__ == "__main__":
    main()
