# SPDX-License-Identifier: BSD-2-Clause
"""pyverbs.providers.mlx5, on mlx5_0: DevX objects, sharing them, and queue entries."""

import errno
import gc
import os
import struct
import subprocess
import threading
import unittest

from pyverbs import libibverbs_enums as e
from pyverbs import mem_alloc
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import Buf
from pyverbs.pd import PD
from pyverbs.providers.mlx5 import mlx5_enums as dve
from pyverbs.providers.mlx5 import mlx5dv as dv
from pyverbs.providers.mlx5.mlx5dv_crypto import Mlx5CryptoLoginAttr, Mlx5DEK, Mlx5DEKInitAttr
from pyverbs.providers.mlx5.mlx5dv_event import EventChannel, EventFD
from pyverbs.providers.mlx5.mlx5dv_objects import Mlx5DvObj
from pyverbs.providers.mlx5.mlx5dv_sched import Mlx5dvSchedAttr, Mlx5dvSchedLeaf, Mlx5dvSchedNode
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from pyverbs.qp import QPInitAttrEx

PAGE = 4096
CREATE_MKEY, ALLOC_FLOW_COUNTER, QUERY_FLOW_COUNTER = 0x200, 0x939, 0x93b
PORT_CHANGE, OMIT = 9, dve.MLX5DV_DEVX_CREATE_EVENT_CHANNEL_FLAGS_OMIT_EV_DATA


def make_counter(context):
    return dv.Mlx5DevxObj(context, struct.pack(">H14x", ALLOC_FLOW_COUNTER), 16)


def query_of(counter):
    return struct.pack(">H26x4s", QUERY_FLOW_COUNTER, bytes(counter.out_view[8:12]))


def make_key(context, pd, umem):
    """A memory key for the first page of umem, which the device then holds on to."""
    command = bytearray(272)
    struct.pack_into(">H10xB", command, 0, CREATE_MKEY, 0x40)  # mkey_umem_valid
    pdn = Mlx5DvObj(dve.MLX5DV_OBJ_PD, pd=pd).dvpd.pdn
    struct.pack_into(">II4xIQQ20xII", command, 16, 0x500, 0xffffff00, pdn, 0, PAGE, 1, 12)
    struct.pack_into(">II", command, 96, 1, umem.umem_id)
    return dv.Mlx5DevxObj(context, command, 16)


def is_mapped(address):
    try:
        return bool(mem_alloc.read(address, 1))
    except PyverbsUserError:
        return False


class Case(unittest.TestCase):
    def setUp(self):
        self.owner = dv.Mlx5Context(dv.Mlx5DVContextAttr(dve.MLX5DV_CONTEXT_FLAGS_DEVX), "mlx5_0")
        self.addCleanup(self.owner.close)
        self.peer = Context(cmd_fd=os.dup(self.owner.cmd_fd))
        self.addCleanup(self.peer.close)

    def kinds(self):
        """For each kind: an original, and its import, unimport and destroy methods."""
        return [(make_counter(self.owner), dv.Mlx5DevxObj.import_obj, dv.Mlx5DevxObj.unimport_obj,
                 dv.Mlx5DevxObj.destroy),
                (dv.Mlx5UMEM(self.owner, PAGE), dv.Mlx5UMEM.import_umem, dv.Mlx5UMEM.unimport_umem,
                 dv.Mlx5UMEM.dereg),
                (dv.Mlx5VAR(self.owner), dv.Mlx5VAR.import_var, dv.Mlx5VAR.unimport_var,
                 dv.Mlx5VAR.free)]

    def assert_fails(self, code, call, *arguments):
        with self.assertRaises(PyverbsRDMAError) as caught:
            call(*arguments)
        self.assertEqual(caught.exception.error_code, code)
        return caught.exception


