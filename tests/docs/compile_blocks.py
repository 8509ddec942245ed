"""Checks that each C++ block of some pages compiles by itself.

Usage: compile_blocks.py PAGE_OR_FOLDER... -- COMPILER [FLAG...]

The headers take longer to compile than a block does. So blocks with the very same includes share a translation unit,
where each has a namespace of its own and sees no other. link_blocks.py, in the soak, takes no such short cut.
"""

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from blocks import Block, cpp_blocks_of

INCLUDE = re.compile(r"^#include *([<\"].*?[>\"])", re.MULTILINE)
CORE_HEADER = "<millrace/millrace.h>"
ADVICE = f"""
A reader must be able to paste any C++ block into an empty file and compile it. For each block that is named above:
  - Start it with `#include {CORE_HEADER}`, then its other includes, then `namespace mr = millrace;`.
    For 10s or 1min, add `using namespace std::chrono_literals;`.
  - Put its statements in `main`, or in a function whose parameters are the collections that it needs.
  - Declare every name that it uses, since it sees no other block.
If the block is not meant to compile, mark it as `text`."""


def translation_units(blocks: list[Block]) -> list[str]:
    units, by_includes = [], defaultdict(list)
    for block in blocks:
        # A template cannot be specialised from another namespace, and a macro is in none.
        if "template <>" in block.code or "#define" in block.code:
            units.append(block.located(block.code))
        else:
            by_includes[tuple(INCLUDE.findall(block.code))].append(block)

    for sharing in by_includes.values():
        first = sharing[0]
        unit = first.located("\n".join(line if INCLUDE.match(line) else "" for line in first.code.splitlines()))
        # Within a namespace, `main` is an ordinary function, which would have to return a value.
        unit += '#pragma GCC diagnostic ignored "-Wreturn-type"\n'
        for number, block in enumerate(sharing):
            unit += f"namespace block_{number} {{\n{block.located(INCLUDE.sub('', block.code))}}}\n"
        units.append(unit)
    return units


def precompile(compiler: list[str], folder: Path) -> None:
    """GCC finds this in place of the header, but only where that is the first include. So it hides no missing one."""
    source, output = folder / "core.h", folder / "millrace" / "millrace.h.gch"
    source.write_text(f"#include {CORE_HEADER}\n", encoding="utf-8")
    output.parent.mkdir()
    subprocess.run([*compiler, "-x", "c++-header", source, "-o", output], check=True)


def main(arguments: list[str]) -> None:
    split = arguments.index("--")
    blocks, compiler = cpp_blocks_of([Path(path) for path in arguments[:split]]), arguments[split + 1 :]
    units = translation_units(blocks)
    print(f"compiling {len(blocks)} blocks, in {len(units)} translation units", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        # It costs as much as two units.
        if sum(CORE_HEADER in unit for unit in units) > 2:
            precompile(compiler, Path(folder))
        command = [compiler[0], f"-I{folder}", *compiler[1:], "-fsyntax-only", "-x", "c++", "-"]
        statuses = [subprocess.run(command, input=unit.encode(), check=False).returncode for unit in units]
    if any(statuses):
        sys.exit(ADVICE)


if __name__ == "__main__":
    main(sys.argv[1:])
