# SPDX-License-Identifier: BSD-2-Clause
"""Two members join a group, and one sends to it: multicast.py [LOCAL-ADDRESS]."""
import sys

from pyverbs import librdmacm_enums as ce
from pyverbs.addr import AH
from pyverbs.cmid import CMID, AddrInfo, CMEvent, CMEventChannel, UDParam
from pyverbs.qp import QPInitAttr

GRH_SIZE = 40  # a routing header arrives ahead of each datagram
MESSAGE = b"hello, group"
local = AddrInfo(src=sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1")
group = AddrInfo(dst="239.1.2.3")

with CMEventChannel() as channel:
    members = [CMID(channel, port_space=ce.RDMA_PS_UDP) for _ in range(2)]
    inboxes = []
    for member in members:
        member.bind_addr(local)
        member.create_qp(QPInitAttr())
        inboxes.append(member.reg_msgs(GRH_SIZE + len(MESSAGE)))
        member.post_recv(inboxes[-1])
        member.join_multicast(group)
        event = CMEvent(channel)  # reading it attaches the QP
        if event.event_type != ce.RDMA_CM_EVENT_MULTICAST_JOIN:
            sys.exit(f"cannot join: {event!r}")

    sender, to = members[0], UDParam(event)
    assert sender.pd
    outbox, ah = sender.reg_msgs(len(MESSAGE)), AH(sender.pd, attr=to.ah_attr)
    outbox.write(MESSAGE, len(MESSAGE))
    sender.post_ud_send(outbox, ah, to.qp_num)

    for number, (member, inbox) in enumerate(zip(members, inboxes)):
        size = member.get_recv_comp().byte_len - GRH_SIZE
        print(f"member {number} heard: {inbox.read(size, GRH_SIZE).decode()}")
        member.leave_multicast(group)
