# SPDX-License-Identifier: BSD-2-Clause
"""When each of the library's objects is destroyed.

The collector finalises a cycle in any order, after clearing its weak references. So the graph of
what depends on what is made of nodes that the collector never sees as garbage, and a finaliser only
marks its node as dropped. A dropped node is destroyed once nothing depends on it.

There is no lock, since a finaliser may run in any thread at any moment. A user first joins a node's
users and then checks that it is alive; the extension refuses, in the same step as it would destroy,
while there are users. So one of the two always sees the other.
"""

import errno
import functools
import itertools
import os
from typing import Any, Callable

from pyverbs import _c as c
from pyverbs.pyverbs_error import PyverbsError, PyverbsRDMAError, PyverbsUserError

Destroy = Callable[[Any], object]


class Node:
    """One object of the library. Neither destroy nor keep may refer to its Python object."""

    living: set["Node"] = set()
    refused: set["Node"] = set()  # dropped, but the library would not yet destroy them
    _serials = itertools.count()
    _process = os.getpid()

    def __init__(self, name: str, handle: c.Struct, destroy: Destroy | None, keep: object) -> None:
        self.name = name
        self.handle = handle
        self.destroy = destroy
        self.keep = [keep]
        self.parents: set[Node] = set()
        self.users: set[object] = set()  # the nodes that depend on this, and a token for each view
        handle._guard(self.users)
        if isinstance(handle, (c.ibv_cq, c.ibv_qp, c.ibv_srq, c.ibv_wq)):
            handle._confine()
        self.dropped = False
        self.serial = next(self._serials)
        self.process = self._process
        self.living.add(self)

    @property
    def is_inherited(self) -> bool:
        return self.process != self._process

    def depend_on(self, parent: "Node") -> None:
        parent._admit(self)
        self.parents.add(parent)

    def leave(self, parent: "Node") -> None:
        self.parents.discard(parent)
        parent.users.discard(self)
        parent.collect()

    def close(self, destroy: Destroy | None = None) -> None:
        """Destroys the descendants, then this. What fails stays open, and can be closed later."""
        self._check_unused(set())
        self._close(destroy)
        self._retry_refused()

    def drop(self) -> None:
        self.dropped = True
        if self.collect():
            self._retry_refused()

    def open_view(self, address: int, size: int, owner: object) -> memoryview:
        """A view of memory that lasts only as long as this object. It holds owner."""
        token = object()
        window: Any = c.Window(address, size, functools.partial(self._end_view, token, owner))
        self._admit(token)
        return memoryview(window)

    def collect(self) -> bool:
        """Destroys this if nothing needs it. A forked child leaves its parent's objects alone."""
        if not self.dropped or self.users or self.is_inherited:
            return False
        try:
            self._destroy(None)
        except PyverbsError:
            self.refused.add(self)
            return False
        return True

    def _admit(self, user: object) -> None:
        self.users.add(user)
        if not self.handle._alive:
            self.users.discard(user)
            raise PyverbsUserError(f"the {self.name} is closed")

    def _children(self) -> set["Node"]:
        return {user for user in [*self.users] if isinstance(user, Node)}

    def _end_view(self, token: object, owner: object) -> None:
        self.users.discard(token)
        self.collect()

    def _check_unused(self, seen: set["Node"]) -> None:
        seen.add(self)
        if not all(isinstance(user, Node) for user in [*self.users]):
            raise BufferError(f"cannot close the {self.name} while a view of its memory exists")
        if self.handle._alive and self.handle._busy:
            raise PyverbsRDMAError(f"Cannot close the {self.name} during a call", errno.EBUSY)
        for child in self._children() - seen:
            child._check_unused(seen)

    def _close(self, destroy: Destroy | None) -> None:
        # A sibling may depend on a newer one in a way that only the device knows, so go round
        # again for as long as that helps.
        while children := self._newest_first(self._children()):
            failures = []
            for child in children:
                try:
                    child._close(None)
                except PyverbsError as failure:
                    failures.append(failure)
            if len(failures) == len(children):
                raise failures[0]
        self._destroy(destroy)

    def _destroy(self, destroy: Destroy | None) -> None:
        destroy = destroy or self.destroy
        if self.handle._alive:
            if self.handle._busy or self.users:
                raise PyverbsRDMAError(f"Cannot close the {self.name} while in use", errno.EBUSY)
            try:
                if destroy:
                    destroy(self.handle)
                self.handle._end()
            except PyverbsUserError:
                if self.handle._alive:  # or else another thread has just done it
                    raise
        self.living.discard(self)
        self.refused.discard(self)
        self.destroy = None
        self.keep.clear()
        for parent in self._newest_first(self.parents):
            self.leave(parent)

    def _retry_refused(self) -> None:
        while self.refused and any([node.collect() for node in self._newest_first(self.refused)]):
            pass

    @staticmethod
    def _newest_first(nodes: set["Node"]) -> list["Node"]:
        return sorted(nodes, key=lambda node: -node.serial)


os.register_at_fork(after_in_child=lambda: setattr(Node, "_process", os.getpid()))
