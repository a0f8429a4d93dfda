# SPDX-License-Identifier: BSD-2-Clause
"""Regions of the kinds that need mlx5_0."""

import os
import unittest

from pyverbs import enums as e
from pyverbs.cq import CQ
from pyverbs.mr import MR
from pyverbs.qp import QP, QPInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR
from scene import WRITABLE, Scene, connect_to_itself, next_completion


class Regions(Scene):
    device = "mlx5_0"

    def test_a_receive_can_be_polled_after_its_mr_has_gone(self):
        receives = CQ(self.context, 4)
        qp = connect_to_itself(self.context, QP(self.pd, QPInitAttr(e.IBV_QPT_RC, scq=self.cq,
                                                                    rcq=receives)))
        with MR(self.pd, 1 << 20, WRITABLE) as mr:
            qp.post_recv(RecvWR(7, 1, [SGE(mr.buf + 8, 8, mr.lkey)]))
            qp.post_send(SendWR(num_sge=1, sg=[SGE(mr.buf, 8, mr.lkey)]))
            self.assertEqual(next_completion(self.cq).status, e.IBV_WC_SUCCESS)
        self.assertEqual(next_completion(receives).wr_id, 7)
        self.assertEqual(os.system('test -z "$MLX5_SCATTER_TO_CQE"'), 0)


if __name__ == "__main__":
    unittest.main()
