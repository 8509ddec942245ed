"""Groupings, triggers, views, state cells, timers and DStreams."""

import collections
import statistics

import processes
from fixtures import CRASHED, FixtureTest, grouped, id_of, key_of, marked

COMBINES = {
    "Sum": sum,
    "Count": len,
    "Elements": len,
    "Mean": statistics.mean,
    "Min": min,
    "Max": max,
    "Span": lambda ids: max(ids) - min(ids),
}
LIBRARY_GROUPINGS = ["Groups", "Join/CoGroupByKey/GroupByKey", "Distinct", "Top", *COMBINES]


def keyed(*names):
    return [f"keyed {name}" for name in names]


def numbers_in(words):
    """Of a printed vector."""
    return [int(word.strip("[],")) for word in words]


class Groupings(FixtureTest):
    def assert_combined(self, name, groups, combine):
        results = [[window, key, float(value)] for window, key, value in self.results(name)]
        expected = [[window, key, combine(list(map(id_of, items)))] for window, key, *items in groups]
        self.assertCountEqual(results, expected, name)

    def assert_library_groupings(self, items, window_of):
        groups = grouped(items, window_of)
        self.assertCountEqual(self.groups("Groups"), groups)
        for name, combine in COMBINES.items():
            self.assert_combined(name, groups, combine)
        self.assertCountEqual(
            [[window, key, numbers_in(top)] for window, key, *top in self.results("Top")],
            [[window, key, sorted(map(id_of, group))[:2]] for window, key, *group in groups],
        )
        by_id = {id_of(item): item for item in items}
        distinct = {(str(window_of(number)), str(number % 100)) for number in by_id}
        self.assertCountEqual(map(tuple, self.results("Distinct")), distinct)
        pairs = [
            [str(window_of(number)), by_id[number], by_id[number + 1]]
            for number in by_id
            if number % 2 == 0 and number + 1 in by_id and window_of(number) == window_of(number + 1)
        ]
        self.assertCountEqual(self.results("Join"), pairs)

    def test_windows(self):
        # The id 16 joins 17 across the restart, and 110 repeats 10 for Distinct. The new items of the second 75 join
        # two old sessions, and are not the latest.
        old = {5: range(6), 55: range(6, 9), 61: range(9, 14), 100: range(14, 17)}
        new = {75: [17, 18, 19, 110], 200: range(20, 23)}
        second_of = {number: second for second, ids in (old | new).items() for number in ids}
        items = marked(*([number for ids in run.values() for number in ids] for run in (old, new)))

        def minute_of(number):
            return second_of[number] // 60 * 60

        def session_of(number):
            return {5: 5, 200: 200}.get(second_of[number], 55)

        def write():
            self.start("windows")
            for second, ids in old.items():
                self.push(second, ids)
            self.tell("watermark Main 60")
            self.await_results("Groups", 3)
            self.end("stop")

        def resume():
            self.start("windows")
            for second, ids in new.items():
                self.push(second, ids)
            self.end("close Main")
            self.assert_library_groupings(items, minute_of)
            minutes = grouped(items, minute_of)
            self.assertCountEqual(self.groups("Earliest"), minutes)
            self.assertCountEqual(self.groups("OwnWindows"), minutes)
            self.assert_combined("Latest", minutes, lambda ids: max(ids, key=second_of.get))
            self.assertCountEqual(
                [[window, key, sorted(numbers_in(sample))] for window, key, *sample in self.results("Sample")],
                [[window, key, sorted(map(id_of, group))] for window, key, *group in minutes],
            )
            sliding = []
            for start in range(-60, 240, 60):
                within = [item for item in items if start <= second_of[id_of(item)] < start + 120]
                sliding += grouped(within, lambda _, start=start: start)
            self.assertCountEqual(self.groups("Sliding"), sliding)
            self.assert_combined("SlidingSum", sliding, sum)
            self.assertCountEqual(self.groups("Sessions"), grouped(items, session_of))
            self.assert_combined("SessionSum", grouped(items, session_of), sum)

        others = ["Latest/Max", "OwnWindows", "Sample", "Earliest", "Sliding", "SlidingSum", "Sessions", "SessionSum"]
        self.check(write, resume, keyed(*LIBRARY_GROUPINGS, *others))

    def test_triggers(self):
        """All items have one key. The first minute has had its on-time pane, and the second is open."""

        def panes(name):
            return [[window, *map(id_of, sorted(items, key=id_of))] for window, _key, *items in self.results(name)]

        def write():
            self.start("triggers")
            self.push(10, [0])
            self.await_results("InTurn", 1)
            self.push(70, [3])
            self.tell("watermark Main 60")
            for name in ("Early", "Accumulating", "Late", "Distinct"):
                self.await_results(name, 1)
            self.push(75, [6])
            self.end("stop")

        def resume():
            self.clock.step(3600)
            self.start("triggers")
            self.await_results("Delayed", 1)
            # It is the third item that two of the triggers have been counting towards.
            self.push(80, [9])
            self.await_results("Early", 2)
            self.await_results("InTurn", 2)
            self.push(20, [12])
            self.await_results("Accumulating", 2)
            self.push(85, [303])
            self.end("close Main")

            self.assertCountEqual(panes("Early"), [["0", 0], ["60", 3, 6, 9], ["0", 12], ["60", 303]])
            self.assertCountEqual(panes("Late"), [["0", 0], ["0", 12], ["60", 3, 6, 9, 303]])
            self.assertEqual(panes("InTurn"), [["global", 0], ["global", 3, 6, 9], ["global", 12], ["global", 303]])
            self.assertEqual(panes("Delayed"), [["global", 0, 3, 6], ["global", 9, 12, 303]])
            self.assertCountEqual(panes("Sessions"), [["10", 0, 12], ["70", 3, 6, 9, 303]])
            sums = [["0", "k0", "0"], ["0", "k0", "12"], ["60", "k0", "321"]]
            self.assertCountEqual(self.results("Accumulating"), sums)
            distinct = [["0", "0"], ["0", "12"], ["60", "3"], ["60", "6"], ["60", "9"]]
            self.assertCountEqual(self.results("Distinct"), distinct)

        self.check(write, resume, keyed("Early", "Accumulating", "Late", "Distinct", "InTurn", "Delayed", "Sessions"))

    def test_batch_groupings_and_views(self):
        ids = range(3000)

        def resume():
            self.start("batch_groupings").ends(0)
            items = self.items("Collect")
            self.assert_each_once_from_both_runs(items, ids)
            self.assert_library_groupings(items, lambda _: "global")
            self.assertCountEqual(self.items("Reshuffle"), items)
            looked_up = [["global", item, "3000", "3000", item.partition(":")[2], "1000"] for item in items]
            self.assertCountEqual(self.results("LookUp"), looked_up)

        views = [f"queued {name}" for name in ("List", "Runs", "Multimap", "Collect")]
        self.check(
            lambda: self.start("batch_groupings", "--stop_after=200").ends(0),
            resume,
            [*keyed(*LIBRARY_GROUPINGS, "Total"), *views, "queued LookUp"],
        )

    def test_stream_views(self):
        """Item 1 waits for the side input's second minute, which has items from both runs."""

        def seen(name):
            return {item: sorted(others) for _window, item, *others in self.results(name)}

        def write():
            self.start("stream_views")
            self.push(10, range(100, 104), "Side")
            self.push(10, [0])
            self.await_results("Refreshed", 1)
            self.push(70, [104], "Side")
            self.tell("watermark Side 60")
            self.push(70, [1])
            self.await_results("Windowed", 1)
            self.await_results("Refreshed", 2)
            self.await_results("Bounded", 2)
            self.end("stop")

        def resume():
            self.start("stream_views")
            self.push(20, [2])
            self.await_results("Windowed", 2)
            self.await_results("Refreshed", 3)
            self.push(80, [105], "Side")
            self.end("close Side", "close Main")
            first_minute, items = marked(range(100, 104)), marked([0, 1], [2])
            self.assertEqual(seen("Windowed"), dict.fromkeys(items, first_minute) | {"1:old": marked([104], [105])})
            self.assertEqual(seen("Refreshed"), dict.fromkeys(items, first_minute))
            self.assertEqual(seen("Bounded"), dict.fromkeys(items, marked([900, 901])))
            self.assertEqual([len(self.results(name)) for name in ("Windowed", "Refreshed", "Bounded")], [3, 3, 3])

        self.check(
            write, resume, ["waiting Windowed", "queued WindowedView", "queued RefreshedView", "queued BoundedView"]
        )


