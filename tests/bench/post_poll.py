# SPDX-License-Identifier: BSD-2-Clause
"""Prints how long one 8-byte RDMA write takes to post and poll, on whichever pyverbs is found."""

import sys
import time

from pyverbs import enums as e
from pyverbs.addr import AHAttr
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QPAttr, QPCap, QPEx, QPInitAttrEx
from pyverbs.wr import SGE, SendWR

ROUNDS = 50_000


def main(style: str) -> None:
    context = Context(name="shm0")
    pd, cq = PD(context), CQ(context, 16)
    mr = MR(pd, 16, e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE)
    qp = QPEx(context, QPInitAttrEx(
        e.IBV_QPT_RC, scq=cq, rcq=cq, pd=pd, cap=QPCap(),
        send_ops_flags=e.IBV_QP_EX_WITH_RDMA_WRITE,
        comp_mask=e.IBV_QP_INIT_ATTR_PD | e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
    attr = QPAttr()
    attr.dest_qp_num, attr.ah_attr = qp.qp_num, AHAttr(dlid=context.query_port(1).lid)
    attr.qp_access_flags = e.IBV_ACCESS_REMOTE_WRITE
    qp.to_rts(attr)
    source, rkey, target = SGE(mr.buf, 8, mr.lkey), mr.rkey, mr.buf + 8
    write = SendWR(opcode=e.IBV_WR_RDMA_WRITE, num_sge=1, sg=[source])
    write.set_wr_rdma(rkey, target)

    start = time.perf_counter_ns()
    for number in range(ROUNDS):
        if style == "post_send":
            qp.post_send(write)
        else:
            qp.wr_start()
            qp.wr_id, qp.wr_flags = number, e.IBV_SEND_SIGNALED
            qp.wr_rdma_write(rkey, target)
            qp.wr_set_sge(source)
            qp.wr_complete()
        while not (completions := cq.poll()[1]):
            pass
        if completions[0].status:
            sys.exit(f"a write failed: {completions[0]}")
    print(f"{(time.perf_counter_ns() - start) / ROUNDS:.1f} ns")


if __name__ == "__main__":
    main(sys.argv[1])
