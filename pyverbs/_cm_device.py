# SPDX-License-Identifier: BSD-2-Clause
"""The devices that librdmacm has opened, which all ids on them share."""

import os
import weakref

from pyverbs import _c as c
from pyverbs.device import Context
from pyverbs.pd import PD

_contexts: "weakref.WeakValueDictionary[int, Context]" = weakref.WeakValueDictionary()
_pds: "weakref.WeakValueDictionary[int, PD]" = weakref.WeakValueDictionary()


def context_at(verbs: c.ibv_context) -> Context:
    """The one Context for the library's. Closing it closes what was made on it, and no more."""
    context = _contexts.get(verbs._address)
    if context is None or context.closed:
        c.pyverbs_hold_device(verbs)
        context = Context._adopt(verbs, destroy=c.pyverbs_release_device)
        _contexts[verbs._address] = context
    return context


def default_pd(context: Context) -> PD:
    """Ours rather than the library's, so that its MRs can outlast the id that made them."""
    pd = _pds.get(context._c._address)
    if pd is None or pd.closed:
        pd = _pds[context._c._address] = PD(context)
    return pd


def _release_inherited() -> None:
    """So that librdmacm gives a child's ids contexts of their own."""
    for context in list(_contexts.values()):
        if not context.closed:
            context._node.destroy = None
            c.pyverbs_release_device(c.ibv_context._at(context._c._address))
    _contexts.clear()


os.register_at_fork(after_in_child=_release_inherited)