class Sharing(Case):
    def test_closing_an_import_leaves_the_original(self):
        counter = make_counter(self.owner)
        imported = dv.Mlx5DevxObj.import_obj(self.peer, counter.export())
        self.assertEqual(imported.query(query_of(counter), 32), bytes(32))
        self.peer.close()
        self.assertTrue(imported.closed)
        self.assertEqual(counter.query(query_of(counter), 32), bytes(32))

    def test_closing_the_original_ends_it_for_all(self):
        counter = make_counter(self.owner)
        imported = dv.Mlx5DevxObj.import_obj(self.peer, counter.export())
        counter.close()
        self.assert_fails(errno.ENOENT, imported.query, query_of(counter), 32)
        self.assert_fails(errno.ENOENT, imported.destroy)
        imported.close()
        self.assertTrue(imported.closed)

    def test_an_importer_can_destroy_and_the_owner_still_closes(self):
        for original, import_, _, destroy in self.kinds():
            destroy(import_(self.peer, original.export()))
            if isinstance(original, dv.Mlx5DevxObj):
                self.assert_fails(errno.ENOENT, original.query, query_of(original), 32)
            original.close()
            self.assertTrue(original.closed)

    def test_imports_describe_the_original(self):
        umem, var = dv.Mlx5UMEM(self.owner, PAGE), dv.Mlx5VAR(self.owner)
        same_umem = dv.Mlx5UMEM.import_umem(self.peer, umem.export())
        same_var = dv.Mlx5VAR.import_var(self.peer, var.export())
        self.assertEqual((same_umem.umem_id, same_umem.umem_addr), (umem.umem_id, None))
        self.assertEqual((same_var.page_id, same_var.length, same_var.mmap_off),
                         (var.page_id, var.length, var.mmap_off))

    def test_defect_1_export_after_close_raises(self):
        uar = dv.Mlx5UAR(self.owner, dve.MLX5DV_UAR_ALLOC_TYPE_NC)
        calls = [uar.export_dmabuf_fd] + [original.export for original, *_ in self.kinds()]
        self.owner.close()
        for call in calls:
            self.assertRaises(PyverbsUserError, call)

    def test_defect_2_a_blob_of_the_wrong_size_is_refused(self):
        for original, import_, *_ in self.kinds():
            blob = original.export()
            self.assertEqual(len(blob), type(original).get_export_size())
            for wrong in (b"", blob[:-1], blob + b"\0"):
                self.assertRaises(PyverbsUserError, import_, self.peer, wrong)
            self.assertRaises(TypeError, import_, self.peer, len(blob))
            self.assertRaises(TypeError, import_, None, blob)

    def test_defect_3_an_import_is_a_whole_object(self):
        for original, import_, unimport, _ in self.kinds():
            with import_(self.peer, original.export()) as imported:
                imported.set_log_level("ERROR")
                self.assertIn("imported=True", repr(imported))
                self.assertEqual(imported.export(), original.export())
                unimport(imported)
                self.assertTrue(imported.closed)

    def test_defect_6_an_original_cannot_be_unimported(self):
        for original, _, unimport, _ in self.kinds():
            self.assertRaises(PyverbsUserError, unimport, original)
            self.assertFalse(original.closed)

    def test_defect_8_devx_works_on_a_plain_context(self):
        with Context(name="mlx5_0") as plain:
            made = [make_counter(plain), dv.Mlx5UMEM(plain, PAGE), dv.Mlx5VAR(plain)]
            self.assertEqual(made[0].query(query_of(made[0]), 32), bytes(32))
        self.assertEqual([one.closed for one in made], [True] * 3)


