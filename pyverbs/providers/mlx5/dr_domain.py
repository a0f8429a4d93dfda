# SPDX-License-Identifier: BSD-2-Clause
"""The root of a program's own steering tables.

A domain has tables, a table has matchers, a matcher has rules, and a rule has actions.
"""

import os

from pyverbs import _c as c
from pyverbs.base import Resource
from pyverbs.device import Context
from pyverbs.providers.mlx5 import mlx5_enums as dve


class DrDomain(Resource[c.mlx5dv_dr_domain]):
    """The packets that a port receives, or those that it sends, or those of its switch."""

    def __init__(self, context: Context, domain_type: int) -> None:
        self._open(c.mlx5dv_dr_domain_create(context, domain_type), c.mlx5dv_dr_domain_destroy,
                   context)

    def allow_duplicate_rules(self, allow: bool) -> None:
        c.mlx5dv_dr_domain_allow_duplicate_rules(self, bool(allow))

    def sync(self, flags: int = dve.MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW |
             dve.MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW) -> None:
        """Waits until the rules made so far are in force."""
        c.mlx5dv_dr_domain_sync(self, flags)

    def dump(self, filepath: str) -> None:
        """Writes a description of everything in the domain to a file."""
        c.pyverbs_mlx5_dump_domain(self, os.fsdecode(filepath))
