#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Runs other releases' programs on our libraries, and the bridge over those releases."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from harness import TARGETS, Failure, Result, free_port

SOURCE = Path(__file__).resolve().parents[2]
# Debian 12 has 44, and conda-forge has none of the others since then.
CONDA = ["53.0", "54.0", "55.0", "56.0", "57.0", "59.0", "60.0", "61.0", "63.0", "63.1", "64.0",
         "65"]
DEBIAN = ["trixie", "forky"]
PERFTEST = {
    "shm0": ["ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_lat"],
    "mlx5_0": ["ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_lat"],
    "efa_0": ["ib_send_bw -c SRD -Q 1 -x 0", "ib_read_bw -c SRD -Q 1 -x 0"],
}
MESSAGES = 100
SECONDS = 60


def fetch(script: str, *arguments: str) -> Path:
    return Path(subprocess.check_output([SOURCE / "scripts" / script, *arguments],
                                        text=True).strip())


def program_of(release: str, name: str) -> list[str]:
    """A later Debian's program needs that release's loader and libc."""
    if release in CONDA:
        return [str(fetch("conda-prefix", f"rdma-core={release}") / "bin" / name)]
    if release not in DEBIAN:
        return [name]
    root = fetch("debian-prefix", release, "perftest", "ibverbs-utils")
    loader = next(root.glob("usr/lib/*-linux-*/ld-linux*"))
    return [str(loader), "--library-path", str(loader.parent), str(root / "usr/bin" / name)]


def start(build: Path, device: str, command: list[str],
          **settings: str) -> "subprocess.Popen[str]":
    run = [str(build / "bin/anyverbs"), "run", *TARGETS[device].run_options, "--stats",
           "--fabric", f"releases-{os.getpid()}", "--"]
    return subprocess.Popen([*run, *command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, env={**os.environ, **settings})


def finish(process: "subprocess.Popen[str]", pattern: str) -> "re.Match[str]":
    try:
        output = process.communicate(timeout=SECONDS)[0]
    finally:
        process.kill()
    if process.returncode or not (found := re.search(pattern, output, re.M)):
        raise Failure(f"status {process.returncode}, or nothing like {pattern!r} in:\n{output}")
    return found


def devinfo(build: Path, release: str) -> int:
    command = [*program_of(release, "ibv_devinfo"), "-v"]
    finish(start(build, "shm0", command), r"hca_id:\s+shm0(?s:.*)GID\[")
    if release not in DEBIAN:  # whose libibverbs finds its plugins only once it is installed
        finish(start(build, "mlx5_0", command, ANYVERBS_BRIDGE="mlx5"),
               r"hca_id:\s+mlx5_0(?s:.*)GID\[")
    return 0


def vendor_libraries(build: Path, release: str) -> int:
    """Preloading them all, with every symbol bound, is as good as linking them."""
    folder = fetch("conda-prefix", f"rdma-core={release}") / "lib"
    paths = [folder / f"lib{name}.so.1" for name in ("hns", "mana", "mlx4", "ionic")]
    preload = ":".join(str(path) for path in paths if path.exists())
    if not preload:
        raise Failure(f"{folder} has no vendor library")
    for device in PERFTEST:
        finish(start(build, device, program_of(release, "ibv_devices"), LD_PRELOAD=preload,
                     LD_BIND_NOW="1"), rf"^ +{device}\s")
    return 0


def is_listening(port: int) -> bool:
    tables = "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
    return bool(re.search(rf":{port:04X} 0+:0000 0A ", tables))


def perftest(build: Path, release: str, device: str, line: str) -> int:
    name, *options = line.split()
    port = free_port()
    command = [*program_of(release, name), "-d", device, "-p", str(port), "-F", "-n", str(MESSAGES),
               *options, *(["-s", "4096"] if name.endswith("bw") else [])]
    stats = rf"anyverbs: {device}: (\d+) messages"
    with start(build, device, command) as server:
        try:
            deadline = time.monotonic() + SECONDS
            while server.poll() is None and not is_listening(port) and time.monotonic() < deadline:
                time.sleep(0.02)
            moved = int(finish(start(build, device, [*command, "127.0.0.1"]), stats)[1])
            finish(server, stats)
        finally:
            server.kill()
    if moved < MESSAGES:
        raise Failure(f"{moved} messages moved, under {MESSAGES}")
    return moved


def open_mpi_on_efa(build: Path, *arguments: str, **settings: str) -> int:
    """Open MPI 5 and libfabric 2 keep their memory hooks, which send mmap() past the preload."""
    prefix, ranks = fetch("conda-prefix", "openmpi=5"), 4
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "mpi_check")
        subprocess.check_call([prefix / "bin/mpicc", SOURCE / "tests/interop/mpi_check.c", "-o",
                               program], env={**os.environ, "OMPI_CC": "cc"})
        command = [str(prefix / "bin/mpirun"), "--allow-run-as-root", "--oversubscribe", "-n",
                   str(ranks), "--mca", "pml", "cm", "--mca", "mtl", "ofi", "--mca",
                   "mtl_ofi_provider_include", "efa", str(program), *arguments]
        # Local ranks would bypass the device through libfabric's own shm provider.
        run = start(build, "efa_0", command, FI_EFA_ENABLE_SHM_TRANSFER="0", **settings)
        moved = int(finish(run, rf"^mpi_check: ok, {ranks} ranks$(?s:.*)"
                                r"anyverbs: efa_0: (\d+) messages")[1])
    if moved < 50 * ranks:
        raise Failure(f"{moved} messages moved, under {50 * ranks}")
    return moved


