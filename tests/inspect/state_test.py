"""What `dump`, `show` and `largest` say of a job's state, against what Python works out from the job's input."""

import collections
import json
import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import processes
import state_model as model
from command import MILLRACE, STATE_JOB, dump, millrace, positions_of, refusal, report, run_stream, steps_of


def canonical(lines):
    return sorted(json.dumps(line, sort_keys=True) for line in lines)


class Stream:
    """The job runs three times, so that newer runs hide older ones, and windows fire from the start of saved runs."""

    WATERMARK = 3500
    FLAGS = ()

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.state, cls.events = cls.folder / "state", model.make_events(9000)
        for first, end, watermark in [(0, 7000, 0), (7000, 8900, 1500), (8900, 9000, cls.WATERMARK)]:
            run_stream(cls.state, cls.events[first:end], watermark, *cls.FLAGS)
        cls.steps = steps_of(cls.state)

    def assert_same(self, lines, expected):
        self.assertTrue(expected)
        found, wanted = collections.Counter(canonical(lines)), collections.Counter(canonical(expected))
        self.assertEqual(list((found - wanted).elements())[:3], [], "these should not be there")
        self.assertEqual(list((wanted - found).elements())[:3], [], "these are missing")

    def check(self, step, work_out):
        """Checks the whole step, and two keys by themselves."""
        expected = list(work_out(self.events, self.WATERMARK))
        self.assert_same(dump(self.state, step), expected)
        keys = [line.get("key") or line["value"]["key"] for line in expected]
        for key in (model.HOT_KEY, next(key for key in keys if key != model.HOT_KEY)):
            own = [line for line, owner in zip(expected, keys, strict=True) if owner == key]
            self.assert_same(dump(self.state, step, f"--key={key}"), own)

    def test_groups_leave_out_the_windows_that_have_fired(self):
        self.check("Groups", model.groups)

    def test_accumulators_add_up_to_the_combined_value(self):
        counts = collections.Counter()
        for line in dump(self.state, "Counts"):
            self.assertEqual(line["kind"], "accumulator")
            counts[line["key"], line["window"]["start"]] += line["value"]
        elements = model.groups(self.events, self.WATERMARK)
        self.assertEqual(counts, collections.Counter((line["key"], line["window"]["start"]) for line in elements))

    def test_panes_and_their_triggers(self):
        self.check("Panes", model.panes)

    def test_sessions(self):
        self.check("Sessions", model.sessions)

    def test_cells_and_timers(self):
        self.check("Cells", model.cells)

    def test_a_bag_a_list_and_a_map_are_in_their_own_order(self):
        lines = dump(self.state, "Cells", f"--key={model.HOT_KEY}")
        expected = [line for line in model.cells(self.events, self.WATERMARK) if line["key"] == model.HOT_KEY]
        for name in ("bag", "list", "map"):
            found, wanted = ([line for line in each if line["name"] == name] for each in (lines, expected))
            self.assertTrue(found == wanted, name)

    def test_only_the_newest_entry_counts_and_removed_keys_are_gone(self):
        self.check("Latest", model.latest)

    def test_cells_in_many_windows(self):
        self.check("Windows", model.windows)

    def test_an_interval_join_by_the_name_of_its_composite(self):
        self.check("Join", model.join)

    def test_a_pattern(self):
        lines = dump(self.state, "Pattern")
        waiting = [line for line in lines if line["name"] != "partial matches"]
        self.assert_same(waiting, list(model.waiting_for_pattern(self.events, self.WATERMARK)))
        begun = [[line["key"], line["value"]["match"]["events"]] for line in lines if line["name"] == "partial matches"]
        starts = [event for event in self.events if event.id % 97 == 0 and event.time < self.WATERMARK]
        self.assert_same(
            begun, [[each.key, [{"value": each.value, "time": model.iso(each.time), "step": 0}]] for each in starts]
        )

    def test_a_view_and_the_elements_that_await_it(self):
        self.assertEqual([self.steps[name]["kind"] for name in ("View", "Waits")], ["queue", "waiting"])
        self.check("View", model.queued)
        self.check("Waits", model.queued)

    def test_largest_keys_of_a_grouping_have_the_sizes_of_their_encodings(self):
        sizes = collections.Counter()
        for line in model.groups(self.events, self.WATERMARK):
            # An id of this size takes two bytes, and a short text one more than its length.
            sizes[line["key"], line["window"]["start"]] += 2 + 1 + len(line["value"]["text"])
        keys = report("largest", self.state, "--step=Groups", "--top=6")["keys"]
        self.assertCountEqual([(key["key"], key["window"]["start"]) for key in keys], dict(sizes.most_common(6)))
        self.assertEqual([key["bytes"] for key in keys], sorted((key["bytes"] for key in keys), reverse=True))
        for key in keys:
            # Each of a key's records repeats the key.
            extra = key["bytes"] - sizes[key["key"], key["window"]["start"]]
            self.assertTrue(extra > 0 and extra % (1 + len(key["key"])) == 0 and extra < key["bytes"] / 4, key)

    def test_largest_key_of_all_is_measured_with_its_pages(self):
        (key,) = report("largest", self.state, "--top=1")["keys"]
        self.assertEqual((key["step"], key["key"]), ("Cells", model.HOT_KEY))
        in_bag = sum(len(event.value["text"]) for event in self.events if event.key == model.HOT_KEY)
        self.assertGreater(key["page_bytes"], in_bag)
        self.assertLessEqual(key["page_bytes"], self.steps["Cells"]["page_bytes"])
        self.assertRegex(millrace("largest", self.state).stdout, r'KEY\n[\d.]+ [kM]B +[\d.]+ [kM]B +Cells +- +"hot"\n')


