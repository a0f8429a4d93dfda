# SPDX-License-Identifier: BSD-2-Clause
"""Memory that is registered by its address and then unmapped, on whichever device is first."""

import ctypes
import errno
import mmap
import unittest

from pyverbs import enums as e, mem_alloc
from pyverbs.comp_cntr import CompCntrInitAttr
from pyverbs.cq import CQ, CQEX, CqInitAttrEx
from pyverbs.device import get_device_list
from pyverbs.mr import MR, MREx
from pyverbs.pd import ParentDomain, ParentDomainContext, ParentDomainInitAttr
from pyverbs.providers.efa.efadv import EfaCompCntr, EfaCompCntrInitAttr
from pyverbs.providers.mlx5.mlx5dv import Mlx5Context, Mlx5DVContextAttr, Mlx5UMEM
from pyverbs.providers.mlx5.mlx5_enums import MLX5DV_CONTEXT_FLAGS_DEVX
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.wr import SGE, RecvWR, SendWR
from scene import WRITABLE, AnyDevice, connect, create_qp, inodes, next_completion, times_mapped

SIZE, GRH_SIZE, LOCAL = 16 * mmap.PAGESIZE, 40, e.IBV_ACCESS_LOCAL_WRITE
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p


def mapping(flags):
    memory = mmap.mmap(-1, SIZE, flags)
    return memory, ctypes.addressof(ctypes.c_char.from_buffer(memory))


def protect(address, prot):
    assert not libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(SIZE), prot)


class Foreign(AnyDevice):
    def deliver(self, source, target):
        """The statuses of sending 8 bytes, and of receiving them if that went well."""
        receives = CQ(self.context, 4)
        with self.datagram_qp() as sender, self.datagram_qp(receives) as receiver:
            receiver.post_recv(RecvWR(0, 1, [SGE(target.buf, GRH_SIZE + 8, target.lkey)]))
            sender.post_send(self.datagram(receiver, SGE(source.buf, 8, source.lkey)))
            return next_completion(self.cq).status or next_completion(receives).status

    def vanish(self, memory, address):
        """Unmaps it and fills the hole in one step, so that nothing else can be mapped there."""
        flags = mem_alloc.MAP_FIXED_ | mem_alloc.MAP_PRIVATE_ | mem_alloc.MAP_ANONYMOUS_
        self.assertEqual(libc.mmap(ctypes.c_void_p(address), ctypes.c_size_t(SIZE), 0, flags, -1,
                                   ctypes.c_long(0)), address)
        self.addCleanup(memory.close)


class Everywhere(Foreign):
    def test_shared_pages_last_as_long_as_their_mr(self):
        for kind in (MR, MREx):
            memory, address = mapping(mmap.MAP_SHARED)
            inode = inodes()[address]
            mr = kind(self.pd, 64, LOCAL, address + 4100)
            memory[4100:4108] = b"pinned!!"
            self.assertEqual((mr.buf, self.deliver(mr, mr)), (address + 4100, e.IBV_WC_SUCCESS))
            self.assertEqual(memory[4100 + GRH_SIZE:][:8], b"pinned!!")
            self.vanish(memory, address)
            mr.write(b"still up", 8)
            self.assertEqual(self.deliver(mr, mr), e.IBV_WC_SUCCESS)
            self.assertEqual(mr.read(8, GRH_SIZE), b"still up")
            mr.close()
            self.assertEqual(times_mapped(inode), 0)

    def test_registration_refuses_what_it_always_has(self):
        for flags in (mmap.MAP_SHARED, mmap.MAP_PRIVATE):
            memory, address = mapping(flags)
            self.assertRaises(PyverbsRDMAError, MR, self.pd, 0, LOCAL, address)
            for prot, access in ((mmap.PROT_READ, LOCAL), (0, 0)):
                protect(address, prot)
                with self.assertRaises(PyverbsRDMAError) as caught:
                    MR(self.pd, 8, access, address)
                self.assertEqual(caught.exception.error_code, errno.EFAULT)
        self.assertRaisesRegex(PyverbsRDMAError, "mr-range-unmapped", MR, self.pd, 8, 0, 4096)

    def test_advice_cannot_take_our_own_pages_away(self):
        guard_install, mr = 102, MR(self.pd, SIZE)
        self.assertRaises(PyverbsUserError, mem_alloc.madvise, mr.buf, SIZE, guard_install)