class Memory(Case):
    def test_defect_7_memory_lasts_until_the_device_lets_go(self):
        umem = dv.Mlx5UMEM(self.owner, PAGE, alignment=PAGE)
        address, pd = umem.umem_addr, PD(self.peer)
        key = make_key(self.peer, pd, dv.Mlx5UMEM.import_umem(self.peer, umem.export()))
        self.assertRaises(PyverbsRDMAError, umem.close)
        self.assertEqual(umem.umem_addr, address)
        del umem
        gc.collect()
        self.assertTrue(is_mapped(address))
        key.close()
        self.assertFalse(is_mapped(address))

    def test_defect_7_a_failed_registration_frees_its_memory(self):
        def mapped_pages():
            with open("/proc/self/statm") as sizes:
                return int(sizes.read().split()[0])

        size, before = 256 << 20, mapped_pages()
        for _ in range(8):
            with self.assertRaises(PyverbsRDMAError):
                dv.Mlx5UMEM(self.owner, size, access=e.IBV_ACCESS_REMOTE_WRITE)
        self.assertLess((mapped_pages() - before) * PAGE, 4 * size)

    def test_defect_9_a_context_closes_an_object_before_what_it_uses(self):
        pd, umem = PD(self.owner), dv.Mlx5UMEM(self.owner, PAGE, alignment=PAGE)
        key = make_key(self.owner, pd, umem)
        self.owner.close()
        self.assertEqual([one.closed for one in (pd, umem, key)], [True] * 3)

    def test_a_umem_holds_the_callers_memory(self):
        array, buf = bytearray(PAGE), Buf(PD(self.owner), PAGE)
        on_array, on_buf = (dv.Mlx5UMEM(self.owner, PAGE, addr) for addr in (array, buf.addr))
        self.assertRaises(BufferError, array.clear)
        on_array.close()
        array.clear()
        buf.close()
        self.assertTrue(on_buf.closed)


class Commands(Case):
    def test_a_refusal_gives_the_firmwares_status(self):
        no_such_counter = struct.pack(">H6xI4x", 0x93a, 0)
        self.assertRaises(PyverbsRDMAError, self.owner.devx_general_cmd, no_such_counter, 16)
        with self.assertRaisesRegex(PyverbsRDMAError, "firmware's status is 0x"):
            dv.Mlx5DevxObj(self.owner, struct.pack(">H270x", 0x400), 16)  # a CQ with no memory

    def test_short_commands_and_answers_raise(self):
        for command, outlen in ((b"", 16), (b"\x09", 16), (struct.pack(">H14x", 0x939), 0)):
            self.assertRaises(PyverbsRDMAError, dv.Mlx5DevxObj, self.owner, command, outlen)
        self.assertRaises(TypeError, self.owner.devx_general_cmd, 16, 16)

    def test_a_query_can_be_asynchronous(self):
        counter, answers = make_counter(self.owner), dv.Mlx5DevxCmdComp(self.owner)
        counter.query_async(query_of(counter), 32, 77, answers)
        self.assertEqual(answers.get_async_cmd_comp(8 + 32), (77, bytes(32)))

    def test_verbs_objects_are_described(self):
        pd, cq = PD(self.owner), CQ(self.owner, 100)
        described = Mlx5DvObj(dve.MLX5DV_OBJ_PD | dve.MLX5DV_OBJ_CQ, pd=pd, cq=cq)
        self.assertEqual((described.dvcq.cqe_cnt, described.dvcq.cqe_size, described.dvqp),
                         (128, 64, None))
        self.assertEqual(dv.Mlx5Cqe64(described.dvcq.buf).opcode, dve.MLX5_CQE_INVALID)
        self.assertRaises(PyverbsUserError, Mlx5DvObj, dve.MLX5DV_OBJ_QP, pd=pd)
        self.assertRaises(TypeError, Mlx5DvObj, dve.MLX5DV_OBJ_QP, qp=pd)

    def test_what_the_model_lacks_is_unsupported(self):
        context, pd = self.owner, PD(self.owner)
        for call, *arguments in (
                (Mlx5DEK, context, Mlx5DEKInitAttr(pd, dve.MLX5DV_CRYPTO_KEY_SIZE_128)),
                (context.crypto_login, context, Mlx5CryptoLoginAttr(bytes(48))),
                (Mlx5dvSchedNode, context, Mlx5dvSchedAttr()),
                (dv.Mlx5DevxMsiVector, context), (dv.Mlx5DevxEq, context, bytes(272), 16)):
            with self.subTest(call=call):
                self.assert_fails(errno.EOPNOTSUPP, call, *arguments)
        self.assertEqual(context.query_login_state(context), dve.MLX5DV_CRYPTO_LOGIN_STATE_NO_LOGIN)
        self.assert_fails(errno.ENOENT, context.crypto_logout, context)
        self.assert_fails(errno.EINVAL, Mlx5dvSchedLeaf, context, Mlx5dvSchedAttr())  # no parent


