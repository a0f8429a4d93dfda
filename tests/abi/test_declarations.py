# SPDX-License-Identifier: BSD-2-Clause
"""Every header that both we and rdma-core ship declares the same things."""
import os
import tempfile
import unittest
from pathlib import Path

from declarations import compare

CLANG = os.environ["CLANG"]
OURS = Path(os.environ["SOURCE_DIR"], "include")
REFERENCE = Path(os.environ["REFERENCE"], "include")

SAMPLE = """
#include <stddef.h>
#define LIMIT 16
#define WIDE (1ULL << 3)
#define twice(x) (2 * (x))
enum colour { RED, GREEN = 5 };
struct pair { int first; int second; union { struct { short low, high; } half; long whole; }; };
struct flags { unsigned ready : 1, count : 7; };
typedef struct { char tag; } label;
int paint(struct pair *pair, enum colour colour);
"""

FAULTS = [
    ("int first; int second;", "int second; int first;", "offset of struct pair.first: 4"),
    ("long whole;", "long whole, more[2];", "size of struct pair"),
    ("int second", "unsigned second", "struct pair.second has type int: 0"),
    ("low, high", "high, low", "offset of struct pair.half.high"),
    ("count : 7", "count : 6", "bits of struct flags.count"),
    ("char tag", "short tag", "size of label: 2"),
    ("GREEN = 5", "GREEN = 6", "value of GREEN: 6; reference: 5"),
    ("LIMIT 16", "LIMIT 17", "value of LIMIT: 17; reference: 16"),
    ("1ULL", "1", "size of WIDE: 4"),
    ("twice", "double_it", "macro twice: missing"),
    ("int paint", "long paint", "paint has type"),
    ("paint", "draw", "paint has type int (struct pair *, enum colour): missing"),
    ("#include <stddef.h>", "", "<stddef.h> is not included"),
]


class Declarations(unittest.TestCase):
    def test_headers_match_the_reference(self):
        names = [path.relative_to(OURS) for path in sorted(OURS.rglob("*.h"))]
        shared = [str(name) for name in names if (REFERENCE / name).exists()]
        self.assertIn("infiniband/verbs.h", shared)
        self.assertIn("infiniband/mlx5dv.h", shared)
        for name in shared:
            with self.subTest(name):
                facts, differences = compare(CLANG, name, OURS, REFERENCE)
                print(f"{name}: {facts} facts")
                self.assertGreater(facts, 0)
                self.assertEqual(len(differences), 0, "\n" + "\n".join(differences))

    def differences_from_sample(self, text):
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as reference:
            Path(ours, "sample.h").write_text(text)
            Path(reference, "sample.h").write_text(SAMPLE)
            return "\n".join(compare(CLANG, "sample.h", Path(ours), Path(reference)).differences)

    def test_each_kind_of_difference_is_found(self):
        self.assertEqual(self.differences_from_sample(SAMPLE), "")
        for right, wrong, report in FAULTS:
            with self.subTest(report):
                self.assertIn(report, self.differences_from_sample(SAMPLE.replace(right, wrong)))


if __name__ == "__main__":
    unittest.main()
