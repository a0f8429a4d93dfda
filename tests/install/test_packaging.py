# SPDX-License-Identifier: BSD-2-Clause
"""debian/ and redhat/ keep up with the build. `./dev packages` is the full, slow proof."""
import os
import re
import tempfile
import unittest
from pathlib import Path, PurePath

import elf
from shell import SOURCE, run, skip

BUILD = Path(os.environ["BUILD_DIR"])
SPEC = (SOURCE / "redhat/anyverbs.spec").read_text()
CONTROL = (SOURCE / "debian/control").read_text()
RPM_NAMES = {"": "anyverbs", "devel": "libanyverbs-dev", "default": "anyverbs-default",
             "-n python3-anyverbs": "python3-anyverbs"}
RPM_MACROS = {"private": "lib/anyverbs", "_libdir": "lib", "_bindir": "bin", "_datadir": "share",
              "_includedir": "include", "_mandir": "share/man"}
# The spec moves this file out of /usr, to its own name in the loader's folder.
RPM_LOADER_FILE = "%{_sysconfdir}/ld.so.conf.d/00-anyverbs-%{_arch}.conf"
LOADER_FILE = "lib/anyverbs/ld.so.conf"


def installed_files():
    """Below /usr, where ANYVERBS_PACKAGED would put them. `lib` is the system's library folder."""
    lib = os.path.relpath(os.environ["LIB_DIR"], BUILD)
    with tempfile.TemporaryDirectory() as prefix:
        run(os.environ["CMAKE"], "--install", BUILD, "--prefix", prefix)
        for file in Path(prefix).rglob("*"):
            if file.is_symlink() or file.is_file():
                name = re.sub(f"^{lib}/", "lib/", str(file.relative_to(prefix)))
                yield re.sub(r"^(include|lib)/(?!cmake/|pkgconfig/anyverbs)", r"\1/anyverbs/", name)
    yield LOADER_FILE


def debian_patterns():
    return [(file.stem, line.removeprefix("usr/").replace("/${DEB_HOST_MULTIARCH}", ""))
            for file in SOURCE.glob("debian/*.install") for line in file.read_text().split()]


def rpm_patterns():
    spec = SPEC.replace(RPM_LOADER_FILE, LOADER_FILE)
    return [(RPM_NAMES[name], re.sub(r"%\{(\w+)\}", lambda macro: RPM_MACROS[macro[1]],
                                     line.removeprefix("%doc ")))
            for name, body in re.findall(r"^%files ?(.*)\n((?:.+\n)+)", spec, re.M)
            for line in body.splitlines() if not line.startswith(("%dir ", "%license "))]


def covers(pattern, file):
    path = PurePath("/", file)
    return any(part.match(f"/{pattern}") for part in (path, *path.parents))


class Packaging(unittest.TestCase):
    def test_each_file_is_in_one_package_and_the_same_one(self):
        files, lists = list(installed_files()), (debian_patterns(), rpm_patterns())
        for file in files:
            deb, rpm = ([name for name, pattern in patterns if covers(pattern, file)]
                        for patterns in lists)
            self.assertEqual(len(deb), 1, f"{file} is in the Debian packages {deb}")
            self.assertEqual(rpm, deb, file)
        for name, pattern in lists[0] + lists[1]:
            self.assertTrue(any(covers(pattern, file) for file in files), f"{name}: no {pattern}")

    def test_each_required_library_is_a_build_dependency(self):
        text = "".join(file.read_text() for pattern in ("*/CMakeLists.txt", "*/*/CMakeLists.txt")
                       for file in SOURCE.glob(pattern) if "tests" not in file.parts[-3:])
        modules = " ".join(re.findall(r"pkg_check_modules\(\w+ REQUIRED \w+ (.*)\)", text)).split()
        self.assertIn("libudev", modules)
        for module in modules:
            self.assertRegex(SPEC, rf"BuildRequires: +pkgconfig\({module}\)")
            self.assertIn(f" {module.removesuffix('.0')}-dev,", CONTROL)

    def test_the_symbols_file_has_each_version(self):
        listed = dict(re.findall(r"^(lib\S+) .*\n((?:[* ].*\n)+)",
                                 (SOURCE / "debian/anyverbs.symbols").read_text(), re.M))
        libraries = list(Path(os.environ["LIB_DIR"]).glob("lib*.so.1"))
        self.assertCountEqual(listed, [library.name for library in libraries])
        for library in libraries:
            self.assertEqual(set(re.findall(r"\(symver\)(\S+)", listed[library.name])),
                             elf.version_nodes(library), library.name)

    def test_the_version_is_the_projects(self):
        version = os.environ["VERSION"]
        self.assertIn(f"anyverbs ({version})", (SOURCE / "debian/changelog").read_text())
        self.assertRegex(SPEC, rf"Version: +{version}\n")


if __name__ == "__main__":
    if os.environ["HAS_PYVERBS"] != "1" or not (BUILD / "share/man").exists():
        skip("the packages hold pyverbs and the man pages, and this build lacks one of them")
    unittest.main()
