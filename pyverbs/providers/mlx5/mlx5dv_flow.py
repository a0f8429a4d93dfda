# SPDX-License-Identifier: BSD-2-Clause
"""Flow rules in the firmware's match format."""

import sys
from typing import Any, Iterable, Sequence

from pyverbs import _c as c, libibverbs_enums as e
from pyverbs.base import Attributes, Member, PyverbsCM, PyverbsObject, Resource, expect
from pyverbs.device import Context
from pyverbs.flow import Flow, FlowAction
from pyverbs.providers.mlx5 import mlx5_enums as dve
from pyverbs.providers.mlx5._command import Command, command_bytes
from pyverbs.providers.mlx5._devx import Mlx5DevxObj
from pyverbs.pyverbs_error import PyverbsUserError
from pyverbs.qp import QP

ACTION_SIZE = 8

# For each type of action, the property that names its object and the member that points to it.
_TARGETS: dict[int, tuple[str, str]] = {
    dve.MLX5DV_FLOW_ACTION_DEST_IBV_QP: ("qp", "_qp"),
    dve.MLX5DV_FLOW_ACTION_IBV_FLOW_ACTION: ("action", "_action"),
    dve.MLX5DV_FLOW_ACTION_DEST_DEVX: ("devx_obj", "_obj"),
    dve.MLX5DV_FLOW_ACTION_COUNTERS_DEVX: ("devx_obj", "_obj"),
    dve.MLX5DV_FLOW_ACTION_COUNTERS_DEVX_WITH_OFFSET: ("devx_obj", "_bulk_obj_obj"),
}
_WITHOUT_TARGET = (dve.MLX5DV_FLOW_ACTION_DROP, dve.MLX5DV_FLOW_ACTION_DEFAULT_MISS)


def be64toh(num: bytes) -> int:
    """The number whose bytes in memory these are."""
    return int.from_bytes(num, sys.byteorder)


def header_changes(actions: Iterable[Command] | None) -> bytes:
    """The firmware's instructions to set, add to or copy fields of a packet, one after another."""
    changes = [command_bytes(action) for action in actions or ()]
    if any(len(change) != ACTION_SIZE for change in changes):
        raise PyverbsUserError(f"each of actions must have {ACTION_SIZE} bytes")
    return b"".join(changes)


