# SPDX-License-Identifier: BSD-2-Clause
"""Every name of the interface exists, and the constants are the headers'."""

import configparser
import importlib
import pkgutil
import unittest
from pathlib import Path

import pyverbs
from pyverbs import enums, libibverbs_enums


class Names(unittest.TestCase):
    def test_every_listed_name_imports(self):
        listed = configparser.ConfigParser()
        listed.optionxform = str
        listed.read_string(Path(__file__).with_name("names.txt").read_text())
        self.assertGreater(len(listed.sections()), 15)
        missing = []
        for section in listed.sections():
            module = importlib.import_module(section)
            for name, members in listed[section].items():
                owner = module if name == "functions" else getattr(module, name, None)
                missing += [f"{section}.{name}"] * (owner is None)
                missing += [f"{name}.{one}" for one in members.split() if not hasattr(owner, one)]
        self.assertEqual(missing, [])

    def test_every_module_imports_and_its_classes_are_documented(self):
        names = [found.name for found in pkgutil.walk_packages(pyverbs.__path__, "pyverbs.")]
        for wanted in ("wq", "flow", "spec", "fork", "utils", "cm_enums", "librdmacm_enums",
                       "providers.efa.efa_enums", "providers.mlx5.mlx5_enums"):
            self.assertIn(f"pyverbs.{wanted}", names)
        bare = [f"{name}.{cls.__name__}" for name in names
                for cls in vars(importlib.import_module(name)).values()
                if isinstance(cls, type) and issubclass(cls, pyverbs.base.PyverbsObject) and
                cls.__module__ == name and not cls.__name__.startswith("_") and not cls.__doc__]
        self.assertEqual(bare, [])
        self.assertTrue(Path(pyverbs.__file__).with_name("py.typed").exists())

    def test_constants_come_as_classes_and_flat(self):
        self.assertEqual(libibverbs_enums.ibv_access_flags.IBV_ACCESS_REMOTE_READ, 4)
        self.assertEqual(enums.IBV_ACCESS_RELAXED_ORDERING.value, 1 << 20)
        self.assertEqual(enums.IBV_NODE_UNKNOWN, -1)
        self.assertEqual(enums.IBV_RX_HASH_INNER, 1 << 31)
        self.assertEqual(libibverbs_enums._IBV_DEVICE_CC_DMA_BOUNCE, 1 << 41)
        self.assertEqual(libibverbs_enums.ibv_comp_cntr_type.IBV_COMP_CNTR_TYPE_BYTES, 1)


if __name__ == "__main__":
    unittest.main()
