# SPDX-License-Identifier: BSD-2-Clause
"""How to take one measurement from each program."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SECONDS = 120


class MeasurementError(Exception):
    pass


@contextlib.contextmanager
def started(command: list[str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def output_of(process: "subprocess.Popen[str]") -> str:
    try:
        output, _ = process.communicate(timeout=SECONDS)
    except subprocess.TimeoutExpired as timeout:
        raise MeasurementError(str(timeout)) from None
    if process.returncode:
        raise MeasurementError(f"{process.args!r} ended with {process.returncode}:\n{output}")
    return output


def is_listening(port: int) -> bool:
    tables = "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
    return bool(re.search(rf":{port:04X} 0+:0000 0A ", tables))


def figure_in(output: str, pattern: str) -> float:
    figures = re.findall(pattern, output, re.M)
    if not figures or float(figures[-1]) <= 0:
        raise MeasurementError(f"no figure in:\n{output}")
    return float(figures[-1])


@dataclass(frozen=True)
class Machine:
    """Where the programs are, and the two CPUs that they run on."""

    build: Path
    ucx: Path
    cpus: tuple[int, int]

    def _on_shm0(self) -> list[str]:
        return [str(self.build / "bin/anyverbs"), "run", "--fabric", f"bench-{os.getpid()}", "--"]

    def _client_output(self, command: list[str], client_options: list[str]) -> str:
        """Runs a server and its client, which meet on a TCP port."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [*command, "-p", str(port)]
        with started(["taskset", "-c", str(self.cpus[1]), *command]) as server:
            deadline = time.monotonic() + SECONDS
            while not is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise MeasurementError(f"the server did not listen:\n{output_of(server)}")
                time.sleep(0.01)
            client_command = [*command, *client_options, "127.0.0.1"]
            with started(["taskset", "-c", str(self.cpus[0]), *client_command]) as client:
                output = output_of(client)
            output_of(server)
        return output

    def perftest(self, command: str, output: str) -> float:
        """output is latency (mean, in us), bandwidth (in MiB/s) or message_rate (in M/s)."""
        argv = [*self._on_shm0(), *command.split(), "-d", "shm0", "-F", f"--output={output}"]
        return figure_in(self._client_output(argv, []), r"^ *(\d+\.\d+) *$")

    def ucx_perftest(self, options: str, column: int) -> float:
        """Over the whole run, column 3 is the mean latency in us, and 7 the messages a second."""
        argv = ["env", "UCX_TLS=sm", str(self.ucx / "bin/ucx_perftest")]
        output = self._client_output(argv, [*options.split(), "-f", "-v"])
        return figure_in(output, rf"^ *(?:[\d.]+,){{{column}}}([\d.]+)")

    def python(self, style: str, *run_options: str) -> float:
        """A post and poll, on our pyverbs or, with --system-python, on the distribution's."""
        argv = ["taskset", "-c", str(self.cpus[0]), *self._on_shm0()[:-1], *run_options, "--",
                "/usr/bin/python3", "-B", str(Path(__file__).with_name("post_poll.py")), style]
        with started(argv) as process:
            return figure_in(output_of(process), r"^(\d+\.\d+) ns$")

    def program(self, command: str, on_shm0: bool = True) -> float:
        """One of this folder's programs, which fork and pin themselves."""
        name, *arguments = command.split()
        argv = ["taskset", "-c", "{},{}".format(*self.cpus), *(self._on_shm0() if on_shm0 else []),
                str(self.build / "tests/bench" / name), *arguments]
        with started(argv) as process:
            return figure_in(output_of(process), r"^(\d+\.\d+) \S+$")
