"""Reading Avro files, against Java's Avro on the same two cores.

Java writes the files, and reads each on a thread of its own. Its time is that of a pass in a warm JVM, and Millrace's
is that of a whole process. Both sum a digest of every field, and the sums must agree.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

import harness
from downloads import jars

AVRO_VERSION = "1.12.0"
CODECS = ["null", "snappy", "zstandard", "deflate"]
ROWS = 10_000_000
PASSES = 3


def build_peer() -> harness.Command:
    codecs = ["org.xerial.snappy:snappy-java:1.1.10.5", "com.github.luben:zstd-jni:1.5.6-4"]
    avro = f"org.apache.avro:avro:{AVRO_VERSION}"
    libraries = jars(f"avro-peer-{AVRO_VERSION}", avro, *codecs, "org.slf4j:slf4j-nop:2.0.16")
    classes = harness.WORK / "avro-classes"
    source = Path(__file__).with_name("AvroPeer.java")
    harness.measure(["javac", "-proc:none", "-encoding", "UTF-8", "-cp", libraries, "-d", classes, source])
    return ["java", "-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-cp", f"{classes}:{libraries}", "AvroPeer"]


def run(targets: harness.Targets) -> None:
    harness.WORK.mkdir(parents=True, exist_ok=True)
    peer = build_peer()
    rows = []
    for codec in CODECS:
        with tempfile.TemporaryDirectory(dir=harness.WORK) as folder:
            harness.measure([*peer, "write", folder, codec, str(harness.CORES), str(ROWS // harness.CORES)])
            # Otherwise the system would be writing the files out during the first runs.
            os.sync()
            megabytes = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6
            # The first pass warms the JVM up.
            java = harness.measure([*peer, "read", folder, str(1 + PASSES)])
            passes = [line.split() for line in java.output.splitlines()[1:]]
            command: harness.Command = [
                harness.BIN / "toolkit_avro",
                f"--input={folder}/*",
                f"--workers={harness.CORES}",
            ]
            ours = [harness.measure(command) for _ in range(PASSES)]
        digests = {digest for digest, _ in passes} | {each.output.strip() for each in ours}
        if len(digests) != 1:
            sys.exit(f"the digests of the {codec} files differ: {digests}")
        java_rate = ROWS / statistics.median(float(seconds) for _, seconds in passes)
        our_rate = ROWS / statistics.median(each.seconds for each in ours)
        rows.append([codec, f"{megabytes:.0f}", f"{our_rate:,.0f}", f"{java_rate:,.0f}"])
        targets.at_least(f"Reading Avro with the codec {codec}, over Java's rate", our_rate / java_rate, 2)
    harness.print_table(["Avro codec", "MB", "Millrace's rows a second", "Java's"], rows)


if __name__ == "__main__":
    harness.use_two_cores()
    results = harness.Targets()
    run(results)
    results.report()
