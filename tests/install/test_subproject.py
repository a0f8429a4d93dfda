# SPDX-License-Identifier: BSD-2-Clause
"""Another CMake project fetches ours with git, links it, and runs its test under `anyverbs run`."""
import os
import shutil
import tempfile
import unittest
from pathlib import Path

from shell import SOURCE, run, skip

CMAKE = os.environ["CMAKE"]


class Subproject(unittest.TestCase):
    def test_fetch_build_test_and_install(self):
        folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, folder)
        build, prefix = folder / "build", folder / "prefix"
        project = shutil.copytree(SOURCE / "examples/project", folder / "project")

        # A repository of the working tree, so that what is not yet committed is tested too.
        git = ["git", f"--git-dir={folder}/anyverbs.git", f"--work-tree={SOURCE}"]
        run("git", "init", "--bare", "--initial-branch=main", folder / "anyverbs.git")
        run(*git, "add", "--force", "--", *filter(lambda name: (SOURCE / name).is_file(), run(
            "git", "ls-files", "--cached", "--others", "--exclude-standard", ":!*CMakeFiles*",
            cwd=SOURCE).splitlines()), cwd=SOURCE)
        run(*git, "-c", "user.name=test", "-c", "user.email=test@example.org",
            "commit", "--no-gpg-sign", "--no-verify", "--message=Test")

        run(CMAKE, "-S", project, "-B", build, "-G", "Ninja",
            f"-DANYVERBS_GIT_URL=file://{folder}/anyverbs.git")
        self.assertNotIn("warning:", run(CMAKE, "--build", build))
        output = run(os.environ["CTEST"], "--test-dir", build, "--verbose",
                     ANYVERBS_RUNTIME_DIR=str(folder))
        self.assertIn("shm0 offers", output)
        self.assertIn("0 tests failed out of 1\n", output)  # and none of ours
        self.assertIn("CMAKE_BUILD_TYPE:STRING=\n", (build / "CMakeCache.txt").read_text())

        run(CMAKE, "--install", build, "--prefix", prefix)
        self.assertEqual([file.name for file in prefix.rglob("*") if file.is_file()], ["probe"])


if __name__ == "__main__":
    if not (SOURCE / ".git").exists():
        skip("the sources are not a git checkout")
    unittest.main()
