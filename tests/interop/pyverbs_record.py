# SPDX-License-Identifier: BSD-2-Clause
"""Placed in a copy of rdma-core's suite, runs it and writes each case's outcome to a file.

usage: record.py FILE [THE SUITE'S OPTIONS]
"""

import importlib
import os
import random
import re
import sys
import unittest
from pathlib import Path


class Recorder(unittest.TextTestResult):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[arg-type]
        self.passed: list[unittest.TestCase] = []

    def startTest(self, test: unittest.TestCase) -> None:
        random.seed(test.id())  # some cases pass or skip by their draw, and runs are compared
        super().startTest(test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passed.append(test)


def report_libraries() -> None:
    """Python loads them after the witness has looked."""
    maps = Path("/proc/self/maps").read_text()
    with open(os.environ["WITNESS_REPORT"], "a") as report:
        for path in set(re.findall(r"/.*/lib(?:ibverbs|rdmacm|mlx5|efa)\.so.*", maps)):
            print("library", path, file=report)


def main() -> None:
    record = Path(sys.argv.pop(1))
    sys.path.append(str(Path(__file__).resolve().parent.parent))
    importlib.import_module("args_parser").parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
    result = unittest.TextTestRunner(verbosity=2, resultclass=Recorder).run(suite)
    assert isinstance(result, Recorder)
    report_libraries()

    outcomes = [("passed", test, "") for test in result.passed]
    outcomes += [("failed", test, "") for test, _ in result.failures + result.errors]
    outcomes += [("skipped", test, reason) for test, reason in result.skipped]
    record.write_text("".join(f"{outcome} {test.id().removeprefix('tests.')} {reason}\n"
                              for outcome, test, reason in outcomes) +
                      f"binding {sys.modules['pyverbs'].__file__}\n")


if __name__ == "__main__":
    main()
