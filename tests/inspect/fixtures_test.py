"""The command reads every checkpoint that a release has written."""

import json
import tarfile
import tempfile
import unittest
from pathlib import Path

import processes
from command import dump, millrace, positions_of, refusal, report, steps_of

TESTS = Path(__file__).parent.parent
KEPT = TESTS / "checkpoint" / "fixtures"


class Fixtures(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.all = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for archive in TESTS.glob("upgrade/fixtures/*/*.tar.xz"):
            with tarfile.open(archive) as packed:
                packed.extractall(cls.all / archive.parent.name / archive.name.removesuffix(".tar.xz"), filter="data")
        cls.first = cls.all / "4e52139"

    def state(self, name):
        return self.first / name / "state"

    def test_every_step_of_every_fixture_is_dumped(self):
        folders = [*self.all.glob("*/*/state"), *(KEPT / name for name in ("v1", "v3", "v3-pages"))]
        self.assertGreater(len(folders), 40)
        for folder in folders:
            with self.subTest(folder):
                self.assertEqual([each["result"] for each in report("verify", folder)["checkpoints"]], ["intact"])
                self.assertIn("Checkpoint ", millrace("show", folder).stdout)
                steps = [step for step in report("show", folder)["steps"] if step["bytes"] > 0]
                for step in steps:
                    self.assertTrue(dump(folder, step["name"]), step)
                largest = report("largest", folder, "--top=1000000")["keys"]
                self.assertEqual({key["step"] for key in largest}, {step["name"] for step in steps if step["key_type"]})

    def test_list_tells_how_each_job_ended(self):
        statuses = {
            "windows": "running",
            "job_that_crashed_while_draining": "draining",
            "drained_job": "drained",
            "finished_batch_job": "finished",
        }
        for name, status in statuses.items():
            self.assertEqual([each["status"] for each in report("list", self.state(name))["checkpoints"]], [status])
        self.assertIn("its job has finished", refusal("dump", self.state("finished_batch_job"), "--step=Read"))

    def test_fields_of_version_1_come_by_position(self):
        lines = dump(self.state("cells_and_timers"), "Cells", "--key=k1")
        values = {name: [line["value"] for line in lines if line["name"] == name] for name in ("bag", "sum", "ids")}
        self.assertEqual(values, {"bag": [[1, "k1", "old"], [4, "k1", "old"]], "sum": [5], "ids": [1, 4]})
        self.assertEqual([line["tag"] for line in lines if line["name"] == "events"], ["1:old", "4:old"])
        types = steps_of(self.state("cells_and_timers"))["Cells"]["types"]
        self.assertEqual(types["value state first"], "struct<i64, string, string>")

    def test_kafkas_offsets_are_those_that_the_group_was_given(self):
        committed = json.loads((self.first / "kafka" / "notes.json").read_text())["offsets"]
        expected = [{"topic": "items", "partition": partition, "offset": offset} for partition, offset, _ in committed]
        self.assertEqual(positions_of(self.state("kafka")), expected)
        self.assertIn("\n  topic items  partition 2  offset 10\n", millrace("show", self.state("kafka")).stdout)

    def test_kinesis_sequence_numbers_are_those_in_the_lease_table(self):
        rows = json.loads((self.first / "kinesis" / "notes.json").read_text())["lease_table"]
        shown = {
            each["shard"]: each.get("sequence_number", "SHARD_END") for each in positions_of(self.state("kinesis"))
        }
        self.assertEqual(shown, {row["leaseKey"]["S"]: row["checkpoint"]["S"] for row in rows})

    def test_watched_files_were_read_to_their_ends(self):
        positions = {each["file"]: each["offset"] for each in positions_of(self.state("watched_files"))}
        self.assertEqual(positions["in/stays.log"], (self.first / "watched_files" / "in" / "stays.log").stat().st_size)

    def test_each_format_of_file_has_its_positions(self):
        for name, field in {"text": "offset", "csv": "offset", "json": "offset", "parquet": "row_group"}.items():
            first = positions_of(self.state(name))[0]
            self.assertRegex(first["file"], r"^in/0\.")
            self.assertGreater(first[field], 0, name)


if __name__ == "__main__":
    processes.main()
