# SPDX-License-Identifier: BSD-2-Clause
"""The capture's file: who can read it, how large it gets, and what a failure leaves of it."""
import os
import shlex
import signal
import socket
import stat
import time
import unittest

import packets
from capturing import FILE, CaptureTest, in_turn, workload
from command import ANYVERBS, TIMEOUT

PAIR = in_turn(workload("server", address="127.0.0.1"), workload("client", address="127.0.0.1"))


def stream(count):
    """So many datagrams of 4,000 bytes."""
    return [ANYVERBS, "mcast", "send", "239.1.2.3", "--source", "127.0.0.1", "--size", "4000",
            "--count", str(count), "--rate", "1000000"]


class FileTest(CaptureTest):
    def open_fifo(self):
        os.mkfifo(self.folder / "fifo")
        reader = os.open(self.folder / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reader, True)
        return os.fdopen(reader, "rb", buffering=0)

    def test_it_is_private_even_if_it_was_not(self):
        path = self.folder / FILE
        for _ in "new", "old":
            self.assertEqual(self.output("run", "--capture", FILE, "true"), "")
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
            self.assertEqual(self.read(), [])
            self.assertEqual(self.tshark("frame.len"), [])
            self.assertEqual(list(self.runtime.glob("anyverbs.capture.*")), [])
            path.write_bytes(b"old" * 1000)
            path.chmod(0o666)

    def test_another_users_fifo_is_refused(self):
        if os.geteuid():
            self.skipTest("only root can give a FIFO away")
        with self.open_fifo():
            os.chown(self.folder / "fifo", 65534, -1)
            self.assert_refused(self.start("run", "--capture", "fifo", "true"), 125, "another user")

    def test_the_status_is_the_commands(self):
        self.finish(self.start("run", "--capture", FILE, "sh", "-c", "exit 7"), 7)

    def test_bad_options_are_refused(self):
        for options, status, words in (
                (["--capture", "no/file"], 125, "cannot write no/file"),
                (["--capture", "."], 125, "cannot write ."),
                (["--capture", FILE, "--device", "kernel"], 2, "--capture does not apply"),
                (["--capture", FILE, "--snaplen", "0"], 2, "--snaplen"),
                (["--snaplen", "100"], 2, "--snaplen needs --capture")):
            self.assert_refused(self.start("run", *options, "true"), status, words)
        self.assertFalse((self.folder / FILE).exists())

    def test_a_second_run_leaves_the_file_alone(self):
        second = [ANYVERBS, "run", "--capture", FILE, "true"]
        run = self.start("run", "--capture", FILE, "--", "sh", "-c",
                         f'{shlex.join(map(str, stream(5)))} && "$@"', "-", *second)
        self.assertIn(f"another run is writing {FILE}", self.finish(run, 125)[1])
        self.assertEqual(len(self.read()), 5)

    def test_snaplen_cuts_packets_and_keeps_their_lengths(self):
        for link in "infiniband", "ethernet":
            whole = self.capture(PAIR, "--link", link)
            short = self.capture(PAIR, "--link", link, "--snaplen", "101")
            self.assertEqual(sorted(p.length for p in short), sorted(p.length for p in whole))
            self.assertEqual([len(p.frame) for p in short], [min(p.length, 101) for p in short])
            self.assertEqual(self.tshark("frame.len", "infiniband.bth.opcode"),
                             [[str(p.length), str(p.opcode)] for p in short])

    def test_killing_the_whole_group_leaves_a_whole_file(self):
        run = self.start(ANYVERBS, "run", "--capture", FILE, "--", *stream(10**8), command="setsid")
        path, deadline = self.folder / FILE, time.monotonic() + TIMEOUT
        while not (path.exists() and path.stat().st_size > 10**6) and time.monotonic() < deadline:
            time.sleep(0.01)
        os.killpg(run.pid, signal.SIGKILL)
        self.finish(run, -signal.SIGKILL)  # the writer has stderr until it ends
        self.assertGreater(len(self.read()), 200)
        self.assert_dissected(self.read())
        self.assertEqual(list(self.runtime.glob("anyverbs.capture.*")), [])

    def test_the_socket_of_a_killed_writer_is_swept(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as writer:
            (folder := self.runtime / "anyverbs.capture.old").mkdir()
            writer.bind(str(folder / "writer"))
            self.output("run", "--capture", FILE, "true")
            self.assertTrue((folder / "writer").exists())
        self.output("run", "--capture", FILE, "true")
        self.assertFalse(folder.exists())

    def test_a_process_that_outlives_the_run_goes_on_and_says_so(self):
        os.mkfifo(self.folder / "gate")
        run = self.start("run", "--capture", FILE, "--", "sh", "-c", '(cat gate; "$@") &', "-",
                         *stream(50))
        self.assertEqual(run.wait(TIMEOUT), 0)
        (self.folder / "gate").write_text("")
        out, err = self.finish(run)
        self.assertIn("sent 50 ", out)
        self.assertRegex(err, r"\Aanyverbs: \[capture-write\] .* has ended.*\n\Z")

    def test_a_full_disk_is_reported_and_the_program_goes_on(self):
        out, err = self.finish(self.start("run", "--capture", "/dev/full", "--", *stream(50)))
        self.assertIn("sent 50 ", out)
        self.assertEqual(err,
                         "anyverbs: --capture: /dev/full ends early: No space left on device\n")

    def test_a_file_that_cannot_grow_ends_with_a_whole_packet(self):
        # The limit is soft, for the fabric's sparse file is larger.
        _, err = self.finish(self.start(
            "-c", 'ulimit -Sf 1000; exec "$@"', "-", ANYVERBS, "run", "--capture", FILE, "--",
            "bash", "-c", 'ulimit -Sf unlimited; exec "$@"', "-", *stream(500), command="bash"))
        self.assertEqual(err, f"anyverbs: --capture: {FILE} ends early: File too large\n")
        self.assertEqual(len(self.read()), 1000 * 1024 // 4124)

    def test_a_fifo_shows_packets_while_the_program_runs(self):
        os.mkfifo(self.folder / "fifo")
        run = self.start("run", "--capture", "fifo", "--", "sh", "-c", '"$@" && cat', "-",
                         *stream(1))
        self.assertIn("waiting for a reader of fifo", run.stderr.readline())
        with open(self.folder / "fifo", "rb") as reader:
            data = reader.read(4000)
            self.assertIsNone(run.poll())
            self.finish(run)
            self.assertEqual(len(packets.read(data + reader.read())), 1)

    def test_a_reader_may_leave(self):
        with self.open_fifo():
            run = self.start("run", "--capture", "fifo", "--", "sh", "-c", 'echo; read x; "$@"',
                             "-", *stream(50))
            run.stdout.readline()
        out, err = self.finish(run)
        self.assertIn("sent 50 ", out)
        self.assertEqual(err, "anyverbs: --capture: fifo ends early: its reader has left\n")

    def test_a_reader_that_stalls_loses_whole_packets_and_holds_nothing_up(self):
        with self.open_fifo() as reader:
            run = self.start("run", "--capture", "fifo", "--", "sh", "-c", '"$@" && read x', "-",
                             *stream(10000))
            while "sent 10000 " not in (line := run.stdout.readline()):
                self.assertTrue(line)
            print(file=run.stdin, flush=True)
            kept = len(packets.read(reader.readall()))
        _, err = self.finish(run)
        self.assertEqual(err, f"anyverbs: --capture: fifo lacks {10000 - kept} packets: its reader "
                              "fell behind\n")

    def test_a_reader_that_never_reads_does_not_keep_the_run_from_ending(self):
        with self.open_fifo():
            _, err = self.finish(self.start("run", "--capture", "fifo", "--", *stream(100)))
        self.assertIn("its reader has stopped reading", err)


if __name__ == "__main__":
    unittest.main()
