# SPDX-License-Identifier: BSD-2-Clause
"""Mlx5DmOpAddr, with dm_views.c playing the kernel."""

import mmap
import unittest

from pyverbs.device import DM, AllocDmAttr
from pyverbs.providers.mlx5.mlx5dv import Mlx5DmOpAddr
from pyverbs.pyverbs_error import PyverbsRDMAError, PyverbsUserError
from scene import Scene, inodes, times_mapped


class Views(Scene):
    device = "mlx5_0"

    def setUp(self):
        super().setUp()
        self.dm = DM(self.context, AllocDmAttr(16))

    def test_an_access_has_the_size_that_was_asked_for(self):
        view = Mlx5DmOpAddr(self.dm)
        for size in (0, 1, 2, 3, 4, 8, 16):
            data = bytes(range(0x81, 0x81 + size))
            self.dm.copy_to_dm(0, b"-" * 16, 16)
            view.write(data)
            self.assertEqual((self.dm.copy_from_dm(0, 16), view.read(size)),
                             (data.ljust(16, b"-"), data))
        self.assertRaises(PyverbsRDMAError, view.read, 17)
        self.assertRaises(PyverbsRDMAError, view.write, bytes(17))
        self.assertRaises(PyverbsUserError, view.read, -1)

    def test_each_view_is_unmapped_alone(self):
        first, second = Mlx5DmOpAddr(self.dm, 1), Mlx5DmOpAddr(self.dm, 1)
        first.write(b"\7")
        inode = inodes()[first.addr & -mmap.PAGESIZE]
        before = times_mapped(inode)
        first.unmap(16)
        self.assertRaises(PyverbsUserError, first.read, 1)
        self.assertEqual(times_mapped(inode), before - 1)
        self.assertEqual([second.read(1), Mlx5DmOpAddr(self.dm, 1).read(1)], [b"\7"] * 2)
        self.dm.close()
        self.assertTrue(second.closed)


if __name__ == "__main__":
    unittest.main()
