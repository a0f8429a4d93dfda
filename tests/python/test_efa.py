# SPDX-License-Identifier: BSD-2-Clause
"""pyverbs.providers.efa, on efa_0."""

import errno
import fcntl
import gc
import mmap
import os
import struct
import unittest

from pyverbs import libibverbs_enums as e
from pyverbs import mem_alloc
from pyverbs.addr import AHAttr, GlobalRoute
from pyverbs.comp_cntr import CompCntrInitAttr
from pyverbs.cq import CqInitAttrEx, PollCqAttr
from pyverbs.mr import Buf
from pyverbs.pd import PD
from pyverbs.providers.efa import efa_enums as dve
from pyverbs.providers.efa import efadv as efa
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.qp import QPAttachCompCntrAttr, QPAttr, QPCap, QPInitAttrEx
from pyverbs.wr import SGE, RecvWR

QKEY = 7
HEAP, DMA_HEAP_IOCTL_ALLOC = "/dev/dma_heap/system", 0xc0184800


def make_dmabuf(size):
    """A real one, if the kernel gives us any. The model also takes a memfd."""
    if not os.access(HEAP, os.R_OK):
        fd = os.memfd_create("dma-buf")
        os.ftruncate(fd, size)
        return fd
    request = struct.Struct("QIIQ")
    with open(HEAP, "rb") as heap:
        answer = fcntl.ioctl(heap, DMA_HEAP_IOCTL_ALLOC, request.pack(size, 0, os.O_RDWR, 0))
    return request.unpack(answer)[1]


class Case(unittest.TestCase):
    def setUp(self):
        self.context = efa.EfaContext("efa_0")
        self.addCleanup(self.context.close)
        self.pd = PD(self.context)
        self.mr = efa.EfaMR(self.pd, 64, e.IBV_ACCESS_LOCAL_WRITE)
        self.gid = self.context.query_gid(1, 0)
        self.ah = efa.EfaAH(self.pd, attr=AHAttr(is_global=1, gr=GlobalRoute(self.gid)))
        self.cq = efa.EfaCQ(self.context, CqInitAttrEx(), efa.EfaDVCQInitAttr(
            dve.EFADV_WC_EX_WITH_SGID | dve.EFADV_WC_EX_WITH_IS_UNSOLICITED))

    def make_qp(self, counter=None, wr_flags=0):
        efa_attr = efa.EfaQPInitAttr()
        efa_attr.wr_flags = wr_flags
        qp = efa.SRDQPEx(self.context, QPInitAttrEx(
            e.IBV_QPT_DRIVER, scq=self.cq, rcq=self.cq, cap=QPCap(8, 8), sq_sig_all=1, pd=self.pd,
            comp_mask=e.IBV_QP_INIT_ATTR_PD | e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
            send_ops_flags=e.IBV_QP_EX_WITH_SEND), efa_attr)
        if counter:
            qp.attach_comp_cntr(counter, QPAttachCompCntrAttr(e.IBV_QP_ATTACH_COMP_CNTR_OP_SEND))
        attr = QPAttr()
        attr.qkey = QKEY
        qp.to_rts(attr)
        return qp

    def send_to_self(self, qp, hints=None, on_receive=lambda: None):
        sge = SGE(self.mr.buf, 8, self.mr.lkey)
        qp.post_recv(RecvWR(1, 1, [sge]))
        qp.wr_start()
        qp.wr_id, qp.wr_flags = 0, e.IBV_SEND_SIGNALED
        qp.wr_send()
        qp.wr_set_ud_addr(self.ah, qp.qp_num, QKEY)
        qp.wr_set_sge(sge)
        if hints is not None:
            qp.wr_set_processing_hints(hints)
        qp.wr_complete()
        for _ in range(2):
            while self.cq.start_poll(PollCqAttr()) == errno.ENOENT:
                pass
            self.assertEqual(self.cq.status, e.IBV_WC_SUCCESS)
            if self.cq.wr_id:
                on_receive()
            self.cq.end_poll()


