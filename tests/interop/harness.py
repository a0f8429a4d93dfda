# SPDX-License-Identifier: BSD-2-Clause
"""Runs outside programs on a device, and proves which libraries and which device they used."""

import contextlib
import enum
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Optional

NOBODY = 65534
SKIP_STATUS = 77
FABRIC = f"interop-{os.getpid()}"
PRIVATE_ADDRESS = "192.0.2.1"  # of rdma0, under `isolate` and in a guest


class Failure(Exception):
    """The program or its evidence was wrong."""


class Skip(Exception):
    """Something that the test needs is absent."""


class Result(NamedTuple):
    row: str
    outcome: str  # passed, failed or skipped
    traffic: int


class Stack(enum.Enum):
    """Whose libraries a program runs on."""

    OURS = "ours"
    SYSTEM = "system"
    REFERENCE = "reference"


@dataclass(frozen=True)
class Target:
    """A device, and how a program reaches it."""

    device: str
    run_options: tuple[str, ...]
    host: str = "127.0.0.1"
    gid_index: Optional[int] = None
    in_kernel: bool = False
    ucx_settings: str = ""
    rxm_settings: str = ""
    enter: tuple[str, ...] = ()  # a command that enters the device's host, and gives up root

    def packets_sent(self) -> int:
        """The kernel's own count, for one of its devices."""
        counter = Path("/sys/class/infiniband", self.device, "ports/1/hw_counters/sent_pkts")
        if not counter.exists():
            raise Skip(f"there is no {self.device}; run this in ./dev vm --bare")
        return int(counter.read_text())


TARGETS = {
    "shm0": Target("shm0", ("--device", "shm")),
    "shm0-ethernet": Target("shm0", ("--device", "shm", "--link", "ethernet"), gid_index=0),
    "efa_0": Target("efa_0", ("--device", "efa"), gid_index=0),
    "mlx5_0": Target("mlx5_0", ("--device", "mlx5")),
    "mlx5_0-ethernet": Target("mlx5_0", ("--device", "mlx5", "--link", "ethernet"), gid_index=0),
    # docs/middleware.md explains the settings, which rdma-core needs on Soft-RoCE too.
    "rxe0": Target("rxe0", ("--device", "kernel"), PRIVATE_ADDRESS, gid_index=1, in_kernel=True,
                   ucx_settings="UCX_UD_VERBS_ETH_DGID_CHECK=n",
                   rxm_settings="FI_UNIVERSE_SIZE=16"),
}


