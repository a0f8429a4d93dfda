# SPDX-License-Identifier: BSD-2-Clause
"""Memory that is known only by its address, and that its owner may unmap at any moment.

An adapter's driver pins such pages. A software device only remembers the address, and would fault
there. So it is given a second mapping of the pages, which only shared memory can have, or is asked
to check each access, as it does for on-demand paging.
"""

import contextlib
import functools
import mmap
from typing import Iterator, NamedTuple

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


def _all_mappings() -> Iterator[_Mapping]:
    for line in _process_map().splitlines():
        span, permissions, _ = line.split(b" ", 2)
        start, end = span.split(b"-")
        yield _Mapping(int(start, 16), int(end, 16), permissions)


def _unpinned_mappings(address: int, size: int) -> list[_Mapping]:
    """Those that hold the range. There are none if it has a hole, or if a driver will pin it."""
    found = []
    if size > 0 and _devices_are_software():
        end = address + size
        for mapping in _all_mappings():
            if mapping.start <= address < mapping.end:
                found.append(mapping)
                address = mapping.end
                if address >= end:
                    return found
    return []


def map_again(address: int, size: int) -> _memory.Block | None:
    """The same memory at an address of our own, if a software device needs that and can have it."""
    mappings = _unpinned_mappings(address, size)
    if len(mappings) == 1 and mappings[0].permissions.endswith(b"s"):
        with contextlib.suppress(PyverbsRDMAError):
            within = address % mmap.PAGESIZE
            start = c.pyverbs_map_again(address - within, within + size)
            return _memory.adopt_mapping(start, within + size, start + within, size)
    return None


def checked_access(context: c.ibv_context, address: int, size: int, access: int) -> int:
    """Adds on-demand paging, but never to a range that registration would refuse without it."""
    needed = b"rw" if access & _WRITES else b"r"
    mappings = _unpinned_mappings(address, size)
    if not mappings or not all(one.permissions.startswith(needed) for one in mappings):
        return access
    device = c.ibv_device_attr_ex()
    c.ibv_query_device_ex(context, None, device)
    has_paging = device.odp_caps.general_caps & e.IBV_ODP_SUPPORT
    return access | e.IBV_ACCESS_ON_DEMAND if has_paging else access
