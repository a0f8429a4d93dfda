#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Runs the rows of clients.py on a device."""

import argparse
import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from clients import ROWS, Row
from harness import (PRIVATE_ADDRESS, SKIP_STATUS, TARGETS, Failure, Program, Result, Skip, Stack,
                     Target, Workspace, free_port, open_workspace)

ISOLATE = Path(__file__).with_name("isolate")

# The pingpongs report bad data, and cmtime a failed connection, and still exit with 0.
COMPLAINT = re.compile(
    r"^.*(invalid data|data mismatch|verification failed|event: RDMA_CM_\w+, error).*$", re.M)


def expand(command: str, workspace: Workspace, target: Target, port: int) -> list[str]:
    gid = target.gid_index
    return shlex.split(command.format(
        device=target.device, host=target.host, port=port,
        helpers=shlex.quote(str(workspace.helpers)), ucx=target.ucx_settings,
        rxm=target.rxm_settings, lib=shlex.quote(str(workspace.libraries)),
        g="" if gid is None else f"-g {gid}", x="" if gid is None else f"-x {gid}"))


def enter_isolation() -> None:
    """Starts this program again under `isolate`, unless it is there or the machine refuses."""
    if "INTEROP_ISOLATED" not in os.environ and subprocess.call([ISOLATE, "true"]) == 0:
        os.execv(ISOLATE, [str(ISOLATE), sys.executable, "-B", *sys.argv])


def pairings(row: Row, target: Target) -> list[tuple[Stack, Stack]]:
    """The server's and the client's libraries."""
    other = Stack.REFERENCE if row.needs_reference else Stack.SYSTEM
    mixed = [(Stack.OURS, other), (other, Stack.OURS)]
    return [(row.stack, row.stack), *(mixed if row.mixed and target.device != "shm0" else [])]


def check_outputs(row: Row, client: Program, programs: list[Program]) -> None:
    if not re.search(row.prints, client.output, re.M):
        raise Failure(f"the client printed nothing like {row.prints!r}")
    for program in programs:
        program.check_libraries()
        if complaint := COMPLAINT.search(program.output):
            raise Failure(f"{program.name} said: {complaint[0]}")


def run_row(row: Row, workspace: Workspace, target: Target, stacks: tuple[Stack, Stack],
            programs: list[Program]) -> int:
    """Returns the traffic counted, or raises Failure or Skip. Adds what it starts to programs."""
    if row.isolated and not target.in_kernel:
        if "INTEROP_ISOLATED" not in os.environ:
            raise Skip("this machine does not allow the namespaces that it needs")
        target = replace(target, host=PRIVATE_ADDRESS)
    port = free_port()
    settings = dict(word.split("=", 1) for word in expand(row.settings, workspace, target, port))
    lingers = row.client_lingers and target.in_kernel
    waits = row.server_listens_twice and target.in_kernel
    packets = target.packets_sent() if target.in_kernel else 0

    with contextlib.ExitStack() as running:
        def start(command: str, stack: Stack, held: bool = False) -> Program:
            argv = expand(command, workspace, target, port)
            program = Program(workspace, target, stack, argv, row.run_options, held, settings,
                              keeps_root=Stack.REFERENCE in stacks)
            programs.append(program)
            return running.enter_context(program)

        if row.server:
            server = start(row.server, stacks[0])
            server.wait_until_ready(row.seconds)
        client = start(row.client, stacks[1], held=lingers or waits)
        if waits:
            server.wait_until_ready(row.seconds, times=2)
        if lingers:
            server.wait_for_success(row.seconds)
        client.wait_for_success(row.seconds)
        if row.server and not row.server_stays:
            server.wait_for_success(row.seconds)

    check_outputs(row, client, programs)
    if not target.in_kernel:
        moved = min(end.check_messages(target.device, row.messages) for end in programs)
        made = min(end.check_connections(target.device, row.connections) for end in programs)
        return made if row.connections else moved
    # A connection takes at least a request and a reply.
    if (sent := target.packets_sent() - packets) < (least := row.messages + 2 * row.connections):
        raise Failure(f"{target.device} sent {sent} packets, under {least}")
    return sent


def clocks() -> tuple[float, float]:
    """Seconds on the wall, and of processor time in the programs that have ended."""
    times = os.times()
    return times.elapsed, times.children_user + times.children_system


def report_row(row: Row, workspace: Workspace, target: Target, stacks: tuple[Stack, Stack],
               verbose: bool) -> Result:
    """Runs a row, prints the outcome, and returns it."""
    programs: list[Program] = []
    start, traffic = clocks(), 0
    try:
        traffic = run_row(row, workspace, target, stacks, programs)
        unit = "packets" if target.in_kernel else "connections" if row.connections else "messages"
        outcome, reason = "passed", f": {traffic} {unit}"
    except Skip as skip:
        outcome, reason = "skipped", f": {skip}"
    except Failure as failure:
        outcome, reason = "failed", f": {failure}"

    ends = f"server {stacks[0].value}, client {stacks[1].value}, " if stacks[0] != stacks[1] else ""
    wall, cpu = (now - then for now, then in zip(clocks(), start))
    print(f"{outcome:7} {row.name} ({ends}{wall:.1f} s, {cpu:.1f} s of CPU){reason}", flush=True)
    if verbose or outcome == "failed":
        for program in programs:
            print(f"--- {program.name}\n{program.output}", flush=True)
    return Result(row.name, outcome, traffic)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--reference", type=Path, help="the prefix of rdma-core 65")
    parser.add_argument("--verbose", action="store_true", help="show what passing programs print")
    parser.add_argument("--list", action="store_true",
                        help="print TARGET/ROW/LABEL for each quick row on a software device")
    parser.add_argument("--quick", action="store_true", help="only the rows that ctest runs")
    parser.add_argument("--record", type=Path, help="write the results to this file, as JSON")
    parser.add_argument("target", nargs="?", choices=TARGETS, default="shm0")
    parser.add_argument("rows", nargs="*", default=["*"], help="names, with wildcards")
    args = parser.parse_args()

    usable = [row for row in ROWS if args.reference or not row.needs_reference]
    if args.list:
        for row in usable:
            for name in row.targets:
                if name in row.quick_on and not TARGETS[name].in_kernel:
                    print(name, row.name, "reference" if row.needs_reference else "", sep="/")
        return 0

    rows = [row for row in usable if args.target in row.targets
            and (args.target in row.quick_on or not args.quick)
            and any(fnmatchcase(row.name, pattern) for pattern in args.rows)]
    if not rows:
        parser.error(f"no row on {args.target} matches {' '.join(args.rows)}")
    target = TARGETS[args.target]
    if not target.in_kernel:
        enter_isolation()
    with open_workspace(args.build, args.reference) as workspace:
        results = [report_row(row, workspace, target, stacks, args.verbose)
                   for row in rows for stacks in pairings(row, target)]
    if args.record:
        args.record.write_text(json.dumps(results))
    outcomes = [result.outcome for result in results]
    print(", ".join(f"{outcomes.count(name)} {name}" for name in ("passed", "failed", "skipped")))
    return 1 if "failed" in outcomes else SKIP_STATUS if "skipped" in outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
