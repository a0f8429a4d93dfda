# SPDX-License-Identifier: BSD-2-Clause
"""Help, the version and bad command lines."""
import os
import re
import unittest
from pathlib import Path

from command import ANYVERBS, CommandTest

BAD_LINES = [
    ("", "no command given"),
    ("fly", "unknown command 'fly'"),
    ("--fly", "unknown option '--fly'"),
    ("run", "no command to run"),
    ("run --stats --", "no command to run"),
    ("run --fly -- true", "unknown option '--fly'; see `anyverbs run --help`"),
    ("run -x true", "unknown option '-x'"),
    ("run --device", "--device needs a value"),
    ("run --device mlx5 --device efa true", "--device is given twice"),
    ("run --fabric a --stats --fab=b true", "--fabric is given twice"),
    ("status --link ethernet --link infiniband", "--link is given twice"),
    ("run --stats=yes true", "--stats takes no value"),
    ("run --device rxe0 true", "it takes shm, efa, mlx5 or kernel"),
    ("run --device shm, true", "--device names ''"),
    ("run --device shm,kernel true", "kernel cannot be in a list"),
    ("run --device " + ",".join(["efa"] * 9) + " true", "more than 8 devices"),
    ("run --device mlx5,shm --system-libs true", "no provider for shm0"),
    ("run --host a/b true", "--host is 'a/b'"),
    ("run --device kernel --host a true", "--host does not apply"),
    ("run --address 127.0.0.2 true", "--address needs --host"),
    ("run --host a --address localhost true", "is not an IPv4 or IPv6 address"),
    ("run --host a --address 10.0.0.1,10.0.0.2 true", "is not an IPv4 or IPv6 address"),
    ("run --host a --address 127.0.0.1 true", "is every host's own"),
    ("run --host a --address 224.0.0.1 true", "is not the address of one host"),
    ("run --host a --address fe80::1 true", "is link-local"),
    ("run --host a --address fd00::1 --address fd00:0::1 true", "is given twice"),
    ("run --host a" + "".join(f" --address 10.0.0.{n}" for n in range(17)) + " true", "the 16"),
    ("run --device efa --link ethernet true", "--link does not apply"),
    ("run --device efa --reorder x true", "--reorder is 'x'"),
    ("run --reorder 1 true", "--reorder does not apply"),
    ("run --device kernel --check true", "--check does not apply"),
    ("run --ignore check-cq-size true", "--ignore needs --check"),
    ("run --check --ignore cq-size true", "--ignore is 'cq-size'"),
    ("run --device kernel --trace a true", "--trace does not apply"),
    ("run --link roce true", "it takes infiniband or ethernet"),
    ("run --device kernel --link ethernet true", "--link does not apply"),
    ("run --device kernel --fabric a true", "--fabric does not apply"),
    ("run --fabric ../a true", "--fabric is '../a'"),
    ("run --fabric= true", "--fabric is ''"),
    (f"run --fabric {'a' * 49} true", "1 to 48"),
    ("run --system-libs true", "rdma-core has no provider for shm0"),
    ("run --limit max_qp true", "it takes NAME=VALUE"),
    ("run --limit qp=1 true", "it takes one of max_mr_size max_qp "),
    ("run --limit max_qp=0 true", "a number from 1"),
    ("run --limit memlock=-1 true", "--limit memlock is '-1'"),
    ("run --limit memlock=64KB true", "--limit memlock is '64KB'"),
    ("run --limit memlock=99999999999G true", "--limit memlock is"),
    ("run --device mlx5 --limit max_inline_data=0 true", "max_inline_data does not apply"),
    ("status --device efa --link ethernet", "--link does not apply"),
    ("run --device kernel --limit max_qp=1 true", "--limit does not apply"),
    ("status now", "unexpected argument 'now'"),
    ("status --device kernel", "has no fabric"),
    ("status --fabric ../a", "--fabric is '../a'"),
    ("pci --socket s", "it needs --device and --socket"),
    ("pci --device shm --socket s", "it takes mlx5 or efa"),
    ("pci --socket " + "s" * 108, "at most 107"),
    ("fault", "no fault given"),
    ("fault fire", "unknown fault 'fire'"),
    ("fault loss", "loss needs a value"),
    ("fault loss 5", "the loss is '5'"),
    ("fault loss 101%", "the loss is '101%'"),
    ("fault delay 5", "the delay is '5'"),
    ("fault delay 61s", "the delay is '61s'"),
    ("fault port-down 1", "unexpected argument '1'"),
    ("fault port-down --seed 1", "--seed does not apply"),
    ("fault port-down --", "no command to run"),
    ("fault partition a", "partition needs two hosts"),
    ("fault partition a b c", "unexpected argument 'c'"),
    ("fault partition a b --at c", "--at does not apply"),
    ("fault qp-error 16 --at c", "--at does not apply"),
    ("fault heal -- true", "takes no command"),
    ("fault qp-error x", "the QP is 'x'"),
    ("fault qp-error 16 -- true", "takes no command"),
    ("devices shm0", "unexpected argument 'shm0'"),
    ("ping localhost", "unexpected argument 'localhost'"),
    ("ping --port 0", "--port is '0'; it takes 1 to 255"),
    ("ping --gid-index -1", "--gid-index is '-1'"),
    ("ping --gid-index 1x", "--gid-index is '1x'"),
    ("mcast send", "needs send or recv, and a group"),
    ("mcast listen 239.1.2.3", "unknown role 'listen'"),
    ("mcast send 239.1.2.3 more", "unexpected argument 'more'"),
    ("mcast send group", "GROUP is 'group'"),
    ("mcast send 192.0.2.1", "224.0.0.0/4"),
    ("mcast send 239.1.2.3 --source here", "--source is 'here'"),
    ("mcast --port-space tcp send 239.1.2.3", "it takes udp or ipoib"),
    ("mcast send 239.1.2.3 --size 23", "it takes 24 to 4096"),
]


class Options(CommandTest):
    def test_a_bad_line_gets_one_line_and_status_2(self):
        for line, words in BAD_LINES:
            with self.subTest(line):
                self.assert_refused(self.start(*line.split()), 2, words)

    def test_version(self):
        self.assertEqual(self.output("--version"), f"anyverbs {os.environ['VERSION']}\n")

    def test_each_command_has_help_and_its_options_are_in_the_manual(self):
        manual = Path(os.environ["MANUAL"]).read_text()
        commands = re.findall(r"^  ([a-z]+) ", self.output("--help"), re.M)
        self.assertLessEqual({"run", "devices", "ping"}, set(commands))
        for command in commands:
            text = self.output(command, "--help")
            self.assertTrue(text.startswith(f"Usage: anyverbs {command}"))
            for option in re.findall(r"^  (--[a-z-]+)", text, re.M):
                self.assertIn(f"`{option}", manual)

    def test_lost_output_is_a_failure(self):
        process = self.start("-c", '"$0" --help >/dev/full', ANYVERBS, command="sh")
        self.assert_refused(process, 1, "cannot write the output")


if __name__ == "__main__":
    unittest.main()
