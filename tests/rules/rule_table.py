# SPDX-License-Identifier: BSD-2-Clause
"""rule_table.py SOURCE_DIR: checks that docs/rules.md has every rule id in the code, and no other.

Whatever passes its own parameter on as the rule of vb_explain() is followed to its callers.
"""
from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

FOLDERS = ("common", "diagnostics", "include", "libibverbs", "librdmacm", "providers", "pyverbs",
           "softdev", "tools")
TABLE = "docs/rules.md"
RULE = r"[a-z0-9]+(?:-[a-z0-9]+)+"
TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|\\\n|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\n|\S""",
                   re.S)


@dataclass
class Definition:
    """A function or a macro."""
    path: str
    name: str
    parameters: list[str]
    is_local: bool
    body: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def split_arguments(tokens: list[str], opening: int) -> list[list[str]]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for token in tokens[opening + 1:]:
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth < 0:
            break
        if token == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def define(path: str, head: list[str], is_local: bool) -> Definition:
    if "(" not in head:
        return Definition(path, "", [], True)
    opening = head.index("(")
    names = [words[-1] if words else "" for words in split_arguments(head, opening)]
    return Definition(path, head[opening - 1], names, is_local)


def definitions(path: str, text: str) -> Iterator[Definition]:
    head: list[str] = []
    function = directive = None
    line, depth = 1, 0
    for token in TOKEN.findall(text + "\n"):
        line += token.count("\n")
        if token == "\n" and directive:
            if directive.body[:1] == ["define"]:
                macro = define(path, directive.body, path.endswith(".c"))
                macro.body, macro.lines = directive.body[2:], directive.lines[2:]
                yield macro
            directive = None
        elif token.startswith(("/*", "//", "\\", "\n")):
            continue
        elif token == "#" and not directive:
            directive = Definition(path, "", [], True)
        elif into := directive or function:
            into.body.append(token)
            into.lines.append(line)
            if into is function and not (depth := depth + (token == "{") - (token == "}")):
                yield into
                function = None
        elif token == "{" and head[-1:] != ['"C"']:
            function = define(path, head, "static" in head and path.endswith(".c"))
            function.body, function.lines = [token], [line]
            head, depth = [], 1
        else:
            head = [] if token in (";", "{") else [*head, token]


def as_rule(token: str) -> str | None:
    return token[1:-1] if re.fullmatch(f'"{RULE}"', token) else None


def outcomes(expression: list[str]) -> list[list[str]]:
    """The values that a chain of conditionals can have."""
    parts = re.split(r"\0:\0", "\0".join(expression))
    return [part.split("\0?\0")[-1].split("\0") for part in parts]


def tabled_rules(code: list[Definition]) -> Iterator[tuple[str, str]]:
    """The ids in the initializers of a file that declares or sets a member named rule."""
    holders = {d.path for d in code
               if re.search(r"char \* (const )?rules? [,;[]|[.>] rule = (?!=)", " ".join(d.body))}
    for d in code:
        brackets = []
        for token, before, line in zip(d.body, ["", *d.body], d.lines):
            if d.path not in holders:
                break
            if token in ("(", "{"):
                brackets.append(token)
            elif token in (")", "}"):
                brackets.pop()
            elif (rule := as_rule(token)) and (before == "=" or brackets[-1:] == ["{"]):
                yield rule, f"{d.path}:{line}"


def raised_rules(sources: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Returns a place for each id, and a complaint for each call whose id cannot be found."""
    code = [d for path, text in sources.items() for d in definitions(path, text)]
    rules = dict(tabled_rules(code))
    complaints = []
    # A name, the index of its rule argument, and the only file that sees it, if any.
    reporters: list[tuple[str, int, str | None]] = [("vb_explain", 1, None)]
    for name, index, scope in reporters:
        for d in code:
            if scope not in (None, d.path) or name not in d.body:
                continue
            for at in (i for i, token in enumerate(d.body) if token == name):
                place = f"{d.path}:{d.lines[at]}"
                arguments = split_arguments(d.body, at + 1)[:index + 1]
                values = outcomes(arguments[-1])
                if values == [["__VA_ARGS__"]]:
                    passed = len(d.parameters) + index - len(arguments)
                elif len(arguments[-1]) == 1 and arguments[-1][0] in d.parameters:
                    passed = d.parameters.index(arguments[-1][0])
                else:
                    for value in values:
                        if len(value) == 1 and (rule := as_rule(value[0])):
                            rules[rule] = place
                        elif value[-2:] not in ([".", "rule"], [">", "rule"]):
                            complaints.append(
                                f"{place}: the rule of {name}() is `{' '.join(value)}`; make it a "
                                "kebab-case literal, a parameter, or a table's member named rule")
                    continue
                if (wrapper := (d.name, passed, d.path if d.is_local else None)) not in reporters:
                    reporters.append(wrapper)
    return rules, complaints


def compare(rules: dict[str, str], table: str) -> Iterator[str]:
    listed: dict[str, int] = {}
    for number, line in enumerate(table.splitlines(), 1):
        if not line.startswith("| `"):
            continue
        row = re.fullmatch(rf"\| `({RULE})` \| [^|]+ \|", line)
        if not row or "MEANING" in line:
            yield f"{TABLE}:{number}: a row has one id and says what it means"
        elif row[1] in listed or row[1] not in rules:
            yield f"{TABLE}:{number}: remove this line; {row[1]} is repeated or never raised"
        else:
            listed[row[1]] = number
    for rule in sorted(rules.keys() - listed.keys()):
        nearest = max(listed, default="", key=lambda r: len(os.path.commonprefix([r, rule])))
        yield (f"{TABLE}:{listed.get(nearest, 1)}: {rules[rule]} raises a new rule; add this "
               f"line here, or under a better heading:\n| `{rule}` | MEANING |")


def main() -> int:
    root = Path(sys.argv[1])
    paths = sorted(path for folder in FOLDERS for path in (root / folder).rglob("*.[ch]"))
    rules, complaints = raised_rules({str(p.relative_to(root)): p.read_text() for p in paths})
    complaints += compare(rules, (root / TABLE).read_text())
    print(*complaints, f"{len(rules)} rules, {len(complaints)} faults", sep="\n")
    return bool(complaints)


if __name__ == "__main__":
    sys.exit(main())
