# SPDX-License-Identifier: BSD-2-Clause
"""Values as text."""

import re
import sys
from enum import IntEnum
from typing import Mapping

from pyverbs import libibverbs_enums as e
from pyverbs.pyverbs_error import PyverbsUserError


def be64toh(num: int) -> int:
    return int.from_bytes(num.to_bytes(8, sys.byteorder), "big")


def gid_str(subnet_prefix: int, interface_id: int) -> str:
    """The usual form of a GID whose halves are in network byte order."""
    halves = (half.to_bytes(8, sys.byteorder) for half in (subnet_prefix, interface_id))
    return b"".join(halves).hex(":", 2)


def gid_str_to_array(val: str) -> list[str]:
    """The sixteen bytes of a GID, each as two hexadecimal digits."""
    if not re.fullmatch(r"[0-9a-fA-F]{4}(:[0-9a-fA-F]{4}){7}", val):
        raise PyverbsUserError(f"{val!r} is not eight groups of four hexadecimal digits")
    return re.findall(r"\w\w", val)


def enum_names(kind: type[IntEnum], prefix: str = "") -> dict[int, str]:
    return {member: member.name.removeprefix(prefix) for member in kind}


def enum_words(kind: type[IntEnum], prefix: str) -> dict[int, str]:
    """As enum_names(), with REMOTE_WRITE as "Remote write"."""
    return {value: name.replace("_", " ").capitalize().replace("Rdma", "RDMA")
            for value, name in enum_names(kind, prefix).items()}


def flags_to_str(flags: int, dictionary: Mapping[int, str]) -> str:
    return "".join(f"{name} " for bit, name in dictionary.items() if flags & bit)


def qp_type_to_str(qp_type: int) -> str:
    names = enum_names(e.ibv_qp_type, "IBV_QPT_") | {e.IBV_QPT_RAW_PACKET: "Raw Packet"}
    return names.get(qp_type, f"Unknown ({qp_type})")


def qp_state_to_str(qp_state: int) -> str:
    names = enum_names(e.ibv_qp_state, "IBV_QPS_") | {
        e.IBV_QPS_RESET: "Reset", e.IBV_QPS_INIT: "Init", e.IBV_QPS_ERR: "Error"}
    return names.get(qp_state, f"Unknown ({qp_state})")


def mtu_to_str(mtu: int) -> int:
    """Despite the name, the size in bytes, or 0."""
    return int(enum_names(e.ibv_mtu, "IBV_MTU_").get(mtu, 0))


def access_flags_to_str(flags: int) -> str:
    return flags_to_str(flags, enum_words(e.ibv_access_flags, "IBV_ACCESS_"))


def mig_state_to_str(mig: int) -> str:
    names = enum_words(e.ibv_mig_state, "IBV_MIG_") | {e.IBV_MIG_REARM: "Re-arm"}
    return names.get(mig, f"Unknown ({mig})")


def rereg_error_to_str(error: int) -> str:
    return enum_names(e.ibv_rereg_mr_err_code).get(error, f"Unknown error ({error})")
