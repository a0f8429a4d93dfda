# SPDX-License-Identifier: BSD-2-Clause
"""Nothing waits for the lock of an open poll or batch, and a child leaves queues alone."""

import contextlib
import errno
import faulthandler
import gc
import os
import sys
import time
import traceback
import unittest
from concurrent.futures import ThreadPoolExecutor

from pyverbs import enums as e
from pyverbs.cq import CQ, CQEX, CqInitAttrEx, PollCqAttr
from pyverbs.mr import MR
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.qp import QPAttr
from pyverbs.wr import SGE, RecvWR
from scene import SECONDS, AnyDevice


def in_another_thread(call):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()


class Locks(AnyDevice):
    def setUp(self):
        faulthandler.dump_traceback_later(3 * SECONDS, exit=True)  # a deadlock holds the GIL
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        super().setUp()
        self.cq = CQEX(self.context, CqInitAttrEx(wc_flags=e.IBV_WC_EX_WITH_QP_NUM))
        self.qp, self.mr = self.datagram_qp(), MR(self.pd, 8)
        self.sge = SGE(self.mr.buf, 8, self.mr.lkey)

    def send(self, wr_id=0):
        self.qp.post_send(self.datagram(self.qp, self.sge, wr_id))

    def until_completion(self, poll):
        deadline = time.monotonic() + SECONDS
        while error := poll():
            self.assertEqual(error, errno.ENOENT)
            self.assertLess(time.monotonic(), deadline)

    def open_poll(self):
        self.send(1)
        self.until_completion(lambda: self.cq.start_poll(PollCqAttr()))

    def build(self, wr_id):
        self.qp.wr_id, self.qp.wr_flags = wr_id, e.IBV_SEND_SIGNALED
        self.qp.wr_send()
        self.qp.wr_set_ud_addr(self.ah, self.qp.qp_num, 0)
        self.qp.wr_set_sge(self.sge)

    def assert_refused(self, section, mistakes):
        for number, mistake in enumerate(mistakes):
            with self.subTest(number):
                self.assertRaisesRegex(PyverbsUserError, f"this thread .* {section}", mistake)
                self.assertRaisesRegex(PyverbsUserError, f"another thread .* {section}",
                                       in_another_thread, mistake)

    def test_a_poll_refuses_what_needs_its_lock(self):
        self.open_poll()
        self.send(2)
        self.assert_refused("start_poll", [lambda: CQ.poll(self.cq), lambda: CQ.resize(self.cq, 9),
                                           lambda: self.cq.start_poll(PollCqAttr())])
        self.assertEqual((self.cq.wr_id, self.cq.read_qp_num()), (1, self.qp.qp_num))
        self.cq.end_poll()
        while not (completions := CQ.poll(self.cq)[1]):
            pass
        self.assertEqual(completions[0].wr_id, 2)
        self.assertRaisesRegex(PyverbsUserError, "no current", self.cq.read_qp_num)

    def test_a_batch_refuses_what_needs_its_lock(self):
        self.qp.wr_start()
        self.build(3)
        self.assert_refused("wr_start", [
            self.send, self.qp.wr_start, lambda: self.qp.query(e.IBV_QP_STATE),
            lambda: self.qp.modify(QPAttr(e.IBV_QPS_RESET), e.IBV_QP_STATE)])
        self.qp.wr_complete()
        self.until_completion(lambda: self.cq.start_poll(PollCqAttr()))
        self.assertEqual((self.cq.wr_id, self.cq.status), (3, e.IBV_WC_SUCCESS))

    def test_an_operation_that_was_refused_begins_no_request(self):
        self.qp.wr_start()
        self.assertRaises(TypeError, self.qp.wr_rdma_write, None, 0)
        self.assertRaisesRegex(PyverbsUserError, "must follow", self.qp.wr_set_sge, self.sge)

    def test_a_poll_goes_on_after_another_qp_has_ended(self):
        def collect(qps):
            qps[0].cycle = qps[0]
            qps.clear()
            gc.collect()

        self.open_poll()
        for wr_id, ending in enumerate((
                lambda qps: qps[0].close(), lambda qps: qps.clear(), collect,
                lambda qps: qps[0].modify(QPAttr(e.IBV_QPS_RESET), e.IBV_QP_STATE)), 2):
            for run in (lambda call: call(), in_another_thread):
                qps = [self.datagram_qp()]
                self.send(wr_id)
                run(lambda: ending(qps))
                self.assertEqual(self.cq.read_qp_num(), self.qp.qp_num)
                self.assertRaisesRegex(PyverbsUserError, "start_poll", CQ.poll, self.cq)
                self.until_completion(self.cq.poll_next)
                self.assertEqual(self.cq.wr_id, wr_id)
        self.cq.end_poll()
        self.assertEqual(self.cq.start_poll(PollCqAttr()), errno.ENOENT)

    def test_closing_ends_a_poll_and_a_batch(self):
        self.open_poll()
        self.qp.wr_start()
        self.build(2)
        in_another_thread(self.cq.close)
        self.assertRaisesRegex(PyverbsUserError, "CQEX is closed", self.cq.poll_next)
        self.assertRaisesRegex(PyverbsUserError, "QPEx is closed", self.qp.wr_complete)
        self.cq.end_poll()
        self.qp.wr_abort()

    def test_an_interruption_anywhere_leaves_no_lock_held(self):
        def interrupt(frame, event, argument):
            nonlocal events
            events -= 1
            if not events:
                raise KeyboardInterrupt

        for first in range(1, 30):
            self.open_poll()
            events = first
            with contextlib.suppress(KeyboardInterrupt):
                sys.setprofile(interrupt)
                self.cq.end_poll()
                self.qp.wr_start()
                self.qp.wr_complete()
                self.qp.wr_start()
                self.qp.wr_abort()
                sys.setprofile(None)
            self.cq.end_poll()
            self.qp.wr_abort()
        self.assertGreater(events, 0)

    def test_threads_can_contend_for_everything(self):
        def poll():
            if not self.cq.start_poll(PollCqAttr()):
                self.cq.poll_next()
                self.cq.end_poll()

        def batch():
            self.qp.wr_start()
            self.build(0)
            self.qp.wr_complete()

        def repeat(call):
            while not done:
                with contextlib.suppress(PyverbsUserError, PyverbsRDMAError):  # busy, or full
                    call()

        done = False
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)
        with ThreadPoolExecutor(4) as threads:
            jobs = [threads.submit(repeat, call)
                    for call in (poll, batch, self.send, lambda: CQ.poll(self.cq))]
            try:
                for _ in range(20):
                    self.datagram_qp().close()
            finally:
                done = True
        self.assertEqual([job.result() for job in jobs], [None] * 4)

    def test_a_forked_child_leaves_its_parents_queues_alone(self):
        def in_child():
            for use in (self.send, lambda: self.qp.post_recv(RecvWR()), self.qp.wr_start,
                        self.qp.wr_send, self.qp.wr_complete, self.qp.close, self.cq.poll_next,
                        self.cq.req_notify, self.cq.read_qp_num, lambda: CQ.poll(self.cq),
                        lambda: self.cq.start_poll(PollCqAttr())):
                with self.assertRaises(PyverbsRDMAError) as caught:
                    use()
                self.assertEqual(caught.exception.error_code, errno.EACCES)
            self.cq.end_poll()
            with self.context, self.mr:
                pass

        self.open_poll()
        self.qp.wr_start()
        self.build(2)
        child = os.fork()
        if not child:
            try:
                in_child()
                os._exit(0)
            finally:
                traceback.print_exc()
                os._exit(1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        self.qp.wr_complete()
        self.cq.end_poll()
        self.until_completion(lambda: self.cq.start_poll(PollCqAttr()))
        self.assertEqual((self.cq.wr_id, self.cq.status), (2, e.IBV_WC_SUCCESS))


if __name__ == "__main__":
    unittest.main()