class StatefulSteps(FixtureTest):
    def test_cells_and_timers(self):
        old, items = marked(range(6)), marked(range(6), range(6, 9))

        def printed(kind):
            return [words[1:] for words in self.results("Cells") if words[2].startswith(kind)]

        def write():
            self.start("cells")
            self.push(10, range(6))
            self.end("stop")

        def resume():
            self.clock.step(3600)
            self.start("cells")
            self.until("the processing timers", lambda: len(printed("processing")) == 9, self.job)
            self.push(20, range(6, 9))
            self.tell("watermark Main 1000")
            self.until("the event timers", lambda: len(printed("event")) == 12, self.job)
            self.end("close Main")

            expected = []
            for first in old[:3]:
                key = key_of(first)
                total = sum(id_of(item) for item in items if key_of(item) == key)
                expected += [[key, "first", first], [key, "sum", str(total)]]
                expected += [[key, "event/", "610"], [key, "processing/", "10"]]
            for item in items:
                key, second = key_of(item), 10 if item in old else 20
                expected += [[key, "bag", item], [key, "map", item], [key, "set", str(id_of(item))]]
                expected += [[key, f"events/{item}", str(second + 300)], [key, f"processings/{item}", str(second)]]
            self.assertCountEqual(printed(""), expected)

        self.check(write, resume, ["queued Main/Read", "keyed Cells"])

    def write_stateful_transforms(self):
        self.start("stateful_transforms")
        self.push(10, range(6))
        self.end("stop")

    def check_stateful_transforms(self, resume):
        holds = keyed("ByEventTime/Seen", "ByProcessingTime/Seen", "Values/Seen", "Batches")
        self.check(self.write_stateful_transforms, resume, holds)

    def test_stateful_transforms(self):
        """Items are alike if their last two digits are."""

        def resume():
            self.start("stateful_transforms")
            self.push(20, [6, 100, 101, 106])
            self.end("close Main")
            for name in ("ByEventTime", "ByProcessingTime"):
                self.assertCountEqual(self.items(name), marked(range(6), [6]), name)
            self.assertCountEqual(self.items("Values"), map(str, range(7)))
            full = grouped(marked(range(6), [6, 100, 101]), lambda _: "global")
            self.assertCountEqual(self.groups("Batches"), [*full, ["global", "k1", "106:new"]])

        self.check_stateful_transforms(resume)

    def test_timers_of_stateful_transforms(self):
        """An hour later in both domains, the short batches are overdue and the items are forgotten."""

        def resume():
            self.clock.step(3600)
            self.start("stateful_transforms")
            self.await_results("Batches", 3)
            self.tell("watermark Main 3600")
            self.push(3610, [7])
            self.await_results("ByEventTime", 7)
            self.push(3610, [100])
            self.end("close Main")
            for name in ("ByEventTime", "ByProcessingTime"):
                self.assertCountEqual(self.items(name), marked(range(6), [7, 100]), name)
            short = grouped(marked(range(6)), lambda _: "global")
            self.assertCountEqual(self.groups("Batches"), [*short, ["global", "k1", "100:new", "7:new"]])

        self.check_stateful_transforms(resume)


