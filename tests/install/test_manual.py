# SPDX-License-Identifier: BSD-2-Clause
"""Every call that works is on one man page, and man(1) finds it by its name."""
import os
import re
import unittest
from pathlib import Path

import elf
import manual
from shell import SOURCE, run, skip

MAN = Path(os.environ["BUILD_DIR"], "share/man")
DESCRIBED = [call for page in manual.HERE.glob("*.md") for call in manual.described_calls(page)]
# Headers' helpers, and the provider interface, which anyverbs-provider(7) describes.
INTERNAL = re.compile(r"_|verbs_get_ctx$|vb_(?!explain$|forget$|last_diagnostic$)")


def public_calls():
    libraries = [Path(os.environ["LIB_DIR"], f"{name}.so.1") for name in elf.LIBRARIES]
    # rdma-core's private calls are for its vendors' libraries, but for one that its tools use.
    exported = {symbol.partition("@")[0] for file in libraries for symbol in elf.symbols(file)
                if "@IBVERBS_PRIVATE_" not in symbol or symbol.startswith("ibv_query_gid_type@")}
    listing = (SOURCE / "docs/compatibility.md").read_text().partition("update-unsupported-list")[2]
    unsupported = {name.lstrip("_") for name in re.findall(r"`(\w+)`", listing)}
    return {name for name in (exported | set(manual.declared_calls())) - unsupported
            if not INTERNAL.match(name) and not name.isupper()}


def man(*arguments):
    return run("man", "-M", MAN, *arguments, MANWIDTH="80", LC_ALL="C.UTF-8")


class Manual(unittest.TestCase):
    def test_each_call_is_described_once(self):
        self.assertEqual(sorted(public_calls() - set(DESCRIBED)), [], "add these to docs/man")
        self.assertEqual(sorted(set(DESCRIBED) - public_calls()), [], "these are gone or not built")
        self.assertEqual(len(DESCRIBED), len(set(DESCRIBED)))

    def test_man_finds_each_call(self):
        self.assertEqual(len(man("-w", *DESCRIBED).splitlines()), len(DESCRIBED))
        self.assertIn("int ibv_destroy_qp(struct ibv_qp *qp);", man("ibv_destroy_qp"))

    def test_pages_format_cleanly_and_can_be_indexed(self):
        for page in MAN.glob("*/*"):
            if not page.is_symlink():
                text = man("--warnings", "-l", page)
                self.assertNotRegex(text, r"troff:|```|\]\(|\|---", page)
                self.assertIn(f'"{page.stem} - ', run("lexgrog", page))

    def test_the_commands_page_has_every_option(self):
        page = man("1", "anyverbs")
        command = os.environ["COMMAND"]
        for name in re.findall(r"^  ([a-z]+) ", run(command, "--help"), re.M):
            self.assertIn(f"ANYVERBS {name.upper()}", page)
            for option in re.findall(r"^  (--[-a-z]+)", run(command, name, "--help"), re.M):
                self.assertIn(option, page)

    def test_names_in_the_text_are_in_the_headers(self):
        known = set(re.findall(r"\w+", "".join(
            file.read_text() for file in manual.INCLUDE.rglob("*.h")))) | public_calls()
        known |= {page.stem for page in manual.HERE.glob("*.md")}
        known |= {"rdma_ucm", "IBV_FORK_SAFE"}  # a kernel module, and an environment variable
        for page in manual.HERE.glob("*.md"):
            names = re.findall(r"`((?:ibv|rdma|efadv|mlx5dv)_\w*[^_\W])`", page.read_text(), re.I)
            self.assertEqual(set(names) - known, set(), page)


if __name__ == "__main__":
    if not MAN.exists():
        skip("the man pages were not built; they need lowdown")
    unittest.main()
