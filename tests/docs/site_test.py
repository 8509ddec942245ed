"""Builds the manual's site, and checks what MkDocs does not. It needs the tools of `./dev docs` on the PATH.

The site's reference comes from Doxygen. The oracle here is Universal Ctags, which has a C++ parser of its own, and its
names are looked for in the finished HTML.
"""

import html
import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INTERNAL = {"detail", "internal", "graph", "stage", "runner"}
TYPES = {"class", "struct", "enum", "union"}
INHERITED_CONSTRUCTOR = re.compile(r"using .*\b(\w+)(<.*>)?::\1;")


def copy_checkout(folder):
    listed = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in listed.decode().split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


def build_site(checkout):
    return subprocess.run(["mkdocs", "build"], cwd=checkout, capture_output=True, text=True, check=False)


def simplified(header):
    """Rewords the declarations that Ctags would pass over, and keeps their names and lines."""
    header = re.sub(r"(?m)^( *)std::function<.*> (\w+(\{\})?;)", r"\1int \2", header)
    header = re.sub(r"(?m)^template <.*>\nconcept ", "\nbool ", header)
    return re.sub(r"__extension__|MILLRACE_GUARDED_BY\(\w+_\)|(?<== )std::\w+\{\d+\}", "", header)


def read_tags(checkout):
    command = ["ctags", "--quiet", "--options=NONE", "--output-format=json", "--language-force=C++", "--sort=no"]
    command += ["--kinds-C++=+p+N-h", "--fields=+aKnr", "--extras=+r", "--pattern-length-limit=0", "-R", "millrace"]
    with tempfile.TemporaryDirectory() as folder:
        for header in shutil.copytree(checkout / "include/millrace", Path(folder, "millrace")).rglob("*.h"):
            header.write_text(simplified(header.read_text(encoding="utf-8")), encoding="utf-8")
        return [json.loads(line) for line in subprocess.check_output(command, cwd=folder, text=True).splitlines()]


def full_name(tag):
    scope = re.sub(r"<.*>", "", tag.get("scope", ""))
    return f"{scope}::{tag['name'].replace(' ', '')}".removeprefix("::")


def public_names(checkout):
    """Returns where each is declared, by its name without `millrace::`."""
    tags = read_tags(checkout)
    hidden = {full_name(tag) for tag in tags if tag["kind"] in TYPES and tag.get("access", "public") != "public"}
    functions = {full_name(tag) for tag in tags if tag["kind"] == "function"}
    hidden |= functions - {full_name(tag) for tag in tags if tag["kind"] in TYPES}
    undefined = {tag["name"] for tag in tags if tag["roles"] == "undef"}
    names = {}
    for tag in tags:
        name = full_name(tag)
        parts = name.split("::")
        if tag["kind"] == "macro":
            is_public = name not in undefined
        elif parts[:2] == ["millrace", "detail"] and "[[nodiscard]]" in tag["pattern"] and len(parts) == 4:
            # This is a setting of a transform whose type users never name.
            is_public, name = tag.get("access") == "public", name.replace("detail::", "")
        else:
            is_public = (
                parts[0] == "millrace"
                and tag["roles"] == "def"
                and tag["kind"] != "namespace"
                and tag.get("access", "public") == "public"
                and INTERNAL.isdisjoint(parts[:-1])
                and hidden.isdisjoint("::".join(parts[:length]) for length in range(len(parts)))
                and not parts[-1].startswith("~")
                and not INHERITED_CONSTRUCTOR.search(tag["pattern"])
            )
        if "friend " in tag["pattern"]:
            # Ctags does not say which class a friend is declared in.
            name = f"*::{parts[-1]}"
        if is_public:
            names[name.removeprefix("millrace::")] = f"{tag['path']}:{tag['line']}"
    return names


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).replace(" ", "")


def names_in_reference(site):
    """A name has a heading, and each of its members is in bold below that."""
    names = set()
    for page in (site / "reference").glob("*.html"):
        for section in page.read_text(encoding="utf-8").split("<h2 ")[1:]:
            name = text_of(re.search(r"<code>(.*?)</code>", section)[1])
            names.add(name)
            for member in re.findall(r"<b>(.*?)</b>", section):
                names |= {f"{name}::{text_of(member)}", f"*::{text_of(member)}"}
    return names


def missing_names(checkout):
    shown = names_in_reference(checkout / "build/site")
    return {name: place for name, place in public_names(checkout).items() if name not in shown}


class SiteTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.checkout = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        copy_checkout(cls.checkout)
        built = build_site(cls.checkout)
        if built.returncode != 0:
            raise AssertionError(f"./dev docs fails. A new page needs a line in mkdocs.yml.\n{built.stderr}")
        cls.site = cls.checkout / "build/site"

    def test_every_public_name_is_in_the_reference(self):
        self.assertEqual(missing_names(self.checkout), {}, "tools/docs/headers.py misses these names")

    def test_the_oracle_sees_each_kind_of_name(self):
        expected = {"Map", "KV::key", "Duration", "kMaxTimestamp", "JobState::kDone", "MILLRACE_FIELDS", "KeyType"}
        expected |= {"kafka::ReadOptions::time_of", "TextIO::Read::with_encoding", "Elementwise::with_failures"}
        self.assertEqual(expected - public_names(self.checkout).keys(), set())

    def test_a_name_that_the_site_lacks_is_reported(self):
        header = self.checkout / "include/millrace/base/added.h"
        self.addCleanup(header.unlink)
        header.write_text(
            "#define MILLRACE_ADDED 1\n"
            "namespace millrace {\n"
            "class Added { int hidden; public: void shown(); };\n"
            "namespace kafka { void added(); }\n"
            "namespace detail { void helper(); }\n"
            "}\n"
        )
        self.assertEqual(set(missing_names(self.checkout)), {"MILLRACE_ADDED", "Added", "Added::shown", "kafka::added"})

    def test_pages_load_nothing_from_other_hosts(self):
        elsewhere = re.compile(r"""(?:<(?!a )\w+ [^>]*\b(?:src|href)=|url\(|@import )["']?(?:https?:)?//[^"')>]*""")
        files = [*self.site.rglob("*.html"), *self.site.rglob("*.css")]
        self.assertGreater(len(files), 50)
        self.assertEqual([found for file in files for found in elsewhere.findall(file.read_text(encoding="utf-8"))], [])

    def test_broken_links_fail_the_build(self):
        checkout = Path(self.enterContext(tempfile.TemporaryDirectory()))
        copy_checkout(checkout)
        with (checkout / "docs/limits.md").open("a", encoding="utf-8") as page:
            page.write("\n[a](guide.md#no-such-heading) [b](no-such-page.md) [c](../examples/no-such-file.cpp)\n")
        built = build_site(checkout)
        self.assertNotEqual(built.returncode, 0)
        for target in ["no-such-heading", "no-such-page", "no-such-file"]:
            self.assertRegex(built.stderr, f"WARNING.*{target}")


if __name__ == "__main__":
    unittest.main()
