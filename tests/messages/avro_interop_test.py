"""Avro files and messages against fastavro, both ways; and large files that are split, damaged or interrupted."""

import io
import json
import random
import zlib

import events
import fastavro
import fastavro._read_py
import fastavro._write_py
import pyarrow
from random_avro import RandomSchema, record

import processes

CODECS = ["null", "deflate", "snappy", "zstandard"]


def write_snappy_block(out, rows, _level):
    data = pyarrow.compress(rows, codec="snappy", asbytes=True)
    out.write_bytes(data + zlib.crc32(rows).to_bytes(4, "big"))


def read_snappy_block(decoder):
    data = decoder.read_bytes()
    size = sum((byte & 0x7F) << (7 * at) for at, byte in enumerate(data[: 1 + [b < 0x80 for b in data].index(True)]))
    rows = pyarrow.decompress(data[:-4], size, codec="snappy", asbytes=True)
    assert zlib.crc32(rows).to_bytes(4, "big") == data[-4:]
    return io.BytesIO(rows)


# fastavro wants another package for Snappy, so Arrow's is given to its pure Python form.
fastavro._write_py.BLOCK_WRITERS["snappy"] = write_snappy_block
fastavro._read_py.BLOCK_READERS["snappy"] = read_snappy_block


def rows_in(paths, key):
    rows = [row for path in paths for row in fastavro._read_py.reader(io.BytesIO(path.read_bytes()))]
    return sorted(rows, key=lambda row: int(row[key]))


def encoded(schema, row):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, row)
    return out.getvalue()


class RandomSchemas(events.ConversionTest):
    def for_random_schemas(self, check, for_writing):
        for seed in range(24 * processes.SCALE):
            with self.subTest(seed=seed):
                made = RandomSchema(random.Random(seed), for_writing)
                self.put("schema.avsc", json.dumps(made.schema))
                check(seed, made, *made.rows(30))

    def test_reads_what_fastavro_writes(self):
        def check(seed, made, wanted, stored):
            with (self.scratch / "in.avro").open("wb") as file:
                fastavro._write_py.writer(
                    file, made.schema, stored, CODECS[seed % 4], sync_interval=[1, 5000, 99999][seed % 3]
                )
            self.assertEqual(self.read("file", "in.avro"), wanted)
            messages = [encoded(made.schema, row) for row in stored]
            self.assertEqual(self.decode("avro", messages, "--schema=schema.avsc"), wanted)

        self.for_random_schemas(check, for_writing=False)

    def test_fastavro_reads_what_is_written(self):
        def check(seed, made, given, stored):
            files = self.encode("file", given, "--schema=schema.avsc", f"--codec={seed % 4}")
            self.assertEqual(rows_in(files, made.fields["id"][0]), stored)
            messages = self.encode("avro", given, "--schema=schema.avsc")
            self.assertEqual([fastavro.schemaless_reader(io.BytesIO(each), made.schema) for each in messages], stored)

        self.for_random_schemas(check, for_writing=True)

    def test_a_structs_own_schema_holds_all_its_values(self):
        chance = random.Random(1)
        given = [events.random_event(chance, number) for number in range(500)]
        files = self.encode("file", given)
        self.assertEqual(rows_in(files, "id"), given)
        (self.scratch / "out").rename(self.scratch / "in")
        self.assertEqual(self.read("file", "in/*"), given)


class LargeFiles(events.ConversionTest):
    """The file is of 50 MB, and so is read in three ranges."""

    ROWS = 200_000

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        out = io.BytesIO()
        # Row 150,001 has a count that its field cannot hold.
        rows = ({"id": n, "padding": bytes(n % 480), "count": 70_000 if n == 150_000 else 1} for n in range(cls.ROWS))
        fastavro.writer(out, record("Brief", id="long", padding="bytes", count="int"), rows, sync_marker=b"M" * 16)
        cls.file = out.getvalue()
        cls.blocks = [(block.offset, block.num_records) for block in fastavro.block_reader(io.BytesIO(cls.file))]

    def ids(self):
        paths = self.scratch.glob("out/*.avro")
        return sorted(row["id"] for path in paths for row in fastavro.reader(io.BytesIO(path.read_bytes())))

    def copy(self, content, *flags):
        (self.scratch / "in.avro").write_bytes(content)
        return self.start("brief", "in.avro", "--codec=1", "--workers=3", *flags)

    def all_but(self, *lost_blocks):
        rows = [index for index, (_, count) in enumerate(self.blocks) for _ in range(count)]
        return [n for n, block in enumerate(rows) if block not in lost_blocks and n != 150_000]

    def test_each_row_is_read_once_and_a_bad_one_has_its_number(self):
        self.copy(self.file).ends(0)
        self.assertEqual(self.ids(), self.all_but())
        cause = """field "count": 70000 is outside the field's range, -32768 to 32767"""
        self.assertEqual(self.failures(), [f"in.avro, row 150001, {cause}"])

    def test_a_damaged_marker_loses_two_blocks_and_says_so_wherever_it_is(self):
        size = len(self.file) - self.blocks[0][0]
        boundary = self.blocks[0][0] + (16 << 20)
        self.assertGreater(size, 32 << 20)
        first_after = next(index for index, (offset, _) in enumerate(self.blocks) if offset - 16 >= boundary)
        for index in (1, first_after - 1, first_after):
            with self.subTest(index=index):
                end = self.blocks[index][0]
                self.copy(self.file[: end - 1] + b"?" + self.file[end:]).ends(0)
                self.assertEqual(self.ids(), self.all_but(index - 1, index))
                self.assertEqual(len(self.failures()), 2)
                self.assertIn(f"in.avro, byte {self.blocks[index - 1][0]}: the block does not end", self.failures()[0])

    def test_a_file_that_is_cut_short_is_a_failure(self):
        self.copy(self.file[:-20]).ends(0)
        self.assertEqual(self.ids(), self.all_but(len(self.blocks) - 1))
        self.assertIn("the file ends within the block", self.failures()[0])

    def test_kills_lose_and_repeat_nothing(self):
        (self.scratch / "in").mkdir()
        (self.scratch / "whole.avro").write_bytes(self.file)
        for copy in range(8):
            (self.scratch / "in" / f"{copy}.avro").hardlink_to(self.scratch / "whole.avro")
        folder = self.scratch / "state"
        flags = ["--codec=1", "--workers=2", f"--checkpoint_dir={folder}", "--checkpoint_interval=5ms"]
        job = self.process(events.JOB, "--from=brief", "--input=in/*", *flags)
        kills = 0
        while job.process is None or job.process.returncode != 0:
            wanted = processes.latest_checkpoint(folder) + 3
            job.start()
            self.until(
                "checkpoint",
                lambda n=wanted: job.process.poll() is not None or processes.latest_checkpoint(folder) >= n,
            )
            job.process.kill()
            self.assertIn(job.process.wait(), (0, -9), job.said())
            kills += job.process.returncode != 0
        self.assertGreater(kills, 0)
        self.assertEqual(self.ids(), sorted(self.all_but() * 8))
        self.assertEqual(len(self.failures()), 8)


if __name__ == "__main__":
    processes.main()
