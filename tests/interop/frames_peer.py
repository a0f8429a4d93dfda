# SPDX-License-Identifier: BSD-2-Clause
"""frames_peer.py MAC COUNT PORT...: sends UDP to a forwarder that swaps MAC addresses.

It sends COUNT frames to each port, and expects those to the last port back, byte for byte.
"""
import sys
import time

from pyverbs import libibverbs_enums as e
from pyverbs.cq import CQ, WC
from pyverbs.device import Context
from pyverbs.flow import Flow, FlowAttr
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.spec import EthSpec
from pyverbs.wr import SGE, RecvWR, SendWR
from scapy.layers.inet import IP, UDP  # type: ignore[import]
from scapy.layers.l2 import Ether  # type: ignore[import]

OWN_MAC = "02:00:00:00:00:99"
ROOM = 2048
SECONDS = 30


def await_completion(cq: CQ) -> WC:
    deadline = time.monotonic() + SECONDS
    while not (completions := cq.poll()[1]):
        if time.monotonic() > deadline:
            sys.exit("a completion did not come")
    if completions[0].status != e.IBV_WC_SUCCESS:
        sys.exit(f"a completion has status {completions[0].status}")
    return completions[0]


def main(mac: str, count: str, *ports: str) -> None:
    context = Context(name="shm0")
    pd, sends, receives = PD(context), CQ(context, 4), CQ(context, 4)
    outbox, inbox = (MR(pd, ROOM, e.IBV_ACCESS_LOCAL_WRITE) for _ in range(2))
    qp = QP(pd, QPInitAttr(e.IBV_QPT_RAW_PACKET, scq=sends, rcq=receives, cap=QPCap(4, 4)),
            QPAttr())
    rule = FlowAttr(num_of_specs=1)
    rule.specs.append(EthSpec(dst_mac=OWN_MAC))
    with Flow(qp, rule):
        for index in range(int(count)):
            qp.post_recv(RecvWR(num_sge=1, sg=[SGE(inbox.buf, ROOM, inbox.lkey)]))
            for port in map(int, ports):
                packet = (IP(src="198.51.100.1", dst="198.51.100.2") / UDP(sport=index, dport=port)
                          / bytes((index + i) % 251 for i in range(18 + index * 37 % 1450)))
                frame = bytes(Ether(src=OWN_MAC, dst=mac) / packet)
                outbox.write(frame, len(frame))
                qp.post_send(SendWR(num_sge=1, sg=[SGE(outbox.buf, len(frame), outbox.lkey)]))
                await_completion(sends)
            answer = inbox.read(await_completion(receives).byte_len, 0)
            if answer != bytes(Ether(src=mac, dst=OWN_MAC) / packet):
                sys.exit(f"frame {index} came back as {Ether(answer)!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
