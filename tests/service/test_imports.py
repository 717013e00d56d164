import subprocess
import sys
from pathlib import Path

SCRIPT = """
import importlib, pkgutil, sys

def load(package, but=()):
    for module in pkgutil.iter_modules([f"cxrcap/{package}"]):
        if module.name not in but:
            importlib.import_module(f"cxrcap.{package}.{module.name}")

import cxrcap.exchange.report, cxrcap.exchange.text
assert "sqlalchemy" not in sys.modules
load("store")
assert not {"cxrcap.engine", "cxrcap.drafting", "cxrcap.models"} & set(sys.modules)
load("service", but=("drift", "redrafting", "rewriting", "zero_gpu"))
load("connections")
load("commands", but=("draft", "import_"))
assert "torch" not in sys.modules
"""


def test_only_what_runs_the_model_loads_torch():
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[2], check=True)
