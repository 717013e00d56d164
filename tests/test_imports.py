import subprocess
import sys

import pytest

from .films import ROOT

IMPORT_ALL = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
package = importlib.import_module(sys.argv[1])
for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
    importlib.import_module(module.name)
"""


@pytest.mark.parametrize(
    ("package", "absent"),
    [
        ("cxrcap.imaging", ["torch", "cxrcap.language"]),
        ("cxrcap.language", ["torch", "cxrcap.imaging"]),
        ("cxrcap.store", ["torch"]),
    ],
)
def test_a_package_imports_without_torch(package, absent):
    subprocess.run([sys.executable, "-c", IMPORT_ALL, package, *absent], cwd=ROOT, check=True)
