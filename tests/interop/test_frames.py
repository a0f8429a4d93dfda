# SPDX-License-Identifier: BSD-2-Clause
"""Outside programs that move raw packets, each on a host of its own.

test_frames.py CLASS: fetches what the class needs, and runs it under `isolate`, since DPDK changes
the port's network interface.
"""
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
import unittest
from pathlib import Path

ANYVERBS = os.environ["COMMAND"]
SOURCE = Path(__file__).resolve().parents[2]
SECONDS = 200
MACS = "02:00:00:00:00:01", "02:00:00:00:00:02"


def run_line(device, *options):
    return [ANYVERBS, "run", "--device", device, "--link", "ethernet", "--stats", *options, "--",
            "stdbuf", "-oL"]


class Program:
    def __init__(self, test, command, **environment):
        self.test = test
        self.log = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=self.log,
                                        stderr=self.log, text=True, env=os.environ | environment)
        for cleanup in self.log.close, self.process.communicate, self.process.terminate:
            test.addCleanup(cleanup)

    @property
    def output(self):
        return os.pread(self.log.fileno(), 1 << 20, 0).decode(errors="replace")

    def wait_for(self, pattern, start=0):
        deadline = time.monotonic() + SECONDS
        while True:
            has_ended = self.process.poll() is not None
            if found := re.search(pattern, self.output[start:], re.M):
                return found
            self.test.assertFalse(has_ended or time.monotonic() > deadline,
                                  f"nothing like {pattern!r} in:\n{self.output}")
            time.sleep(0.02)

    def finish(self):
        """Gives the messages and the bytes that its device counted."""
        stats = self.wait_for(r": (\d+) messages, (\d+) bytes$")
        self.test.assertEqual(self.process.wait(SECONDS), 0, self.output)
        return int(stats[1]), int(stats[2])


class Perftest(unittest.TestCase):
    COUNT, SIZE = 200, 256
    POLLING_NS = 20_000_000  # of its CPU time
    FCS = 4  # which perftest counts in a frame's size, and leaves to the adapter

    def wait_until_polling(self, server):
        """It posts its receives after its last words, and an earlier frame would be lost."""
        schedstat = Path("/proc", server.wait_for(r"^pid (\d+)$")[1], "schedstat")
        server.wait_for("#bytes")
        start = int(schedstat.read_text().split()[0])
        while int(schedstat.read_text().split()[0]) < start + self.POLLING_NS:
            time.sleep(0.01)

    def run_pair(self, program, devices, *options):
        def start(role, device, own, other):
            return Program(self, [*run_line(device, "--host", role, *options), "sh", "-c",
                                  'echo "pid $$"; exec "$@"', "-", program, f"--{role}", "-B", own,
                                  "-E", other, "-F", "-n", str(self.COUNT), "-s", str(self.SIZE)])

        server = start("server", devices[0], *MACS)
        self.wait_until_polling(server)
        client = start("client", devices[1], *reversed(MACS))
        counts = client.finish(), server.finish()
        client.wait_for(rf"^ {self.SIZE} +{self.COUNT} +\d")
        return counts

    def each_pair(self):
        yield from ((devices,) for devices in (("shm", "shm"), ("mlx5", "mlx5"), ("shm", "mlx5")))
        yield ("mlx5", "mlx5"), "--system-libs"

    def test_raw_ethernet_bw_delivers_every_frame(self):
        for pair in self.each_pair():
            with self.subTest(pair):
                counted = self.COUNT, self.COUNT * (self.SIZE - self.FCS)
                self.assertEqual(self.run_pair("raw_ethernet_bw", *pair), (counted, counted))

    def test_raw_ethernet_lat_answers_every_frame(self):
        for pair in self.each_pair():
            with self.subTest(pair):
                for messages, _ in self.run_pair("raw_ethernet_lat", *pair):
                    self.assertGreaterEqual(messages, 2 * self.COUNT - 1)


class Dpdk(unittest.TestCase):
    COUNT = 300  # more than a ring holds
    DROPPED_PORT, QUEUED_PORT = 7, 9

    def start(self, device_arguments="", *options):
        prefix = Path(os.environ["FETCHED"])
        libraries = prefix / "usr/lib" / sysconfig.get_config_var("MULTIARCH")
        address = subprocess.check_output(
            [*run_line("mlx5"), "sh", "-c", "basename $(readlink /sys/class/infiniband/*/device)"],
            text=True, stderr=subprocess.DEVNULL).strip()
        self.testpmd = Program(
            self, [*run_line("mlx5"), prefix / "usr/bin/dpdk-testpmd", "-d",
                   next(libraries.glob("dpdk/pmds-*")), "--no-huge", "-m", "256", "--no-shconf",
                   "--no-telemetry", "-a", address + device_arguments, "--", "-i",
                   "--total-num-mbufs=4096", "--rxq=2", "--txq=2", *options],
            LD_LIBRARY_PATH=str(libraries), RUNTIME_DIRECTORY="/tmp")
        self.mac = self.testpmd.wait_for(r"^Port 0: ([0-9A-F:]{17})$")[1].lower()

    def command(self, line, answer):
        start = len(self.testpmd.output)
        print(line, file=self.testpmd.process.stdin, flush=True)
        return self.testpmd.wait_for(answer, start)

    def add_rule(self, port, actions):
        self.command(f"flow create 0 ingress pattern eth / ipv4 / udp dst is {port} / end "
                     f"actions {actions} / end", r"^Flow rule #\d+ created")

    def forward(self, *ports):
        """Gives the frames that each receive queue took."""
        self.command("start", r"packet forwarding - ports=1")
        Program(self, [*run_line("shm", "--host", "peer"), sys.executable, "-B",
                       Path(__file__).with_name("frames_peer.py"), self.mac, str(self.COUNT),
                       *map(str, ports)]).finish()
        report = self.command("stop", r"(?s).*^Done")[0]
        taken = dict(re.findall(r"RX Port= 0/Queue= (\d).*\n +RX-packets: (\d+)", report))
        return [int(taken.get(queue, 0)) for queue in "01"]

    def finish(self):
        self.command("quit", "Bye")
        self.assertEqual(self.testpmd.finish()[0], 2 * self.COUNT)

    def test_rules_drop_count_and_choose_a_queue(self):
        self.start("", "--forward-mode=macswap")
        self.add_rule(self.DROPPED_PORT, "count / drop")
        self.add_rule(self.QUEUED_PORT, "queue index 1")
        self.assertEqual(self.forward(self.DROPPED_PORT, self.QUEUED_PORT), [0, self.COUNT])
        self.assertEqual(int(self.command("flow query 0 0 count", r"hits: (\d+)\n")[1]), self.COUNT)
        self.finish()

    def test_rss_spreads_frames_over_striding_queues(self):
        self.start(",mprq_en=1,rxqs_min_mprq=1", "--forward-mode=macswap", "--rss-udp")
        taken = self.forward(self.QUEUED_PORT)
        self.assertEqual(sum(taken), self.COUNT)
        self.assertGreater(min(taken), self.COUNT / 3)
        self.finish()


if __name__ == "__main__":
    if not os.environ.get("INTEROP_ISOLATED"):
        if sys.argv[1] == "Dpdk":
            os.environ["FETCHED"] = subprocess.check_output(
                [SOURCE / "scripts/debian-prefix", "bookworm", "dpdk-dev"], text=True).strip()
        isolate = SOURCE / "tests/interop/isolate"
        os.execv(isolate, [isolate, sys.executable, "-B", *sys.argv])
    unittest.main(verbosity=2)
