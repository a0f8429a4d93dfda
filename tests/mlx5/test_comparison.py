# SPDX-License-Identifier: BSD-2-Clause
"""The mlx5 provider against rdma-core 65's. See tests/support/comparison.py."""
import re
import unittest
from collections import Counter

import comparison
from comparison import Difference, Variant

ETHERNET = Variant(("--link", "ethernet"))
INFINIBAND = Variant(("--link", "infiniband"))
WITHOUT_BLUEFLAME = Variant(variables=("MLX5_POST_SEND_PREFER_BF=0", "MLX5_SCATTER_TO_CQE=0",
                                       "MLX5_CQE_SIZE=128"))
OFFLOADS = Variant(ETHERNET.options, ("ONLY_OFFLOADS=1",))
FIRMWARE = Variant(ETHERNET.options, ("ONLY_FIRMWARE=1",))
KEYS = Variant(INFINIBAND.options, ("ONLY_KEYS=1",))

DIFFERENCES = [
    *comparison.CORE_DIFFERENCES,
    Difference(r"^(ioctl devx_command opcode=0x100|invoke ex_query_device|ioctl query_port)\b.*\n",
               "", "rdma-core asks about the device and its ports in advance; we, on first use."),
    Difference(r"^(invoke create_ah .*\n)(ioctl query_gid_entry .*\n)", r"\2\1",
               "We ask for a GID's type after the kernel has accepted its index.", ETHERNET),
    Difference(r"^(ioctl create_qp .* qp_type=10 .*) flags=\w+ (uidx=0) bfreg_index=\d+", r"\1 \2",
               "An XRC receive QP never rings, so we give it no doorbell register."),
    Difference(r"^ioctl devx_command opcode=0x754,.*\n", "",
               "rdma-core's steering domain asks about the port, for tables of its own.", ETHERNET),
    Difference(r"^(ioctl free_uar) uar_handle=\w+", r"\1",
               "A context's UARs are freed in another order."),
    Difference(r"^(wqe \w+ slot=\d+ (?!\w+_imm )\w+ .*) imm=\w+", r"\1",
               "Where an opcode has no immediate, rdma-core's ibv_wr_ calls leave old bytes."),
    Difference(r"^(work queue .*) granted=.*", r"\1",
               "We report a WQ's real sizes, as the manual says; rdma-core, those asked for."),
    *(difference for variant in (FIRMWARE, KEYS) for difference in (
        Difference(r"^ioctl (alloc_uar|free_uar|query_gid_entry) .*\n|(?<= handle=)\d+", "",
                   "Each of this variant's contexts gets its UARs and GIDs when it needs them, and "
                   "that shifts the handles of its DevX objects.", variant),
        Difference(r" (register|bfreg_index)=\w+", "",
                   "A destroyed QP's register goes to our next QP; rdma-core takes others first.",
                   variant))),
    Difference(r"^(invoke modify_qp .* qp_state=2 .*) port_num=\d", r"\1",
               "rdma-core passes on a port_num that the mask does not name.", KEYS),
    Difference(r"^(invoke reg_mr|ioctl reg_mr|ioctl dereg_mr) .*\n|(?<==key)\d+", "",
               "A copy's scratch memory is its QP's, and rdma-core's is its PD's. That shifts the "
               "names of later keys.", FIRMWARE),
    Difference(r"^(completion \d+ opcode=128 flags=)0x3( length=32 )", r"\g<1>0x2\2",
               "A payload of over 24 bytes inside a completion overwrites the GRH bits, and "
               "rdma-core still reports them."),
]

HANDLE = re.compile(r"\b((?:send_|recv_)?([a-z]+)_handle)=(\d+)")


def name_handles(lines):
    """All kinds of object share the kernel's numbers, so one made earlier shifts the others."""
    names, counts = {}, Counter()

    def name(match):
        key = match.group(2, 3)
        if key not in names:
            counts[key[0]] += 1
            names[key] = f"{key[0]}{counts[key[0]]}"
        return f"{match[1]}={names[key]}"

    for line in lines:
        yield HANDLE.sub(name, line)
        if re.match(r"\w+ (destroy|dealloc|dereg|close)", line) and (match := HANDLE.search(line)):
            del names[match.group(2, 3)]


def stream(line):
    """The model's threads write entries as they consume them, so each queue is its own stream."""
    words = line.split()
    if words[0] in ("wqe", "rqe"):
        return words[:2]
    return words[1:2] if words[1] == "alloc_uar" else []