def in_guest(build: Path, *parts: str) -> int:
    reference = fetch("conda-prefix", "rdma-core=65")
    if subprocess.call([SOURCE / "scripts/vm/run", "--bare", "--timeout", "900", "--", "env",
                        f"REFERENCE={reference}", SOURCE / "tests/kernel/job", *parts], cwd=build):
        raise Failure("the guest's output is above")
    return 0


def rows(build: Path) -> Iterator[tuple[str, Callable[[], int]]]:
    for release in "system", *CONDA, *DEBIAN:
        yield f"ibv_devinfo-{release}", partial(devinfo, build, release)
    for release in CONDA:
        yield f"vendor-libraries-{release}", partial(vendor_libraries, build, release)
    for device, lines in PERFTEST.items():
        for line in lines:
            yield (f"{line.split()[0]}-trixie-{device}",
                   partial(perftest, build, "trixie", device, line))
    # UCX's hooks hide a shrinking heap from Open MPI's, on any device; see docs/middleware.md.
    yield "open-mpi-5-efa_0", partial(open_mpi_on_efa, build, "--no-heap")
    yield "open-mpi-5-heap-efa_0", partial(open_mpi_on_efa, build, UCX_MEM_EVENTS="no")
    yield "bridge-65-rxe0", partial(in_guest, build, "reference:conformance", "reference:cm")
    yield "no-bridge-65-rxe0", partial(in_guest, build, "conformance-on-reference")


def report(name: str, run: Callable[[], int]) -> Result:
    try:
        result, reason = Result(name, "passed", run()), ""
    except (Failure, subprocess.SubprocessError) as failure:
        result, reason = Result(name, "failed", 0), f": {failure}"
    print(f"{result.outcome:7} {name}{reason}", flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--record", type=Path, help="write the results to this file, as JSON")
    parser.add_argument("rows", nargs="*", default=["*"], help="names, with wildcards")
    args = parser.parse_args()

    results = [report(name, run) for name, run in rows(args.build.resolve())
               if any(fnmatchcase(name, pattern) for pattern in args.rows)]
    if not results:
        parser.error(f"no row matches {' '.join(args.rows)}")
    if args.record:
        args.record.write_text(json.dumps(results))
    return any(result.outcome == "failed" for result in results)


if __name__ == "__main__":
    sys.exit(main())
