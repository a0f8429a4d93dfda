# SPDX-License-Identifier: BSD-2-Clause
"""Makes man pages of the pages in this folder.

Usage: manual.py LOWDOWN VERSION OUTPUT_FOLDER

A page starts with "# NAME: summary". NAME.1.md and NAME.7.md go in those sections. In any other,
each "### `call`, `call`" heading says which calls it describes. Their prototypes come from the
headers, and each becomes a link to the page.
"""
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parents[1] / "include"
SECTION = "3anyverbs"  # rdma-core's pages have the same names in section 3
USAGE = "anyverbs run [OPTION]... -- COMMAND [ARGUMENT]...\nanyverbs COMMAND [OPTION]..."
PROTOTYPE = re.compile(r"^(?!typedef)([A-Za-z_][^;{}#()=]*?\b(\w+)\([^;{]*\))\s*[;{]", re.M)


class Call(NamedTuple):
    header: str
    prototype: str


def declared_calls() -> dict[str, Call]:
    """Every function in the public headers, inline or not."""
    calls = {}
    for file in sorted(INCLUDE.rglob("*.h")):
        header = file.relative_to(INCLUDE)
        if len(header.parts) > 2:  # infiniband/verbs/qp.h is a part of infiniband/verbs.h
            header = header.parent.with_suffix(".h")
        text = re.sub(r"/\*.*?\*/|__attribute__\(\((?:[^()]|\([^()]*\))*\)\)", "",
                      file.read_text(), flags=re.S)
        text = re.sub(r"\b(static|inline|__VERBS_BEGIN_DECLS)\s+|(?<=struct )_compat_", "", text)
        for prototype, name in PROTOTYPE.findall(text):
            prototype = re.sub(r"(?<=[*(]) ", "", " ".join(prototype.split()))
            calls[name] = Call(str(header), prototype)
    return calls


def name_and_section(page: Path) -> tuple[str, str]:
    name, _, section = page.stem.partition(".")
    return name, section or SECTION


def described_calls(page: Path) -> list[str]:
    headings = re.findall(r"^### .*", page.read_text(), re.M)
    return re.findall(r"`(\w+)`", " ".join(headings))


def synopsis(calls: list[Call]) -> str:
    lines = [f"#include <{header}>" for header in dict.fromkeys(call.header for call in calls)]
    lines.append("")
    for call in calls:
        # Break between parameters only.
        glued = re.sub(r"(?<!,) ", "~", call.prototype) + ";"
        lines += textwrap.wrap(glued, 72, subsequent_indent="    ", break_long_words=False)
    return "\n".join(lines).replace("~", " ")


def table_as_list(table: re.Match[str]) -> str:
    """A terminal has no room for sentences in columns."""
    head, _, *rows = (
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in table[0].splitlines())
    items = [f"*{head[0]}. {head[1]}:*\n"] if "," in head[1] else []  # it says more than a label
    for term, *cells in rows:
        if len(cells) > 1 or head[1] == "Default":
            cells = [f"{name}: {cell.rstrip('.')}." for name, cell in zip(head[1:], cells) if cell]
        items.append(f"{term}\n: {' '.join(cells)}\n")
    return "\n".join(items)


def link_as_text(link: re.Match[str], page: Path) -> str:
    text, file = link[1], link[2].partition("#")[0]
    if not file:
        return text
    if "://" in file:
        return link[0]
    target = (page.parent / file).resolve()
    if target.parent == HERE:
        name, section = name_and_section(target)
        reference = f"**{name}**({section})"
        return reference if text == name else f"{text} (see {reference})"
    return f"{text} (*{target.relative_to(HERE.parents[1])}*)"


def body(page: Path) -> str:
    """The page without its title, with headings one level up, as man pages have them."""
    parts = re.split(r"(^```.*?^```\n)", page.read_text().partition("\n")[2], flags=re.M | re.S)
    for i in range(0, len(parts), 2):  # all but the code blocks
        text = re.sub(r"\[([^]]+)\]\(([^)]+)\)", lambda link: link_as_text(link, page), parts[i])
        text = re.sub(r"(^\|.*\n)+", table_as_list, text, flags=re.M)
        text = re.sub(r"^## (.*)", lambda h: "# " + h[1].replace("`", "").upper(), text, flags=re.M)
        text = re.sub(r"^##(#+ .*)", lambda h: "#" + h[1].replace("`", ""), text, flags=re.M)
        parts[i] = text
    return "".join(parts)


def render(lowdown: str, version: str, file: Path, names: str, usage: str, text: str) -> None:
    usage = usage and f"# SYNOPSIS\n\n```\n{usage}\n```\n\n"
    text = (f"# NAME\n\n{names}\n\n{usage}# DESCRIPTION\n{text}\n"
            "Files named *docs/...* are in anyverbs' documentation folder, which packages put in "
            "*/usr/share/doc/anyverbs*.\n")
    roff = subprocess.run([lowdown, "-Tman", "--out-no-smarty", "--parse-no-super",
                           "--parse-no-intraemph", "--parse-no-metadata"],
                          input=text, encoding="utf-8", stdout=subprocess.PIPE, check=True).stdout
    # Terminals lack lowdown's font for code, and mandb wants a heading on its macro's line.
    roff = re.sub(r"\\f(C|\(C[RB]|\[C[RB]\])", r"\\fB", roff)
    roff = re.sub(r"^(\.S[HS])\n", r"\1 ", roff, flags=re.M)
    roff = re.sub(r"^[^.].*", lambda line: re.sub(r"\\?-", r"\\-", line[0]), roff, flags=re.M)
    date = time.strftime("%F", time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))))
    file.write_text(f'.TH {file.stem.upper()} {file.suffix[1:]} {date} "anyverbs {version}" '
                    f'"anyverbs manual"\n.nr HY 0\n.nh\n.ad l\n{roff}', encoding="utf-8")


def main(lowdown: str, version: str, output: str) -> None:
    for section in "137":
        shutil.rmtree(Path(output, f"man{section}"), ignore_errors=True)
        Path(output, f"man{section}").mkdir(parents=True)

    declared = declared_calls()
    for page in sorted(HERE.glob("*.md")):
        name, section = name_and_section(page)
        calls = described_calls(page)
        summary = page.read_text().partition("\n")[0].partition(": ")[2]
        file = Path(output, f"man{section[0]}", f"{name}.{section}")
        if calls:
            usage = synopsis([declared[call] for call in calls if call in declared])
        else:
            usage = {"1": USAGE, SECTION: "#include <infiniband/verbs.h>", "7": ""}[section]
        others = [f"**anyverbs**({other})" for other in ("1", SECTION)
                  if (name, section) != ("anyverbs", other)]
        render(lowdown, version, file, f"{', '.join([name, *calls])} - {summary}", usage,
               body(page) + f"\n# SEE ALSO\n\n{', '.join(others)}\n")
        for call in calls:
            file.with_stem(call).symlink_to(file.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
