# SPDX-License-Identifier: BSD-2-Clause
"""Objects close in the right order, whoever asks and however they are dropped."""

import contextlib
import errno
import gc
import itertools
import os
import sys
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

from pyverbs import enums as e
from pyverbs.base import Resource
from pyverbs.comp_cntr import CompCntr, CompCntrInitAttr
from pyverbs.cq import CQ, CQEX, CqInitAttrEx, PollCqAttr, WC
from pyverbs.device import DM, AllocDmAttr, Context
from pyverbs.mr import MR, MW, Buf, BufMR, MREx, MWBind, MWBindInfo
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.qp import QPAttachCompCntrAttr
from pyverbs.wr import SendWR
from scene import (SECONDS, WRITABLE, Scene, create_qp, device_has_pd, device_objects,
                   fork_when_quiet, next_completion)

COUNT_SENDS = QPAttachCompCntrAttr(e.IBV_QP_ATTACH_COMP_CNTR_OP_SEND)


class Probe(Resource):
    """Logs its destruction, and refuses it while its name is in stubborn."""

    def __init__(self, parent, name, log, stubborn=()):
        def destroy(handle, memory=WC()):
            if name in stubborn:
                raise PyverbsRDMAError("refused", errno.EBUSY)
            log.append(name)

        self._open(destroy.__defaults__[0], destroy, parent)


