# SPDX-License-Identifier: BSD-2-Clause
"""What a shared library or an object file offers to others, as binutils reports it."""
import os
import re
import subprocess
from pathlib import Path

LIBRARIES = ["libibverbs", "librdmacm", "libmlx5", "libefa"]


def readelf(option: str, file: Path) -> str:
    return subprocess.check_output(["readelf", "--wide", option, file], text=True,
                                   env={**os.environ, "LC_ALL": "C"})


def soname(library: Path) -> str:
    return "".join(re.findall(r"soname: \[(.*)\]", readelf("--dynamic", library)))


def version_nodes(library: Path) -> set[str]:
    return set(re.findall(r"Flags: (?:none|WEAK) +Index: .* Name: (\S+)", readelf("-V", library)))


def symbols(file: Path) -> set[str]:
    """Each is name@@default-version, name@older-version or, with no version, name."""
    table = readelf("--syms" if file.suffix == ".o" else "--dyn-syms", file)
    return set(re.findall(r" (?:GLOBAL|WEAK) +DEFAULT +(?:\[.*\] +)?\d+ (\S+)", table))
