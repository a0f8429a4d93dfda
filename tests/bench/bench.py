#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Measures shm0 beside its yardsticks, in alternation, and prints the median ratios."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Optional

from contenders import Machine, MeasurementError

Measure = Callable[[Machine], float]


@dataclass
class Row:
    """Two measurements in one unit. The target bounds the first divided by the second."""

    name: str
    unit: str
    ours: Measure
    yardstick_name: str
    yardstick: Measure
    at_most: Optional[float] = None
    at_least: Optional[float] = None
    samples: list[tuple[float, float]] = field(default_factory=list)

    def measure(self, machine: Machine) -> None:
        """The two take turns to go first."""
        if len(self.samples) % 2:
            yardstick, ours = self.yardstick(machine), self.ours(machine)
        else:
            ours, yardstick = self.ours(machine), self.yardstick(machine)
        self.samples.append((ours, yardstick))

    def verdict(self, ratio: float) -> str:
        if self.at_most is not None:
            return f"<= {self.at_most:g} {'met' if ratio <= self.at_most else 'MISSED'}"
        if self.at_least is not None:
            return f">= {self.at_least:g} {'met' if ratio >= self.at_least else 'MISSED'}"
        return ""

    def cells(self) -> list[str]:
        ratios = [ours / yardstick for ours, yardstick in self.samples]
        ours, yardstick = (f"{median(side):.4g} {self.unit}" for side in zip(*self.samples))
        return [self.name, ours, self.yardstick_name, yardstick, f"{median(ratios):.2f}",
                f"{min(ratios):.2f} to {max(ratios):.2f}", self.verdict(median(ratios))]


HEADINGS = ["row", "shm0", "yardstick", "its figure", "ratio", "range", "target"]

ROWS = [
    Row("send-latency", "ns",
        lambda m: m.perftest("ib_send_lat -s 8 -n 300000", "latency") * 1e3,
        "UCX tag_lat", lambda m: m.ucx_perftest("-t tag_lat -s 8 -n 300000", 3) * 1e3,
        at_most=1.5),
    Row("send-rate", "M/s",
        lambda m: m.perftest("ib_send_bw -s 8 -n 2000000 -N", "message_rate"),
        "UCX tag_bw", lambda m: m.ucx_perftest("-t tag_bw -s 8 -n 2000000", 7) / 1e6),
    Row("write-bandwidth", "GB/s",
        lambda m: m.perftest("ib_write_bw -s 1048576 -n 2500 -N", "bandwidth") * 2**20 / 1e9,
        "process_vm_writev", lambda m: m.program("floor process_vm_writev", on_shm0=False),
        at_least=0.8),
    Row("buffer-bandwidth", "GB/s", lambda m: m.program("writes shm0 bandwidth"),
        "memcpy", lambda m: m.program("floor memcpy", on_shm0=False), at_least=0.9),
    Row("buffer-latency", "ns", lambda m: m.program("writes shm0 latency"),
        "a cache-line hop", lambda m: m.program("floor cache-line", on_shm0=False), at_most=1.5),
    Row("counter-rate", "M/s", lambda m: m.program("writes shm0 counter-rate"),
        "with a CQ", lambda m: m.program("writes shm0 cq-rate")),
    Row("connections", "ms", lambda m: m.program("connections 10000"),
        "1,000, not 10,000", lambda m: m.program("connections 1000"), at_most=12),
    Row("multicast-rate", "M/s", lambda m: m.program("multicast verbs"),
        "UDP sockets", lambda m: m.program("multicast udp", on_shm0=False), at_least=3),
    Row("python-post", "ns", lambda m: m.python("post_send"),
        "Debian's pyverbs", lambda m: m.python("post_send", "--system-python"), at_most=1.5),
    Row("python-builder", "ns", lambda m: m.python("wr_start"),
        "Debian's pyverbs", lambda m: m.python("wr_start", "--system-python"), at_most=1.5),
]


def print_table(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip())


def parse_arguments() -> argparse.Namespace:
    names = [row.name for row in ROWS]
    allowed = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--ucx", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=11, help="pairs of runs a row (default 11)")
    parser.add_argument("--cpus", type=int, nargs=2, default=allowed[:2], metavar="CPU",
                        help="where the two processes run (default: the first two)")
    parser.add_argument("rows", nargs="*", default=names, metavar="ROW", help=", ".join(names))
    args = parser.parse_args()
    if unknown := set(args.rows) - set(names):
        parser.error(f"no row is called {unknown.pop()}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    if len(set(args.cpus) & set(allowed)) != 2:
        parser.error(f"this takes two different CPUs out of {allowed}")
    return args


def main() -> int:
    args = parse_arguments()
    machine = Machine(args.build.resolve(), args.ucx, (args.cpus[0], args.cpus[1]))
    rows = [row for row in ROWS if row.name in args.rows]
    status = 0
    for number in range(1, args.rounds + 1):
        print(f"round {number} of {args.rounds}", file=sys.stderr)
        for row in list(rows):
            try:
                row.measure(machine)
            except MeasurementError as error:
                print(f"{row.name} is left out: {error}", file=sys.stderr)
                rows.remove(row)
                status = 1
    print_table([HEADINGS, *(row.cells() for row in rows)])
    return status


if __name__ == "__main__":
    sys.exit(main())
