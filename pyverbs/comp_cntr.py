# SPDX-License-Identifier: BSD-2-Clause
"""Counters of completed work, which need no CQ to be polled."""

from pyverbs import _c as c
from pyverbs.base import Attributes, Member, Resource
from pyverbs.device import Context


class CompCntrInitAttr(c.ibv_comp_cntr_init_attr, Attributes):
    """cntr_type is an ibv_comp_cntr_type: whether requests or bytes are counted."""

    cntr_type = Member[int]("type")

    def __init__(self, comp_mask: int = 0, cntr_type: int = 0, flags: int = 0) -> None:
        self._set(comp_mask=comp_mask, type=cntr_type, flags=flags)


class CompCntr(Resource[c.ibv_comp_cntr]):
    """A count of successes and one of errors. Closing it closes the QPs it is attached to."""

    def __init__(self, ctx: Context, attr: CompCntrInitAttr) -> None:
        self._open(c.ibv_create_comp_cntr(ctx, attr), c.ibv_destroy_comp_cntr, ctx)

    def set(self, value: int) -> None:
        c.ibv_set_comp_cntr(self, value)

    def set_err(self, value: int) -> None:
        c.ibv_set_err_comp_cntr(self, value)

    def inc(self, amount: int) -> None:
        c.ibv_inc_comp_cntr(self, amount)

    def inc_err(self, amount: int) -> None:
        c.ibv_inc_err_comp_cntr(self, amount)

    def read(self) -> int:
        return c.ibv_read_comp_cntr(self)

    def read_err(self) -> int:
        return c.ibv_read_err_comp_cntr(self)
