"""Reads the public names of include/millrace, with their declarations and comments, by way of Doxygen's XML."""

import re
import subprocess
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

INTERNAL_NAMESPACES = {"detail", "internal", "graph", "stage", "runner"}
# `millrace::Trigger` is an alias of this, so users call its members.
ALIASED_CLASSES = {"millrace::graph::Trigger"}
LONGEST_LINE = 100


@dataclass(frozen=True)
class Member:
    name: str
    code: str
    comment: str


@dataclass(frozen=True)
class Declaration:
    """One declaration of a name. Overloads and specialisations have one each."""

    name: str  # It is qualified, but has no `millrace::` and no template arguments.
    header: str
    line: int
    code: str
    comment: str  # It is in Markdown.
    members: list[Member] = field(default_factory=list)


def text_of(element: Element | None) -> str:
    """Returns a piece of C++, spaced as the headers have it."""
    code = " ".join("".join(element.itertext()).split()) if element is not None else ""
    code = re.sub(r"(?<=\w)< ", "<", code)
    code = re.sub(r" (>|&|\*)(?![=] )", r"\1", code)
    return code.replace("millrace::", "")


def markdown_of(element: Element) -> str:
    if element.tag == "computeroutput":
        return f"`{''.join(element.itertext())}`"
    if element.tag == "verbatim":
        return f"\n\n```cpp\n{textwrap.dedent(element.text or '').strip()}\n```\n\n"

    def prose(text: str | None) -> str:
        return re.sub(r"([*\[\]\\])", r"\\\1", (text or "").replace("\n", " ")).replace("<", "&lt;")

    inner = prose(element.text) + "".join(markdown_of(child) + prose(child.tail) for child in element)
    return f"\n\n{inner.strip()}\n\n" if element.tag == "para" else inner


def comment_of(element: Element) -> str:
    paragraphs = element.findall("briefdescription/para") + element.findall("detaileddescription/para")
    return "\n\n".join(markdown_of(paragraph).strip() for paragraph in paragraphs)


def parameter_of(parameter: Element) -> str:
    code = f"{text_of(parameter.find('type'))} {parameter.findtext('declname', '')}".strip()
    default = text_of(parameter.find("defval"))
    return f"{code} = {default}" if default else code


def template_of(element: Element) -> str:
    parameters = element.find("templateparamlist")
    return "" if parameters is None else f"template <{', '.join(map(parameter_of, parameters))}>\n"


def function_of(member: Element) -> str:
    """Leaves out the parameter that captures the caller's source line, which no caller gives."""
    parameters = [parameter_of(parameter) for parameter in member.findall("param")]
    parameters = [parameter for parameter in parameters if not parameter.endswith("SourceLine::current()")]
    words = [word for word in ("static", "explicit") if member.get(word) == "yes"]
    if member.get("virt", "non-virtual") != "non-virtual":
        words.append("virtual")
    start = " ".join(filter(None, [*words, text_of(member.find("type")), f"{member.findtext('name')}("]))
    end = ")" + re.sub(" *= *", " = ", member.findtext("argsstring", "").rpartition(")")[2])
    if len(start + ", ".join(parameters) + end) > LONGEST_LINE:
        return start + "\n    " + ",\n    ".join(parameters) + end
    return start + ", ".join(parameters) + end


def code_of(member: Element) -> str:
    name, type_ = member.findtext("name", ""), text_of(member.find("type"))
    match member.get("kind"):
        case "function" | "friend":
            code = function_of(member)
        case "typedef":
            code = f"using {name} = {type_}"
        case "enum":
            code = f"enum class {name}"
        case "define":
            code = f"#define {name}({', '.join(text_of(parameter) for parameter in member.findall('param'))})"
        case _:
            words = [word for word in ("static", "constexpr") if member.get(word) == "yes"]
            initial = text_of(member.find("initializer")).removesuffix("{}")
            space = " " if initial.startswith("=") else ""
            code = " ".join([*words, type_, name]) + member.findtext("argsstring", "") + space + initial
    return template_of(member) + code


def member_of(element: Element) -> Member:
    return Member(element.findtext("name", ""), code_of(element).strip(), comment_of(element))