class Queues(Case):
    def test_queries_describe_the_device(self):
        device = self.context.query_efa_device()
        self.assertIn("COMP_CNTR", efa.dev_cap_to_str(device.device_caps))
        sends, receives = efa.EfaDVSQDepthAttr(), efa.EfaDVRQDepthAttr()
        sends.max_send_sge = receives.max_recv_sge = 1
        self.assertEqual(self.context.get_max_sq_depth(sends), device.max_sq_wr)
        self.assertGreaterEqual(self.context.get_max_rq_depth(receives), device.max_rq_wr)
        self.assertIn("ic_id_validity=", repr(self.mr.query()))

    def test_a_completion_names_its_sender(self):
        seen = []
        qp = self.make_qp(wr_flags=dve.EFADV_WR_EX_WITH_PROCESSING_HINTS)
        self.send_to_self(qp, dve.EFADV_WR_PROCESSING_HINT_BURST_PPS_SENSITIVE,
                          lambda: seen.append((self.cq.read_sgid(), self.cq.is_unsolicited())))
        self.assertEqual(seen, [(None, False)])  # the AH already names it

    def test_calls_out_of_turn_raise(self):
        qp = self.make_qp()
        calls = (self.cq.read_sgid, self.cq.is_unsolicited, lambda: qp.wr_set_processing_hints(0))
        for call in calls:
            self.assertRaises(PyverbsUserError, call)
        self.context.close()
        for call in (*calls, self.ah.query_efa_ah, self.mr.query, self.context.query_efa_device):
            self.assertRaises(PyverbsUserError, call)


class Counters(Case):
    def counter(self, attr):
        return efa.EfaCompCntr(self.context, CompCntrInitAttr(), attr)

    def count_a_send(self, counter):
        before = counter.read()
        self.send_to_self(self.make_qp(counter))
        while counter.read() == before:
            pass

    def test_words_can_be_the_librarys(self):
        counter = self.counter(None)
        self.count_a_send(counter)
        self.assertEqual((counter.read(), counter.read_err()), (1, 0))

    def test_words_can_be_in_a_buffer(self):
        words = bytearray(16)
        counter = self.counter(efa.EfaCompCntrInitAttr(words, memoryview(words)[8:]))
        self.count_a_send(counter)
        counter.set_err(5)
        self.assertEqual(struct.unpack("QQ", words), (1, 5))
        self.assertRaises(BufferError, words.clear)
        counter.close()
        words.clear()

    def test_defect_5_a_counter_keeps_its_memory_alive(self):
        address = mem_alloc.posix_memalign(8)
        counters = [self.counter(efa.EfaCompCntrInitAttr(address)),
                    self.counter(efa.EfaCompCntrInitAttr(bytearray(8))),
                    self.counter(efa.EfaCompCntrInitAttr(memoryview(Buf(self.pd, 8))))]
        mem_alloc.free(address)
        gc.collect()
        for counter in counters:
            self.count_a_send(counter)
            self.assertEqual(counter.read(), 1)

    def test_a_counter_closes_before_the_buf_that_holds_it(self):
        buf = Buf(self.pd, 8)
        attr = efa.EfaCompCntrInitAttr(buf.addr)
        counter = self.counter(attr)
        buf.close()
        self.assertRaises(PyverbsUserError, counter.read)
        self.assertRaises(PyverbsUserError, self.counter, attr)

    def test_defect_5_words_can_be_in_a_dmabuf(self):
        with open(make_dmabuf(8192), "r+b", buffering=0) as dmabuf:
            attr = efa.EfaCompCntrInitAttr()
            attr.set_comp_ext_mem_dmabuf(dmabuf.fileno(), 4096 + 16)
            attr.set_err_ext_mem_dmabuf(dmabuf.fileno(), 4096 + 24)
            counter = efa.EfaCompCntr(self.context, CompCntrInitAttr(
                cntr_type=e.ibv_comp_cntr_type.IBV_COMP_CNTR_TYPE_WRS), attr)
            del attr
            self.count_a_send(counter)
            counter.inc_err(3)
            with mmap.mmap(dmabuf.fileno(), 8192) as view:
                self.assertEqual(struct.unpack_from("QQ", view, 4096 + 16), (1, 3))
        self.assertEqual((counter.read(), counter.read_err()), (1, 3))

    def test_bad_words_are_refused(self):
        for memory in (bytearray(7), bytes(8)):
            self.assertRaises(PyverbsUserError, efa.EfaCompCntrInitAttr, memory)
        no_dmabuf = efa.EfaCompCntrInitAttr()
        no_dmabuf.set_comp_ext_mem_dmabuf(-1)
        for attr in (no_dmabuf, efa.EfaCompCntrInitAttr(8), efa.EfaCompCntrInitAttr(0),
                     efa.EfaCompCntrInitAttr(self.mr.buf + 1)):
            self.assertRaises(PyverbsRDMAError, self.counter, attr)


if __name__ == "__main__":
    unittest.main()
