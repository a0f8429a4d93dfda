# SPDX-License-Identifier: BSD-2-Clause
"""For one workload, our provider tells the device what rdma-core 65's does.

The same binary runs on both under --trace. Every command, queue entry and doorbell, and all that
the workload prints, must be equal and in the same order, but for DIFFERENCES.
"""
import difflib
import functools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(os.environ["SOURCE_DIR"])
COMMAND = Path(os.environ["ANYVERBS"])
LIBRARIES = Path(os.environ["LIB_DIR"])
REFERENCE = Path(os.environ["REFERENCE"])
ID_WIDTHS = (16, 64)


class Difference(NamedTuple):
    """In both traces, pattern is replaced. One that hides nothing fails the test."""
    pattern: str
    replacement: str
    reason: str
    id_widths: tuple = ID_WIDTHS


DIFFERENCES = [
    Difference(r"^(rqe .*) id=\w+", r"\1",
               "A 16-bit id is the library's choice; the wr_id that it stands for is compared."),
    Difference(r"^(wqe .*) id=\w{1,6} ", r"\1 ", "So it is in a send queue.", id_widths=(16,)),
    Difference(r"^ioctl invoke_write command=0x1 -> ENOSPC\n", "",
               "rdma-core probes for the ioctl interface, which every kernel that we support has."),
    Difference(r"^(ioctl create_qp .* event_fd=fd)\?", r"\1",
               "We let the kernel ignore the event descriptor, which is its default anyway."),
    Difference(r"^(ioctl object0x7.method0x1000 .*\n)doorbell cq.* events=0\n", r"\1",
               "We give entries back to the device even if ibv_next_poll() ran the CQ empty."),
]

# Each leaves the data intact, so that only the comparison can find it: file, right, wrong, line.
FAULTS = [
    ("builder.c", "? EFA_WQE_HINT_BURST", "? 0", "+wqe"),
    ("send.c", "sq->max_batch)", "sq->max_batch - 1)", "+doorbell"),
    ("receive.c", "UINT16_MAX", "INT16_MAX", "+rqe"),
    ("cq.c", "if (cq->has_sgid)", "if (false)", "+ioctl"),
]


@functools.cache
def trace(id_bits, libraries, command=COMMAND):
    environment = dict(os.environ, ANYVERBS_EFA_ID_BITS=str(id_bits), ANYVERBS_LOG="off")
    options = ["--device", "efa", "--fabric", f"efa-comparison-{os.getpid()}"]
    if libraries.is_relative_to(REFERENCE):
        environment["LD_LIBRARY_PATH"] = str(libraries)
        options.append("--system-libs")
    with tempfile.NamedTemporaryFile("r") as file:
        provider, *printed = subprocess.run(
            [command, "run", *options, "--trace", file.name, "--", os.environ["WORKLOAD"]],
            env=environment, check=True, text=True, stdout=subprocess.PIPE,
            timeout=100).stdout.splitlines()
        traced = [line.removeprefix("p1 ") for line in file.read().splitlines()]
    assert Path(provider).parent.samefile(libraries), f"the workload ran on {provider}"
    # Completions are the device's word, not the provider's, and their place depends on timing.
    return [line for line in traced if not line.startswith("cqe ")] + printed


def without(differences, id_bits, lines):
    text = "\n".join(lines)
    for difference in differences:
        if id_bits in difference.id_widths:
            text = re.sub(difference.pattern, difference.replacement, text, flags=re.MULTILINE)
    return text.splitlines()


def both(id_bits, ours=None, differences=DIFFERENCES):
    return [without(differences, id_bits, lines)
            for lines in (trace(id_bits, REFERENCE / "lib"), ours or trace(id_bits, LIBRARIES))]


def compare(id_bits, ours=None):
    return list(difflib.unified_diff(*both(id_bits, ours), "rdma-core", "anyverbs", lineterm=""))


def trace_with_fault(name, right, wrong):
    """Runs a copy of the build whose libefa has one file changed."""
    text = (SOURCE / "providers/efa" / name).read_text()
    assert text.count(right) == 1, f"{name} no longer has {right}"
    objects = [path for path in os.environ["OBJECTS"].split(":") if Path(path).name != f"{name}.o"]
    with tempfile.TemporaryDirectory() as folder:
        command = Path(folder, "bin", COMMAND.name)
        libraries = (command.parent / os.path.relpath(LIBRARIES, COMMAND.parent)).resolve()
        shutil.copytree(COMMAND.parent, command.parent)
        shutil.copytree(LIBRARIES, libraries, symlinks=True)
        subprocess.run([os.environ["CC"], "-shared", "-fPIC", "-O1", "-D_GNU_SOURCE", f"-I{SOURCE}",
                        f"-I{SOURCE}/include", *objects, "-xc", "-", "-xnone",
                        libraries / "libibverbs.so", libraries / "libanyverbs.so",
                        "-Wl,-soname,libefa.so.1",
                        f"-Wl,--version-script={SOURCE}/providers/efa/libefa.map",
                        "-o", (libraries / "libefa.so.1").resolve()],
                       input=text.replace(right, wrong), text=True, check=True)
        return trace(64, libraries, command)


class Comparison(unittest.TestCase):
    def test_traces_are_equal(self):
        for id_bits in ID_WIDTHS:
            with self.subTest(id_bits=id_bits):
                lines, difference = both(id_bits)[1], compare(id_bits)
                print(f"{id_bits}-bit ids:", ", ".join(
                    f"{sum(line.startswith(kind) for line in lines)} {kind}"
                    for kind in ("ioctl", "invoke", "wqe", "rqe", "doorbell", "completion")))
                self.assertFalse(bool(difference), "\n" + "\n".join(difference[:200]))

    def test_every_listed_difference_exists(self):
        for difference in DIFFERENCES:
            with self.subTest(difference.reason):
                others = [other for other in DIFFERENCES if other != difference]
                reference, ours = both(difference.id_widths[0], differences=others)
                self.assertTrue(reference != ours)

    def test_workload_covers_the_formats(self):
        # The first control byte: send, read and write, with an immediate (1x) or inline (2x) too.
        kinds = [f"^wqe .* ctrl={kind}," for kind in "80 90 a0 b0 81 82 92 a2 b2".split()]
        wanted = kinds + [
            r"^sq of \d+ x 64 bytes", r"^sq of \d+ x 128 bytes", r"^wqe .* inline=\w{160}",
            r"^wqe .* slot=0 .*,1d,", r"^wqe .*,01 ", r"^rqe .* ctrl=40", r"^rqe .* ctrl=80",
            r"^doorbell cq.* events=3 arm", r"^ioctl .*=dmabuf",
        ]
        for id_bits, width in (16, r"^wqe .* id=\w{1,6} "), (64, r"^wqe .* id=0x11223344\w{8} "):
            text = "\n".join(trace(id_bits, LIBRARIES))
            for pattern in *wanted, width:
                self.assertTrue(re.search(pattern, text, re.MULTILINE), f"no line has {pattern}")

    def test_faulty_providers_are_found(self):
        for name, right, wrong, sign in FAULTS:
            with self.subTest(name):
                difference = compare(64, trace_with_fault(name, right, wrong))
                self.assertTrue(any(line.startswith(sign) for line in difference))


if __name__ == "__main__":
    unittest.main()