def plain_name(qualified: str) -> str:
    return re.sub(r"(?<!operator)<.*>", "", qualified).removeprefix("millrace::")


def is_internal(qualified: str) -> bool:
    return not INTERNAL_NAMESPACES.isdisjoint(plain_name(qualified).split("::")[:-1])


def declare(name: str, element: Element, code: str, members: list[Member]) -> Declaration:
    location = element.find("location")
    assert location is not None
    header, line = location.attrib["file"], int(location.attrib["line"])
    return Declaration(name, header, line, code, comment_of(element), members)


def free_declaration(member: Element) -> Declaration:
    """Describes a function, alias, constant, enum or macro."""
    values = [member_of(value) for value in member.findall("enumvalue")]
    name = plain_name(member.findtext("qualifiedname", member.findtext("name", "")))
    return declare(name, member, code_of(member), values)


def is_shown(member: Element, compound: Element) -> bool:
    # A member that comes from a public base is in that base's entry. Doxygen's ids start with that of their class.
    owner = member.attrib["id"].rpartition("_1")[0]
    is_inherited = owner != compound.attrib["id"] and "_1_1detail_1_1" not in owner
    is_friend_class = member.get("kind") == "friend" and not member.findtext("argsstring")
    is_destructor = member.findtext("name", "").startswith("~")
    return member.get("prot") == "public" and not (is_inherited or is_friend_class or is_destructor)


def class_declarations(compound: Element) -> Iterator[Declaration]:
    qualified = compound.findtext("compoundname", "")
    name = plain_name(qualified)
    members = [member for member in compound.iter("memberdef") if is_shown(member, compound)]
    if is_internal(qualified):
        # Users never name the type that `Map` returns, but they call its settings, which are all [[nodiscard]].
        members = [member for member in members if member.get("nodiscard") == "yes"]
        if not members or not (name.startswith("detail::") or qualified in ALIASED_CLASSES):
            return
        name = name.partition("::")[2]

    bases = [text_of(base) for base in compound.findall("basecompoundref") if base.get("prot") == "public"]
    bases = [base for base in bases if not base.startswith("detail::")]
    spelling = text_of(compound.find("compoundname")) if "<" in qualified else name
    code = f"{template_of(compound)}{compound.get('kind')} {spelling}" + (f" : {', '.join(bases)}" if bases else "")
    plain = [member for member in members if member.get("kind") != "enum"]
    yield declare(name, compound, code, [member_of(member) for member in plain])
    yield from (free_declaration(member) for member in members if member.get("kind") == "enum")


def declarations_in(compound: Element, root: Path) -> Iterator[Declaration]:
    qualified = compound.findtext("compoundname", "")
    match compound.get("kind"):
        case "class" | "struct" if compound.get("prot") == "public":
            yield from class_declarations(compound)
        case "concept" if not is_internal(qualified):
            yield declare(plain_name(qualified), compound, text_of(compound.find("initializer")), [])
        case "namespace" if not is_internal(qualified + "::"):
            yield from map(free_declaration, compound.iter("memberdef"))
        case "file":
            for macro in map(free_declaration, compound.findall(".//memberdef[@kind='define']")):
                if f"#undef {macro.name}" not in (root / "include" / macro.header).read_text(encoding="utf-8"):
                    yield macro


def read_declarations(root: Path) -> list[Declaration]:
    """Returns the public declarations of the checkout at `root`, in the order of the headers."""
    with tempfile.TemporaryDirectory() as scratch:
        settings = Path(__file__).with_name("Doxyfile").read_text(encoding="utf-8")
        # Doxygen complains of some valid C++, such as friend templates. tests/docs finds any name that it misses.
        settings += f'OUTPUT_DIRECTORY = "{scratch}"\nWARN_LOGFILE = "{scratch}/warnings"\n'
        subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=root, check=True)
        files = sorted(Path(scratch, "xml").glob("*.xml"))
        compounds = [compound for file in files for compound in ElementTree.parse(file).iterfind("compounddef")]
    found = [declaration for compound in compounds for declaration in declarations_in(compound, root)]
    return sorted(found, key=lambda declaration: (declaration.header, declaration.line))
