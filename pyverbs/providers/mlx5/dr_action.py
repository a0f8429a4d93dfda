# SPDX-License-Identifier: BSD-2-Clause
"""What a steering rule does with a packet."""

from typing import Iterable, Sequence

from pyverbs import _c as c
from pyverbs.base import PyverbsCM, Resource, expect, pointers_to
from pyverbs.providers.mlx5 import mlx5_enums as dve
from pyverbs.providers.mlx5._command import Command, command_bytes
from pyverbs.providers.mlx5._devx import Mlx5DevxObj
from pyverbs.providers.mlx5.dr_domain import DrDomain
from pyverbs.providers.mlx5.dr_table import DrTable
from pyverbs.providers.mlx5.mlx5dv_flow import ACTION_SIZE as ACTION_SIZE  # noqa: F401
from pyverbs.providers.mlx5.mlx5dv_flow import be64toh as be64toh, header_changes
from pyverbs.pyverbs_error import PyverbsUserError
from pyverbs.qp import QP


class DrAction(Resource[c.mlx5dv_dr_action]):
    """The base of the actions. Closing one closes the rules that have it."""

    def _made(self, handle: c.mlx5dv_dr_action, *parents: Resource[c.Struct] | None) -> None:
        self._open(handle, c.mlx5dv_dr_action_destroy, *parents)


class DrActionDrop(DrAction):
    """Discards the packet."""

    def __init__(self) -> None:
        self._made(c.mlx5dv_dr_action_create_drop())


class DrActionDefMiss(DrAction):
    """Treats the packet as one that no rule has matched."""

    def __init__(self) -> None:
        self._made(c.mlx5dv_dr_action_create_default_miss())


class DrActionQp(DrAction):
    """Delivers the packet to a QP."""

    def __init__(self, qp: QP) -> None:
        self._made(c.mlx5dv_dr_action_create_dest_ibv_qp(qp), qp)


class DrActionDestTir(DrAction):
    """Delivers the packet to a TIR that was made with DevX."""

    def __init__(self, devx_tir: Mlx5DevxObj) -> None:
        self._made(c.mlx5dv_dr_action_create_dest_devx_tir(devx_tir), devx_tir)


class DrActionDestTable(DrAction):
    """Goes on to another table."""

    def __init__(self, table: DrTable) -> None:
        self._made(c.mlx5dv_dr_action_create_dest_table(table), table)


class DrActionVPort(DrAction):
    """Forwards the packet to a virtual port of the switch."""

    def __init__(self, domain: DrDomain, vport: int) -> None:
        self._made(c.mlx5dv_dr_action_create_dest_vport(domain, vport), domain)


class DrActionIBPort(DrAction):
    """Forwards the packet to the virtual port behind one of the device's ports."""

    def __init__(self, domain: DrDomain, ib_port: int) -> None:
        self._made(c.mlx5dv_dr_action_create_dest_ib_port(domain, ib_port), domain)


class DrActionDestAttr(PyverbsCM):
    """One destination of a DrActionDestArray. MLX5DV_DR_ACTION_DEST_REFORMAT needs reformat."""

    def __init__(self, action_type: int, dest: DrAction, reformat: DrAction | None = None) -> None:
        self._actions = [expect(dest, DrAction, "dest")]
        self._attr = attr = c.mlx5dv_dr_action_dest_attr()
        attr.type = action_type
        if action_type == dve.MLX5DV_DR_ACTION_DEST:
            attr._dest = dest
        elif action_type == dve.MLX5DV_DR_ACTION_DEST_REFORMAT:
            attr._dest_reformat = pair = c.mlx5dv_dr_action_dest_reformat()
            pair._dest, pair._reformat = dest, reformat
            self._actions += [] if reformat is None else [reformat]
        else:
            raise PyverbsUserError(f"action_type is {action_type}; it must be an "
                                   "mlx5dv_dr_action_dest_type")


class DrActionDestArray(DrAction):
    """Sends a copy of the packet to each destination."""

    def __init__(self, domain: DrDomain, actions_num: int,
                 dest_actions: Sequence[DrActionDestAttr]) -> None:
        places = [expect(one, DrActionDestAttr, "each of dest_actions") for one in dest_actions]
        if not places or actions_num != len(places):
            raise PyverbsUserError(f"actions_num is {actions_num}; dest_actions has {len(places)}")
        actions = [action._if_open(action) for place in places for action in place._actions]
        array = pointers_to(place._attr for place in places)
        self._made(c.mlx5dv_dr_action_create_dest_array(domain, actions_num, array), domain,
                   *actions)