def unprivileged() -> dict[str, Any]:
    """Popen's arguments that give up root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Workspace:
    """A build tree that a user without privileges can read, and a folder that it can write."""

    build: Path
    scratch: Path
    reference: Optional[Path]

    @property
    def helpers(self) -> Path:
        return self.build / "tests/interop/helpers"

    @property
    def libraries(self) -> Path:
        return next(self.build.glob("lib*/**/librdmacm.so.1")).parent

    def owner_of(self, library: Path) -> Stack:
        library = library.resolve()
        if library.is_relative_to(self.build):
            return Stack.OURS
        if self.reference and library.is_relative_to(self.reference):
            return Stack.REFERENCE
        return Stack.SYSTEM


@contextlib.contextmanager
def open_workspace(build: Path, reference: Optional[Path] = None) -> Iterator[Workspace]:
    build = build.resolve()
    with tempfile.TemporaryDirectory(prefix="anyverbs-interop-") as name:
        scratch = Path(name).resolve()
        if unprivileged():
            os.chown(scratch, NOBODY, NOBODY)
        if subprocess.call(["/bin/sh", "-c", 'test -x "$0"', build], **unprivileged()):
            # Root's home, say. The build tree runs from anywhere, so take a copy.
            parts = [build / "bin", build / "tests/interop/helpers", build / "lib", build / "lib64"]
            for part in filter(Path.is_dir, parts):
                shutil.copytree(part, scratch / "build" / part.relative_to(build), symlinks=True)
            build = scratch / "build"
            subprocess.check_call(["chmod", "-R", "a+rX", build])
        yield Workspace(build, scratch, reference.resolve() if reference else None)


class Program(contextlib.AbstractContextManager["Program"]):
    """One running end of a test. Leaving its context ends it."""

    def __init__(self, workspace: Workspace, target: Target, stack: Stack,
                 command: Sequence[str], run_options: Sequence[str] = (),
                 held: bool = False, settings: Optional[Mapping[str, str]] = None,
                 stdin: int = subprocess.DEVNULL, keeps_root: bool = False) -> None:
        for program in command[0], *(word for word in command if word.startswith(
                str(workspace.helpers))):
            if not shutil.which(program):
                raise Skip(f"{program} is not installed")
        self.name = " ".join(command)
        self._workspace, self._stack = workspace, stack
        self._log, self._report, self._hold = (self._new_file() for _ in range(3))

        # The witness goes in last, so that it stands before whatever `anyverbs run` preloads.
        argv = ["/bin/sh", "-c", 'export LD_PRELOAD="$0 $LD_PRELOAD"; exec "$@"',
                str(workspace.helpers / "witness.so"), *command]
        environment = {**os.environ, "HOME": str(workspace.scratch),
                       "TMPDIR": str(workspace.scratch), "WITNESS_REPORT": str(self._report),
                       **(settings or {})}
        if held:
            environment["WITNESS_HOLD"] = str(self._hold)
        user = unprivileged()
        if stack is Stack.OURS or not target.in_kernel:
            fabric = ["--fabric", FABRIC, "--stats"]
            if stack is not Stack.OURS:
                fabric.append("--system-libs")
            if "INTEROP_CHECK" in os.environ:
                fabric.append("--check")
            argv = [str(workspace.build / "bin/anyverbs"), "run", *target.run_options,
                    *([] if target.in_kernel else fabric), *run_options, "--", *argv]
        if stack is Stack.REFERENCE:
            environment["LD_LIBRARY_PATH"] = f"{workspace.reference}/lib"
        if stack is Stack.REFERENCE or keeps_root:
            user = {}  # the reference may lie in root's home, and a fabric is one user's
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [*target.enter, *argv], stdin=stdin, stdout=log, stderr=log, cwd=workspace.scratch,
                env=environment, start_new_session=True, **({} if target.enter else user))

    def __exit__(self, *exception: object) -> None:
        self.stop()
        if not exception[0] and (finding := re.search(r"anyverbs: \[check-.*", self.output)):
            raise Failure(f"{self.name} had a finding: {finding[0]}")

    def _new_file(self) -> Path:
        descriptor, name = tempfile.mkstemp(dir=self._workspace.scratch)
        os.fchmod(descriptor, 0o666)
        os.close(descriptor)
        return Path(name)

    def _witnessed(self, kind: str) -> list[str]:
        return re.findall(rf"^{kind} (.*)\n", self._report.read_text(), re.MULTILINE)

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_until_ready(self, seconds: float, times: int = 1) -> None:
        """Waits until the program listens for its peer or has joined its group."""
        deadline = time.monotonic() + seconds
        while len(self._witnessed("ready")) < times:
            if self._process.poll() is not None:
                raise Failure(f"{self.name} ended before it listened")
            if time.monotonic() > deadline:
                raise Failure(f"{self.name} did not listen within {seconds} s")
            time.sleep(0.02)

    def wait_for_success(self, seconds: float) -> None:
        self._hold.unlink(missing_ok=True)
        try:
            status = self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise Failure(f"{self.name} did not end within {seconds} s") from None
        if status:
            raise Failure(f"{self.name} ended with status {status}")

    def stop(self) -> None:
        if self._process.poll() is not None:
            return
        self._process.terminate()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def check_libraries(self) -> None:
        libraries = self._witnessed("library")
        if not any("libibverbs" in path for path in libraries):
            raise Failure(f"{self.name} loaded no libibverbs")
        for path in libraries:
            if self._workspace.owner_of(Path(path)) is not self._stack:
                raise Failure(f"{self.name} loaded {path}, which is not {self._stack.value}")

    def check_messages(self, device: str, least: int) -> int:
        stats = re.search(rf"anyverbs: {device}: (\d+) messages, \d+ bytes$", self.output, re.M)
        if not stats:
            raise Failure(f"{self.name} left no --stats line for {device}")
        if int(stats[1]) < least:
            raise Failure(f"{self.name} moved {stats[1]} messages on {device}, under {least}")
        return int(stats[1])

    def check_connections(self, device: str, least: int) -> int:
        stats = re.search(rf"anyverbs: {device}: (\d+) rdma_cm connections$", self.output, re.M)
        if (made := int(stats[1]) if stats else 0) < least:
            raise Failure(f"{self.name} made {made} connections on {device}, under {least}")
        return made
