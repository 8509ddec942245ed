"""Writes the reference as Markdown: a page for each folder of include/millrace, with a section for each name."""

import html
import re
import textwrap
from collections import defaultdict
from pathlib import PurePosixPath

from headers import Declaration, Member

# A header that is in no folder, such as kafka.h, counts as a folder of its name.
TITLES = {
    "sdk": "Pipelines, DoFns and state",
    "transforms": "Transforms",
    "io": "Sources and sinks",
    "base": "Time, errors and basic types",
    "options": "Options",
    "metrics": "Metrics",
    "coders": "Coders and decimals",
    "testing": "Testing",
    "dstream": "DStreams",
    "fs": "File systems",
    "formats": "CSV, JSON and Parquet",
    "messages": "Messages and Avro",
    "cloud": "S3 and GCS",
    "kafka": "Kafka",
    "kinesis": "Kinesis",
    "postgres": "PostgreSQL",
    "http": "HTTP",
    "expansion": "Other languages",
}
# These folders have only a few public names, which go on another's page.
MERGED = {"graph": "sdk", "stage": "sdk", "runner": "sdk", "avro": "messages", "aws": "kinesis", "msk": "kafka"}


def page_of(declaration: Declaration) -> str:
    folder = PurePosixPath(declaration.header).parts[1].removesuffix(".h")
    page = MERGED.get(folder, folder)
    if page not in TITLES:
        raise ValueError(f'{declaration.header} has no page in the reference: add "{page}" to TITLES in {__file__}')
    return page


def anchor_of(name: str) -> str:
    return re.sub(r"\W+", ".", name).strip(".")


class Reference:
    def __init__(self, declarations: list[Declaration]) -> None:
        self.entries: dict[str, list[Declaration]] = defaultdict(list)
        for declaration in declarations:
            self.entries[declaration.name].append(declaration)
        for entry in self.entries.values():
            # A template comes before its specialisations, which other headers may have.
            entry.sort(key=lambda declaration: declaration.code.startswith("template <>"))
        self.names = sorted(self.entries, key=lambda name: name.lower().split("::"))

    def names_on(self, page: str) -> list[str]:
        return [name for name in self.names if page_of(self.entries[name][0]) == page]

    def link(self, name: str, folder: str = "") -> str:
        return f"[`{name}`]({folder}{page_of(self.entries[name][0])}.md#{anchor_of(name)})"

    def linked(self, comment: str, own_name: str) -> str:
        """Links each type or transform that the comment has in backticks, outside its blocks of code."""

        def replace(found: re.Match[str]) -> str:
            name = found[1] or ""
            # A word in lower case is more likely to be a parameter.
            is_known = name in self.entries and name != own_name and not name.islower()
            return self.link(name) if is_known else found[0]

        return re.sub(r"(?s)```.*?```|`([^`]+)`", replace, comment)

    def member_item(self, member: Member, owner: str) -> str:
        def escape(code: str) -> str:
            escaped = html.escape(" ".join(code.split("\n")), quote=False).replace("(     ", "(")
            return re.sub(r"[*_\[\]\\`{}]", lambda found: f"&#{ord(found[0])};", escaped)

        at = re.search(rf"(?<![\w:<]){re.escape(member.name)}(?![\w:<>&,])", member.code)
        assert at is not None, member
        before, after = member.code[: at.start()], member.code[at.end() :]
        item = f"<code>{escape(before)}<b>{escape(member.name)}</b>{escape(after)}</code>"
        if member.comment:
            item += "<br>" + self.linked(member.comment, owner)
        return "-" + textwrap.indent(item, "    ")[1:]

    def section(self, name: str) -> str:
        parts = [f"## `{name}` {{#{anchor_of(name)}}}"]
        for declaration in self.entries[name]:
            parts += [f"```cpp\n{declaration.code}\n```", self.linked(declaration.comment, name)]
            parts += [self.member_item(member, name) for member in declaration.members]
        headers = dict.fromkeys(declaration.header for declaration in self.entries[name])
        parts.append("Declared in " + ", ".join(f"`<{header}>`" for header in headers) + ".\n{.declared}")
        return "\n\n".join(parts)

    def pages(self) -> dict[str, str]:
        """Returns each page's text, by its path in the site."""
        return {
            f"reference/{page}.md": "\n\n".join([f"# {title}", *map(self.section, self.names_on(page))]) + "\n"
            for page, title in TITLES.items()
        }

    def index(self) -> str:
        """Returns the list of all names, which goes at the end of docs/reference.md."""
        parts = []
        for page, title in TITLES.items():
            links = " ".join(self.link(name, "reference/") for name in self.names_on(page))
            parts.append(f"## [{title}](reference/{page}.md)\n\n{links}\n{{.names}}")
        return "\n\n".join(parts)