class Entries(Case):
    def test_segments_are_big_endian(self):
        control, data = dv.WqeCtrlSeg(1, 2, 3, 4, 5, 6, 7), dv.WqeDataSeg(8, 9, 10)
        control.imm = 0x11223344
        self.assertEqual((control.opmod_idx_opcode, control.qpn_ds, data.addr),
                         (0x3000102, 0x406, 10))
        self.assertEqual(bytes(dv.Wqe([control, data])).hex(" ", 4),
                         "03000102 00000406 07000005 11223344 00000008 00000009 00000000 0000000a")

    def test_a_completion_is_read_in_place(self):
        memory = dv.Wqe([bytes(range(64))])
        cqe = dv.Mlx5Cqe64(memory.address)
        self.assertEqual((cqe.byte_cnt, cqe.wqe_counter, cqe.opcode, cqe.owner, cqe.is_empty()),
                         (0x2c2d2e2f, 0x3c3d, 3, 1, False))
        cqe.owner = 0
        self.assertEqual(bytes(memory), bytes([*range(63), 62]))

    def test_bad_addresses_raise(self):
        self.assertRaises(PyverbsUserError, dv.Mlx5Cqe64(8).dump)
        self.assertRaises(PyverbsUserError, dv.Wqe, [dv.WqeCtrlSeg()], 8)

    def test_a_raw_entry_must_be_as_long_as_it_says(self):
        cq = CQ(self.owner, 8)
        qp = dv.Mlx5QP(self.owner, QPInitAttrEx(
            e.IBV_QPT_RC, scq=cq, rcq=cq, pd=PD(self.owner), send_ops_flags=e.IBV_QP_EX_WITH_SEND,
            comp_mask=e.IBV_QP_INIT_ATTR_PD | e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS
        ), dv.Mlx5DVQPInitAttr(dve.MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
                               send_ops_flags=dve.MLX5DV_QP_EX_WITH_RAW_WQE))
        self.assertRaises(PyverbsUserError, qp.wr_raw_wqe, dv.Wqe([dv.WqeCtrlSeg(ds=1)]))
        qp.wr_start()
        for segments in ([], [dv.WqeCtrlSeg(ds=2)]):
            self.assertRaises(PyverbsUserError, qp.wr_raw_wqe, dv.Wqe(segments))
        qp.wr_abort()


class Events(Case):
    def change_port(self):
        for fault in ("port-down", "port-up"):
            subprocess.run([os.environ["ANYVERBS"], "fault", fault], check=True)

    def test_an_event_comes_with_its_cookie_or_is_counted(self):
        whole, bare, counted = EventChannel(self.owner), EventChannel(self.owner, OMIT), EventFD()
        whole.subscribe([PORT_CHANGE], 1 << 63)
        bare.subscribe([PORT_CHANGE], 7)
        bare.subscribe(PORT_CHANGE, fd=counted)
        self.change_port()
        for _ in range(2):
            event = whole.get_event()
            self.assertEqual((event.cookie, len(event.data), event.data[1]),
                             (1 << 63, 64, PORT_CHANGE))
        event = bare.get_event()
        self.assertEqual((event.cookie, event.data), (7, b""))
        count = bare.get_event(fd=counted)
        self.assertEqual(count if count > 1 else count + bare.get_event(fd=counted), 2)

    def test_closing_ends_a_wait(self):
        channel = EventChannel(self.owner)
        threading.Timer(0.1, self.owner.close).start()
        self.assertRaisesRegex(PyverbsUserError, "is closed", channel.get_event)


if __name__ == "__main__":
    unittest.main()