class Ownership(Scene):
    def test_use_after_close_raises(self):
        counter, buf = CompCntr(self.context, CompCntrInitAttr()), Buf(self.pd, 64)
        mr, dm = BufMR(self.pd, buf), DM(self.context, AllocDmAttr(64))
        qp = create_qp(self.context, self.pd, self.cq)
        for closed in (counter, buf, dm, counter):
            closed.close()
        for number, use in enumerate([
                counter.read, counter.read_err, lambda: counter.set(1), lambda: counter.set_err(1),
                lambda: counter.inc(1), lambda: counter.inc_err(1), buf.export_dmabuf_fd,
                lambda: qp.attach_comp_cntr(counter, COUNT_SENDS), dm.export_dmabuf_fd,
                lambda: BufMR(self.pd, buf), lambda: MREx(self.pd, 8, buf=buf), lambda: buf.addr,
                lambda: mr.read(1, 0), lambda: mr.lkey, lambda: memoryview(mr)]):
            with self.subTest(number), self.assertRaisesRegex(PyverbsUserError, "is closed"):
                use()
        self.assertEqual(repr(mr), "BufMR(closed=True)")

    def test_a_qp_holds_its_counter(self):
        qp = create_qp(self.context, self.pd, self.cq)
        counter = CompCntr(self.context, CompCntrInitAttr())
        qp.attach_comp_cntr(counter, COUNT_SENDS)
        reference = weakref.ref(counter)
        del counter
        gc.collect()
        self.assertEqual(reference().read(), 0)
        reference().close()
        self.assertTrue(qp.closed)

    def test_siblings_close_newest_first(self):
        log = []
        probes = [Probe(self.pd, name, log) for name in "abcd"]
        probes.append(Probe(probes[1], "child of b", log))
        self.pd.close()
        self.assertEqual(log, ["d", "c", "child of b", "b", "a"])

    def test_a_failed_close_loses_nothing(self):
        log, stubborn = [], {"b"}
        probes = [Probe(self.pd, name, log, stubborn) for name in "abc"]
        with self.assertRaisesRegex(PyverbsRDMAError, "refused"):
            self.context.close()
        self.assertEqual([probe.closed for probe in probes], [True, False, True])
        self.assertEqual(MR(self.pd, 8).length, 8)
        stubborn.clear()
        self.context.close()
        self.assertEqual(log, ["c", "a", "b"])

    def test_an_mr_outlives_an_older_window_that_is_bound_to_it(self):
        for ending in ("close", "drop"):
            pd = self.pd = PD(self.context)
            handle, qp, mw = pd.handle, self.looped_qp(), MW(pd, e.IBV_MW_TYPE_1)
            mr = MR(pd, 64, WRITABLE | e.IBV_ACCESS_MW_BIND)
            qp.bind_mw(mw, MWBind(MWBindInfo(mr, mr.buf, 64, e.IBV_ACCESS_REMOTE_WRITE),
                                  e.IBV_SEND_SIGNALED))
            self.assertEqual(next_completion(self.cq).status, e.IBV_WC_SUCCESS)
            if ending == "close":
                pd.close()
            del self.pd, pd, qp, mr, mw
            self.assertFalse(device_has_pd(self.witness, handle), ending)

    def test_a_cycle_is_collected_in_any_order(self):
        """The collector finalises in the order of allocation, so allocate in every order."""
        for order in itertools.permutations((PD, Buf, BufMR, CQ)):
            made = {cls: cls.__new__(cls) for cls in order}
            made[PD].__init__(self.context)
            made[CQ].__init__(self.context, 4)
            made[Buf].__init__(made[PD], 64)
            made[BufMR].__init__(made[PD], made[Buf])
            handle = made[PD].handle
            made[PD].cycle = made, create_qp(self.context, made[PD], made[CQ])
            del made
            gc.collect()
            self.assertFalse(device_has_pd(self.witness, handle), order)

    def test_a_subclass_may_assign_its_members_in_close(self):
        class Region(MREx):
            def close(self):
                super().close()
                self.partner = self.buffer = None

            def __del__(self):
                self.close()

        pd = PD(self.context)
        handle, buffer = pd.handle, Buf(pd, 64)
        region = Region(pd, 64, buf=buffer)
        region.partner, region.buffer = region, buffer
        del pd, buffer, region
        gc.collect()
        self.assertFalse(device_has_pd(self.witness, handle))

    def test_closing_an_import_leaves_the_original(self):
        mr = MR(self.pd, 64)
        pd = PD(self.witness, handle=self.pd.handle)
        imported = MR(pd, handle=mr.handle)
        imported.set_log_level("INFO")
        self.assertEqual(imported.lkey, mr.lkey)
        pd.unimport()
        self.assertTrue(imported.closed and device_has_pd(self.witness, self.pd.handle))
        self.assertRaisesRegex(PyverbsUserError, "not imported", mr.unimport)
        mr.close()

    def test_a_qp_can_go_in_the_middle_of_a_poll_or_a_batch(self):
        cq = CQEX(self.context, CqInitAttrEx())
        dropped, closed = self.looped_qp(cq), self.looped_qp(cq)
        closed.post_send(SendWR(wr_id=7, opcode=e.IBV_WR_RDMA_WRITE))
        while cq.start_poll(PollCqAttr()):
            pass
        del dropped
        self.assertEqual((cq.wr_id, cq.read_opcode()), (7, e.IBV_WC_RDMA_WRITE))
        closed.wr_start()
        closed.close()
        self.assertEqual(cq.start_poll(PollCqAttr()), errno.ENOENT)

    def test_a_poll_that_is_dropped_does_not_keep_its_qp(self):
        cq = CQEX(self.context, CqInitAttrEx())
        qp = self.looped_qp(cq)
        qp.post_send(SendWR(opcode=e.IBV_WR_RDMA_WRITE))
        while cq.start_poll(PollCqAttr()):
            pass
        del qp, cq
        self.assertNotIn("qp", device_objects(self.witness))

    def test_a_forked_child_leaves_what_it_inherits(self):
        handle = self.pd.handle
        child = fork_when_quiet()
        if not child:
            del self.pd
            os._exit(0)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.assertTrue(device_has_pd(self.witness, handle))

    def test_a_view_taken_while_closing_keeps_its_buffer(self):
        buf, views = Buf(self.pd, 1 << 20), []

        class Intruder:  # does what another thread might, once the checks are over
            def append(self, name):
                views.append(memoryview(buf))

        probe = Probe(self.pd, "newer than the buffer", Intruder())
        self.assertRaises(PyverbsRDMAError, self.pd.close)
        self.assertEqual((probe.closed, buf.closed), (True, False))
        views.pop()[-1] = 1

    def test_a_context_cannot_close_under_an_object_that_is_being_made(self):
        test = self

        class Interrupted(PD):
            def _open(self, *arguments):  # the library has made it, and nothing yet owns it
                test.assertRaises(PyverbsRDMAError, test.context.close)
                super()._open(*arguments)

        pd = Interrupted(self.context)
        self.context.close()
        self.assertTrue(pd.closed)

    def test_threads_can_create_drop_and_close_at_once(self):
        def create_until_closed(context, made):
            with contextlib.suppress(PyverbsUserError):
                while True:
                    made[:] = [PD(context)]

        def close(context):
            while not context.closed:
                try:
                    context.close()
                except PyverbsRDMAError as error:
                    self.assertEqual(error.error_code, errno.EBUSY)

        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)
        with ThreadPoolExecutor(3) as threads:
            for _ in range(20):
                context, made = Context(name="shm0"), []
                for job in (threads.submit(create_until_closed, context, made),
                            threads.submit(close, context), threads.submit(close, context)):
                    job.result(SECONDS)
                self.assertTrue(all(pd.closed for pd in made))

    def test_an_open_object_cannot_be_initialised_again(self):
        buf, before = Buf(self.pd, 1 << 20), device_objects(self.witness)
        self.assertRaisesRegex(PyverbsUserError, "already open", self.cq.__init__, self.context, 4)
        self.assertRaisesRegex(PyverbsUserError, "already open", buf.__init__, self.pd, 8)
        self.assertEqual((device_objects(self.witness), len(buf.view())), (before, 1 << 20))
        buf.close()
        buf.__init__(self.pd, 8)
        self.assertEqual(buf.size, 8)

    def test_with_closes(self):
        with Context(name="shm0") as context:
            pd = PD(context)
        self.assertTrue(context.closed and pd.closed)


if __name__ == "__main__":
    unittest.main()