class Mlx5(comparison.Comparison):
    device = "mlx5"
    variants = [ETHERNET, INFINIBAND, WITHOUT_BLUEFLAME, OFFLOADS, FIRMWARE, KEYS]
    differences = DIFFERENCES
    faults = [
        ("qp_plan.c", "= MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE", "= MLX5_WQE_CTRL_FENCE", "wqe"),
        ("qp.c", "settings->prefer_bf ?", "false ?", "blueflame"),
        ("srq.c", "2 * usable <= deepest", "false", "ioctl"),
    ]

    def settle(self, lines):
        # The model lacks TSO, and dumps its entries with their addresses. `frame` lines have them.
        lines = [re.sub(r"( malformed=\w{6}0e)\w+", r"\1", line) for line in lines]
        # Likewise operations on tags, with their QP's number. `entry` lines have them.
        lines = [re.sub(r"( malformed=\w{6}28)\w+", r"\1", line) for line in lines]
        return sorted(name_handles(lines), key=stream)

    def wanted(self, variant):
        if variant == OFFLOADS:  # TSO; checksums, with 18 bytes of headers
            return [r"^frame .* opcode=\w{6}0e ", r"^frame .* ethernet=0{8}c0{15}0012"]
        if variant == KEYS:
            return [r"^entry .* 400:90\w{6} .* 500:c000",  # two T10 domains of one structure
                    r"^entry .* 440:5\w{7} ", r"^entry .* 0:\w{6}20 ",  # CRC64; SET_PSV
                    r"^entry .* 600:c1\w{6} ", r"^entry .* 600:81\w{6} ",  # crypto, and alone
                    r"^check: errno 0, type 1 actual \w{16} ", r"^cancelled 2$",
                    r"^firmware .* 20:0000000c ", r"^firmware .* 20:0000001f ",  # DEK; login
                    r"^entry .* 0:\w{6}28 80:20", r"^tagged 10: status 0", r"^flags 0x10 after",
                    r"^compressed 1 in format 2"]
        if variant == FIRMWARE:
            commands = "0200 0505 050e 0905 0913 0a00 0a01".split()
            return [rf"^firmware .* 0:{opcode}0000 " for opcode in commands] + [
                r"^entry .* 0:01\w{4}2f ", r"^entry .* 420:00000400 ",
                r"^firmware .* 280:0000fedc ", r"^firmware .* 880:0000ba98$",  # port; stream
                r"^firmware .* 20:0000003a ", r"^firmware .* 8c0:\w+$",  # mapping; responses
                r"^entry slot=29 segments=16 ",  # wraps round the ring
            ]
        opcodes = "send send_imm write write_imm read fetch_add compare_swap".split()
        transports = {r"flags=\w+ (imm=\w+ )?(local|remote)=": opcodes, "to=srq": opcodes,
                      "dc_key=": opcodes, "qkey=": opcodes[:2]}
        patterns = [rf"^wqe \w+ slot=\d+ {opcode} .*{segment}"
                    for segment, some in transports.items() for opcode in some] + [
            r"^wqe .* send_inv ", r"^wqe .* umr .* zero_based", r"^wqe .* umr .* state=0x40",
            r"^wqe .* flags=0x28 ", r"^wqe .* flags=0x88 ", r"^wqe .* inline=\w{200}",
            r"^ioctl create_qp .* qp_type=3 ", r"^rqe srq", r"^invoke resize_cq",
            r"^doorbell cq.* events=3 ",
            r"^ioctl alloc_pp .* flags=0x1", r"^ioctl map_dm_op .* op=1",
            r"^wqe \w+ slot=(31|63) .* ds=([5-9]|1\d) ",  # wraps round the ring
            r"^blueflame .* slot=(31|63) .*\n(.*\n)?blueflame .* slot=0 register=\w+40$",
        ]
        raw_packets = [r"^ioctl create_qp .* qp_type=8 ", r"^invoke \w*create_flow", r"^frame ",
                       r"^ioctl create_matched_flow .* actions=\w+,\w+ tag=0x123456 ",
                       r"^ioctl create_matched_flow .* offsets=6 ", r"^ioctl create_anchor ",
                       r"^ioctl create_reformat .* header=", r"^ioctl create_modify_header ",
                       r"^invoke ex_modify_qp .* rate_limit=25000000 .*driver=0,2328,5dc",
                       r"^ioctl create_wq .* comp_mask=0x1 .* two_byte_shift_en=1",
                       r"^invoke ex_modify_wq .* attr_mask=0x7 ",
                       r"^invoke ex_create_rwq_ind_table log_ind_tbl_size=2",
                       r"^ioctl create_qp .* table_handle=.* rx_key_len=40 "]
        return patterns[:-1] if variant == WITHOUT_BLUEFLAME else patterns + (
            raw_packets if variant == ETHERNET else [])


if __name__ == "__main__":
    unittest.main()
