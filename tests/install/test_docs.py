# SPDX-License-Identifier: BSD-2-Clause
"""The manual's links, and the files and ./dev commands that it names, lead somewhere."""
import re
import unittest

from shell import SOURCE, run

GUIDES = sorted(SOURCE.glob("docs/*.md"))
PAGES = [*SOURCE.glob("*.md"), *GUIDES, *SOURCE.glob("docs/man/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each is a file and an anchor, which may be empty."""
    return [((page.parent / path).resolve() if path else page, anchor)
            for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))]


def anchors(page):
    return {re.sub(r"[^-\w ]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


class Docs(unittest.TestCase):
    def test_links(self):
        broken = [f"{page.name}: {file}#{anchor}" for page in PAGES for file, anchor in links(page)
                  if not file.exists() or anchor and anchor not in anchors(file)]
        self.assertEqual(broken, [])

    def test_the_readme_links_every_page(self):
        self.assertEqual(set(GUIDES) - {file for file, _ in links(SOURCE / "README.md")}, set())

    def test_named_files_exist(self):
        path = r"(?<![-\w/])(?:tests|scripts|softdev|common|examples|cmake)/[-\w/]+\.\w+"
        self.assertEqual([f"{page.name}: {name}" for page in PAGES
                          for name in re.findall(path, page.read_text())
                          if not (SOURCE / name).exists()], [])

    def test_dev_has_the_commands_that_it_and_the_manual_name(self):
        branches = set(re.findall(r"^([a-z]+)\)$", (SOURCE / "dev").read_text(), re.M))
        self.assertEqual(set(re.findall(r"^  ([a-z]+) ", run(SOURCE / "dev", "help"), re.M)),
                         branches)
        for page in PAGES:
            self.assertLessEqual(set(re.findall(r"\./dev ([a-z]+)", page.read_text())),
                                 branches | {"help"}, page)


if __name__ == "__main__":
    unittest.main()
