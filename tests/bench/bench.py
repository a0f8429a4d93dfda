#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Measures anyverbs beside its yardsticks, in alternation, and prints the median ratios."""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import method
import report
import results
from contenders import Machine, MeasurementError, Skip
from rows import GUEST, ROWS, Row

SOURCE = Path(__file__).resolve().parents[2]
PAIRS_WITH_TARGET, PAIRS_WITHOUT = 5, 3
SPARES_PER_PAIR = 2


def describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.M)
    kind = "a virtual machine" if " hypervisor" in cpuinfo else "a machine"
    linux = ".".join(platform.release().split(".")[:2])
    return (f"{kind} with {os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
            f"Linux {linux}")


def rows_called(word: str) -> list[Row]:
    if found := [row for row in ROWS if f"{row.name}-".startswith(f"{word}-")]:
        return found
    raise argparse.ArgumentTypeError(f"no row is called {word}")


def positive(word: str) -> int:
    if int(word) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(word)


def build_folder(word: str) -> Path:
    if not Path(word, "bin/anyverbs").is_file():
        raise argparse.ArgumentTypeError(f"{word} has no bin/anyverbs")
    return Path(word).resolve()


def parse_arguments() -> argparse.Namespace:
    allowed = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__,
                                     epilog="rows: " + ", ".join(row.name for row in ROWS))
    for folder in "--build", "--ucx", "--reference":
        parser.add_argument(folder, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--hardware", default=describe_hardware(),
                        help="what to call this machine (default: %(default)s)")
    parser.add_argument("--pairs", type=positive, metavar="N",
                        help=f"pairs of runs a row (default {PAIRS_WITH_TARGET} with a target, "
                        f"{PAIRS_WITHOUT} without)")
    parser.add_argument("--spare", type=int, metavar="N",
                        help="how many unsteady pairs a row may replace "
                        f"(default {SPARES_PER_PAIR} for each pair)")
    parser.add_argument("--limit", type=positive, default=Machine.ucx_seconds, metavar="SECONDS",
                        help="when ucx_perftest is taken to have hung (default %(default)s)")
    parser.add_argument("--cpus", type=int, nargs=2, default=allowed[:2], metavar="CPU",
                        help="where the two processes run (default: the first two)")
    parser.add_argument("--baseline", type=build_folder, metavar="BUILD",
                        help="a build of the last release, as the yardstick of the setup rows")
    parser.add_argument("--resume", action="store_true",
                        help="measure only the rows that earlier runs have not saved")
    parser.add_argument("--publish", action="store_true",
                        help="put these rows into docs/performance.md and its plot")
    parser.add_argument("rows", nargs="*", type=rows_called, metavar="ROW",
                        help="a row, or the first words of several (default: all but guest)")
    args = parser.parse_args()
    if len(set(args.cpus) & set(allowed)) != 2:
        parser.error(f"this takes two different CPUs out of {allowed}")
    args.build = args.build.resolve()
    args.rows = [row for row in ROWS
                 if (any(row in named for named in args.rows) if args.rows else row not in GUEST)]
    return args


def measure(row: Row, machine: Machine, args: argparse.Namespace) -> results.Result:
    wanted = args.pairs or (PAIRS_WITH_TARGET if row.has_target else PAIRS_WITHOUT)
    wanted = 1 if row.once else wanted
    spare = SPARES_PER_PAIR * wanted if args.spare is None else max(args.spare, 0)
    return method.summarize(method.collect(row, machine, wanted, spare), args.hardware)


def measure_in_guest(rows: list[Row], args: argparse.Namespace, saved: Path) -> None:
    """This program runs again in there, where it finds rxe0, and saves to the same file."""
    subprocess.call([SOURCE / "scripts/vm/run", "--bare", "--share", saved.parent,
                     "--timeout", "900", "--",
                     sys.executable, "-B", Path(__file__).resolve(), "--build", args.build,
                     "--ucx", args.ucx, "--reference", args.reference,
                     "--hardware", f"an emulated guest (QEMU without KVM) in {args.hardware}",
                     *(["--pairs", str(args.pairs)] if args.pairs else []),
                     *(row.name for row in rows)])


def main() -> int:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no contender stays behind
    machine = Machine(args.build, (args.cpus[0], args.cpus[1]), args.ucx, args.reference,
                      args.limit, baseline=args.baseline)
    saved = args.build / "bench/results.json"
    saved.parent.mkdir(exist_ok=True)
    if not args.resume:
        results.forget(saved, [row.name for row in args.rows])
    done, start = results.load(saved), time.monotonic()

    guest_rows = [row for row in args.rows if row in GUEST and row.name not in done]
    if guest_rows and not Path("/sys/class/infiniband/rxe0").exists():
        measure_in_guest(guest_rows, args, saved)
        done = results.load(saved)
    else:
        guest_rows = []

    print(report.TERMINAL_HEADING, flush=True)
    skipped = 0
    for row in args.rows:
        try:
            if row.name not in done and row not in guest_rows:
                done = results.merge_into(saved, {row.name: measure(row, machine, args)})
        except Skip as reason:
            print(f"{row.name} is skipped: {reason}", flush=True)
            skipped += 1
            continue
        except MeasurementError as error:
            print(error, file=sys.stderr)
        print(report.terminal_line(row, done[row.name]) if row.name in done
              else f"{row.name} failed, and is left out", flush=True)
    chosen = {row.name: done[row.name] for row in args.rows if row.name in done}
    if summary := report.sweep_summary(chosen):
        print(summary.replace("**missed**", "MISSED"))
    print(f"{time.monotonic() - start:.0f} s; saved in {saved}")

    if args.publish:
        report.publish(chosen, SOURCE / "docs")
    return len(chosen) + skipped < len(args.rows)


if __name__ == "__main__":
    sys.exit(main())
