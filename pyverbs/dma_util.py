# SPDX-License-Identifier: BSD-2-Clause
"""Barriers and register writes, for programs that drive a device's queues themselves."""

from pyverbs import _c as c
from pyverbs.mem_alloc import writebe32, writebe64


def udma_to_dev_barrier() -> None:
    """The device sees earlier writes to memory before later ones."""
    c.pyverbs_barrier_to_device()


def udma_from_dev_barrier() -> None:
    """Later reads see what the device wrote before the value that was just read."""
    c.pyverbs_barrier_from_device()


def mmio_write64_as_be(addr: int, val: int) -> None:
    """Writes a register with one big-endian store."""
    writebe64(addr, val)


def mmio_write32_as_be(addr: int, val: int) -> None:
    """Writes a register with one big-endian store."""
    writebe32(addr, val)
