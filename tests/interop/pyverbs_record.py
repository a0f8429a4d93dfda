# SPDX-License-Identifier: BSD-2-Clause
"""In a copy of rdma-core's suite, runs run_tests.py and writes each case's outcome to a file.

usage: record.py FILE [THE SUITE'S OPTIONS]
"""

import os
import random
import re
import runpy
import sys
import unittest
from contextlib import suppress
from pathlib import Path

RECORD = Path(sys.argv[1])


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

    def stopTestRun(self) -> None:
        outcomes = [("passed", test, "") for test in self.passed]
        outcomes += [("failed", test, "") for test, _ in self.failures + self.errors]
        outcomes += [("skipped", test, reason) for test, reason in self.skipped]
        RECORD.write_text("".join(f"{outcome} {test.id().removeprefix('tests.')} {reason}\n"
                                  for outcome, test, reason in outcomes) +
                          f"binding {sys.modules['pyverbs'].__file__}\n")


def report_libraries() -> None:
    """Python loads them after the witness has looked."""
    maps = Path("/proc/self/maps").read_text()
    with open(os.environ["WITNESS_REPORT"], "a") as report:
        for path in set(re.findall(r"/.*/lib(?:ibverbs|rdmacm|mlx5|efa)\.so.*", maps)):
            print("library", path, file=report)


def main() -> None:
    folder = Path(__file__).resolve().parent
    sys.path.append(str(folder.parent))
    sys.argv[1] = "--verbose"
    RECORD.unlink(missing_ok=True)
    unittest.TextTestRunner.resultclass = Recorder
    with suppress(SystemExit):
        runpy.run_path(str(folder / "run_tests.py"))
    report_libraries()


if __name__ == "__main__":
    main()
