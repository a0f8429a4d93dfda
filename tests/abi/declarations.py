# SPDX-License-Identifier: BSD-2-Clause
"""Compares what a header declares in two include trees.

Clang's syntax tree of the reference's header gives the questions: every size, offset, type, value
and name. One program prints the answers, and it is compiled against each tree in turn.
"""
import bisect
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

Node = dict[str, Any]
LINE_MARKER = re.compile(r'^# \d+ "(.*)".*\n', re.M)
PROLOGUE = r"""
extern int printf(const char *, ...);
#define NUMBER_(value) printf("%lld\n", (long long)(value))
#define SAME_TYPE_(a, ...) NUMBER_(__builtin_types_compatible_p(__typeof__(a), __VA_ARGS__))
#define BITS_(type, field) do { \
    union { type s; unsigned char b[sizeof(type)]; } u = { .b = { 0 } }; \
    u.s.field = -1; \
    for (unsigned i = 0; i < sizeof(u.b); i++) printf("%02x", u.b[i]); \
    printf(" %lld\n", (long long)u.s.field); \
} while (0)
int main(void) {
"""


class Question(NamedTuple):
    subject: str
    code: str  # prints one line


class Comparison(NamedTuple):
    facts: int
    differences: list[str]


def number(subject: str, expression: str) -> Question:
    return Question(subject, f"NUMBER_({expression});")


def same_type(subject: str, expression: str, node: Node) -> Question:
    spelling = node["type"]["qualType"]
    return Question(f"{subject} has type {spelling}", f"SAME_TYPE_({expression}, {spelling});")


def ask_fields(record: str, node: Node, prefix: str = "") -> Iterator[Question]:
    unnamed: Node = {}
    for member in node.get("inner", []):
        if member["kind"] == "RecordDecl" and "name" not in member:
            unnamed = member
        elif member["kind"] != "FieldDecl":
            yield from ask_declaration(member)
        elif "name" in member:
            yield from ask_field(record, member, prefix + member["name"], unnamed)
        elif not member.get("isBitfield"):
            yield from ask_fields(record, unnamed, prefix)


def ask_field(record: str, field: Node, path: str, unnamed: Node) -> Iterator[Question]:
    subject, value = f"{record}.{path}", f"(({record} *)0)->{path}"
    spelling = field["type"]["qualType"]
    if field.get("isBitfield"):
        yield Question(f"bits of {subject}", f"BITS_({record}, {path});")
        return
    yield number(f"offset of {subject}", f"__builtin_offsetof({record}, {path})")
    if not re.search(r"\((unnamed|anonymous) ", spelling):
        yield same_type(subject, value, field)
        return
    yield number(f"size of {subject}", f"sizeof({value})")
    if not spelling.startswith("enum") and not spelling.endswith("*"):
        yield from ask_fields(record, unnamed, path + ("[0]." if spelling.endswith("]") else "."))


def ask_record(record: str, node: Node) -> Iterator[Question]:
    yield number(f"size of {record}", f"sizeof({record})")
    yield number(f"alignment of {record}", f"_Alignof({record})")
    yield from ask_fields(record, node)


def ask_declaration(node: Node, previous: Node | None = None) -> Iterator[Question]:
    kind, name = node["kind"], node.get("name")
    if kind == "RecordDecl" and name and node.get("completeDefinition"):
        yield from ask_record(f"{node['tagUsed']} {name}", node)
    elif kind == "EnumDecl":
        if name:
            yield number(f"size of enum {name}", f"sizeof(enum {name})")
        for member in node.get("inner", []):
            yield from ask_declaration(member)
    elif kind == "EnumConstantDecl":
        yield number(f"value of {name}", f"{name}")
    elif kind == "TypedefDecl" and previous and "name" not in previous:
        yield from ask_record(f"{name}", previous)
    elif kind in ("FunctionDecl", "VarDecl", "TypedefDecl") and not node.get("isImplicit"):
        yield same_type(f"{name}", f"{name}", node)


def ask_macro(name: str, has_parameters: bool) -> Iterator[Question]:
    # Callers cannot tell a macro that takes arguments from a function, so either will do.
    fallback = f"NUMBER_(sizeof(&{name}) > 0);" if has_parameters else f"NUMBER_(({name}, 1));"
    yield Question(f"macro {name}", f"\n#ifdef {name}\nNUMBER_(1);\n#else\n{fallback}\n#endif")
    if not has_parameters:  # these drop out if the reference's macro is not a constant
        yield Question(f"value of {name}",
                       f"{{ static const long long v = (long long)({name}); NUMBER_(v); }}")
        yield number(f"size of {name}", f"sizeof({name})")


