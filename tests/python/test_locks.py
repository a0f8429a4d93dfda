# SPDX-License-Identifier: BSD-2-Clause
"""Threads take turns at polls and batches, and a forked child leaves queues alone."""

import contextlib
import errno
import faulthandler
import gc
import os
import signal
import sys
import threading
import time
import traceback
import unittest
from concurrent.futures import ThreadPoolExecutor, wait

from pyverbs import enums as e
from pyverbs.cq import CQ, CQEX, CqInitAttrEx, PollCqAttr
from pyverbs.mr import MR
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.qp import QPAttr
from pyverbs.wr import SGE, RecvWR
from scene import SECONDS, AnyDevice, fork_when_quiet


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

    @contextlib.contextmanager
    def kept_waiting(self, call):
        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(call)
            self.assertFalse(wait([job], 0.02).done)
            yield job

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

    def test_another_thread_waits_for_a_poll_even_if_it_is_paused(self):
        for call, nothing in ((lambda: CQ.poll(self.cq), (0, [])),
                              (lambda: self.cq.start_poll(PollCqAttr()), errno.ENOENT)):
            for meanwhile in (int, lambda: self.datagram_qp().close()):
                self.open_poll()
                meanwhile()
                with self.kept_waiting(call) as job:
                    self.cq.end_poll()
                self.assertEqual(job.result(), nothing)

    def test_another_thread_waits_for_a_batch(self):
        for call in (self.send, lambda: self.qp.query(e.IBV_QP_STATE), self.qp.wr_start):
            self.qp.wr_start()
            with self.kept_waiting(call) as job:
                self.qp.wr_complete()
            job.result()

    def test_a_wait_ends_when_the_queue_closes(self):
        self.qp.wr_start()
        with self.kept_waiting(self.send) as job:
            self.qp.close()
        self.assertRaisesRegex(PyverbsUserError, "is closed", job.result)

    def test_a_wait_ends_at_ctrl_c_and_when_the_holder_finishes(self):
        self.addCleanup(signal.signal, signal.SIGALRM,
                        signal.signal(signal.SIGALRM, signal.default_int_handler))
        with ThreadPoolExecutor(1) as holder:
            holder.submit(self.qp.wr_start).result()
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                self.send()
        self.assertRaisesRegex(PyverbsUserError, "a finished thread", self.send)
        self.qp.wr_abort()
        self.send()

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

        gc.disable()  # or a finaliser might take the interruption
        self.addCleanup(gc.enable)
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

    def test_threads_share_a_qp_and_a_cq_with_no_lock_of_their_own(self):
        def batch(wr_id):
            self.qp.wr_start()
            time.sleep(0)
            self.build(wr_id)
            self.qp.wr_complete()

        def poll_in_place():
            if self.cq.start_poll(PollCqAttr()):
                return []
            time.sleep(0)
            wr_id = self.cq.wr_id
            self.cq.end_poll()
            return [wr_id]

        def poll():
            return [wc.wr_id for wc in CQ.poll(self.cq)[1]]

        def work(first, post, take):
            together.wait(SECONDS)
            for wr_id in range(first, 100, 4):
                post(wr_id)
                while not (taken := take()):
                    time.sleep(0)
                seen.extend(taken)

        seen, together = [], threading.Barrier(4)
        with ThreadPoolExecutor(4) as threads:
            jobs = threads.map(work, range(4), (batch, batch, self.send, self.send),
                               (poll_in_place, poll) * 2)
            for _ in range(5):
                self.datagram_qp().close()
            list(jobs)
        self.assertEqual(sorted(seen), list(range(100)))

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
            self.qp.wr_abort()
            with self.context, self.mr:
                pass

        self.open_poll()
        self.qp.wr_start()
        self.build(2)
        child = fork_when_quiet()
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
