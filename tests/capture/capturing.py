# SPDX-License-Identifier: BSD-2-Clause
"""Runs a server and its client under --capture, and asks tshark about the file."""
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any

import packets
from command import ANYVERBS, TIMEOUT, CommandTest

WORKLOAD = os.environ["WORKLOAD"]
SERVER, CLIENT = "127.0.0.2", "127.0.0.3"
FILE = "file.pcapng"


def on_host(address: str, options: str, command: str) -> str:
    return (f"{shlex.quote(ANYVERBS)} run --host h{address} --address {address} {options} -- "
            f"{command}")


def workload(role: str, ending: str = "bad-key", address: str = SERVER) -> str:
    return f"{shlex.quote(WORKLOAD)} {role} {address} 7000 {ending}"


def in_turn(server: str, client: str, word: str = "listening") -> str:
    """A line of bash that starts the client once the server has printed the word."""
    return (f"set -o pipefail; {server} | {{ while read -r line && [[ $line != {word}* ]]; "
            f"do :; done; {client} && cat; }}")


class CaptureTest(CommandTest):
    def read(self, name: str = FILE) -> list[packets.Packet]:
        return packets.read((self.folder / name).read_bytes())

    def capture(self, line: str, *options: str, **variables: Any) -> list[packets.Packet]:
        """All that the line starts, inner runs included."""
        self.finish(self.start("run", "--capture", FILE, *options, "--", "bash", "-c", line,
                               **variables))
        return self.read()

    def capture_workload(self, options: str, *outer: str, ending: str = "bad-key",
                         **variables: Any) -> list[packets.Packet]:
        return self.capture(in_turn(on_host(SERVER, options, workload("server", ending)),
                                    on_host(CLIENT, options, workload("client", ending))),
                            *outer, **variables)

    def tshark(self, *fields: str, name: str = FILE,
               options: Sequence[str] = ()) -> list[list[str]]:
        """The first value of each field, for each packet."""
        if not shutil.which("tshark"):
            self.fail("tshark is not installed; ./dev test installs it")
        result = subprocess.run(
            ["tshark", "-n", "-r", name, "-oip.check_checksum:TRUE", "-oudp.check_checksum:TRUE",
             *options, "-T", "fields", "-E", "occurrence=f", *(f"-e{field}" for field in fields)],
            cwd=self.folder, env={**self.environment, "HOME": str(self.folder)}, text=True,
            capture_output=True, timeout=TIMEOUT)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [line.split("\t") for line in result.stdout.splitlines()]

    def assert_dissected(self, captured: list[packets.Packet], name: str = FILE,
                         options: Sequence[str] = ()) -> None:
        """tshark remarks on nothing but our comments, and reads the same headers as we do."""
        rows = self.tshark("_ws.malformed", "_ws.expert.message", "frame.comment",
                           "infiniband.bth.opcode", "infiniband.bth.destqp", "infiniband.bth.psn",
                           "frame.len",
                           name=name, options=options)
        self.assertTrue(captured)
        self.assertEqual(len(rows), len(captured))
        for row, packet in zip(rows, captured):
            self.assertEqual(row, ["", row[2], row[2], str(packet.opcode), f"{packet.qpn:#08x}",
                                   str(packet.psn), str(packet.length)])
