# SPDX-License-Identifier: BSD-2-Clause
"""The four libraries have rdma-core's sonames, symbols and symbol versions."""
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import elf

OURS = Path(os.environ["LIB_DIR"])
REFERENCE = Path(os.environ["REFERENCE"], "lib")

# Each side's interface to its own providers.
PROVIDER_INTERFACE = re.compile(r"IBVERBS_PRIVATE_|ANYVERBS_")


def is_from_before_2007(symbol):
    """These take the struct layouts of libibverbs 1.0, or register a driver of that time."""
    return bool(re.fullmatch(r"\w+@IBVERBS_1\.0|ibv_register_driver@IBVERBS_1\.1", symbol))


def interface(library):
    facts = {f"soname {elf.soname(library)}"}
    facts |= {f"version {node}" for node in elf.version_nodes(library)}
    facts |= {symbol for symbol in elf.symbols(library) if not is_from_before_2007(symbol)}
    return {fact for fact in facts if not PROVIDER_INTERFACE.search(fact)}


def differences(our_library, reference_library):
    ours, reference = interface(our_library), interface(reference_library)
    return ([f"missing {fact}" for fact in sorted(reference - ours)] +
            [f"extra {fact}" for fact in sorted(ours - reference)])


class Symbols(unittest.TestCase):
    maxDiff = None

    def test_libraries_match_the_reference(self):
        for name in elf.LIBRARIES:
            with self.subTest(name):
                ours, reference = OURS / f"{name}.so.1", REFERENCE / f"{name}.so.1"
                print(f"{name}: {len(interface(reference))} facts")
                self.assertEqual(differences(ours, reference), [])

    def test_the_private_symbol_that_programs_import_is_exported(self):
        symbols = {name.replace("@@", "@") for name in elf.symbols(OURS / "libibverbs.so.1")}
        self.assertIn("ibv_query_gid_type@IBVERBS_PRIVATE_34", symbols)
        self.assertIn("ibv_query_gid_type@IBVERBS_PRIVATE_65", symbols)

    def build(self, soname, script):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "map").write_text(script)
        subprocess.run([os.environ["CC"], "-shared", "-xc", "-", "-o", "library",
                        f"-Wl,-soname,{soname},--version-script=map"],
                       input="void a(void) {} void b(void) {}", text=True, cwd=folder, check=True)
        return folder / "library"

    def test_each_kind_of_difference_is_found(self):
        script = "V1 { global: a; local: *; }; V2 { } V1;"
        with tempfile.TemporaryDirectory() as self.folder:
            reference = self.build("libx.so.1", script)
            for soname, our_script, expected in [
                ("libx.so.1", script, []),
                ("libx.so.2", script, ["missing soname libx.so.1", "extra soname libx.so.2"]),
                ("libx.so.1", "V1 { global: a; local: *; };", ["missing version V2"]),
                ("libx.so.1", script.replace("a;", "b;"), ["missing a@@V1", "extra b@@V1"]),
                ("libx.so.1", "V1 { local: *; }; V2 { a; } V1;", ["missing a@@V1", "extra a@@V2"]),
            ]:
                self.assertEqual(differences(self.build(soname, our_script), reference), expected)


if __name__ == "__main__":
    unittest.main()
