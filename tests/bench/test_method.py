# SPDX-License-Identifier: BSD-2-Clause
"""The benchmark's own logic, on scripted figures: what it drops, publishes and complains of."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import xml.dom.minidom
from pathlib import Path

import counts
import method
import report
import results
import rows
from contenders import Hang, Machine, MeasurementError
from results import Result

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
STEADY, CHANGED = [70, 75, 72], [70, 280, 280]


class Script:
    """A machine whose hops and figures are given beforehand."""

    baseline = None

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

    def test_a_hang_of_any_program_but_ucx_perftest_fails_its_row(self):
        cpu, runs = min(os.sched_getaffinity(0)), []

        def hang(machine):
            runs.append(machine)
            machine.output([sys.executable, "-c", "import signal; signal.pause()"], None)

        with self.assertRaises(MeasurementError):
            method.collect(rows.Row("row", "ns", hang, crosses_cpus=False),
                           Machine(Path(), (cpu, cpu), seconds=0.01), 1, 0)
        self.assertEqual(len(runs), 1)


class Baseline(unittest.TestCase):
    ROW = rows.Row("row", "ns", lambda m: {"new": 2, "old": 8}[m.build.name], at_most=1 / 3,
                   crosses_cpus=False, beside_baseline=True)

    def result(self, baseline):
        machine = Machine(Path("new"), (0, 1), baseline=baseline)
        return method.summarize(method.collect(self.ROW, machine, 2, 0), "")

    def test_the_yardstick_is_the_same_program_on_the_other_build(self):
        result = self.result(Path("old"))
        self.assertEqual((result.ratio, report.verdict(self.ROW, result)), (0.25, "At most 0.333"))
        other = Machine(Path("new"), (0, 1), baseline=Path("old")).on_baseline()
        self.assertEqual(other.path_of("setup"), "new/tests/bench/setup")

    def test_without_one_the_target_is_not_called_met(self):
        self.assertIn("not compared", report.verdict(self.ROW, self.result(None)))


class Sweep(unittest.TestCase):
    def summary(self, *ratios):
        return report.sweep_summary({row.name: Result("", 1, 0, 1, 1, ratio)
                                     for row, ratio in zip(rows.SWEEP, ratios)})

    def test_the_mean_is_geometric(self):
        self.assertRegex(self.summary(1, 4), r"of 2 .* 2\.00")

    def test_a_low_mean_or_one_slow_size_misses(self):
        rest = len(rows.SWEEP) - 1
        self.assertNotIn("missed", self.summary(1, *rest * [2]))
        self.assertIn("missed", self.summary(0.99, *rest * [2]))
        self.assertIn("missed", self.summary(1, *rest * [1.4]))


class Counts(unittest.TestCase):
    def test_five_percent_passes_and_more_fails(self):
        self.assertFalse(counts.complaints({"a": 420}, {"a": 400}))
        self.assertTrue(counts.complaints({"a": 421}, {"a": 400}))

    def test_a_count_that_went_missing_fails(self):
        self.assertTrue(counts.complaints({}, {"a": 400}))
        self.assertTrue(counts.complaints({"a": 0}, {"a": 400}))

    def test_the_program_and_the_costs_of_calls_are_left_out(self):
        dump = "ob=/main\n1 5\ncob=/lib\ncalls=1 2\n1 30\nob=/lib\n2 10\n3 20\n"
        self.assertEqual(counts.count_outside("/main", dump), 30)
        with self.assertRaises(MeasurementError):
            counts.count_outside("/other", dump)

    def test_a_machine_without_valgrind_is_a_skip(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "taskset").symlink_to(str(shutil.which("taskset")))
            run = subprocess.run([sys.executable, "-B", counts.__file__, folder], text=True,
                                 env={"PATH": folder}, capture_output=True)
        self.assertEqual(run.returncode, counts.EXIT_SKIPPED)
        self.assertRegex(run.stdout, "^skipped: .*valgrind")


class Publishing(unittest.TestCase):
    def copy_pages(self, folder):
        shutil.copy(PAGE.parent.with_name("README.md"), folder)
        Path(folder, "docs").mkdir()
        return Path(shutil.copy(PAGE, Path(folder, "docs")))

    def test_the_readme_gets_the_headlines_that_were_measured(self):
        with tempfile.TemporaryDirectory() as folder:
            report.publish({"multicast-rate": Result("iron", 9, 0, 74, 2, 37)},
                           self.copy_pages(folder).parent)
            readme = Path(folder, "README.md").read_text()
        self.assertIn("delivers 37 times", readme)
        self.assertNotIn("UCX's bandwidth", readme)

    def test_a_subset_changes_only_its_own_rows(self):
        with tempfile.TemporaryDirectory() as folder:
            page = self.copy_pages(folder)
            report.publish({row.name: Result("iron", 9, 0, 1, 2, 0.5) for row in rows.ROWS},
                           page.parent)
            before = page.read_text().splitlines()
            report.publish({"send-latency": Result("iron", 9, 0, 6, 2, 3)}, page.parent)
            changed, = set(page.read_text().splitlines()) - set(before)
            self.assertRegex(changed, r"`send-latency` \| 6 ns .* 3.00 .*missed")
            for listed, *_ in report.TABLES.values():
                last = "4M" if listed is rows.SWEEP else f"`{listed[-1].name}`"
                self.assertIn(f"| {last} | 1", page.read_text())
            picture = xml.dom.minidom.parse(str(page.with_suffix(".svg")))
            self.assertEqual(picture.documentElement.tagName, "svg")

    def test_one_pair_is_enough_and_former_rows_go(self):
        with tempfile.TemporaryDirectory() as folder:
            page, result = self.copy_pages(folder), Result("iron", 1, 0, 1, 2, 0.5)
            results.save(page.with_suffix(".json"), {"former": result})
            report.publish({"send-rate": result}, page.parent)
            self.assertEqual(results.load(page.with_suffix(".json")), {"send-rate": result})
            self.assertRegex(page.read_text(), r"`send-rate` \| 1 M/s .*missed")


if __name__ == "__main__":
    unittest.main()
