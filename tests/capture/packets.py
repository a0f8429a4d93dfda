# SPDX-License-Identifier: BSD-2-Clause
"""Reads RoCE v2 and InfiniBand packets from our pcapng or tcpdump's pcap. It takes no damage."""
import ipaddress
import struct
from collections.abc import Iterator
from typing import NamedTuple

ETHERNET, ERF = 1, 197
ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE, UD_SEND = 0x11, 0x12, 0x64
RESPONSES = range(0x0d, 0x13)
# For each MIDDLE and LAST, the FIRST and MIDDLE that may come before it.
FOLLOWS = {**dict.fromkeys((1, 2, 3, 0x16), (0, 1)), **dict.fromkeys((7, 8, 9), (6, 7)),
           **dict.fromkeys((0x0e, 0x0f), (0x0d, 0x0e))}
CM_MESSAGES = {0x10: "REQ", 0x12: "REJ", 0x13: "REP", 0x14: "RTU", 0x15: "DREQ", 0x16: "DREP",
               0x17: "SIDR_REQ", 0x18: "SIDR_REP"}


class Packet(NamedTuple):
    source: str  # an IP address or a LID
    destination: str
    opcode: int
    qpn: int
    psn: int
    wants_ack: bool
    rest: bytes  # between the BTH and the padding
    length: int  # on the wire
    frame: bytes

    @property
    def cm_message(self) -> str | None:
        return CM_MESSAGES[self.rest[25]] if self.qpn == 1 else None


def frames_of_pcapng(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    links, at = [], 0
    while at < len(data):
        kind, size = struct.unpack_from("II", data, at)
        if struct.unpack_from("I", data, at + size - 4) != (size,):
            raise ValueError(f"the block at {at} is damaged")
        if kind == 1:
            links.append(struct.unpack_from("H", data, at + 8)[0])
        elif kind == 6:
            interface, _, _, kept, length = struct.unpack_from("5I", data, at + 8)
            prefix = 16 if links[interface] == ERF else 0
            yield links[interface], data[at + 28 + prefix:at + 28 + kept], length - prefix
        at += size


def frames_of_pcap(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    at = 24
    while at < len(data):
        kept, length = struct.unpack_from("II", data, at + 8)
        yield ETHERNET, data[at + 16:at + 16 + kept], length
        at += 16 + kept


def parse(link: int, frame: bytes, length: int) -> Packet:
    if link == ERF:
        ends = [str(int.from_bytes(frame[at:at + 2], "big")) for at in (6, 2)]
        at, trailer = 48 if frame[1] & 3 == 3 else 8, 6
    else:
        first, size, at = (26, 4, 42) if frame[12:14] == b"\x08\0" else (22, 16, 62)
        ends = [str(ipaddress.ip_address(frame[i:i + size])) for i in (first, first + size)]
        trailer = 4
    opcode, flags, _, qpn, psn = struct.unpack_from("!BBHII", frame, at)
    return Packet(ends[0], ends[1], opcode, qpn & 0xffffff, psn & 0xffffff, psn >> 31 == 1,
                  frame[at + 12:length - trailer - (flags >> 4 & 3)], length, frame)


def read(data: bytes) -> list[Packet]:
    frames = frames_of_pcapng if data.startswith(b"\n\r\r\n") else frames_of_pcap
    return [parse(*frame) for frame in frames(data)]


def outline(packets: list[Packet]) -> dict[str, list[tuple[object, ...]]]:
    """What any device must agree on for one connection, in the streams that have a fixed order.

    A PSN counts from the one that the REQ or the REP announced.
    """
    offers = {packet.cm_message: packet.rest[32:] for packet in packets if packet.cm_message}
    client = int.from_bytes(offers["REQ"][32:35], "big")
    first_psns = {"client": offers["REP"][20:23], "server": offers["REQ"][44:47]}
    asker = next(packet.source for packet in packets if packet.cm_message == "REQ")
    one_port = all(packet.source == asker for packet in packets)
    streams: dict[str, list[tuple[object, ...]]] = {}
    for packet in packets:
        if packet.cm_message:
            streams.setdefault("cm", []).append((packet.cm_message, packet.opcode, packet.length))
            continue
        to_client = packet.qpn == client if one_port else packet.destination == asker
        is_answer = packet.opcode in RESPONSES
        requester = "client" if to_client == is_answer else "server"
        psn = (packet.psn - int.from_bytes(first_psns[requester], "big")) % 2**24
        syndrome = packet.rest[0] if packet.opcode == ACKNOWLEDGE else None
        streams.setdefault(f"{requester}'s {'answers' if is_answer else 'requests'}", []).append(
            (packet.opcode, packet.length, psn, packet.wants_ack, syndrome))
    return streams


def faults_of_order(packets: list[Packet]) -> Iterator[str]:
    """Where connected QPs break the rules for a message's packets, or answer what nobody asked."""
    previous: dict[tuple[str, str, int, bool], Packet] = {}
    asked, refused = set(), set()
    for number, packet in enumerate(packets, 1):
        if packet.opcode >> 5 == UD_SEND >> 5:
            continue
        operation, ends = packet.opcode & 0x1f, (packet.source, packet.destination)
        is_answer = operation in RESPONSES
        before = previous.get((*ends, packet.qpn, is_answer))
        previous[(*ends, packet.qpn, is_answer)] = packet
        if not is_answer:
            asked.add((*ends, packet.psn))
        elif operation not in FOLLOWS and (*ends[::-1], packet.psn) not in asked:
            yield f"packet {number} answers no request"
        # After a NAK, a QP goes back into the middle of a message.
        if operation in FOLLOWS and not (
                before and before.opcode & 0x1f in FOLLOWS[operation] and
                packet.psn == (before.psn + 1) % 2**24 or
                (*ends[::-1], packet.psn) in refused):
            yield f"packet {number} continues no message"
        if operation == ACKNOWLEDGE and packet.rest[0] >> 5:
            refused.add((*ends, packet.psn))
