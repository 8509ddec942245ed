"""Small Parquet files that stand for gigabytes are read in bounded memory, or refused."""

import pyarrow as pa
import pyarrow.parquet as pq

import processes
from typed_rows import TypesTest

MEBIBYTE = 1 << 20


def repeated(values, codes):
    return pa.DictionaryArray.from_arrays(codes, values)


def one_list(items):
    return pa.ListArray.from_arrays([0, len(items)], items)


def zeros(count):
    return pa.repeat(pa.scalar(0, pa.int8()), count)


def nested_schema(depth):
    """A file with no rows, whose one column lies within that many groups. Its footer is in Thrift's compact form."""
    count, size = depth + 2, b""
    while count >= 128:
        count, size = count >> 7, size + bytes([count & 127 | 128])
    group, leaf = b"\x35\x00\x18\x01g\x15\x02\x00", b"\x15\x02\x25\x00\x18\x01x\x00"
    footer = b"\x15\x02\x19\xfc" + size + bytes([count]) + group * (depth + 1) + leaf + b"\x16\x00\x19\x0c\x00"
    return b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"


class ParquetMemory(TypesTest):
    def write(self, columns, **options):
        count = len(next(iter(columns.values())))
        path = self.scratch / "in.parquet"
        pq.write_table(pa.table({"id": range(count), **columns}), path, compression="zstd", **options)
        self.assertLess(path.stat().st_size, MEBIBYTE)

    def measure(self, status, *saying):
        """The process may have a gigabyte of data, as the kernel counts it."""
        job = self.trial("measure", "--input=in.parquet", "--workers=1")
        job.command = ["prlimit", f"--data={1024 * MEBIBYTE}", *job.command]
        # The kernel also counts addresses that are only reserved, and jemalloc by default reserves ever larger ranges:
        # 960 MiB for three blocks of 200 MiB. This setting makes it map only what is in use.
        job.start(ARROW_DEFAULT_MEMORY_POOL="system", MALLOC_CONF="retain:false").ends(status, *saying)

    def test_large_values_are_read_a_few_at_a_time(self):
        # They come after some full batches, whose rows must not be given again when the group is read anew.
        codes = [0] * 9_000 + [1] * 1_500 + [0] * 50
        self.write({"bytes": repeated([b"a", b"b" * MEBIBYTE], codes)}, store_schema=False)
        self.measure(0)
        sizes = sorted((row["key"], row["value"]) for row in self.records())
        self.assertTrue(sizes == [(number, MEBIBYTE if code else 1) for number, code in enumerate(codes)])

    def test_a_schema_that_would_overflow_the_stack_is_refused(self):
        (self.scratch / "in.parquet").write_bytes(nested_schema(900))
        self.measure(0)
        (self.scratch / "in.parquet").write_bytes(nested_schema(200_000))
        self.measure(1, "in.parquet", "its schema is nested more than 1000 deep")

    def test_a_row_of_gigabytes_is_refused(self):
        for store_schema in (False, True):
            with self.subTest(store_schema=store_schema):
                self.write({"texts": one_list(repeated(["a" * MEBIBYTE], zeros(5_000)))}, store_schema=store_schema)
                self.measure(1, "in.parquet", "256 MiB, which is the limit")

    def test_a_list_that_grows_in_its_struct_is_refused(self):
        self.write({"texts": one_list(pa.nulls(20_000_000, pa.int8()))})
        self.measure(1, 'in.parquet, row 1, column "texts"', "256 MiB, which is the limit")

    def test_a_page_of_gigabytes_is_refused(self):
        self.write({"bytes": [b"a" * 200 * MEBIBYTE]}, use_dictionary=False, write_statistics=False)
        self.measure(0)
        # A page's header starts with its type and its inflated size, which here has five bytes. It now claims 2 GiB.
        path = self.scratch / "in.parquet"
        with path.open("r+b") as file:
            file.seek(pq.read_metadata(path).row_group(0).column(1).data_page_offset)
            self.assertEqual(file.read(3), b"\x15\x00\x15")
            file.write(b"\xfe\xff\xff\xff\x0f")
        self.measure(1, "in.parquet", "its pages inflate to more than 512 MiB")


if __name__ == "__main__":
    processes.main()