class DStreams(FixtureTest):
    def append(self, ids):
        self.put_file("in/app.log", "".join(f"{number}\n" for number in ids))

    def assert_follow_from_items(self):
        """Works out every other output from the batches that the items came in."""
        ids_by_batch = collections.defaultdict(list)
        for time, item in self.results("Items"):
            ids_by_batch[int(time)].append(id_of(item))
        times = [int(time) for time, key, _total in self.results("Totals") if key == "k0"]
        self.assertEqual(times, sorted(set(times)))

        def ids_of(key, first, last):
            ids = [number for time, batch in ids_by_batch.items() if first <= time <= last for number in batch]
            return [number for number in ids if f"k{number % 3}" == key]

        totals, counts, recent = [], [], []
        for time in range(times[0], times[-1] + 1):
            for key in ("k0", "k1", "k2"):
                so_far, initial = ids_of(key, 0, time), 1000 if key == "k0" else 0
                if so_far or initial:
                    totals.append([str(time), key, str(initial + sum(so_far))])
                before = len(ids_of(key, 0, time - 1))
                counts += [[str(time), key, str(count + 1)] for count in range(before, len(so_far))]
                if window := ids_of(key, time - 29, time):
                    recent.append([str(time), key, str(sum(window))])
        self.assertCountEqual(self.results("Totals"), totals)
        self.assertCountEqual(self.results("Counts"), counts)
        self.assertCountEqual(self.results("Recent"), recent)

    def resume(self):
        self.append(range(10, 20))
        self.start("dstreams", "--input=in/*")
        self.await_results("Counts", 20)
        self.end("stop")
        self.assertCountEqual(self.items(), marked(range(10), range(10, 20)))
        self.assert_follow_from_items()

    def test_dstreams(self):
        def write():
            self.append(range(10))
            self.start("dstreams", "--input=in/*")
            self.await_results("Counts", 10)
            self.end("stop")

        self.check(
            write, self.resume, ["queued Batches/Tick", *keyed("Totals/State", "Counts/State", "Recent/InWindow")]
        )

    def test_dstream_batch_that_awaits_its_outputs(self):
        def write():
            self.append(range(10))
            self.start("dstreams", "--input=in/*", "--crash_in_output").ends(CRASHED)
            self.assertEqual(self.items(), [])

        self.check(write, self.resume, ["queued Outputs/Run"])


if __name__ == "__main__":
    processes.main()
