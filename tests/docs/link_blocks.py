"""Builds each C++ block of some pages as a reader would: as a file of its own, against an installed Millrace.

Usage: link_blocks.py BUILD_DIR PAGE_OR_FOLDER...

A whole program is linked with only the components whose headers it includes, and a test is run as well.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from blocks import Block, cpp_blocks_of

COMPONENTS = ["formats", "cloud", "kinesis", "kafka", "msk", "http", "postgres", "messages", "expansion"]
PROJECT = f"""cmake_minimum_required(VERSION 3.25)
project(Blocks LANGUAGES CXX)
find_package(Millrace REQUIRED COMPONENTS {" ".join(COMPONENTS)})
find_package(GTest CONFIG REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Werror)
"""


def add_program(block: Block, project: Path) -> str:
    """Writes the block's source, and returns its lines of CMake."""
    name = f"{block.page.stem}_{block.line}"
    libraries = [f"Millrace::{part}" for part in [*COMPONENTS, "testing"] if f"<millrace/{part}.h>" in block.code]
    (project / f"{name}.cpp").write_text(block.located(block.code), encoding="utf-8")

    if "<gtest/gtest.h>" in block.code:
        libraries.append("GTest::gtest_main")
        lines = f"add_executable({name} {name}.cpp)\nadd_custom_command(TARGET {name} POST_BUILD COMMAND {name})\n"
    elif "int main(" in block.code:
        lines = f"add_executable({name} {name}.cpp)\n"
    else:
        lines = f"add_library({name} OBJECT {name}.cpp)\n"
    return f"{lines}target_link_libraries({name} PRIVATE Millrace::core {' '.join(libraries)})\n"


def main(build_dir: str, paths: list[str]) -> None:
    blocks = cpp_blocks_of([Path(path).resolve() for path in paths])
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        programs = "".join(add_program(block, project) for block in blocks)
        (project / "CMakeLists.txt").write_text(PROJECT + programs, encoding="utf-8")
        prefix, build = project / "installed", project / "build"
        subprocess.run(["cmake", "--install", build_dir, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
        subprocess.run(["cmake", "-S", project, "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
        subprocess.run(["ninja", "-C", build, "-k0", f"-j{os.cpu_count()}"], check=True)
    print(f"built {len(blocks)} blocks")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
