# SPDX-License-Identifier: BSD-2-Clause
"""Odd arguments, and what comes of them. `./dev pyverbs` runs this on rdma-core's binding too.

Each row is an expression, and its value or the exception that it raises. It needs mlx5_0.
"""

import errno
import importlib
import os
import unittest

from pyverbs import mem_alloc
from pyverbs.pyverbs_error import PyverbsError, PyverbsRDMAError, PyverbsUserError

MODULES = ("addr cmid cq device mr pd qp spec srq wq wr providers.mlx5.dr_action "
           "providers.mlx5.dr_domain providers.mlx5.mlx5dv providers.mlx5.mlx5_vfio "
           "providers.mlx5.mlx5dv_crypto providers.mlx5.mlx5dv_event providers.mlx5.mlx5dv_flow "
           "providers.mlx5.mlx5dv_mkey providers.mlx5.mlx5dv_objects providers.mlx5.mlx5dv_sched")
INVALID = PyverbsRDMAError("", errno.EINVAL)
UNSUPPORTED = PyverbsRDMAError("", errno.EOPNOTSUPP)
EXTENDED = PyverbsRDMAError("Failed to register MR using extended API", errno.EINVAL)

ROWS = {
    # Buffers and regions
    "BufMR(pd, buf, 4097)": INVALID,
    "BufMR(pd, buf, 64, offset=4090)": INVALID,
    "BufMR(pd, buf, 0)": INVALID,
    "BufMR(pd, buf, 64, offset=2.0).buf - buf.addr": 2,
    "MREx(pd, 4097, buf=buf)": EXTENDED,
    "MREx(pd, 0, buf=buf)": EXTENDED,
    "MREx(pd, 8, address=0, buf=buf)": EXTENDED,
    "MREx(pd, 8, access=2)": EXTENDED,
    "MR(pd, 64, address=0).read(2, 0)": bytes(2),
    "MREx(pd, 64, address=0).length": 64,
    "MR(pd, 64).rereg(2)": INVALID,
    "mem_alloc.writebe32(buf.addr, 2.0) or mem_alloc.read(buf.addr, 4)": b"\0\0\0\2",
    "Mlx5UMEM(context, 4096, pgsz_bitmap=None).close()": None,

    # Creators and attributes that are absent, or of another class
    "Context()": PyverbsUserError(""),
    "Context(name=b'mlx5_0')": PyverbsRDMAError("Failed to find device"),
    "PD(5)": PyverbsUserError(""),
    "SRQ(5, SrqInitAttr())": PyverbsRDMAError(""),
    "CMID(5)": PyverbsRDMAError("Cannot create CM ID"),
    "CQ(pd, 1)": TypeError(),
    "QP(context, QPInitAttr())": TypeError(),
    "AH(pd, attr=None)": INVALID,
    "WQ(context, WQInitAttr())": INVALID,
    "Mlx5DvObj(0, pd=pd)": INVALID,
    "CQEX(context, None).start_poll(None)": errno.ENOENT,
    "Mlx5QP(context, QPInitAttrEx(2, scq=cq, rcq=cq, pd=pd, comp_mask=1), None).qp_type": 2,
    "DeviceAttrEx().comp_mask": 0,
    "Mlx5DVPortAttr(1)": TypeError(),

    # Counts and lengths
    "RecvWR(num_sge=0, sg=[SGE(1, 1, 1)]).num_sge": 0,
    "SendWR(num_sge=0, sg=[SGE(1, 1, 1)])": PyverbsUserError(""),
    "SendWR(opcode=7, num_sge=0, sg=[SGE(1, 1, 1)]).num_sge": 0,
    "RwqIndTableInitAttr(0, [])": PyverbsUserError(""),
    "FdArr([1, 2], 1).arr": [1],
    "context.query_gid_table(64.0)[0].port_num": 1,

    # Properties
    "AHAttr(gr=GlobalRoute(GID())).hop_limit": None,
    "AHAttr(is_global=1, gr=GlobalRoute(GID())).hop_limit": 1,
    "EthSpec().src_mac": "",
    "Ipv4ExtSpec(ttl=2.0).ttl": 2,
    "Ipv4ExtSpec('no')": OSError(),
    "guid_to_hex(0xf102030405060708)": "f102030405060708",
    "Mlx5dvSchedAttr(None, 1, 2, 3).max_avg_bw": 2,
    "Mlx5MkeyErr(Mlx5SigErr(1, 2, 3), 1).sig_err.offset": 3,
    "Mlx5CryptoLoginAttr(b'a\\xff').credential": b"a\xff",
    "Mlx5CryptoExtLoginAttr(b'ab', 2).credential": b"ab",
    "Mlx5CryptoAttr(initial_tweak=b'a\\xff').initial_tweak": "61ff",
    "Mlx5DEKInitAttr(pd, 0, has_keytag=3).has_keytag": True,
    "Mlx5DEKInitAttr(pd, 0, key=b'c\\xff').key": "63ff",
    "Mlx5VfioAttr('0000:3b:00.0').pci_name": b"0000:3b:00.0",

    # rdma_cm
    "(p := ConnParam(data_len=2)).set_private_data(b'abcd') or p.private_data": b"ab",
    "(p := ConnParam(data_len=8)).set_private_data(b'a\\0b') or p.private_data": b"a\0b",
    "AddrInfo(dst=b'127.0.0.1', dst_service=b'77', port_space=0x106).close()": None,
    "AddrInfo(dst='127.0.0.1', dst_service='77', port_space=0x13f)": PyverbsRDMAError(""),
    "CMID(channel).create_qp(QPInitAttr(scq=cq, rcq=cq))": INVALID,
    "CMID(channel).join_multicast()": PyverbsUserError(""),
    "CMID(channel).set_option(0, 3, 14.0, 1)": None,

    # Events
    "EventChannel(context).subscribe([4])": PyverbsError(""),
    "EventChannel(context).subscribe([4, 5], fd=EventFD())": PyverbsError(""),
    "EventChannel(context).subscribe([4], fd=1)": TypeError(),
    "EventChannel(context).get_event(fd=EventFD(3))": 3,
    "EventChannel(context).get_event(fd=EventFD(0, os.O_NONBLOCK))":
        PyverbsRDMAError("", errno.EAGAIN),
    "EventFD(0, 12345)": INVALID,

    # What needs Ethernet or VFIO
    "DrDomain(context, 0)": UNSUPPORTED,
    "Mlx5PacketReformatFlowAction(context)": UNSUPPORTED,
    "Mlx5ModifyFlowAction(context, actions=[bytes(8)])": UNSUPPORTED,
    "Mlx5VfioContext(Mlx5VfioAttr('0000:3b:00.0'))": UNSUPPORTED,
    "Mlx5FlowActionAttr(4)": PyverbsUserError(""),
}
SCENE = """
context = Mlx5Context(Mlx5DVContextAttr(1), "mlx5_0")
pd, cq, channel = PD(context), CQ(context, 4), CMEventChannel()
buf = Buf(pd, 4096)
"""


class Reference(unittest.TestCase):
    def check(self, expression, expected, names):
        if not isinstance(expected, Exception):
            self.assertEqual(eval(expression, names), expected)
            return
        with self.assertRaises(type(expected)) as caught:
            eval(expression, names)
        self.assertIn(str(expected).partition(". Errno")[0], str(caught.exception))
        if getattr(expected, "error_code", -1) != -1:
            self.assertEqual(caught.exception.error_code, expected.error_code)

    def test_each_row(self):
        names = {"os": os, "mem_alloc": mem_alloc}
        for module in MODULES.split():
            names.update(vars(importlib.import_module(f"pyverbs.{module}")))
        exec(SCENE, names)
        self.addCleanup(names["context"].close)
        for expression, expected in ROWS.items():
            with self.subTest(expression):
                self.check(expression, expected, names)


if __name__ == "__main__":
    unittest.main()