class StreamInMemory(Stream, unittest.TestCase):
    FLAGS = ("--workers=2",)

    def test_the_start_of_a_run_is_skipped_once_its_window_has_fired(self):
        # With no other state, the data files stay mostly alive, and so the runs are not written again.
        state = Path(self.enterContext(tempfile.TemporaryDirectory())) / "state"
        run_stream(state, self.events, 0, "--pipeline=groups")
        run_stream(state, [], 1500, "--pipeline=groups")
        self.assertGreater(steps_of(state)["Groups"]["skipped_bytes"], 0)
        self.assert_same(dump(state, "Groups"), list(model.groups(self.events, 1500)))

    def test_show_gives_kinds_types_windows_and_watermarks(self):
        event = "struct<id: i64, text: string>"
        groups, panes, cells = (self.steps[name] for name in ("Groups", "Panes", "Cells"))
        self.assertEqual([groups["kind"], panes["kind"], cells["kind"]], ["groups", "panes", "cells"])
        self.assertEqual((groups["key_type"], groups["types"]), ("string", {"values": event}))
        self.assertEqual(groups["description"], "groups of GroupByKey in windows of 1000 ms")
        self.assertEqual(cells["types"]["bag state bag"], f"iterable<{event}>")
        self.assertEqual(cells["input_watermark"], model.iso(self.WATERMARK))
        self.assertIn("triggered by Repeatedly(AfterCount(1000000)), accumulating", panes["description"])
        text = millrace("show", self.state, "--step=Cells").stdout
        self.assertRegex(text, rf"\nCells: state in the global window\n(.*\n)*  value state last +{event}\n")
        self.assertNotIn("Groups", text)

    def test_list_gives_the_number_time_status_and_size(self):
        latest = report("list", self.state)["checkpoints"][-1]
        self.assertEqual((latest["number"], latest["status"]), (processes.latest_checkpoint(self.state), "running"))
        self.assertEqual(latest["bytes"], sum(step["bytes"] for step in self.steps.values()))
        written = max(self.state.glob("manifest-*")).stat().st_mtime * 1000
        self.assertTrue(model.iso(written - processes.PATIENCE * 1000) < latest["time"] < model.iso(written + 1000))
        self.assertRegex(millrace("list", self.state).stdout, rf"\n{latest['number']} +{latest['time']} +running +\d")

    def test_one_key_is_read_from_its_own_key_group_alone(self):
        copy = Path(self.enterContext(tempfile.TemporaryDirectory())) / "state"
        shutil.copytree(self.state, copy)
        # Only the hot key has this event, so this damages no other key group.
        first = next(event for event in self.events if event.key == model.HOT_KEY and event.id > 1000)
        for path in copy.glob("data-*"):
            path.write_bytes(path.read_bytes().replace(first.value["text"].encode(), b"x" * len(first.value["text"])))
        self.assertIn("a checksum does not match", refusal("dump", copy, "--step=Panes", f"--key={model.HOT_KEY}"))
        self.assertEqual(dump(copy, "Panes", "--key=key1"), dump(self.state, "Panes", "--key=key1"))

    def test_a_key_or_a_step_with_nothing_is_no_failure(self):
        done = millrace("dump", self.state, "--step=Cells", "--key=nobody")
        self.assertEqual((done.stdout, done.stderr), ("", 'warning: step "Cells" holds nothing for that key\n'))

    def test_an_unknown_step_lists_the_steps(self):
        for command in (["dump"], ["dump", "--step=cells"], ["show", "--step=cells"], ["largest", "--step=cells"]):
            self.assertEqual(refusal(*command, self.state).split("\n  ")[1:], [*sorted(self.steps)[:-1], "Windows\n"])
        self.assertIn("keeps no state by key", refusal("largest", self.state, "--step=View"))
        self.assertIn("has no keys", refusal("dump", self.state, "--step=Events/Impulse", "--key=1"))

    def start_dump(self, state, **options):
        """Returns a dump that has begun, and that cannot end before the rest of its output is read."""
        command = [MILLRACE, "dump", state, "--step=Cells"]
        process = self.enterContext(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        )
        return process, process.stdout.readline()

    def test_a_dump_ends_quietly_when_its_reader_goes(self):
        # Python ignores SIGPIPE, and so does its child unless the signals are restored.
        for is_restored, status in {True: -signal.SIGPIPE, False: 128 + signal.SIGPIPE}.items():
            process, _ = self.start_dump(self.state, restore_signals=is_restored)
            process.stdout.close()
            self.assertEqual((process.stderr.read(), process.wait()), (b"", status))

    def test_a_full_disk_is_a_failure(self):
        for command in (["list"], ["dump", "--step=Cells"]):
            with Path("/dev/full").open("w") as full:
                done = subprocess.run([MILLRACE, *command, self.state], stdout=full, stderr=subprocess.PIPE, text=True)
            self.assertEqual(done.returncode, 1)
            self.assertIn("cannot write to standard output: No space left", done.stderr)

    def test_a_dump_outlives_the_removal_of_its_files(self):
        copy = Path(self.enterContext(tempfile.TemporaryDirectory())) / "state"
        shutil.copytree(self.state, copy)
        process, first_line = self.start_dump(copy)
        shutil.rmtree(copy)
        lines = [json.loads(line) for line in [first_line, *process.stdout]]
        self.assertEqual(process.wait(), 0)
        self.assert_same(lines, list(model.cells(self.events, self.WATERMARK)))