class Header:
    """One header, as a program sees it with one include tree."""

    def __init__(self, clang: str, tree: Path, name: str):
        self.tree = tree
        self.alone = f"#include <{name}>\n"
        # Without <stdint.h> before it, the reference's verbs_api.h mistakes the size of a pointer.
        self.source = f"#include <stdint.h>\n{self.alone}"
        self.compiler = [clang, "-w", "-D_GNU_SOURCE", f"-I{tree}", "-xc", "-"]

    def clang(self, source: str, *options: str) -> str:
        return subprocess.run([*self.compiler, *options], input=source, text=True, check=True,
                              stdout=subprocess.PIPE).stdout

    def owns(self, file: str) -> bool:
        return Path(file).is_relative_to(self.tree)

    def preprocessed(self, source: str, *options: str) -> list[tuple[str, str]]:
        """Each stretch of text, after the name of the file that it came from."""
        _, *pieces = LINE_MARKER.split(self.clang(source, "-E", *options))
        return list(zip(pieces[::2], pieces[1::2]))

    def includes(self, only_direct: bool) -> set[str]:
        return {name for file, text in self.preprocessed(self.alone, "-dI")
                if self.owns(file) or not only_direct
                for name in re.findall(r"^#include <(.*?)>", text, re.M)}

    def macros(self) -> dict[str, bool]:
        """Whether each has parameters. Reserved names and include guards are not interface."""
        found = {}
        for file, text in self.preprocessed(self.source, "-dD"):
            directives = re.findall(r"^#(define|undef) ([A-Za-z]\w*)(\(?)(.*)", text, re.M)
            for directive, name, parameters, body in directives if self.owns(file) else []:
                if directive == "define" and body.strip() not in ("", name):
                    found[name] = bool(parameters)
                else:
                    found.pop(name, None)
        return found

    def questions(self) -> Iterator[Question]:
        pieces = self.preprocessed(self.source)
        starts, source = [], ""
        for _, text in pieces:
            starts.append(len(source.encode()))
            source += text
        tree = json.loads(self.clang(source, "-fsyntax-only", "-Xclang", "-ast-dump=json"))
        record = None
        for node in tree["inner"]:
            offset = node["loc"].get("offset")
            if offset is not None and self.owns(pieces[bisect.bisect(starts, offset) - 1][0]):
                yield from ask_declaration(node, record)
            record = node if node["kind"] == "RecordDecl" else None
        for name, has_parameters in self.macros().items():
            yield from ask_macro(name, has_parameters)

    def answer(self, questions: list[Question]) -> dict[Question, str]:
        """Leaves out the questions that do not compile."""
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/answers"
            while True:
                body = "".join(f'#line 1 "question{i}"\n{question.code}\n'
                               for i, question in enumerate(questions))
                build = subprocess.run([*self.compiler, "-ferror-limit=0", "-o", program],
                                       input=f"{self.source}{PROLOGUE}{body}}}\n", text=True,
                                       stderr=subprocess.PIPE)
                if build.returncode == 0:
                    lines = subprocess.check_output([program], text=True).splitlines()
                    return dict(zip(questions, lines, strict=True))
                failed = set(re.findall(r"^question(\d+):.* error:", build.stderr, re.M))
                if not failed:
                    raise RuntimeError(build.stderr)
                questions = [q for i, q in enumerate(questions) if str(i) not in failed]


def compare(clang: str, name: str, our_tree: Path, reference_tree: Path) -> Comparison:
    ours, reference = Header(clang, our_tree, name), Header(clang, reference_tree, name)
    questions = list(dict.fromkeys(reference.questions()))
    expected = reference.answer(questions)
    macros = reference.macros()
    differences = [f"{question.subject}: this check cannot ask that of the reference"
                   for question in questions
                   if question not in expected and question.subject.split()[-1] not in macros]

    found = ours.answer(list(expected))
    differences += [f"{question.subject}: {found.get(question, 'missing')}; reference: {answer}"
                    for question, answer in expected.items() if found.get(question) != answer]
    differences += [f"<{include}> is not included" for include in
                    sorted(reference.includes(only_direct=True) - ours.includes(only_direct=False))]
    return Comparison(len(expected), differences)
