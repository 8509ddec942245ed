"""MkDocs's hooks. They add to docs/ the README as the home page, the reference, and the files that pages link to.

A page's links are written for the repository, so that it reads as well there. Here they are turned into the site's.
"""

import os
import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

from headers import read_declarations
from reference import TITLES, Reference

ROOT = Path(__file__).resolve().parents[2]
# The first alternative passes over code, in which `[](int x)` is no link.
LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?![a-z]+:|#)([^)#\s]+)", re.DOTALL)
LANGUAGES = {".h": "cpp", ".py": "python", ".yml": "yaml", ".txt": "text", ".service": "ini"}


def source_of(link: str, page: Path) -> Path:
    """Returns the file or folder that a link leads to. A folder's README stands for it."""
    target = Path(os.path.normpath(page.parent / link))
    return target / "README.md" if (target / "README.md").is_file() else target


def site_path(source: Path) -> str:
    if source == ROOT / "README.md":
        return "index.md"
    if source.is_relative_to(ROOT / "docs"):
        return source.relative_to(ROOT / "docs").as_posix()
    # MkDocs leaves out names that start with a dot.
    path = "/".join(part.lstrip(".") for part in source.relative_to(ROOT).parts)
    return f"repository/{path.removesuffix('.md')}.md"


def linked_sources(markdown: str, page: Path) -> list[Path]:
    return [source_of(found[1], page) for found in LINK.finditer(markdown) if found[1]]


def with_site_links(markdown: str, page: Path) -> str:
    def replace(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return "](" + posixpath.relpath(site_path(source_of(found[1], page)), posixpath.dirname(site_path(page)) or ".")

    return LINK.sub(replace, markdown)


def page_for(source: Path) -> str:
    """Returns the Markdown that shows a file or a folder of the repository."""
    # A search should find the manual, and not its examples or its history.
    start = "" if source == ROOT / "README.md" else "---\nsearch:\n  exclude: true\n---\n\n"
    if source.suffix == ".md":
        return start + source.read_text(encoding="utf-8")
    start += f"# {source.relative_to(ROOT)}\n\n"
    if source.is_dir():
        entries = [entry.name for entry in sorted(source.iterdir()) if not entry.name.startswith((".", "__"))]
        return start + "".join(f"- [{name}]({source.name}/{name})\n" for name in entries)
    language = LANGUAGES.get(source.suffix, source.suffix[1:] or "text")
    return f"{start}``````{language}\n{source.read_text(encoding='utf-8')}``````\n"


def add_page(files: Files, config: MkDocsConfig, path: str, markdown: str) -> None:
    files.append(File.generated(config, path, content=markdown, inclusion=InclusionLevel.NOT_IN_NAV))


def add_linked_sources(files: Files, config: MkDocsConfig) -> None:
    """A link to something that the repository lacks gets no page, so MkDocs reports it."""
    waiting = [ROOT / "README.md"]
    for page in sorted((ROOT / "docs").rglob("*.md")):
        waiting += linked_sources(page.read_text(encoding="utf-8"), page)
    while waiting:
        source = waiting.pop()
        if not source.exists() or files.get_file_from_path(site_path(source)):
            continue
        markdown = page_for(source)
        if source.is_dir() or source.suffix == ".md":
            waiting += linked_sources(markdown, source)
            markdown = with_site_links(markdown, source)
        add_page(files, config, site_path(source), markdown)


def on_config(config: MkDocsConfig) -> None:
    assert config.nav is not None
    section = next(item["Reference"] for item in config.nav if "Reference" in item)
    section += [{title: f"reference/{page}.md"} for page, title in TITLES.items()]


def on_files(files: Files, config: MkDocsConfig) -> None:
    for file in files.documentation_pages():
        file.content_string = with_site_links(file.content_string, ROOT / "docs" / file.src_uri)
    add_linked_sources(files, config)

    reference = Reference(read_declarations(ROOT))
    for path, markdown in reference.pages().items():
        add_page(files, config, path, markdown)
    index = files.get_file_from_path("reference.md")
    assert index is not None
    index.content_string += f"\n{reference.index()}\n"


def on_page_markdown(markdown: str, **_: object) -> str:
    """A table of GitHub's needs a backslash before each bar within code, which Python-Markdown would show."""
    return re.sub(r"(?m)^\|.*", lambda row: row[0].replace("\\|", "|"), markdown)