class StreamOnDisk(Stream, unittest.TestCase):
    FLAGS = ("--workers=1", "--memory_limit=4MB")

    def test_every_kind_of_entry_has_pages(self):
        paged = {name.split("/")[0] for name, step in self.steps.items() if step["page_bytes"] > 0}
        self.assertEqual(paged, {"Panes", "Sessions", "Cells", "Windows", "Join", "Pattern"})


class OddValues(unittest.TestCase):
    MONEY = "--coder=acme.Money.v1=struct<cents: i64, currency: raw3>"

    @classmethod
    def setUpClass(cls):
        cls.state = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "state\x1b[2J"
        run_stream(cls.state, [], 0, "--pipeline=odd_values")

    def test_values_that_json_has_no_plain_form_for_lose_nothing(self):
        line = dump(self.state, "Odd")[0]
        self.assertEqual(line["name"], "value\x1b[2J")
        expected = {
            "doubles": ["NaN", "Infinity", "-Infinity", -0.0, 0.1, 5e-324, 1e21, 3.0],
            "single": 0.1,
            "numbers": [str(-(2**63)), str(-(2**53)), 1 - 2**53, 2**53 - 1, str(2**53), str(2**63 - 1)],
            "texts": ['\0\x1b\x7f\n"\\', "\x9b\u202e", "é😀", {"hex": "c3"}, {"hex": "eda080"}],
            "json": {"list": [1, None, "\x1b"], "nan": "NaN"},
        }
        # As text, since -0.0 equals 0.
        self.assertEqual(repr(line["value"]), repr(expected))

    def test_every_type_of_key_is_printed_and_can_be_asked_for(self):
        for number in range(6):
            key = {
                "flag": number % 2 == 0,
                "number": -number,
                "large": str(2**64 - 1 - number),
                "text": "\x1b]0;é\a" if number % 2 else {"hex": "ff"},
                "time": model.iso(number) if number else "min",
                "second": -number,
                "duration": number,
                "decimal": f"0.0{number}" if number else "0",
                "maybe": [None, [None], [-1]][number % 3],
                "either": {"index": 1, "value": "text"} if number % 2 else {"index": 0, "value": number},
                "array": [1, 255],
                "tuple": [number, "b"],
                "tree": {"number": number, "children": [{"number": 1, "children": []}]},
            }
            for written in (key, list(key.values())):
                self.assertEqual(
                    [line["key"] for line in dump(self.state, "Odd", f"--key={json.dumps(written)}")], [key]
                )

    def test_a_key_of_text_needs_quotes_only_if_it_is_empty_or_has_some(self):
        keys = {
            '""': "",
            "12": "12",
            "[1,2]": "[1,2]",
            r'"\"quoted\""': '"quoted"',
            '{"hex":"fffe"}': {"hex": "fffe"},
            os.fsdecode(b"\xff\xfe"): {"hex": "fffe"},
            "\x1b[31m": "\x1b[31m",
        }
        for written, key in keys.items():
            self.assertEqual([line["key"] for line in dump(self.state, "Texts", f"--key={written}")], [key])

    def test_a_key_of_the_wrong_type_is_refused_with_the_right_one(self):
        self.assertRegex(
            refusal("dump", self.state, "--step=Odd", "--key=alice"),
            r'its keys are struct<flag: bool, .* "alice" is not an object of 13 fields',
        )

    def test_stored_names_cannot_act_on_a_terminal(self):
        self.assertIn(r"value state value\x1b[2J", millrace("show", self.state).stdout)
        self.assertIn(r'"\u001b[31m"', millrace("largest", self.state, "--top=100").stdout)
        self.assertIn(r"state\x1b[2J", refusal("show", f"{self.state}@99"))

    def test_a_coder_of_the_users_is_refused_until_it_is_described(self):
        done = millrace("dump", self.state, "--step=Wallets", status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("Describe that with --coder, as in --coder='acme.Money.v1=", done.stderr)

        lines = dump(self.state, "Wallets", self.MONEY)
        self.assertCountEqual([line["key"] for line in lines], [{"cents": n, "currency": "EUR"} for n in range(6)])
        self.assertEqual(lines[0]["value"], {"cents": -5, "currency": "USD"})
        for line in lines:
            self.assertEqual(dump(self.state, "Wallets", self.MONEY, f"--key={json.dumps(line['key'])}"), [line])

    def test_a_wrong_description_of_a_coder_is_refused(self):
        command = ("dump", self.state, "--step=Wallets")
        self.assertIn("Check that --coder", refusal(*command, "--coder=acme.Money.v1=i64"))
        for text, fault in {
            "x": "NAME=TYPE",
            "x=int": '"int"',
            "x=struct<i64": "expected",
            "x=kv<i64>": "takes 2",
        }.items():
            self.assertIn(fault, refusal(*command, f"--coder={text}", status=2))

    def test_largest_names_a_key_of_an_unknown_coder_by_its_bytes(self):
        keys = report("largest", self.state, "--step=Wallets")["keys"]
        self.assertCountEqual([key["key"] for key in keys], [{"encoded": f"0{n}{b'EUR'.hex()}"} for n in range(6)])


class Batch(unittest.TestCase):
    def test_the_files_are_listed_and_the_lines_before_their_offsets_are_in_the_state(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        state, files = folder / "state", [folder / "a.txt", folder / "b.txt"]
        for path in files:
            path.write_text("".join(f"{path.name} {number}\n" for number in range(50_000)))
        flags = ("--pipeline=batch", f"--input={folder}/*.txt", "--workers=1", f"--checkpoint_dir={state}")
        subprocess.run([STATE_JOB, *flags], check=True, timeout=processes.PATIENCE)

        listed = [(line["kind"], line["path"], line["size"]) for line in dump(state, "Read/Impulse")]
        self.assertEqual(listed, [("file", str(path), path.stat().st_size) for path in files])
        positions = positions_of(state)
        self.assertEqual([position["file"] for position in positions], list(map(str, files)))
        read = []
        for position in positions:
            # A range has the lines that start in it.
            text, offset = Path(position["file"]).read_text(), position["offset"]
            read += text[: text.index("\n", offset - 1) if offset else 0].splitlines()
        self.assertGreaterEqual(len(read), 100)
        self.assertCountEqual([line.get("key") or line["value"]["key"] for line in dump(state, "Lines")], read)


if __name__ == "__main__":
    processes.main()
