"""Joins in time, patterns, asynchronous calls, the exactly-once sinks and Avro, each beside its peer."""

import argparse
import importlib

from harness import Targets, use_two_cores

PARTS = ["in_time", "async", "postgres", "kafka", "avro"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench toolkit", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    use_two_cores()
    targets = Targets()
    for part in parser.parse_args().parts:
        importlib.import_module(f"{part}_bench").run(targets)
    targets.report()


if __name__ == "__main__":
    main()
