# SPDX-License-Identifier: BSD-2-Clause
"""The check of docs/rules.md finds each way to raise a rule, and each way to be out of date."""
import unittest

from rule_table import compare, raised_rules

HEADER = """
#define reject(error, rule, ...) \\
        (vb_explain(NULL, rule, __VA_ARGS__), error)
#define refuse(...) reject(EINVAL, __VA_ARGS__)
static inline int limit(int value, const char *id) { return refuse(id, "%d", value); }
"""


def scan(body):
    rules, complaints = raised_rules({"a.h": HEADER, "a.c": f"void f(void)\n{{\n{body}\n}}"})
    return sorted(rules), complaints


class RuleTable(unittest.TestCase):
    def test_ids_are_found(self):
        for body, rules in {
            'vb_explain(g(1, 2), "a-b", "not-this"); /* refuse("nor-this") */': ["a-b"],
            'reject(x ? 1 : 2, y ? "a-b" : "c-d", "");': ["a-b", "c-d"],
            'limit(1, "a-b");': ["a-b"],
            'struct { const char *rule; } t[] = { { "a-b" } }; limit(1, t[0].rule);': ["a-b"],
        }.items():
            self.assertEqual(scan(body), (rules, []))

    def test_a_hidden_or_malformed_id_is_a_fault(self):
        for rule in ("name", "pick()", '"Bad_Id"', '"a-" "b"', 'x ? "a-b" : name'):
            self.assertRegex(*scan(f"limit(1, {rule});")[1], "^a.c:3: the rule of limit")

    def test_the_table_must_match_both_ways(self):
        rules, row = {"a-b": "a.c:3"}, "| `a-b` | Text. |\n"
        self.assertEqual(list(compare(rules, row)), [])
        self.assertIn("| `a-b` | MEANING |", *compare(rules, ""))
        self.assertIn("remove this line", *compare({}, row))
        self.assertIn("remove this line", *compare(rules, row * 2))


if __name__ == "__main__":
    unittest.main()
