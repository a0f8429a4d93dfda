# SPDX-License-Identifier: BSD-2-Clause
"""A program that ends with its objects open ends cleanly, on whichever device is first."""

import os
import subprocess
import sys
import unittest

from scene import SECONDS

PROGRAM = """
from scene import *
from pyverbs.device import get_device_list
from pyverbs.mr import MR, Buf
from pyverbs.qp import QP, QPInitAttr
context = Context(name=get_device_list()[0].name.decode())
pd, cq = PD(context), CQ(context, 4)
context.qp = QP(pd, QPInitAttr(e.IBV_QPT_UD, scq=cq, rcq=cq, cap=QPCap(1, 1, 1, 1, 0)))
view, mr = memoryview(Buf(pd, 8)), MR(pd, 8)
raise KeyError('the end')
"""


class Exit(unittest.TestCase):
    def test_a_program_can_end_by_exception_with_everything_open(self):
        ended = subprocess.run([sys.executable, "-Bc", PROGRAM],
                               cwd=os.path.dirname(os.path.abspath(__file__)),
                               stderr=subprocess.PIPE, text=True, timeout=4 * SECONDS)
        self.assertEqual(ended.returncode, 1)
        self.assertTrue(ended.stderr.endswith("KeyError: 'the end'\n"), ended.stderr)


if __name__ == "__main__":
    unittest.main()
