#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Runs ucx_perftest on UCX's own mlx5 transports, which write queue entries themselves."""

import argparse
import re
import os
import sys
from pathlib import Path

from harness import (SKIP_STATUS, Failure, Program, Skip, Stack, Target, Workspace, free_port,
                     open_workspace)
from run import enter_isolation

SECONDS = 60
ITERATIONS = 20
TESTS = {"tag_bw": 262144, "tag_lat": 8, "ucp_put_bw": 4096, "ucp_get": 4096, "ucp_fadd": 8}


def check_path(program: Program, devx: bool) -> None:
    """UCX falls back in silence, but its log says how it opened the device and made its QPs."""
    opened = "opened DEVX md" in program.output
    by_verbs = re.search(r"created (RC|DCI) QP", program.output) is not None
    if opened != devx or (devx and by_verbs):
        raise Failure(f"{program.name}: DevX opened: {opened}; QPs made by verbs: {by_verbs}")


def run(args: argparse.Namespace, workspace: Workspace, test: str, programs: list[Program]) -> None:
    target = Target("mlx5_0", ("--device", "mlx5", "--link", args.link))
    stack = Stack(args.stack)
    server_command = [args.program, "-p", str(free_port())]
    client_command = [*server_command, target.host, "-t", test, "-s", str(TESTS[test]),
                      "-n", str(ITERATIONS), "-w", "2", "-f"]
    settings = {"UCX_TLS": args.transports, "UCX_NET_DEVICES": "mlx5_0:1",
                "UCX_IB_MLX5_DEVX": args.devx, "UCX_LOG_LEVEL": "debug"}

    with Program(workspace, target, stack, server_command, settings=settings) as server:
        programs.append(server)
        server.wait_until_ready(SECONDS)
        with Program(workspace, target, stack, client_command, settings=settings) as client:
            programs.append(client)
            client.wait_for_success(SECONDS)
        server.wait_for_success(SECONDS)
    for program in programs:
        program.check_libraries()
        program.check_messages(target.device, ITERATIONS)
        check_path(program, args.devx == "y")
        if complaint := re.search(r"^.* UCX +(ERROR|FATAL) .*", program.output, re.M):
            raise Failure(f"{program.name} said: {complaint[0]}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--reference", type=Path, help="the prefix of rdma-core 65")
    parser.add_argument("--stack", choices=[stack.value for stack in Stack], default="ours")
    parser.add_argument("--link", choices=["infiniband", "ethernet"], default="infiniband")
    parser.add_argument("--devx", choices=["y", "n"], default="y")
    parser.add_argument("--transports", default="rc_mlx5,ud_mlx5")
    parser.add_argument("--program", default="ucx_perftest")
    parser.add_argument("--test", action="append", choices=TESTS, help="the default is all")
    args = parser.parse_args()

    enter_isolation()  # the server listens on every interface
    if "INTEROP_ISOLATED" not in os.environ:
        print("skipped: this machine does not allow the namespaces that it needs")
        return SKIP_STATUS

    with open_workspace(args.build, args.reference) as workspace:
        for test in args.test or TESTS:
            programs: list[Program] = []
            try:
                run(args, workspace, test, programs)
            except Skip as skip:
                print(f"skipped: {skip}")
                return SKIP_STATUS
            except Failure as failure:
                for program in programs:
                    print(f"--- {program.name}\n{program.output[-4000:]}")
                print(f"failed  {test}: {failure}")
                return 1
            print(f"passed  {test}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
