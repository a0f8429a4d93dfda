# SPDX-License-Identifier: BSD-2-Clause
"""Compares our binding with the one in Debian unstable, and runs that one's whole test suite."""

import argparse
import difflib
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import TARGETS, Failure
from pyverbs_suite import PYTHON, SECONDS, SUITE, Demand, cases, judge, unpack_suite

TOP = Path(__file__).resolve().parents[2]
RECORD = TOP / "tests/python/interface.txt"
LEAST_PASSES = {"shm0": 180, "shm0-ethernet": 180, "efa_0": 80, "mlx5_0": 200,
                "mlx5_0-ethernet": 250}

# The real devlink asks the kernel, which has never heard of a software device, and the suite takes
# its failure for an error. This says what is true of the device, so that the suite can choose.
DEVLINK = """#!/bin/sh
case "$*" in
"dev eswitch show "*) echo "$4: mode legacy" ;;
"dev param show "*" name enable_roce") echo "$4: name enable_roce cmode driverinit value true" ;;
*) exit 1 ;;
esac
"""


def their_python(root: Path) -> list[str]:
    """Debian's interpreter with its own C library, and with our libraries ahead of its others."""
    loader, = root.glob("usr/lib/*/ld-linux*.so.?")
    return ["env", f"PYTHONHOME={root}/usr", f"PYTHONPATH={root}/usr/lib/python3/dist-packages",
            "sh", "-c", 'exec "$0" --library-path "$LD_LIBRARY_PATH:${0%/*}" "$@"', str(loader),
            str(root / "usr/bin/python3"), "-B"]


def run(build: Path, device: str, command: list[str], **environment: str) -> str:
    result = subprocess.run([build / "bin/anyverbs", "run", *TARGETS[device].run_options,
                             "--fabric", f"pyverbs-{os.getpid()}", "--", *command],
                            env=os.environ | environment, capture_output=True, text=True,
                            timeout=SECONDS)
    if result.returncode:
        raise Failure(f"{command[-1]}: status {result.returncode}\n{result.stderr[-4000:]}")
    return result.stdout


def check_interface(build: Path, theirs: list[str], rewrite: bool) -> None:
    found = run(build, "shm0", [*theirs, str(TOP / "tests/interop/pyverbs_interface.py")])
    if rewrite:
        RECORD.write_text(found)
    if changes := "".join(difflib.unified_diff(RECORD.read_text().splitlines(True),
                                               found.splitlines(True))):
        raise Failure(f"Debian's interface is no longer that of {RECORD}:\n{changes}")
    run(build, "shm0", [PYTHON, "-B", str(TOP / "tests/python/test_interface.py")])
    for python in (theirs, [PYTHON, "-B"]):
        run(build, "mlx5_0", [*python, str(TOP / "tests/python/test_reference.py")])
    print("signatures, defaults, constants and exceptions agree")


def print_skips(record: str) -> None:
    """A reason that quotes a diagnostic is counted without it."""
    reasons = Counter(re.findall(r"^skipped \S+ (.*?)(?:\. Errno:.*)?$", record, re.M))
    for reason, count in reasons.most_common():
        print(f"{count:8} {reason}")


def check_suite(build: Path, theirs: list[str], scratch: Path, target: str) -> None:
    """No case may fail on our binding, and it must pass all that theirs does."""
    def record_of(python: list[str]) -> str:
        run(build, target, [*python, f"{scratch}/tests/record.py", f"{scratch}/record", "--dev",
                            TARGETS[target].device], PATH=f"{scratch}:{os.environ['PATH']}",
            WITNESS_REPORT=os.devnull)
        return (scratch / "record").read_text()

    print(f"{target}, on our binding: ", end="")
    record = record_of([PYTHON, "-B"])
    passed = judge(record, Demand(LEAST_PASSES[target]))
    print_skips(record)
    print(f"{target}, on Debian's binding: ", end="", flush=True)
    record = record_of(theirs)
    baseline = Demand(LEAST_PASSES[target], may_fail=cases(record, "failed"))
    if missing := judge(record, baseline) - passed:
        raise Failure("these pass only there: " + " ".join(sorted(missing)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--record", action="store_true", help=f"rewrite {RECORD.name} first")
    parser.add_argument("--target", action="append", choices=LEAST_PASSES,
                        help="run the suite only on this")
    args = parser.parse_args()
    root = Path(subprocess.check_output([TOP / "scripts/debian-prefix", "sid", "python3-pyverbs",
                                         "python3-scapy"], text=True).strip())
    try:
        check_interface(args.build, their_python(root), args.record)
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            unpack_suite(scratch / "tests", root / SUITE.relative_to("/"))
            (scratch / "devlink").write_text(DEVLINK)
            (scratch / "devlink").chmod(0o755)
            for target in args.target or LEAST_PASSES:
                check_suite(args.build, their_python(root), scratch, target)
    except Failure as failure:
        print(f"failed: {failure}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
