"""Folders that are damaged, foreign, in an object store, or in use by a job that keeps removing checkpoints."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import local_aws
import processes
from command import MILLRACE, STATE_JOB, dump, millrace, parse, refusal, report, run_stream
from state_model import Event

KEPT = Path(__file__).parent.parent / "checkpoint" / "fixtures"
COMMANDS = [["list"], ["show"], ["verify"], ["dump", "--step=Totals"], ["largest"]]


def flip_bit(path, offset, bit=0):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1 << bit
    path.write_bytes(content)


def write_manifest(path, content):
    """Adds the checksum, so that the manifest is whole whatever it says."""
    digest = subprocess.run(["xxh3sum"], input=content, capture_output=True, check=True).stdout.split()[0]
    path.write_bytes(content + bytes.fromhex(digest.decode().removeprefix("XXH3_")))


def add_checkpoint(folder, number):
    """Copies checkpoint 2 under another small number. That is the byte after the magic word and the version."""
    content = (folder / f"manifest-{2:016x}").read_bytes()
    write_manifest(folder / f"manifest-{number:016x}", content[:12] + bytes([number]) + content[13:-8])


class Damage(processes.ProcessTest):
    def setUp(self):
        super().setUp()
        self.state = self.scratch / "state"
        shutil.copytree(KEPT / "v3", self.state)
        (self.manifest,) = self.state.glob("manifest-*")
        self.small, self.large = sorted(self.state.glob("data-*"), key=lambda path: path.stat().st_size)

    def assert_all_refuse(self, path, message):
        for command in COMMANDS:
            self.assertIn(message, refusal(*command, path), command)

    def faults(self, path):
        return {fault["file"]: fault for fault in report("verify", path, status=1)["faults"]}

    def test_verify_names_every_bad_file(self):
        self.small.unlink()
        flip_bit(self.large, 30_000)
        faults = self.faults(self.state)
        self.assertCountEqual(faults, [str(self.small), str(self.large)])
        self.assertIn("is missing", faults[str(self.small)]["error"])
        self.assertIn("a checksum does not match", faults[str(self.large)]["error"])
        done = millrace("verify", self.state, status=1)
        self.assertIn("Checkpoint 2 cannot be read", done.stdout)
        for path in faults:
            self.assertIn(f"\n  {path}\n", done.stdout)
            self.assertIn(path, done.stderr)

    def test_verify_checks_all_checkpoints_unless_one_is_named(self):
        add_checkpoint(self.state, 3)
        size = report("verify", f"{self.state}@2")["checked_bytes"]
        self.assertGreaterEqual(size, report("show", self.state)["bytes"])
        self.assertEqual(report("verify", self.state)["checked_bytes"], size, "shared blobs are read once")
        flip_bit(self.manifest, 100)
        results = report("verify", self.state, status=1)["checkpoints"]
        self.assertEqual(results, [{"number": 2, "result": "failed"}, {"number": 3, "result": "intact"}])
        self.assertEqual(report("verify", f"{self.state}@3")["faults"], [])
        listed = report("list", self.state, status=1)["checkpoints"]
        self.assertEqual([each["status"] for each in listed], ["unreadable", "running"])
        self.assertEqual(report("show", self.state)["number"], 3)
        self.assert_all_refuse(f"{self.state}@4", "has no checkpoint 4. It has 2, 3")

    def test_a_random_flipped_bit_never_gives_wrong_output(self):
        dice = random.Random(1)
        intact = millrace("dump", self.state, "--step=Groups").stdout
        refused = 0
        for _ in range(25 * processes.SCALE):
            place = (self.large, dice.randrange(self.large.stat().st_size), dice.randrange(8))
            flip_bit(*place)
            done = subprocess.run([MILLRACE, "dump", self.state, "--step=Groups"], capture_output=True, text=True)
            if done.returncode == 0:
                self.assertEqual(done.stdout, intact, place)
            else:
                self.assertEqual((done.returncode, done.stdout), (1, ""), place)
                self.assertIn(f"{self.large} is damaged: a checksum does not match", done.stderr)
                self.assertEqual(list(self.faults(self.state)), [str(self.large)], place)
                refused += 1
            flip_bit(*place)
        self.assertGreater(refused, 0)

    def test_verify_finds_a_flipped_bit_anywhere_in_a_file_that_is_all_in_use(self):
        state = self.scratch / "pages"
        shutil.copytree(KEPT / "v3-pages", state)
        (data,) = state.glob("data-*")
        size = data.stat().st_size
        for offset in [0, *random.Random(1).sample(range(size), 10 * processes.SCALE), size - 1]:
            flip_bit(data, offset)
            self.assertEqual(list(self.faults(state)), [str(data)], offset)
            flip_bit(data, offset)

    def test_a_data_file_that_is_cut_short_or_missing(self):
        commands = (["verify"], ["dump", "--step=Groups"], ["largest"])
        for size in (self.large.stat().st_size // 2, 0):
            os.truncate(self.large, size)
            for command in commands:
                self.assertIn(f"{self.large} is damaged: it is cut short", refusal(*command, self.state))
        self.large.unlink()
        for command in commands:
            self.assertIn(f"{self.large} is missing", refusal(*command, self.state))

    def test_a_manifest_that_is_flipped_cut_short_or_missing(self):
        flip_bit(self.manifest, 200)
        self.assert_all_refuse(self.state, f"{self.manifest} is damaged: its checksum does not match")
        os.truncate(self.manifest, 0)
        self.assert_all_refuse(self.state, f"{self.manifest} is damaged")
        self.manifest.unlink()
        self.assert_all_refuse(self.state, "it has no manifest")

    def test_a_lost_latest_manifest_is_not_replaced_by_an_earlier_one(self):
        number = int(self.manifest.name[-16:], 16)
        (self.state / f"latest-{number + 1:016x}").touch()
        self.assert_all_refuse(self.state, f"manifest-{number + 1:016x} is missing")
        self.assertEqual(report("verify", f"{self.state}@{number}")["faults"], [])

    def test_a_whole_manifest_that_says_wrong_things_causes_no_crash(self):
        dice = random.Random(1)
        content = self.manifest.read_bytes()[:-8]
        # Most of a manifest lists blobs, and checksums catch any change there. So the changes go near the types.
        names = (b"struct", b"iterable", b"kv", b"i64", b"state")
        places = [place for place in range(len(content)) if content.startswith(names, place)]
        for _ in range(40 * processes.SCALE):
            changed = bytearray(content)
            place = dice.choice(places) + dice.randrange(-8, 12)
            changed[place] = dice.choice([0, 1, 2, 3, changed[place] ^ 1, changed[place] ^ 0x1C])
            write_manifest(self.manifest, bytes(changed))
            for command in (["show"], ["largest"], ["dump", "--step=Totals"]):
                done = subprocess.run([MILLRACE, *command, self.state], capture_output=True, timeout=processes.PATIENCE)
                self.assertIn(done.returncode, (0, 1), (command, place, changed[place], done.stderr))

    def test_pipes_in_place_of_files_cause_no_hang(self):
        self.large.unlink()
        os.mkfifo(self.large)
        self.assertIn(str(self.large), refusal("verify", self.state))
        self.manifest.unlink()
        os.mkfifo(self.manifest)
        self.assert_all_refuse(self.state, "it is not a regular file")

    def test_other_versions(self):
        content = self.manifest.read_bytes()
        write_manifest(self.manifest, content[:8] + (99).to_bytes(4) + content[12:-8])
        self.assert_all_refuse(self.state, "has format version 99, and this Millrace reads only up to")
        self.assert_all_refuse(KEPT / "v2", "has format version 2")

    def test_what_is_no_folder_of_checkpoints(self):
        flink, output = self.scratch / "flink" / "chk-7", self.scratch / "out"
        flink.mkdir(parents=True)
        (flink / "_metadata").write_bytes(bytes.fromhex("4960672d00000003") + bytes(100))
        output.mkdir()
        (output / "counts-00000-of-00001").write_text("the: 1\n")
        for folder in (flink, flink.parent, output):
            self.assert_all_refuse(folder, "holds no checkpoint of Millrace's")
        self.assert_all_refuse(flink / "_metadata", "is a file. Name a job's --checkpoint_dir")
        self.assert_all_refuse(self.manifest, f"Name the checkpoint as {self.state}/@2")
        self.assertEqual(report("show", f"{self.state}/@2")["number"], 2)
        self.assert_all_refuse(self.scratch / "nothing", "does not exist")
        self.assert_all_refuse("", "name is empty")
        self.assert_all_refuse("ftp://state", "ftp")

    def test_a_temporary_folder_that_cannot_be_used(self):
        message = refusal("dump", self.state, "--step=Totals", f"--temp_location={self.manifest}")
        self.assertIn("give another --temp_location", message)


class Usage(processes.ProcessTest):
    def test_no_arguments_give_the_subcommands(self):
        self.assertRegex(refusal(status=2), r"(?s)list .*show .*verify .*dump .*largest ")
        self.assertIn("lsit", refusal("lsit", "state", status=2))
        self.assertIn("--top", refusal("largest", "state", "--top=0", status=2))

    def test_the_version(self):
        self.assertRegex(millrace("--version").stdout, r"^millrace \d+\.\d+\.\d+ \(checkpoint format \d+\)\n$")

    def test_each_subcommand_has_examples(self):
        for name, *_ in COMMANDS:
            self.assertIn(f"Examples:\n  millrace {name} ", millrace(name, "--help").stdout)


class RunningJob(processes.ProcessTest):
    def test_a_job_that_keeps_removing_checkpoints_is_never_taken_for_damage(self):
        flags = ("--pipeline=endless", "--checkpoint_dir=state", "--checkpoint_interval=10ms", "--keep_checkpoints=1")
        job, state = self.process(STATE_JOB, *flags).start(), self.scratch / "state"
        self.until("a few checkpoints", lambda: processes.latest_checkpoint(state) > 5, job)
        first = processes.latest_checkpoint(state)
        while processes.latest_checkpoint(state) < first + 150 * processes.SCALE:
            for command in (["list"], ["show"], ["verify"], ["largest"], ["dump", "--step=Latest"]):
                millrace(*command, state)
            self.assertIsNone(job.process.poll(), job.said())


class ObjectStore(processes.ProcessTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        url = local_aws.start_moto(cls.servers)
        cls.s3 = local_aws.client("s3", url)
        cls.s3.create_bucket(Bucket="bucket")
        cls.environment = {**os.environ, **local_aws.DUMMY_ENVIRONMENT, "AWS_ENDPOINT_URL": url}

    def upload(self, folder, name):
        for path in folder.iterdir():
            self.s3.put_object(Bucket="bucket", Key=f"{name}/{path.name}", Body=path.read_bytes())
        return f"s3://bucket/{name}"

    def test_it_reads_as_a_local_folder_does(self):
        path = self.upload(KEPT / "v3-pages", "pages")
        self.assertEqual(dump(path, "Keep", env=self.environment), dump(KEPT / "v3-pages", "Keep"))
        self.assertEqual(
            report("show", path, env=self.environment)["steps"], report("show", KEPT / "v3-pages")["steps"]
        )
        self.assertEqual(report("verify", path, env=self.environment)["faults"], [])
        self.assertIn("does not exist", refusal("list", "s3://bucket/nothing", env=self.environment))

    def test_a_checkpoint_that_is_removed_during_a_dump_is_not_called_damaged(self):
        # Two keys have pages, which are fetched only as the dump reaches each key.
        state = self.scratch / "state"
        run_stream(state, [Event(number, "ab"[number % 2], number) for number in range(4000)], 0)
        self.assertEqual(
            [key["page_bytes"] > 0 for key in report("largest", state, "--step=Panes")["keys"]], [True] * 2
        )
        path = self.upload(state, "pruned")
        command = [MILLRACE, "dump", path, "--step=Panes"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=self.environment) as process:
            process.stdout.readline()
            self.s3.put_object(Bucket="bucket", Key=f"pruned/manifest-{1000:016x}", Body=b"")
            for file in state.iterdir():
                self.s3.delete_object(Bucket="bucket", Key=f"pruned/{file.name}")
            self.assertEqual(sum(parse(line)["kind"] == "element" for line in process.stdout), 2000)
            self.assertRegex(
                process.stderr.read().decode(), "the output is incomplete: .* removed .* Nothing is damaged"
            )
        self.assertEqual(process.returncode, 1)


if __name__ == "__main__":
    processes.main()
