"""Valid inputs from which each fuzz target starts, and words that its mutations may insert."""

from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "checkpoint" / "fixtures"

CSV = [
    'name,count,price,day,amount\na,1,2.5,2026-01-31,0.10\n"b, ""c""\nd",2,,2026-02-01,3\n',
    "Report\r\n\r\nname;count;price;day\r\nx;1.000;1,5;31.01.2026\r\nname;count;price;day\r\ny;2;(3 €);1.2.26\r\n",
    'name\tcount\n"a\\"b"\t1\n"\t2\n\'=1+1\t3',
    "sep=|\ncount|name\n1|a\n",
]
ROW = '{"name":"a\\u00e9","count":1,"price":2.5e3,"day":"2026-01-31","amount":"0.10","raw":[1,{}],"data":"AAE="}'
JSON = [
    f"{ROW}\n{ROW}\n",
    f"[\n  {ROW},\n  {ROW}\n]\n",
    ROW + ROW,
    '{\n "name": "a", "count": "1",\n "tags": {"k": [1, null]}, "parts": [{"name": "b", "count": 2}]\n}\n',
]
DATES = ["2026-01-31T12:00:00.123456789+01:00", "1/31/26 1:30 PM", "31-Jan-2026", "January 31, 2026", "20260131"]
NUMBERS = ["-12", "1,234.5", "1.234,5 €", "($5)", "1 234", "2.0", "1e-3", "9223372036854775807"]
PART = (
    b'{"type":"record","name":"P","fields":[{"name":"weight","type":["null","long"]},'
    b'{"name":"other","type":{"type":"map","values":{"type":"fixed","name":"F","size":1}}},'
    b'{"name":"parts","type":{"type":"array","items":"P"}}]}'
)
# Each is a block of one zero byte.
AVRO_BLOCKS = {
    b"null": b"\x00",
    b"deflate": b"\x63\x00\x00",
    b"snappy": b"\x01\x00\x00\xd2\x02\xef\x8d",
    b"zstandard": b"\x28\xb5\x2f\xfd\x20\x01\x09\x00\x00\x00",
}


def avro_file(codec, block):
    def sized(*texts):
        return b"".join(bytes([2 * len(text)]) + text for text in texts)

    header = b"Obj\x01\x04" + sized(b"avro.schema", b'"long"', b"avro.codec", codec) + b"\x00"
    return header + b"M" * 16 + b"\x02" + sized(block) + b"M" * 16


SEEDS = {
    "aggregate": [b"\x0a\x01k\x12\x0299\x1a\x09\x08\x00\x10\x00\x1a\x03abc"],
    "avro": [b"\x00" + bytes(4) + b"\x02\x01" + bytes(14) + b"\x02\x01" + bytes(14)]
    + [b"\x01" + PART + b"\n\x02\x02\x02\x02kv\x00\x02\x02\x04\x00\x00\x00"]
    + [b"\x02" + avro_file(codec, block) for codec, block in AVRO_BLOCKS.items()],
    "csv": [bytes([choice]) + text.encode() for choice in (0, 1, 2, 4, 8, 16, 32, 64) for text in CSV],
    "date": [b"\x00" + text.encode() for text in DATES],
    "decoder": [bytes([choice]) + bytes(32) for choice in range(9)]
    + [b"\x01" + b"\x00\x00\x00\x00\x01" * 20 + bytes(5)],
    "json": [b"\x00" + text.encode() for text in JSON],
    "number": [b"\x00" + text.encode() for text in NUMBERS],
    "manifest": [path.read_bytes() for path in sorted(FIXTURES.glob("*/manifest-*"))],
    "pattern": [b"**/*.csv", b"{d,k=v}/[a-c]", b"d/*/?", b"\\{a,b}", b"d/"],
    "protobuf": [b"\x08\x01\x92\x01\x02\x01\x02\x9a\x01\x04\x08\x01\x10\x02\xc2\x01\x04\x08\x02\x12\x00"],
}

WORDS = ["**/", "{a,b}", "[!a]", "[[:alpha:]]", "name", "count", "price", "day", "amount", "null", "NaN", "inf", "\r\n"]
WORDS += ["\ufeff", "\u00a0", "€", "UTC", "9999-12-31", "18446744073709551616", "e308", '""', '\\"', "true"]
