# SPDX-License-Identifier: BSD-2-Clause
"""Checks that docs/compatibility.md lists just the symbols that the unsupported.c files export.

Usage: unsupported_list.py check|update PAGE LIBRARY_FOLDER OBJECT...
"""
import difflib
import re
import sys
import textwrap
from pathlib import Path

import elf

START = "<!-- `ninja update-unsupported-list` writes the rest of this page. -->\n"


def names(file: Path) -> set[str]:
    return {symbol.partition("@")[0] for symbol in elf.symbols(file)}


def section(library: Path, stubs: set[str]) -> str:
    public = {symbol.partition("@")[0] for symbol in elf.symbols(library)
              if not re.search("@(ANYVERBS_|IBVERBS_PRIVATE_)", symbol)}
    unsupported = sorted(public & stubs, key=lambda name: (name.lstrip("_"), name))
    heading = f"### {library.name}: {len(unsupported)} of {len(public)} symbols"
    listing = textwrap.fill(", ".join(f"`{name}`" for name in unsupported) or "None.", 100)
    return f"\n{heading}\n\n{listing}\n"


def main(action: str, page: str, folder: str, *objects: str) -> int:
    stubs = {name for file in objects if file.endswith("/unsupported.c.o")
             for name in names(Path(file))}
    old = Path(page).read_text()
    new = old.partition(START)[0] + START + "".join(
        section(Path(folder, f"{library}.so.1"), stubs) for library in elf.LIBRARIES)
    if action == "update":
        Path(page).write_text(new)
    elif new != old:
        sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True)))
        print(f"{page} is out of date; build the target update-unsupported-list")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