class DrActionTag(DrAction):
    """Marks the packet with a number, which its completion has as flow_tag."""

    def __init__(self, tag: int) -> None:
        self._made(c.mlx5dv_dr_action_create_tag(tag))


class DrActionModify(DrAction):
    """Changes fields of the packet's headers."""

    def __init__(self, domain: DrDomain, flags: int = 0,
                 actions: Iterable[Command] | None = None) -> None:
        changes = header_changes(actions)
        self._made(c.mlx5dv_dr_action_create_modify_header(domain, flags, len(changes), changes),
                   domain)


class DrActionPushVLan(DrAction):
    """Adds a VLAN header. vlan_hdr is in network byte order."""

    def __init__(self, domain: DrDomain, vlan_hdr: int) -> None:
        self._made(c.mlx5dv_dr_action_create_push_vlan(domain, vlan_hdr), domain)


class DrActionPopVLan(DrAction):
    """Removes the outermost VLAN header."""

    def __init__(self) -> None:
        self._made(c.mlx5dv_dr_action_create_pop_vlan())


class DrActionPacketReformat(DrAction):
    """Puts the packet into a tunnel with the headers in data, or takes it out of one."""

    def __init__(self, domain: DrDomain, flags: int = 0,
                 reformat_type: int = dve.MLX5DV_FLOW_ACTION_PACKET_REFORMAT_TYPE_L2_TUNNEL_TO_L2,
                 data: Command | None = None) -> None:
        headers = command_bytes(data or b"")
        self._made(c.mlx5dv_dr_action_create_packet_reformat(
            domain, flags, reformat_type, len(headers), headers or None), domain)


class DrActionFlowCounter(DrAction):
    """Counts the packet, on the counter at offset in a DevX object."""

    def __init__(self, devx_obj: Mlx5DevxObj, offset: int = 0) -> None:
        self._made(c.mlx5dv_dr_action_create_flow_counter(devx_obj, offset), devx_obj)


class DrFlowSamplerAttr(PyverbsCM):
    """All packets go on to the table. A copy of one in sample_ratio meets sample_actions."""

    def __init__(self, sample_ratio: int, default_next_table: DrTable,
                 sample_actions: Iterable[DrAction], action: Command | None = None) -> None:
        self._actions = [expect(one, DrAction, "each of sample_actions") for one in sample_actions]
        self._attr = attr = c.mlx5dv_dr_flow_sampler_attr()
        attr.sample_ratio, attr.num_sample_actions = sample_ratio, len(self._actions)
        attr._default_next_table = expect(default_next_table, DrTable, "default_next_table")
        attr.action = 0 if action is None else be64toh(header_changes([action]))


class DrActionFlowSample(DrAction):
    """Copies some of the packets."""

    def __init__(self, attr: DrFlowSamplerAttr) -> None:
        struct = expect(attr, DrFlowSamplerAttr, "attr")._attr
        struct._sample_actions = pointers_to(action._c for action in attr._actions)
        self._made(c.mlx5dv_dr_action_create_flow_sampler(struct), struct._default_next_table,
                   *attr._actions)


class DrFlowMeterAttr(PyverbsCM):
    """A meter's rates, in the firmware's format, and the register that gets a packet's colour."""

    def __init__(self, next_table: DrTable, active: int = 1, reg_c_index: int = 0,
                 flow_meter_parameter: Command | None = None) -> None:
        rates = command_bytes(flow_meter_parameter or b"")
        self._attr = attr = c.mlx5dv_dr_flow_meter_attr()
        attr._next_table = expect(next_table, DrTable, "next_table")
        attr.active, attr.reg_c_index = active, reg_c_index
        attr._flow_meter_parameter, attr.flow_meter_parameter_sz = rates, len(rates)


class DrActionFlowMeter(DrAction):
    """Colours the packet by the flow's rate, and goes on to another table."""

    def __init__(self, attr: DrFlowMeterAttr) -> None:
        struct = expect(attr, DrFlowMeterAttr, "attr")._attr
        self._made(c.mlx5dv_dr_action_create_flow_meter(struct), struct._next_table)

    def modify(self, attr: DrFlowMeterAttr, modify_field_select: int) -> None:
        """Takes from attr the fields that modify_field_select has bits for."""
        c.mlx5dv_dr_action_modify_flow_meter(self, expect(attr, DrFlowMeterAttr, "attr")._attr,
                                             modify_field_select)