class Mlx5FlowMatchParameters(PyverbsCM):
    """A mask, or the values under it: size bytes of the firmware's fte_match_param."""

    def __init__(self, size: int, values: Command) -> None:
        if size < 0:
            raise PyverbsUserError(f"size is {size}; it cannot be negative")
        header = c.mlx5dv_flow_match_parameters._sizeof()
        self._struct = c.mlx5dv_flow_match_parameters._array(2 + size // header)
        self._struct.match_sz = size
        c.write_memory(self._struct._address + header, command_bytes(values)[:size])


def match_struct(parameters: Mlx5FlowMatchParameters, name: str) -> c.mlx5dv_flow_match_parameters:
    return expect(parameters, Mlx5FlowMatchParameters, name)._struct


class Mlx5FlowMatcherAttr(c.mlx5dv_flow_matcher_attr, Attributes):
    """match_criteria_enable has a bit for each section of the mask that is in use."""

    def __init__(self, match_mask: Mlx5FlowMatchParameters, attr_type: int = e.IBV_FLOW_ATTR_NORMAL,
                 flags: int = 0, priority: int = 0, match_criteria_enable: int = 0,
                 comp_mask: int = 0, ft_type: int = dve.MLX5DV_FLOW_TABLE_TYPE_NIC_RX,
                 ib_port: int = 0) -> None:
        self._set(_match_mask=match_struct(match_mask, "match_mask"), type=attr_type, flags=flags,
                  priority=priority, match_criteria_enable=match_criteria_enable,
                  comp_mask=comp_mask, ft_type=ft_type, ib_port=ib_port)


class Mlx5FlowMatcher(Resource[c.mlx5dv_flow_matcher]):
    """A mask and a priority that many rules share."""

    def __init__(self, context: Context, attr: Mlx5FlowMatcherAttr) -> None:
        self._open(c.mlx5dv_create_flow_matcher(context, attr), c.mlx5dv_destroy_flow_matcher,
                   context)


class Mlx5FlowActionAttr(PyverbsObject):
    """One thing that a rule does with a packet. action_type says which other argument counts."""

    type = Member[int]("_type")
    qp = Member[QP | None]("_qp")
    action = Member[FlowAction | None]("_action")
    devx_obj = Member[Mlx5DevxObj | None]("_devx_obj")
    offset = Member[int]("_offset")

    def __init__(self, action_type: int | None = None, qp: QP | None = None,
                 flow_action: FlowAction | None = None, obj: Mlx5DevxObj | None = None,
                 offset: int = 0) -> None:
        self.type, self.offset = action_type or dve.MLX5DV_FLOW_ACTION_DEST_IBV_QP, offset
        self.qp, self.action, self.devx_obj = qp, flow_action, obj
        self._check_type()

    def _check_type(self) -> None:
        if self.type not in (*_TARGETS, *_WITHOUT_TARGET):
            raise PyverbsUserError(f"action_type is {self.type}, which pyverbs cannot describe")

    def _fill(self, struct: c.mlx5dv_flow_action_attr) -> Any:
        """Returns the object that the rule will need."""
        self._check_type()
        struct.type, struct.bulk_obj_offset = self.type, self.offset
        if self.type in _WITHOUT_TARGET:
            return None
        name, member = _TARGETS[self.type]
        if (target := getattr(self, name)) is None:
            raise PyverbsUserError(f"an action of type {self.type} needs {name}")
        setattr(struct, member, target)
        return target


class Mlx5Flow(Flow):
    """A rule in force. It closes before its matcher and the objects of its actions."""

    def __init__(self, matcher: Mlx5FlowMatcher, match_value: Mlx5FlowMatchParameters,
                 action_attrs: Sequence[Mlx5FlowActionAttr] | None = None,
                 num_actions: int = 0) -> None:
        actions = list(action_attrs or ())
        if not 0 <= num_actions <= len(actions):
            raise PyverbsUserError(f"num_actions is {num_actions}; there are {len(actions)}")
        structs = c.mlx5dv_flow_action_attr._array(num_actions)
        targets = [expect(action, Mlx5FlowActionAttr, "an action")._fill(structs._item(index))
                   for index, action in enumerate(actions[:num_actions])]
        values = match_struct(match_value, "match_value")
        self._open(c._mlx5dv_create_flow(matcher, values, num_actions, structs), c.ibv_destroy_flow,
                   matcher, *targets)


class Mlx5PacketReformatFlowAction(FlowAction):
    """Puts a packet into a tunnel with the headers in data, or takes it out of one."""

    def __init__(self, context: Context, data: Command | None = None,
                 reformat_type: int = dve.MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TUNNEL_TO_L2,
                 ft_type: int = dve.MLX5DV_FLOW_TABLE_TYPE_NIC_RX) -> None:
        headers = command_bytes(data or b"")
        self._open(c.mlx5dv_create_flow_action_packet_reformat(
            context, len(headers), headers or None, reformat_type, ft_type),
            c.ibv_destroy_flow_action, context)


class Mlx5ModifyFlowAction(FlowAction):
    """Changes fields of a packet's headers."""

    def __init__(self, ctx: Context, ft_type: int = dve.MLX5DV_FLOW_TABLE_TYPE_NIC_RX,
                 actions: Iterable[Command] | None = None) -> None:
        changes = header_changes(actions)
        self._open(c.mlx5dv_create_flow_action_modify_header(ctx, len(changes), changes, ft_type),
                   c.ibv_destroy_flow_action, ctx)
