# SPDX-License-Identifier: BSD-2-Clause
"""test_sharing.py OWNER IMPORTER: two separately started processes share DevX resources.

Each argument names that side's libraries: anyverbs, or rdma-core for those in $REFERENCE.
With $ON_KERNEL, the device is the kernel's own.
"""
import os
import signal
import socket
import subprocess
import sys
import unittest

LIBRARIES = {"owner": sys.argv.pop(1), "importer": sys.argv.pop(1)}
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)


def start(side, ending, channel):
    fabric = "-".join(["mlx5-sharing", *LIBRARIES.values()])
    device = ["kernel"] if os.environ.get("ON_KERNEL") else ["mlx5", "--fabric", fabric]
    run = [os.environ["ANYVERBS"], "run", "--device", *device]
    if LIBRARIES[side] == "anyverbs":
        run += ["--"]
    else:
        run = [] if os.environ.get("ON_KERNEL") else [*run, "--system-libs", "--"]
        run += ["env", f"LD_LIBRARY_PATH={os.environ['REFERENCE']}/lib"]
    with channel:
        return subprocess.Popen([*run, os.environ["SHARER"], side, ending, str(channel.fileno())],
                                pass_fds=[channel.fileno()], stdout=subprocess.PIPE, text=True)


class Sharing(unittest.TestCase):
    def share(self, ending, dies=None):
        processes = {side: start(side, ending, channel)
                     for side, channel in zip(LIBRARIES, socket.socketpair())}
        for process in processes.values():
            self.addCleanup(process.terminate)
        outputs = {side: process.communicate(timeout=120)[0] for side, process in processes.items()}
        for side, process in processes.items():
            self.assertIn(process.returncode, KILLED if side == dies else [0], (side, outputs))
            self.assertEqual(outputs[side].strip(), LIBRARIES[side])

    def test_the_importer_leaves_everything_to_the_owner(self):
        self.share("owner-destroys")

    def test_the_importer_destroys_everything_for_both(self):
        self.share("importer-destroys")

    def test_the_owner_dies_before_the_import(self):
        self.share("owner-dies-early", dies="owner")

    def test_the_owner_dies_after_the_import(self):
        self.share("owner-dies", dies="owner")

    def test_the_importer_dies(self):
        self.share("importer-dies", dies="importer")


if __name__ == "__main__":
    unittest.main()
