# SPDX-License-Identifier: BSD-2-Clause
"""The manual shows each example, whole, and none is over 40 lines."""

import re
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]


class Guide(unittest.TestCase):
    def test_it_shows_the_examples(self):
        manual = "".join(page.read_text() for page in TOP.glob("docs/*.md"))
        shown = re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)
        examples = [path.read_text() for path in (TOP / "examples/python").glob("*.py")]
        self.assertCountEqual(shown, [text.partition("\n")[2] for text in examples])
        self.assertLessEqual(max(text.count("\n") for text in examples), 40)


if __name__ == "__main__":
    unittest.main()
