# SPDX-License-Identifier: BSD-2-Clause
"""Holds a guide to its word: its commands print what it shows, and its code is the examples'."""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
END_OF_COMMAND = "-- end of command --\n"


def blocks(guide: str, languages: str) -> list[str]:
    return re.findall(rf"^```(?:{languages})\n(.*?)^```$", guide, re.M | re.S)


def unindented(code: str) -> str:
    return re.sub(r"^\t+", "", code, flags=re.M)


def check_code(guide: str) -> None:
    linked = [unindented((SOURCE / name).read_text())
              for name in re.findall(r"\]\(\.\./(examples/[^)]+)\)", guide)]
    shown = blocks(guide, "c|sh")
    if not shown:
        sys.exit("the guide shows no code")
    for code in shown:
        if not any(unindented(code) in example for example in linked):
            sys.exit(f"this is in no example that the guide links to:\n{code}")


def make_checkout(top: Path, options: argparse.Namespace) -> dict[str, str]:
    """Lays out what a reader has, and returns the reader's environment."""
    for folder in ("build", "path", "fabrics"):
        (top / folder).mkdir()
    for name, target in (("examples", SOURCE / "examples"), ("include", SOURCE / "include"),
                         ("build/bin", options.bin), ("build/lib", options.lib)):
        (top / name).symlink_to(target)
    # Libraries that were built with a sanitizer need programs that were.
    compiler = [shutil.which(options.cc) or options.cc]
    if options.sanitize:
        compiler.append(f"-fsanitize={options.sanitize}")
    (top / "path/cc").write_text(f'#!/bin/sh\nexec {shlex.join(compiler)} "$@"\n')
    (top / "path/cc").chmod(0o755)
    inherited = {name: value for name, value in os.environ.items() if name != "ANYVERBS_LOG"}
    return {**inherited, "PATH": f"{top}/path:{os.environ['PATH']}", "TMPDIR": str(top),
            "ANYVERBS_RUNTIME_DIR": str(top / "fabrics")}


def check_commands(guide: str, options: argparse.Namespace) -> None:
    """Runs them all in one shell. In the output that is shown, `...` stands for any text."""
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(guide, "console")), re.M)
    if not steps:
        sys.exit("the guide shows no command")
    script = "".join(f"{command}\necho {END_OF_COMMAND}" for command, _ in steps)
    with tempfile.TemporaryDirectory(prefix="anyverbs-guide-") as top:
        shell = subprocess.run(["timeout", "100", "sh", "-ec", script], cwd=top, text=True,
                               env=make_checkout(Path(top), options), stdin=subprocess.DEVNULL,
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    outputs = shell.stdout.split(END_OF_COMMAND)
    if shell.returncode:
        sys.exit(f"$ {steps[len(outputs) - 1][0]}\n{outputs[-1]}gave status {shell.returncode}")
    for (command, shown), output in zip(steps, outputs):
        if not re.fullmatch(".*".join(map(re.escape, shown.split("..."))), output, re.S):
            sys.exit(f"$ {command}\nprinted:\n{output}but the guide shows:\n{shown}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guide", type=Path)
    for option in ("--bin", "--lib", "--cc", "--sanitize"):
        parser.add_argument(option, required=True)
    options = parser.parse_args()
    guide = options.guide.read_text()
    check_code(guide)
    check_commands(guide, options)


if __name__ == "__main__":
    main()
