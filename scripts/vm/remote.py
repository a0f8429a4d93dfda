#!/usr/bin/python3 -IS
# SPDX-License-Identifier: BSD-2-Clause
"""A remote shell for the private link between two guests, in place of ssh. It trusts any caller.

usage: remote ADDRESS WORD...    runs the words there as a line of shell, with no input, in the
                                 caller's folder and with its choice of libraries
       remote --serve ADDRESS
"""

import os
import shlex
import socket
import sys
import time

PORT = 5140
PATIENCE = 200  # seconds for the other guest to boot


def answer(connection: socket.socket) -> None:
    """The request is the line. The reply is its output, and then a NUL and its status."""
    line = connection.makefile("rb").read()
    redirections = [(os.POSIX_SPAWN_DUP2, connection.fileno(), fd) for fd in (1, 2)]
    shell = os.posix_spawn("/bin/bash", [b"bash", b"-c", line], os.environ,
                           file_actions=redirections)
    status = os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1])
    connection.sendall(b"\0%d" % (status if status >= 0 else 128 - status))
    connection.shutdown(socket.SHUT_WR)


def serve(address: str) -> None:
    with socket.create_server((address, PORT)) as server:
        while True:
            with server.accept()[0] as connection:
                if os.fork() == 0:
                    answer(connection)
                    os._exit(0)


def connect(address: str) -> socket.socket:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return socket.create_connection((address, PORT))
        except OSError as error:
            if time.monotonic() > deadline:
                sys.exit(f"remote: {address}: {error}")
            time.sleep(0.2)


def call(address: str, line: str) -> int:
    settings = [f"{name}={value}" for name, value in os.environ.items()
                if name in ("PATH", "PYTHONPATH") or name.startswith(("LD_", "ANYVERBS_"))]
    line = shlex.join(["env", "-C", os.getcwd(), *settings, "bash", "-c", line])
    with connect(address) as connection:
        connection.sendall(os.fsencode(line))
        connection.shutdown(socket.SHUT_WR)
        for text in connection.makefile("rb"):
            output, end, status = text.rpartition(b"\0")
            last = end and status.isdigit()
            sys.stdout.buffer.write(output if last else text)
            sys.stdout.flush()
            if last:
                return int(status)
    sys.exit(f"remote: {address} hung up")


if __name__ == "__main__":
    if len(sys.argv) < 3 or not os.path.exists("/.job"):
        sys.exit(f"{__doc__}\nIt runs only in the guests of vm --pair.")
    if sys.argv[1] == "--serve":
        serve(sys.argv[2])
    else:
        sys.exit(call(sys.argv[1], " ".join(sys.argv[2:])))
