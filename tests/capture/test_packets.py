# SPDX-License-Identifier: BSD-2-Clause
"""The packets of a known workload, whatever its device, its path and the end that is captured."""
import os
import struct
import unittest
import zlib

from capturing import CLIENT, FILE, SERVER, CaptureTest, in_turn, on_host, workload
from command import ANYVERBS
from packets import (ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE, RESPONSES, UD_SEND, faults_of_order,
                     frames_of_pcapng, outline)

SIZES = 0, 1, 1024, 2501, 9000, 40000
MTU = 4096
IMMEDIATE = bytes.fromhex("11223344")
# Wireshark tries each send as RPC over RDMA, and that dissector fails on one under 16 bytes.
NO_RPC = "--disable-protocol", "rpcordma"
ETHERNET = "--link ethernet"


def cut(size, first, middle, last, only):
    """The opcode and the data of each packet of one of the workload's messages."""
    data = bytes(i % 251 for i in range(size))
    parts = [data[at:at + MTU] for at in range(0, size or 1, MTU)]
    return zip([only] if len(parts) == 1 else [first, *[middle] * (len(parts) - 2), last], parts)


def variant_crc(data):
    """InfiniBand's 16 bits, by the polynomial 0x100b, with each byte's low bit first."""
    crc = 0xffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xd008 * (crc & 1)
    return struct.pack("<H", crc ^ 0xffff)


