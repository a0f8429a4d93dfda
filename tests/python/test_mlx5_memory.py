# SPDX-License-Identifier: BSD-2-Clause
"""Regions of the kinds that need mlx5_0."""

import fcntl
import mmap
import os
import struct
import unittest

from pyverbs import enums as e
from pyverbs.cq import CQ, CQEX, CqInitAttrEx
from pyverbs.mr import MR, Buf, BufMR, DmaBufMR
from pyverbs.pd import ParentDomain, ParentDomainContext, ParentDomainInitAttr
from pyverbs.providers.mlx5.mlx5dv_dmabuf import Mlx5DmaBufMR
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.qp import QP, QPInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR
from scene import WRITABLE, Scene, connect_to_itself, next_completion

HEAP = "/dev/dma_heap/system"
DMA_HEAP_IOCTL_ALLOC = 0xc0184800


def new_dmabuf(size):
    """Where there is no dma-heap it is a memfd, which only a model accepts."""
    if os.access(HEAP, os.R_OK):
        request = bytearray(struct.pack("QIIQ", size, 0, os.O_RDWR | os.O_CLOEXEC, 0))
        with open(HEAP, "rb") as heap:
            fcntl.ioctl(heap, DMA_HEAP_IOCTL_ALLOC, request)
        fd = struct.unpack("QIIQ", request)[1]
    else:
        fd = os.memfd_create("dma-buf")
        os.ftruncate(fd, size)
    return open(fd, "r+b", buffering=0)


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

    def test_a_providers_buffer_takes_writes(self):
        mr = BufMR(self.pd, Buf(self.pd, 100), access=WRITABLE)
        mr.write(b"head", 4)
        copy = SendWR(opcode=e.IBV_WR_RDMA_WRITE, num_sge=1, sg=[SGE(mr.buf, 4, mr.lkey)])
        copy.set_wr_rdma(mr.rkey, mr.buf + 4)
        qp = self.looped_qp()
        qp.post_send(copy)
        self.assertEqual(next_completion(self.cq).status, e.IBV_WC_SUCCESS)
        self.assertEqual(mr.read(8, 0), b"headhead")

    def test_an_mlx5_dmabuf_mr_has_addresses_of_its_own(self):
        with new_dmabuf(8192) as dmabuf, mmap.mmap(dmabuf.fileno(), 8192) as view:
            mr = Mlx5DmaBufMR(self.pd, 4100, 16, 0x7004, dmabuf.fileno(), WRITABLE)
            mr.write(b"head", 4)
            copy = SendWR(opcode=e.IBV_WR_RDMA_WRITE, num_sge=1, sg=[SGE(0x7004, 4, mr.lkey)])
            copy.set_wr_rdma(mr.rkey, 0x7008)
            qp = self.looped_qp()
            qp.post_send(copy)
            self.assertEqual(next_completion(self.cq).status, e.IBV_WC_SUCCESS)
            self.assertEqual(view[4100:4108], b"headhead")

    def test_a_dmabuf_mr_outlasts_its_descriptor(self):
        with new_dmabuf(8192) as dmabuf, mmap.mmap(dmabuf.fileno(), 8192) as view:
            mr = DmaBufMR(self.pd, 16, WRITABLE, dmabuf.fileno(), 4100)
            mr.write(b"head", 4)
            self.assertEqual(view[4100:4104], b"head")
        mr.write(b"tail", 4, 4)
        copy = SendWR(opcode=e.IBV_WR_RDMA_WRITE, num_sge=1, sg=[SGE(mr.offset, 8, mr.lkey)])
        copy.set_wr_rdma(mr.rkey, mr.offset + 8)
        qp = self.looped_qp()
        qp.post_send(copy)
        self.assertEqual(next_completion(self.cq).status, e.IBV_WC_SUCCESS)
        self.assertEqual((mr.read(8, 8), bytes(mr.view())), (b"headtail", b"headtail" * 2))
        self.assertRaises(PyverbsUserError, mr.read, 17, 0)

    def test_the_devices_own_descriptor_is_no_dmabuf(self):
        self.assertRaisesRegex(PyverbsRDMAError, "dmabuf-fd-wrong", DmaBufMR, self.pd, 8, WRITABLE,
                               self.context.cmd_fd)

    def test_an_allocator_cannot_poll_the_cq_that_it_serves(self):
        def allocate(*arguments):
            for cq in cqs:
                try:
                    CQ.poll(cq)
                except PyverbsUserError as error:
                    refusals.append(str(error))
            return e.IBV_ALLOCATOR_USE_DEFAULT

        cqs, refusals = [], []
        domain = ParentDomain(self.context, ParentDomainInitAttr(
            self.pd, ParentDomainContext(self.pd, allocate, print)))
        cqs.append(CQEX(self.context, CqInitAttrEx(comp_mask=e.IBV_CQ_INIT_ATTR_MASK_PD,
                                                   parent_domain=domain)))
        CQ.resize(cqs[0], 1000)
        self.assertEqual(refusals, ["poll: this thread is in the middle of a call on the queue"])


if __name__ == "__main__":
    unittest.main()
