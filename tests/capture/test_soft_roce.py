# SPDX-License-Identifier: BSD-2-Clause
"""In the first guest of a pair: --capture shows what tcpdump does of the workload on Soft-RoCE."""
import shlex
import struct
import time
import unittest

from capturing import CaptureTest, in_turn, workload
from command import ANYVERBS, TIMEOUT
from packets import outline

HERE, THERE = "192.0.2.1", "192.0.2.2"


class SoftRoceTest(CaptureTest):
    def has_all(self, name):
        try:
            return any(packet.cm_message == "DREP" for packet in self.read(name))
        except struct.error:  # tcpdump is writing
            return False

    def tcpdump(self, ending):
        on_kernel = f"{shlex.quote(ANYVERBS)} run --device kernel -- "
        server = shlex.quote(on_kernel + workload("server", ending, THERE))
        client = on_kernel + workload("client", ending, THERE)
        # Its ring has a slot of the snapshot length for each packet.
        with self.start(*"-Z root -i rdma0 -s 1200 -B 8192 -U --immediate-mode -w rxe.pcap".split(),
                        "udp port 4791", command="tcpdump") as tcpdump:
            try:
                self.assertIn("listening", tcpdump.stderr.readline())
                self.finish(self.start("-c", in_turn(f"env -C / remote {THERE} {server}", client),
                                       command="bash"))
                deadline = time.monotonic() + TIMEOUT
                while not self.has_all("rxe.pcap") and time.monotonic() < deadline:
                    time.sleep(0.05)
            finally:
                tcpdump.terminate()
            self.assertIn("\n0 packets dropped", tcpdump.stderr.read())
        return self.read("rxe.pcap")

    def test_opcodes_lengths_and_psns_are_equal(self):
        for ending in "bad-key", "no-receive":
            real = self.tcpdump(ending)
            # The software port takes its MTU from the same interface.
            ours = self.capture(in_turn(workload("server", ending, HERE),
                                        workload("client", ending, HERE)), "--link", "ethernet")
            print(f"{ending}: {len(real)} packets on Soft-RoCE, {len(ours)} on shm0")
            for name, stream in outline(real).items():
                with self.subTest(ending, stream=name):
                    self.assertEqual(outline(ours)[name], stream)
            self.assertEqual(len(ours), len(real))


if __name__ == "__main__":
    unittest.main()
