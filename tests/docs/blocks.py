"""Finds the fenced blocks of Markdown pages. Usage: blocks.py PAGE NUMBER FILE, which saves a page's nth C++ block."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"^( *)(```+|~~~+) *([\w+]*)[^\n]*\n(.*?)(?:^ *\2|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str
    text_before: str  # This is the page's text since the block before.

    def located(self, code: str) -> str:
        """Makes errors in `code`, which has the block's lines, name the page and its line."""
        return f'#line {self.line} "{self.page}"\n{code}\n'


def blocks_of(page: Path) -> list[Block]:
    text, blocks, end = page.read_text(encoding="utf-8"), [], 0
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start(4)) + 1
        code = re.sub(f"(?m)^{found[1]}", "", found[4])
        blocks.append(Block(page, line, found[3].lower().replace("c++", "cpp"), code, text[end : found.start()]))
        end = found.end()
    return blocks


def cpp_blocks_of(paths: list[Path]) -> list[Block]:
    """Each path is a page, or a folder of them."""
    pages = [page for path in paths for page in (sorted(path.rglob("*.md")) if path.is_dir() else [path])]
    blocks = [block for page in pages for block in blocks_of(page) if block.language == "cpp"]
    if not blocks:
        sys.exit("these pages have no C++ blocks")
    return blocks


if __name__ == "__main__":
    chosen = cpp_blocks_of([Path(sys.argv[1])])[int(sys.argv[2]) - 1]
    Path(sys.argv[3]).write_text(chosen.code, encoding="utf-8")
