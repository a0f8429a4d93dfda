# SPDX-License-Identifier: BSD-2-Clause
"""XRC domains."""

from pyverbs import _c as c
from pyverbs.base import Attributes, Resource
from pyverbs.device import Context


class XRCDInitAttr(c.ibv_xrcd_init_attr, Attributes):
    """The file that names a domain, or -1 for a private one, and flags such as os.O_CREAT."""

    def __init__(self, comp_mask: int, oflags: int, fd: int) -> None:
        self._set(comp_mask=comp_mask, oflags=oflags, fd=fd)


class XRCD(Resource[c.ibv_xrcd]):
    """The scope in which XRC receive QPs reach SRQs."""

    def __init__(self, context: Context, init_attr: XRCDInitAttr) -> None:
        self._open(c.ibv_open_xrcd(context, init_attr), c.ibv_close_xrcd, context)
