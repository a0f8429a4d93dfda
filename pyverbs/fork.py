# SPDX-License-Identifier: BSD-2-Clause
"""Registered memory across fork()."""

from pyverbs import _c as c


def fork_init() -> None:
    """Keeps registered memory out of child processes. Call it before registering any."""
    c.ibv_fork_init()


def is_fork_initialized() -> int:
    """An ibv_fork_status."""
    return c.ibv_is_fork_initialized()
