# SPDX-License-Identifier: BSD-2-Clause
"""Memory that is known only by its address, and that its owner may unmap at any moment.

An adapter's driver pins such pages. A software device only remembers the address, and would fault
there. So it is given a second mapping of the pages, which only shared memory can have, or is asked
to check each access, as it does for on-demand paging.
"""

import bisect
import contextlib
import functools
import mmap
from typing import NamedTuple

from pyverbs import _c as c, _memory, libibverbs_enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError

_WRITES = (e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE | e.IBV_ACCESS_REMOTE_ATOMIC |
           e.IBV_ACCESS_MW_BIND)


class _Mapping(NamedTuple):
    start: int
    end: int
    permissions: bytes


def _process_map() -> bytes:
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        return maps.read()
    return b""


@functools.cache
def _devices_are_software() -> bool:
    """softdev is loaded before anything else, and hides the host's own devices."""
    return b"/libanyverbs-softdev.so" in _process_map()


def _parse(line: bytes) -> _Mapping:
    span, permissions, _ = line.split(b" ", 2)
    start, end = span.split(b"-")
    return _Mapping(int(start, 16), int(end, 16), permissions)


def _unpinned_mappings(address: int, size: int) -> list[_Mapping]:
    """Those that hold the range. There are none if it has a hole, or if a driver will pin it."""
    if size <= 0 or not _devices_are_software():
        return []
    found, end, lines = [], address + size, _process_map().splitlines()
    first = bisect.bisect_right(lines, address, key=lambda line: _parse(line).end)
    for mapping in map(_parse, lines[first:]):
        if mapping.start > address:
            break
        found.append(mapping)
        address = mapping.end
        if address >= end:
            return found
    return []


def map_again(address: int, size: int) -> _memory.Block | None:
    """The same memory at an address of our own, if a software device needs that and can have it."""
    return _map_again(_unpinned_mappings(address, size), address, size)


def protect(context: c.ibv_context, address: int, size: int, access: int,
            may_map: bool = True) -> tuple[_memory.Block | None, int]:
    """For an MR: a second mapping to register in place of the memory, and the access to ask for."""
    if access & e.IBV_ACCESS_ON_DEMAND:  # such a region is meant to follow its addresses
        return None, access
    mappings = _unpinned_mappings(address, size)
    twin = _map_again(mappings, address, size) if may_map else None
    return twin, access if twin else _checked_access(mappings, context, access)


def _map_again(mappings: list[_Mapping], address: int, size: int) -> _memory.Block | None:
    if len(mappings) == 1 and mappings[0].permissions.endswith(b"s"):
        with contextlib.suppress(PyverbsRDMAError):
            within = address % mmap.PAGESIZE
            start = c.pyverbs_map_again(address - within, within + size)
            return _memory.adopt_mapping(start, within + size, start + within, size)
    return None


def _checked_access(mappings: list[_Mapping], context: c.ibv_context, access: int) -> int:
    """Adds on-demand paging, but never to a range that registration would refuse without it."""
    needed = b"rw" if access & _WRITES else b"r"
    if not mappings or not all(one.permissions.startswith(needed) for one in mappings):
        return access
    device = c.ibv_device_attr_ex()
    c.ibv_query_device_ex(context, None, device)
    has_paging = device.odp_caps.general_caps & e.IBV_ODP_SUPPORT
    return access | e.IBV_ACCESS_ON_DEMAND if has_paging else access