class WithPaging(Foreign):
    def new_qp(self):
        return create_qp(self.context, self.pd, self.cq)

    def moved(self, pd, length, access, address):
        mr = MR(pd, 8, access)
        mr.rereg(e.IBV_REREG_MR_CHANGE_TRANSLATION, addr=address, length=length)
        return mr

    def widened(self, pd, length, access, address):
        mr = MR(pd, length, 0, address)
        mr.rereg(e.IBV_REREG_MR_CHANGE_ACCESS, access=access)
        return mr

    def test_private_pages_that_have_gone_fail_the_request(self):
        ours = MR(self.pd, 64, LOCAL)
        for kind in (MR, MREx, self.moved, self.widened):
            memory, address = mapping(mmap.MAP_PRIVATE)
            mr = kind(self.pd, 64, WRITABLE, address)
            memory[:8] = b"private!"
            self.assertEqual(self.deliver(mr, mr), e.IBV_WC_SUCCESS)
            self.assertEqual(memory[GRH_SIZE:GRH_SIZE + 8], b"private!")
            self.vanish(memory, address)
            self.assertEqual([self.deliver(mr, ours), self.deliver(ours, mr)],
                             [e.IBV_WC_LOC_PROT_ERR] * 2)
            write = SendWR(opcode=e.IBV_WR_RDMA_WRITE, num_sge=1, sg=[SGE(ours.buf, 8, ours.lkey)])
            write.set_wr_rdma(mr.rkey, address)
            with self.new_qp() as peer, self.new_qp() as qp:
                connect(self.context, qp, peer)
                connect(self.context, peer, qp)
                qp.post_send(write)
                self.assertEqual(next_completion(self.cq).status, e.IBV_WC_REM_ACCESS_ERR)

    def test_a_range_may_span_mappings(self):
        (memory, address), ours = mapping(mmap.MAP_PRIVATE), MR(self.pd, 64, LOCAL)
        memory.madvise(mmap.MADV_DONTDUMP, mmap.PAGESIZE, mmap.PAGESIZE)  # splits it in three
        mr = MR(self.pd, SIZE, LOCAL, address)
        self.vanish(memory, address)
        self.assertEqual(self.deliver(mr, ours), e.IBV_WC_LOC_PROT_ERR)

    def test_rereg_refuses_an_access_that_its_flags_do_not_name(self):
        memory, address = mapping(mmap.MAP_PRIVATE)
        for mr in (MR(self.pd, 64), MR(self.pd, 64, 0, address)):
            for flags in (e.IBV_REREG_MR_CHANGE_PD, e.IBV_REREG_MR_CHANGE_TRANSLATION):
                self.assertRaisesRegex(PyverbsRDMAError, "rereg-access-unnamed", mr.rereg, flags,
                                       self.pd, mr.buf, 8, LOCAL)

    def test_an_mr_that_moves_back_to_our_memory_is_no_longer_paged(self):
        def prefetch():
            self.pd.advise_mr(e._IBV_ADVISE_MR_ADVICE_PREFETCH, e._IBV_ADVISE_MR_FLAG_FLUSH,
                              [SGE(mr.buf, 8, mr.lkey)])

        (memory, address), ours = mapping(mmap.MAP_PRIVATE), MR(self.pd, 64)
        mr = MR(self.pd, 64, LOCAL, address)
        prefetch()
        mr.rereg(e.IBV_REREG_MR_CHANGE_TRANSLATION, addr=ours.buf, length=64)
        memory.close()
        self.assertRaises(PyverbsRDMAError, prefetch)
        self.assertEqual(self.deliver(mr, mr), e.IBV_WC_SUCCESS)


class Efa(Foreign):
    def test_a_counter_outlasts_the_mapping_of_its_word(self):
        memory, address = mapping(mmap.MAP_SHARED)
        counter = EfaCompCntr(self.context, CompCntrInitAttr(), EfaCompCntrInitAttr(address))
        counter.set(0x0101010101010101)
        self.assertEqual(memory[:8], b"\1" * 8)
        self.vanish(memory, address)
        counter.set(7)
        self.assertEqual(counter.read(), 7)


class Mlx5(Foreign):
    def test_a_umem_keeps_shared_pages(self):
        memory, address = mapping(mmap.MAP_SHARED)
        inode = inodes()[address]
        with Mlx5Context(Mlx5DVContextAttr(MLX5DV_CONTEXT_FLAGS_DEVX), self.device) as context:
            umem = Mlx5UMEM(context, SIZE, address)
            memory.close()
            self.assertEqual((umem.umem_addr, times_mapped(inode)), (address, 1))
        self.assertEqual(times_mapped(inode), 0)

    def test_a_queue_outlasts_its_allocators_mappings(self):
        def allocate(*arguments):
            memory, address = mapping(mmap.MAP_SHARED)
            lent[address] = memory
            return address

        lent = {}
        domain = ParentDomain(self.context, ParentDomainInitAttr(self.pd, ParentDomainContext(
            self.pd, allocate, lambda pd, context, address, kind: lent.pop(address))))
        cq = CQEX(self.context, CqInitAttrEx(comp_mask=e.IBV_CQ_INIT_ATTR_MASK_PD,
                                             parent_domain=domain))
        self.assertTrue(lent)
        for address, memory in lent.items():
            self.vanish(memory, address)
        self.assertEqual(CQ.poll(cq), (0, []))
        cq.close()
        self.assertEqual(lent, {})


if __name__ == "__main__":
    CASES = {b"shm0": ["WithPaging"], b"efa_0": ["Efa"], b"mlx5_0": ["WithPaging", "Mlx5"]}
    unittest.main(defaultTest=["Everywhere", *CASES[get_device_list()[0].name]])
