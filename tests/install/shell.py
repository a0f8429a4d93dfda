# SPDX-License-Identifier: BSD-2-Clause
"""Runs what a user would type."""
import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

SOURCE = Path(__file__).resolve().parents[2]


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> str:
    """Its output, with both streams. It must succeed."""
    result = subprocess.run(command, cwd=cwd, env={**os.environ, **variables}, encoding="utf-8",
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode:
        words = " ".join(map(str, command))
        raise AssertionError(f"{words} exited with {result.returncode}:\n{result.stdout}")
    return result.stdout


def skip(reason: str) -> NoReturn:
    print(f"skipped: {reason}")
    sys.exit(77)
