# SPDX-License-Identifier: BSD-2-Clause
"""tshark dissects what the distribution's programs send, on both links."""
import os
import shlex
import socket
import unittest
from collections import Counter

from capturing import CLIENT, SERVER, CaptureTest, in_turn, on_host

DEVICES = [f"--device {device} --link {link}" for device in ("shm", "mlx5")
           for link in ("infiniband", "ethernet")]
BOTH_LINKS = DEVICES[1:3]
# It reports on descriptor 3 when the server is ready for its client, and keeps rping from its own
# race at exit.
WITNESS = ("sh -c 'LD_PRELOAD=\"$0 $LD_PRELOAD\" WITNESS_REPORT=/dev/fd/3 exec \"$@\" 3>&1 >&2' " +
           shlex.quote(os.environ["WITNESS"]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class ProgramsTest(CaptureTest):
    def dissect(self, options, server, client):
        """How many packets have each opcode, or are each connection message."""
        captured = self.capture(in_turn(on_host(SERVER, options, f"{WITNESS} {server}"),
                                        on_host(CLIENT, options, f"{WITNESS} {client}"), "ready"),
                                WITNESS_SETTLE="1")
        self.assert_dissected(captured)
        return Counter(packet.cm_message or packet.opcode for packet in captured)

    def perftest(self, options, command):
        index = "-x 0" if "ethernet" in options or "efa" in options else ""
        command = f"{command} {index} -F -n 20 -p {free_port()}"
        return self.dissect(options, command, f"{command} 127.0.0.1")

    def test_rping(self):
        for options in DEVICES:
            with self.subTest(options):
                command = f"rping -a {SERVER} -C 3 -S 5000"
                counts = self.dissect(options, f"{command} -s", f"{command} -c")
                keys = "REQ", "REP", "RTU", 4, 6, 8, 12, 13, 15
                self.assertEqual([counts[key] for key in keys], [1, 1, 1, 12, 3, 3, 3, 3, 3])

    def test_mckey(self):
        for options in BOTH_LINKS:
            with self.subTest(options):
                self.assertEqual(self.dissect(options, f"mckey -m 239.1.1.1 -b {SERVER} -C 10",
                                              f"mckey -m 239.1.1.1 -b {CLIENT} -C 10 -s"),
                                 {0x65: 10})

    def test_perftest(self):
        for options in BOTH_LINKS:
            for command, expected in (
                    ("ib_write_bw -s 20000", {6: 20, 7: 60, 8: 20, 17: 20}),
                    ("ib_read_bw -s 10000", {12: 20, 13: 20, 14: 20, 15: 20}),
                    ("ib_send_bw -s 64", {4: 20, 17: 20})):
                with self.subTest(options, command=command):
                    self.assertEqual(self.perftest(options, command), expected)

    def test_other_transports(self):
        for options, command, expected in (
                (DEVICES[0], "ib_send_bw -s 5000 -c UC", {0x20: 20, 0x22: 20}),
                (DEVICES[1], "ib_write_bw -s 64 -c UC", {0x2a: 20}),
                (DEVICES[0], "ib_send_bw -s 64 -c UD", {0x64: 20}),
                (DEVICES[1], "ib_atomic_bw", {0x14: 20, 0x12: 20}),
                (DEVICES[2], "ib_write_bw -s 64 -c XRC", {0xaa: 20, 0xb1: 20})):
            with self.subTest(command):
                self.assertEqual(self.perftest(options, command), expected)

    def test_srd_and_dc_appear_as_rc_with_a_comment(self):
        for options, transport in ("--device efa", "SRD"), (DEVICES[2], "DC"):
            with self.subTest(transport):
                self.assertEqual(self.perftest(options, f"ib_send_bw -s 64 -Q 1 -c {transport}"),
                                 {4: 20, 17: 20})
                for comment, in self.tshark("frame.comment"):
                    self.assertRegex(comment, rf"^{transport} from QP 0x\w+, shown as RC$")


if __name__ == "__main__":
    unittest.main()
