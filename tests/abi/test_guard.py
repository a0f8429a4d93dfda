# SPDX-License-Identifier: BSD-2-Clause
"""The ABI guard fails on each kind of break, and passes each kind of addition."""
import shutil
import tempfile
import unittest
from pathlib import Path

import guard

PROVIDER = "anyverbs/provider.h"
CONTEXT = "infiniband/verbs/context.h"
TABLE_END = "};\n\n/*\n * The plugin NAME.so"
POLL_SLOT = "\tint (*poll_cq)(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc);\n"
NEW_SLOT = "\tint (*new_slot)(void);\n"


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)


class Headers(Case):
    def report(self, *edits):
        """The committed baseline, against the headers with those (file, old, new) edits."""
        include = shutil.copytree(guard.INCLUDE, self.folder / "include")
        for name, old, new in edits:
            text = (include / name).read_text()
            self.assertIn(old, text)
            (include / name).write_text(text.replace(old, new, 1))
        corpus = guard.describe(guard.headers_library(include, self.folder), layouts=True)
        return guard.breaks(guard.BASELINE / "headers.abi", corpus, self.folder)

    def test_additions_pass(self):
        self.assertEqual("", self.report(
            (PROVIDER, TABLE_END, NEW_SLOT + TABLE_END),
            (PROVIDER, "struct vb_pd {", "struct vb_new { int a; };\nstruct vb_pd {"),
            (CONTEXT, "struct verbs_context {\n", "struct verbs_context {\n" + NEW_SLOT),
            ("infiniband/verbs/wc.h", "enum ibv_wc_status {",
             "enum ibv_wc_status { IBV_WC_NEW = 99, IBV_WC_BEFORE_ZERO = -1,")))

    def test_a_slot_in_the_middle_fails(self):
        self.assertIn("vb_provider_ops", self.report((PROVIDER, POLL_SLOT, NEW_SLOT + POLL_SLOT)))

    def test_a_changed_slot_fails_even_beside_a_new_one(self):
        self.assertIn("poll_cq", self.report(
            (PROVIDER, TABLE_END, NEW_SLOT + TABLE_END),
            (PROVIDER, POLL_SLOT, POLL_SLOT.replace("int num", "long num"))))

    def test_a_larger_object_fails(self):
        self.assertIn("vb_qp", self.report((PROVIDER, "ROOM(512,", "ROOM(520,")))

    def test_a_renumbered_constant_fails(self):
        self.assertIn("IBV_WC_SUCCESS", self.report(
            ("infiniband/verbs/wc.h", "enum ibv_wc_status {", "enum ibv_wc_status { IBV_WC_NEW,")))


class Libraries(Case):
    OLD = "struct a; int one(struct a *a, int n) { return n; } int two(void) { return 2; }"

    def describe(self, source, version="V1"):
        (self.folder / "map").write_text(f"{version} {{ global: *; }};")
        library = guard.compile_library(source, self.folder / "lib.so",
                                        f"-Wl,--version-script={self.folder}/map")
        return guard.describe(library, layouts=False)

    def report(self, *new):
        guard.write(self.describe(self.OLD), self.folder / "old.abi")
        return guard.breaks(self.folder / "old.abi", self.describe(*new), self.folder)

    def test_a_new_call_passes(self):
        self.assertEqual("", self.report(self.OLD + "void three(void) {}"))

    def test_building_an_unsupported_call_passes(self):
        stubs = self.describe(self.OLD)
        stubs.find("abi-instr").clear()
        guard.write(stubs, self.folder / "old.abi")
        built = self.describe(self.OLD.replace("two(void)", "two(int n)"))
        self.assertEqual("", guard.breaks(self.folder / "old.abi", built, self.folder))

    def test_a_longer_provider_table_passes(self):
        table = "struct ops { long %s; } vb_provider_x;"
        guard.write(self.describe(table % "size"), self.folder / "old.abi")
        longer = self.describe(table % "size, slot")
        self.assertEqual("", guard.breaks(self.folder / "old.abi", longer, self.folder))

    def test_a_lost_call_fails(self):
        self.assertIn("two", self.report(self.OLD.replace("two", "three")))

    def test_a_changed_parameter_fails(self):
        self.assertIn("one", self.report(self.OLD.replace("int n", "long n")))

    def test_another_symbol_version_fails(self):
        self.assertIn("one@@V1", self.report(self.OLD, "V2"))


if __name__ == "__main__":
    unittest.main()
