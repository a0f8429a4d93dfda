# SPDX-License-Identifier: BSD-2-Clause
"""Bash completion offers what the command takes."""
import os
import re
import unittest

from shell import SOURCE, run

COMMAND = os.environ["COMMAND"]
SCRIPT = """
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_anyverbs "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""


def complete(*words, under=()):
    return run(*under, "bash", "-c", SCRIPT, SOURCE / "tools/completion.bash", COMMAND,
               *words).split()


class Completion(unittest.TestCase):
    def test_every_command_and_option_in_the_manual(self):
        sections = re.findall(r"^## `anyverbs (\w+)`\n(.*?)(?=^## |\Z)",
                              (SOURCE / "docs/man/anyverbs.1.md").read_text(), re.M | re.S)
        self.assertCountEqual(complete(""), [*dict(sections), "--help", "--version"])
        for name, text in sections:
            options = set(re.findall(r"^\| `(--[-a-z]+)", text, re.M))
            self.assertLessEqual(options, set(complete(name, "--")), name)

    def test_the_values_are_those_that_run_takes(self):
        for option in "--device", "--link":
            refusal = run("sh", "-c", f'! "$0" run {option} wrong -- true', COMMAND)
            values = re.split(", | or ", re.search("it takes ([^;]*)", refusal)[1])
            self.assertCountEqual(complete("run", option, ""), values)
            self.assertCountEqual(complete("run", option, "="), values)
        self.assertEqual(complete("run", "--device", "=", "k"), ["kernel"])

    def test_words_from_the_help(self):
        self.assertEqual(complete("mcast", ""), ["send", "recv"])
        self.assertEqual(complete("mcast", "send", "--port-space", ""), ["udp", "ipoib"])
        self.assertEqual(complete("mcast", "send", "--count", ""), [])
        self.assertEqual(complete("fault", "port"), ["port-down", "port-up"])
        self.assertEqual(complete("fault", "r"), ["recv-cq-error"])
        self.assertIn("--fabric", complete("run", ""))
        self.assertIn("--fabric", complete("run", "--stats", ""))

    def test_device_names(self):
        under = (COMMAND, "run", "--fabric", "completion", "--")
        self.assertEqual(complete("ping", "--device", "", under=under), ["shm0"])

    def test_places_are_those_of_the_chosen_fabric(self):
        fabric = "--fabric", f"places-{os.getpid()}"
        under = COMMAND, "fault", "device-remove", "--at", "a/shm1", *fabric, "--"
        self.assertEqual(complete("fault", "port-up", *fabric, "--at", "", under=under),
                         ["a", "a/shm1"])
        self.assertEqual(complete("fault", *fabric, "partition", "b", "", under=under), ["a"])

    def test_a_program_follows_the_two_dashes(self):
        self.assertIn("uname", complete("run", "--", "unam"))
        self.assertEqual(complete("run", "--", "uname", "--"), [])


if __name__ == "__main__":
    unittest.main()
