"""What Millrace costs before it does any work: a tiny program's whole run, and word count's compile time."""

import json
import shlex
import statistics

from harness import BIN, BUILD, WORK, Command, Targets, measure, use_two_cores


def compile_command() -> Command:
    """The release build's own, without the compiler cache."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    words = shlex.split(next(entry["command"] for entry in entries if entry["file"].endswith("/wordcount.cpp")))
    words[words.index("-o") + 1] = str(WORK / "wordcount.o")
    return [word for word in words if word != "ccache"]


def median_seconds(command: Command, runs: int) -> float:
    return statistics.median(measure(command).seconds for _ in range(runs))


def main() -> None:
    use_two_cores()
    WORK.mkdir(parents=True, exist_ok=True)
    targets = Targets()
    targets.at_most(
        "Milliseconds for a process with ten elements", 1000 * median_seconds([BIN / "ten_elements"], 101), 20
    )
    targets.at_most("Seconds to compile word count", median_seconds(compile_command(), 5), 8)
    targets.report()


if __name__ == "__main__":
    main()
