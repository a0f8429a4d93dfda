#!/usr/bin/python3
# SPDX-License-Identifier: BSD-2-Clause
"""One end of a question and its answer, both multicast: group.py ask|answer KIND LOCAL GROUP.

KIND is `socket` for an ordinary UDP socket, or `udp` or `ipoib` for a member in that port space.
"""

import socket
import struct
import sys
import time
from collections.abc import Iterator

from pyverbs import librdmacm_enums as ce
from pyverbs.addr import AH
from pyverbs.cmid import CMID, AddrInfo, CMEvent, CMEventChannel, UDParam
from pyverbs.cq import CQ
from pyverbs.qp import QPCap, QPInitAttr

PORT = 5141
GRH_SIZE = 40
HEADERS = struct.Struct(">HH" "BBHIBBH4s4s" "HHHH")  # IPoIB's, IP's and UDP's
RECEIVES, RECEIVE_SIZE = 16, GRH_SIZE + 4096


class Socket:
    def __init__(self, local: str, group: str) -> None:
        self.group = group
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind((group, PORT))
        self.socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                               socket.inet_aton(group) + socket.inet_aton(local))

    def send(self, text: bytes) -> None:
        self.socket.sendto(text, (self.group, PORT))

    def arrivals(self) -> Iterator[bytes]:
        try:
            while True:
                yield self.socket.recv(RECEIVE_SIZE, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return


class Member:
    def __init__(self, local: str, group: str, speaks_ip: bool) -> None:
        self.addresses = socket.inet_aton(local), socket.inet_aton(group)
        self.speaks_ip = speaks_ip
        channel = CMEventChannel()
        self.id = CMID(channel, port_space=ce.RDMA_PS_IPOIB if speaks_ip else ce.RDMA_PS_UDP)
        self.id.bind_addr(AddrInfo(src=local))
        assert self.id.context
        self.cq = CQ(self.id.context, RECEIVES)
        self.id.create_qp(QPInitAttr(rcq=self.cq, cap=QPCap(max_recv_wr=RECEIVES)))
        self.inboxes = [self.id.reg_msgs(RECEIVE_SIZE) for _ in range(RECEIVES)]
        self.outbox = self.id.reg_msgs(RECEIVE_SIZE)
        for slot, inbox in enumerate(self.inboxes):
            self.id.post_recv(inbox, wr_id=slot)
        self.id.join_multicast(AddrInfo(dst=group))
        event = CMEvent(channel)
        if event.event_type != ce.RDMA_CM_EVENT_MULTICAST_JOIN:
            sys.exit(f"cannot join: {event!r}")
        self.to = UDParam(event)
        assert self.id.pd
        self.ah = AH(self.id.pd, attr=self.to.ah_attr)

    def headers(self, size: int, checksum: int) -> bytes:
        return HEADERS.pack(0x0800, 0, 0x45, 0, 28 + size, 0, 1, socket.IPPROTO_UDP, checksum,
                            *self.addresses, PORT, PORT, 8 + size, 0)

    def send(self, text: bytes) -> None:
        if self.speaks_ip:
            checksum = -int.from_bytes(self.headers(len(text), 0)[4:24], "big") % 0xffff
            text = self.headers(len(text), checksum) + text
        self.outbox.write(text, len(text))
        self.id.post_ud_send(self.outbox, self.ah, self.to.qp_num, length=len(text))
        assert self.id.get_send_comp().status == 0

    def arrivals(self) -> Iterator[bytes]:
        start = GRH_SIZE + self.speaks_ip * HEADERS.size
        for completion in self.cq.poll(RECEIVES)[1]:
            assert completion.status == 0
            inbox = self.inboxes[completion.wr_id]
            yield inbox.read(completion.byte_len, 0)[start:]
            self.id.post_recv(inbox, wr_id=completion.wr_id)


def main(role: str, kind: str, local: str, group: str) -> None:
    """Nothing says when the other end has joined, so one asks until the test's time is up."""
    end: Socket | Member
    end = Socket(local, group) if kind == "socket" else Member(local, group, kind == "ipoib")
    question = f"from {kind} in python?".encode()
    while True:
        if role == "ask":
            end.send(question)
        time.sleep(0.2)
        for text in end.arrivals():
            if role == "answer" and text.endswith(b"?"):
                end.send(text[:-1].upper() + b"!")
            elif role == "ask" and text == question[:-1].upper() + b"!":
                print("answered")
                end.send(b"enough")
                return
            elif role == "answer" and b"enough" in text:
                return


if __name__ == "__main__":
    main(*sys.argv[1:])
