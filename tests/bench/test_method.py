# SPDX-License-Identifier: BSD-2-Clause
"""The benchmark's own logic, on scripted figures: what it drops, publishes and complains of."""

import shutil
import tempfile
import unittest
import xml.dom.minidom
from pathlib import Path

import counts
import method
import report
import rows
from contenders import Hang
from results import Result

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
STEADY, CHANGED = [70, 75, 72], [70, 280, 280]


class Script:
    """A machine whose hops and figures are given beforehand."""

    def __init__(self, hops, figures):
        self.hops, self.figures = iter(hops), iter(figures)
        self.row = rows.Row("row", "ns", lambda _: self.figure(), lambda _: 1)

    def floor(self, _):
        return next(self.hops)

    def figure(self):
        if (figure := next(self.figures)) is Hang:
            raise Hang
        return figure

    def result(self, wanted, spare):
        return method.summarize(method.collect(self.row, self, wanted, spare), "")


class Pairs(unittest.TestCase):
    def test_a_pair_is_replaced_if_the_hop_changed(self):
        result = Script(STEADY + CHANGED + 2 * STEADY, [1, 99, 2, 3]).result(3, spare=2)
        self.assertEqual((result.ratio, result.highest, result.unsteady, result.hop), (2, 3, 0, 72))

    def test_replacing_has_a_bound_and_says_what_it_kept(self):
        result = Script(3 * CHANGED + STEADY, [1, 2, 99, 3]).result(3, spare=1)
        self.assertEqual((result.pairs, result.highest, result.unsteady), (3, 3, 2))

    def test_a_hang_is_tried_again_but_not_for_ever(self):
        self.assertEqual(Script(9 * STEADY, [Hang, 4]).result(1, spare=0).ratio, 4)
        with self.assertRaises(Hang):
            Script(9 * STEADY, 9 * [Hang]).result(1, spare=0)


class Counts(unittest.TestCase):
    def test_five_percent_passes_and_more_fails(self):
        self.assertFalse(counts.complaints({"a": 420}, {"a": 400}))
        self.assertTrue(counts.complaints({"a": 421}, {"a": 400}))

    def test_a_count_that_went_missing_fails(self):
        self.assertTrue(counts.complaints({}, {"a": 400}))
        self.assertTrue(counts.complaints({"a": 0}, {"a": 400}))


class Publishing(unittest.TestCase):
    def test_a_subset_changes_only_its_own_rows(self):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(shutil.copy(PAGE, folder))
            report.publish({row.name: Result("iron", 9, 0, 1, 2, 0.5) for row in rows.ROWS},
                           page.parent)
            before = page.read_text().splitlines()
            report.publish({"send-latency": Result("iron", 9, 0, 6, 2, 3)}, page.parent)
            changed, = set(page.read_text().splitlines()) - set(before)
            self.assertRegex(changed, r"`send-latency` \| 6 ns .* 3.00 .*missed")
            for listed, *_ in report.TABLES.values():
                self.assertIn(f"| `{listed[-1].name}` | 1", page.read_text())
            picture = xml.dom.minidom.parse(str(page.with_suffix(".svg")))
            self.assertEqual(picture.documentElement.tagName, "svg")


if __name__ == "__main__":
    unittest.main()
