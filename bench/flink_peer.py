"""Builds the programs in flink/, and gives the commands that run them."""

import functools

from downloads import jars
from harness import ROOT, WORK, Command, measure

SOURCES = ROOT / "bench" / "flink"
VERSION = "2.2.1"


@functools.cache
def class_path() -> str:
    parts = [
        f"org.apache.flink:flink-{part}:{VERSION}"
        for part in ("cep", "clients", "connector-files", "statebackend-rocksdb")
    ]
    libraries = jars(f"flink-peers-{VERSION}", *parts, "org.slf4j:slf4j-nop:1.7.36")
    classes = WORK / "flink-classes"
    measure(["javac", "-proc:none", "-cp", libraries, "-d", classes, *SOURCES.glob("*.java")])
    return f"{classes}:{libraries}"


def flink_command(main_class: str, heap: str) -> Command:
    return ["java", f"-Xms{heap}", f"-Xmx{heap}", "-XX:+UseParallelGC", "-cp", class_path(), main_class]
