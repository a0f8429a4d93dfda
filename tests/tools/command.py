# SPDX-License-Identifier: BSD-2-Clause
"""Runs the `anyverbs` command for a test, in a runtime folder of that test's own."""
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ANYVERBS = os.environ["COMMAND"]
LIB_DIR = Path(os.environ["LIB_DIR"]).resolve()
TIMEOUT = 60


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.runtime = self.folder / "runtime"
        self.runtime.mkdir()
        self.environment = {"PATH": os.environ["PATH"], "ANYVERBS_RUNTIME_DIR": str(self.runtime),
                            "XDG_RUNTIME_DIR": str(self.folder)}

    def start(self, *arguments: str, command: str = ANYVERBS,
              **variables: str) -> "subprocess.Popen[str]":
        return subprocess.Popen([command, *arguments], env={**self.environment, **variables},
                                text=True, cwd=self.folder, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def finish(self, process: "subprocess.Popen[str]", status: int = 0) -> tuple[str, str]:
        with process:
            try:
                out, err = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        self.assertEqual(process.returncode, status, f"{process.args!r}\n{out}{err}")
        return out, err

    def output(self, *arguments: str, command: str = ANYVERBS, **variables: str) -> str:
        """Stdout of a command that succeeds with nothing on stderr."""
        out, err = self.finish(self.start(*arguments, command=command, **variables))
        self.assertEqual(err, "")
        return out

    def assert_refused(self, process: "subprocess.Popen[str]", status: int, words: str) -> None:
        out, err = self.finish(process, status)
        self.assertEqual(out, "")
        self.assertRegex(err, r"\Aanyverbs: .*\n\Z")
        self.assertIn(words, err)

    def require_no_kernel_device(self) -> None:
        if any(Path("/sys/class/infiniband").glob("*")):
            self.skipTest("this machine has an RDMA device")
