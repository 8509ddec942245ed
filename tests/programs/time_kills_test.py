"""Joins in time, time order and patterns against DuckDB, with late data, kills and spills."""

import random
import time

import duckdb
import pyarrow as pa

import processes
from downloads import ROOT

KILLS = 15 * processes.SCALE
EVENTS_PER_KILL = 2000
STEP_MS = 10

SIDES = "with l as (from e where kind = 0), r as (from e where kind = 1)"
NEIGHBOURS = """with n as (select *, lag(id) over w as last_id, lag(t) over w as last_t, lag(kind) over w as last_kind
                           from e window w as (partition by k order by t))"""
QUERIES = {
    "interval": f"""{SIDES} select coalesce(l.id, -1), coalesce(r.id, -1)
                    from l full join r on l.k = r.k and r.t between l.t - 1000 and l.t + 2000""",
    "as_of": f"{SIDES} select l.id, coalesce(r.id, -1) from l asof left join r on l.k = r.k and l.t >= r.t",
    "previous": f"{NEIGHBOURS} select id, if(t - last_t < 3000, last_id, -1) from n",
    "pattern": f"{NEIGHBOURS} select last_id, id from n where last_kind = 0 and kind = 1 and t - last_t <= 1000",
}


class TimeUnderKills(processes.ProcessTest):
    def append(self, events):
        with (self.scratch / "in" / "log").open("a") as log:
            log.writelines(",".join(map(str, event)) + "\n" for event in events)

    def written(self, name):
        return sorted(tuple(map(int, line.split(","))) for line in self.published(f"out/{name}"))

    def expected(self, events):
        late = {number for (number,) in self.written("late")}
        columns = zip(*(event for event in events if event[1] not in late), strict=True)
        connection = duckdb.connect()
        connection.register("e", pa.table(list(map(list, columns)), names=["t", "id", "k", "kind"]))
        return {name: sorted(connection.execute(query).fetchall()) for name, query in QUERIES.items()}

    def test_results_are_duckdbs(self):
        chance = random.Random(5)
        start = int(time.time() - 86400) * 1000
        # No two have one time. A few keys are hot, and one event in a hundred comes a minute too late.
        count = KILLS * EVENTS_PER_KILL
        events = [
            (start + STEP_MS * n, n, int(chance.paretovariate(0.4)) % 300, chance.randrange(3)) for n in range(count)
        ]
        events.sort(key=lambda event: event[0] + (80_000 if chance.random() < 0.01 else chance.randrange(15_000)))
        (self.scratch / "in").mkdir()
        state = self.scratch / "state"
        job = self.process(
            ROOT / "build/release/bin/time_job", f"--checkpoint_dir={state}", "--checkpoint_interval=30ms"
        )
        for first in range(0, count, EVENTS_PER_KILL):
            wanted = processes.latest_checkpoint(state) + chance.randint(2, 8)
            job.start(f"--workers={chance.randint(1, 4)}", f"--memory_limit={chance.choice(['128KiB', '64MiB'])}")
            self.append(events[first : first + EVENTS_PER_KILL])
            self.until("checkpoint", lambda wanted=wanted: processes.latest_checkpoint(state) >= wanted, job)
            job.kill()
        self.assertTrue(self.written("interval"), "the kills must fall while the job writes")

        # These move the watermark past all the others, and give no output of their own.
        self.append([(start + STEP_MS * count + 200_000 + n, -5, 0, 2) for n in range(3)])
        job.start()
        self.until(
            "every event", lambda: len(self.published("out/previous")) + len(self.published("out/late")) >= count, job
        )
        expected = self.expected(events)
        self.until("every result", lambda: all(len(self.written(name)) >= len(expected[name]) for name in QUERIES), job)
        job.stop()
        self.assertTrue(0 < len(self.written("late")) < count / 50)
        for name in QUERIES:
            self.assertTrue(self.written(name) == expected[name], name)


if __name__ == "__main__":
    processes.main()
