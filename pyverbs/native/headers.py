# SPDX-License-Identifier: BSD-2-Clause
"""Finds the names and shapes that preprocessed headers declare.

Sizes, offsets and values are never worked out here: the generated C asks the compiler for them.
"""

import re
from dataclasses import dataclass, field
from typing import Iterator

OUR_STRUCTS = re.compile(r"(?:struct|union) ((?:ibv_|rdma_|mlx5|efadv_|pyverbs_)\w+)")
NOISE = re.compile(r"\b(?:__attribute__\s*(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))"
                   r"|(?:__extension__|static|inline|extern|volatile)\b)")


@dataclass(frozen=True)
class Variable:
    """A member, a parameter or a function's result."""

    name: str  # a member of an unnamed struct has a path, such as wr.ud.ah
    base: str
    stars: int = 0
    const: bool = False
    array: bool = False

    @property
    def struct(self) -> str | None:
        match = OUR_STRUCTS.fullmatch(self.base)
        return match[1] if match else None

    @property
    def is_aggregate(self) -> bool:
        return self.base.startswith(("struct ", "union "))


@dataclass
class Headers:
    structs: dict[str, tuple[str, list[Variable]]] = field(default_factory=dict)
    opaque: set[str] = field(default_factory=set)
    functions: dict[str, tuple[Variable, list[Variable]]] = field(default_factory=dict)
    enums: list[tuple[str, str, list[str]]] = field(default_factory=list)  # file, tag, names
    macros: list[tuple[str, str]] = field(default_factory=list)  # file, name


def split(text: str, separator: str) -> Iterator[str]:
    """Splits outside brackets. The end of a function's body also ends a declaration."""
    depth = start = 0
    in_function = False
    for mark in re.finditer(r"[(){};,]", text):
        char = mark[0]
        if char == "{" and depth == 0:
            in_function = text[start:mark.start()].rstrip().endswith(")")
            if in_function:
                yield text[start:mark.start()].strip()
        depth += (char in "({") - (char in ")}")
        if depth == 0 and char == "}" and in_function:
            start = mark.end()
        elif depth == 0 and char == separator:
            yield text[start:mark.start()].strip()
            start = mark.end()
    if text[start:].strip():
        yield text[start:].strip()


def parse_variable(text: str) -> Variable:
    if callback := re.match(r"[^(\[]*\(\s*\*\s*(\w+)", text):
        return Variable(callback[1], "void", stars=1)
    declarator, bracket, _ = text.partition("[")
    *base, name = (word for word in re.findall(r"\w+", declarator) if word != "const")
    return Variable(name, " ".join(base), declarator.count("*"),
                    "const" in declarator.split(), bool(bracket))


def parse_members(body: str, path: str = "") -> Iterator[Variable]:
    for member in split(body, ";"):
        if inner := re.fullmatch(r"(?:struct|union)[^{]*\{(.*)\}\s*(\w*)", member):
            yield from parse_members(inner[1], path + inner[2] + "." * bool(inner[2]))
        elif not re.search(r"[:{]|\[\s*0?\s*\]|^pthread_|^$", member):
            first, *others = split(member, ",")
            base = parse_variable(first).base
            for one in map(parse_variable, (first, *(f"{base} {other}" for other in others))):
                yield Variable(path + one.name, one.base, one.stars, one.const, one.array)


def parse_declaration(headers: Headers, file: str, text: str) -> None:
    if match := re.fullmatch(r"enum\s*(\w*)\s*\{(.*)\}", text):
        names = [entry.split("=")[0].strip() for entry in split(match[2], ",")]
        headers.enums.append((file, match[1], names))
    elif match := re.fullmatch(r"((?:struct|union) \w+)\s*\{(.*)\}", text):
        if ours := OUR_STRUCTS.fullmatch(match[1]):
            headers.structs[ours[1]] = (match[1], list(parse_members(match[2])))
    elif match := re.fullmatch(r"(\w+[ *][\w *]*)\((.*)\)", text):
        result = parse_variable(match[1])
        parameters = [parse_variable(one) for one in split(match[2], ",") if one != "void"]
        headers.functions[result.name] = (result, parameters)


def parse(preprocessed: str, root: str) -> Headers:
    """Reads the output of `cc -E -dD`, leaving out files that are not below root."""
    headers = Headers()
    texts: dict[str, list[str]] = {}
    file = ""
    for line in preprocessed.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            file = marker[1].removeprefix(root + "/") if marker[1].startswith(root + "/") else ""
        elif file and not line.startswith("#"):
            texts.setdefault(file, []).append(line)
        elif file and (macro := re.match(r'#define ([A-Z][A-Z0-9_]*) [^"{]*[^"{ ]\s*$', line)):
            if not NOISE.search(line):
                headers.macros.append((file, macro[1]))
    for file, lines in texts.items():
        text = " ".join(NOISE.sub(" ", " ".join(lines)).split())
        headers.opaque.update(OUR_STRUCTS.findall(text))
        for declaration in split(text, ";"):
            parse_declaration(headers, file, declaration)
    headers.opaque -= headers.structs.keys()
    return headers
