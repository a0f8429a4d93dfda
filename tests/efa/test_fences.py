# SPDX-License-Identifier: BSD-2-Clause
"""test_fences.py TARGET: the provider compiles for TARGET, with the fences that a device needs.

A model cannot show a missing fence, so this reads the machine code. Debug information tells which
inline function of common/barrier.h each instruction came from, and which function it lies in.
"""
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ["SOURCE_DIR"])
TARGET = sys.argv.pop(1)
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-O2", "-g", "-fPIC", "-Wall", "-Werror"]

# What Linux uses for each purpose, in arch/*/include/asm/barrier.h.
INSTRUCTIONS = {
    "x86_64-linux-gnu": {"wmb": "sfence", "rmb": "lfence", "dma_wmb": None, "dma_rmb": None},
    "aarch64-linux-gnu": {"wmb": "dsb st", "rmb": "dsb ld",
                          "dma_wmb": "dmb oshst", "dma_rmb": "dmb oshld"},
}[TARGET]

# The fences and the stores to the device in each function. COPY writes the send ring.
IN_THIS_ORDER = {
    ("send.c", "efa_sq_submit"): ["wmb", "COPY", "wmb", "DOORBELL"],
    ("receive.c", "efa_post_recv"): ["dma_wmb", "DOORBELL"],
    ("poll.c", "efa_cq_arm"): ["dma_rmb", "DOORBELL"],
    ("poll.c", "end_poll"): ["dma_rmb", "DOORBELL"],
}
# After the phase is tested: one for the kernel's ring, one for the caller's memory.
IN_ANY_ORDER = {("poll.c", "next_poll"): ["dma_rmb", "rmb"]}

FENCE = re.compile(r"[slm]fence|d[ms]b \w+")
STORE = re.compile(r"mov\w* [^,]+,[^,]*\(.*|st[urp]+ .*")
DEVICE_STORES = {"mmio_copy_lines": "COPY", "mmio_write_le32": "DOORBELL"}


def run(tool, *arguments):
    return subprocess.run([f"{TARGET}-{tool}", *arguments], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def compile_file(root, name, output, *more):
    run("gcc", *FLAGS, *more, f"-I{root}", f"-I{SOURCE}", f"-I{SOURCE}/include", "-c",
        str(root / "providers/efa" / name), "-o", output)


def events(root, name, function):
    """In source order, which these options make the order of the code too."""
    with tempfile.NamedTemporaryFile() as output:
        compile_file(root, name, output.name, "-fno-reorder-blocks", "-fno-partial-inlining",
                     "-finline-limit=10000")
        listing = run("objdump", "--line-numbers", "--no-show-raw-insn",
                      f"--disassemble={function}", output.name)
    found, origin = [], None
    for line in listing.splitlines():
        if match := re.fullmatch(r"(\w+)\(\):", line):
            origin = match[1]
        elif match := re.fullmatch(r"\s+[0-9a-f]+:\s+(.*)", line):
            instruction = " ".join(match[1].split())
            if FENCE.fullmatch(instruction):
                found.append(instruction)
            elif origin in DEVICE_STORES and STORE.fullmatch(instruction):
                if found[-1:] != ["COPY"] or origin != "mmio_copy_lines":
                    found.append(DEVICE_STORES[origin])
    return found


def spelled(steps):
    return [text for step in steps if (text := INSTRUCTIONS.get(step, step))]


class Fences(unittest.TestCase):
    def test_every_file_compiles(self):
        names = sorted(path.name for path in (SOURCE / "providers/efa").glob("*.c"))
        self.assertIn("send.c", names)
        with tempfile.NamedTemporaryFile() as output:
            for name in names:
                compile_file(SOURCE, name, output.name)

    def test_stores_to_the_device_are_fenced(self):
        for place, steps in IN_THIS_ORDER.items():
            with self.subTest(place):
                self.assertEqual(events(SOURCE, *place), spelled(steps))

    def test_completions_are_read_behind_a_fence(self):
        for place, steps in IN_ANY_ORDER.items():
            with self.subTest(place):
                self.assertEqual(set(events(SOURCE, *place)), set(spelled(steps)))

    def test_a_missing_or_late_flush_is_found(self):
        place = ("send.c", "efa_sq_submit")
        flush = "barrier_flush_wc_writes();"
        text = (SOURCE / "providers/efa/send.c").read_text()
        late = re.sub(f"({re.escape(flush)})(.*?;)", r"\2\1", text, flags=re.DOTALL)
        for faulty in text.replace(flush, ""), late:
            with tempfile.TemporaryDirectory() as folder:
                shutil.copytree(SOURCE / "providers/efa", Path(folder, "providers/efa"))
                Path(folder, "providers/efa/send.c").write_text(faulty)
                self.assertNotEqual(events(Path(folder), *place), spelled(IN_THIS_ORDER[place]))


if __name__ == "__main__":
    if not shutil.which(f"{TARGET}-gcc"):
        print(f"skipped: there is no {TARGET}-gcc")
        sys.exit(77)
    unittest.main()