class PacketsTest(CaptureTest):
    def test_messages_are_cut_numbered_and_answered(self):
        captured = [packet for packet in self.capture_workload(ETHERNET) if packet.qpn != 1]
        hello = next(packet for packet in captured if packet.source == SERVER)
        address, word, key = struct.unpack_from("QQI", hello.rest)
        requests = [p for p in captured if p.source == CLIENT and p.opcode not in RESPONSES]
        answers = [p for p in captured if p.source == SERVER and p.opcode in RESPONSES]
        expected_requests, expected_answers, psn, msn = [], [], requests[0].psn, 0

        def aeth(syndrome=0x1f):
            return struct.pack("!I", syndrome << 24 | msn)

        for size in SIZES:
            reth = struct.pack("!QII", address, key, size)
            for opcodes in (0, 1, 2, 4), (0, 1, 3, 5), (6, 7, 8, 10), (6, 7, 9, 11):
                for opcode, data in cut(size, *opcodes):
                    expected_requests.append((opcode, psn, reth * (opcode in (6, 10, 11)) +
                                              IMMEDIATE * (opcode in (3, 5, 9, 11)) + data))
                    psn += 1
                msn += 1
                expected_answers.append((ACKNOWLEDGE, psn - 1, aeth()))
            expected_requests.append((12, psn, reth))
            msn += 1
            for opcode, data in cut(size, 13, 14, 15, 16):
                expected_answers.append((opcode, psn, aeth() * (opcode != 14) + data))
                psn += 1
        for opcode, operands, original in (0x14, (5, 0), 0), (0x13, (9, 5), 5):
            expected_requests.append((opcode, psn, struct.pack("!QIQQ", word, key, *operands)))
            msn += 1
            expected_answers.append((ATOMIC_ACKNOWLEDGE, psn, aeth() + struct.pack("!Q", original)))
            psn += 1
        expected_requests.append((10, psn, struct.pack("!QII", address, key ^ 1, 8) +
                                  bytes(range(8))))
        expected_answers.append((ACKNOWLEDGE, psn, aeth(0x62)))
        for found, expected in (requests, expected_requests), (answers, expected_answers):
            self.assertEqual(len(found), len(expected))
            for packet, (opcode, psn, rest) in zip(found, expected):
                self.assertEqual((packet.opcode, packet.psn, packet.rest),
                                 (opcode, psn % 2**24, rest))

    def test_every_device_and_path_gives_the_same_packets(self):
        for link in "infiniband", "ethernet":
            expected = outline(self.capture_workload(f"--link {link}"))
            self.assertEqual([name for name, *_ in expected["cm"]],
                             ["REQ", "REP", "RTU", "DREQ", "DREP"])
            self.assert_dissected(self.read(), options=NO_RPC)
            for options, path in ("", "responder"), ("--device mlx5", "auto"), ("--check", "auto"):
                with self.subTest(options, link=link, path=path):
                    self.assertEqual(expected, outline(self.capture_workload(
                        f"--link {link} {options}", ANYVERBS_SHM_PATH=path)))

    def test_one_end_alone_sees_the_whole_connection(self):
        for ending in "bad-key", "no-receive", "no-receive-for-write":
            expected = outline(self.capture_workload(ETHERNET, ending=ending))
            for names in ("s", None), (None, "c"), ("s", "c"):
                server, client = (f"{ETHERNET} --capture {name}" if name else ETHERNET
                                  for name in names)
                self.finish(self.start("-c", in_turn(
                    on_host(SERVER, server, workload("server", ending)),
                    on_host(CLIENT, client, workload("client", ending))), command="bash"))
                for name in filter(None, names):
                    with self.subTest(ending=ending, names=names, name=name):
                        self.assertEqual(outline(self.read(name)), expected)
                        self.assertEqual({(p.source, p.destination) for p in self.read(name)},
                                         {(SERVER, CLIENT), (CLIENT, SERVER)})

    def test_only_the_packet_that_found_no_receive_is_repeated(self):
        for path in "auto", "responder":
            captured = self.capture_workload(ETHERNET, ending="no-receive-for-write",
                                             ANYVERBS_SHM_PATH=path)
            middle, last, again = [p for p in captured if p.opcode in (7, 9)][-3:]
            self.assertEqual((middle.opcode, last.opcode, again), (7, 9, last))
            self.assertEqual([(p.psn, p.rest[0]) for p in captured if p.opcode == ACKNOWLEDGE][-2:],
                             [(last.psn, 0x20 | 12)] * 2)

    def test_a_request_with_no_answer_is_repeated_once_for_each_timeout(self):
        for ending in "wrong-psn", "wrong-qp":
            captured = [p for p in self.capture_workload(ETHERNET, ending=ending) if p.qpn != 1]
            tries = captured[1 + [p.opcode for p in captured].index(ATOMIC_ACKNOWLEDGE) + 2:]
            self.assertEqual({(p.opcode, len(p.rest)) for p in tries}, {(4, 100)})
            # A process that is held up for a whole timeout misses a try.
            self.assertIn(tries, (tries[:1] * 2, tries[:1] * 3))

    def test_the_conformance_suite_passes_and_its_packets_are_in_order(self):
        groups = ("transfers/", "ordering/", "atomics/", "unreliable/", "datagrams/", "xrc/",
                  "windows/", "buffers/", "request_builder/")
        for device in "shm", "mlx5":
            with self.subTest(device):
                _, err = self.finish(self.start(
                    "run", "--device", device, "--capture", FILE, "--snaplen", "100", "--",
                    os.environ["CONFORMANCE"], *groups))
                self.assertNotIn("--capture", err)
                captured = self.read()
                self.assertEqual(list(faults_of_order(captured)), [])
                self.assertLessEqual({*range(0x15), 0x17, 0x24, 0x2a, 0x64, 0x65, 0xa0, 0xb1},
                                     {packet.opcode for packet in captured})

    def test_the_invariant_crc_is_scapys(self):
        from scapy.contrib.roce import BTH
        from scapy.layers.l2 import Ether

        for packet in self.capture_workload(ETHERNET)[:60]:
            rebuilt = Ether(packet.frame)
            rebuilt[BTH].icrc = None
            self.assertEqual(bytes(rebuilt), packet.frame)

    def test_infiniband_has_its_ports_lids_its_length_and_its_crcs(self):
        captured = self.capture_workload("")
        request = captured[0].rest[32:]
        client, server = (str(lid) for lid in struct.unpack_from("!HH", request, 52))
        self.assertNotEqual(client, server)
        self.assertEqual({(packet.source, packet.destination) for packet in captured},
                         {(client, server), (server, client)})
        for packet in captured:
            self.assertEqual(struct.unpack_from("!H", packet.frame, 4)[0] * 4 + 2, packet.length)
            masked = bytearray(packet.frame[:-6])
            masked[0] |= 0xf0
            masked[12] = 0xff
            self.assertEqual(packet.frame[-6:-2], struct.pack("<I", zlib.crc32(masked)))
            self.assertEqual(packet.frame[-2:], variant_crc(packet.frame[:-2]))

    def test_tshark_follows_the_connection_messages(self):
        captured = self.capture_workload(ETHERNET)
        fields = ["req", "req.localqpn", "req.startpsn", "req.serviceid.dport", "req.ip_cm.sip4",
                  "req.rnrretrcount", "rep", "rep.remotecommid", "rep.localqpn",
                  "dreq.localcommid", "dreq.remotecommid"]
        rows = self.tshark(*(f"infiniband.cm.{field}" for field in fields))
        found = {field: "".join(column) for field, column in zip(fields, zip(*rows))}
        hello = next(packet for packet in captured if packet.qpn != 1)
        to_server = next(p for p in captured if p.qpn != 1 and p.destination == SERVER)
        self.assertEqual(
            [int(found[field], 0) for field in ("req.localqpn", "req.startpsn", "rep.localqpn",
                                                "req.serviceid.dport", "req.rnrretrcount")],
            [hello.qpn, hello.psn, to_server.qpn, 7000, 1])
        self.assertEqual(found["req.ip_cm.sip4"], CLIENT)
        self.assertEqual({found["rep.remotecommid"], found["dreq.localcommid"]}, {found["req"]})
        self.assertEqual(found["dreq.remotecommid"], found["rep"])

    def test_ipv6_has_its_addresses_and_checksums(self):
        captured = self.capture(in_turn(workload("server", address="::1"),
                                        workload("client", address="::1")), "--link", "ethernet")
        self.assertEqual({(p.source, p.destination) for p in captured}, {("::1", "::1")})
        self.assert_dissected(captured, options=NO_RPC)

    def test_a_request_with_no_listener_is_rejected(self):
        captured = self.capture("! " + workload("client", address="127.0.0.1"))
        self.assertEqual([packet.cm_message for packet in captured], ["REQ", "REJ"])
        self.assert_dissected(captured)
        self.assertEqual(self.tshark("infiniband.cm.rej.reason")[1], ["0x0008"])

    def test_a_multicast_appears_once_however_many_get_it(self):
        group = "239.1.2.3"
        listen = f"{ANYVERBS} mcast recv {group} --source {SERVER}"
        send = f"{ANYVERBS} mcast send {group} --source {CLIENT} --count 7"
        for link, ends in ("ethernet", (CLIENT, group)), ("infiniband", None):
            for sender in "", "env -u ANYVERBS_CAPTURE ":
                with self.subTest(link=link, sender=sender):
                    member = on_host(SERVER, f"--link {link}", listen)
                    captured = self.capture(in_turn(member, "(" + in_turn(
                        member, sender + on_host(CLIENT, f"--link {link}", send), "joined") + ")",
                        "joined"))
                    self.assertEqual([(packet.opcode, packet.qpn) for packet in captured],
                                     [(UD_SEND, 0xffffff)] * 7)
                    self.assertEqual({(packet.source, packet.destination) for packet in captured},
                                     {ends or (captured[0].source, str(0xc001))})
                    self.assert_dissected(captured, FILE)

    def test_a_raw_frame_appears_once_as_it_was_sent(self):
        sizes = 14, 60, 1514, 10000
        listen, send = (on_host(host, ETHERNET, f"{os.environ['FRAMES']} {role} " +
                                " ".join(map(str, sizes)))
                        for host, role in ((SERVER, "listen"), (CLIENT, "send")))
        for sender in "", "env -u ANYVERBS_CAPTURE ":
            self.output("run", "--capture", FILE, "--", "bash", "-c",
                        in_turn(listen, f"({in_turn(listen, sender + send)})"))
            self.assertEqual(list(frames_of_pcapng((self.folder / FILE).read_bytes())),
                             [(1, bytes(i % 251 for i in range(size)), size) for size in sizes])


if __name__ == "__main__":
    unittest.main()
