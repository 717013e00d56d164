"""The rules of the layout that import-linter's contracts, in pyproject.toml, cannot state."""

import ast

import pytest

from .films import ROOT


@pytest.mark.parametrize("package", ["cxrcap", "train", "ui"])
def test_a_package_has_at_most_six_loose_modules(package):
    modules = sorted(path.name for path in (ROOT / package).glob("*.py"))
    assert 0 < len(modules) <= 6, f"Move some of {modules} into a subpackage."


def test_app_py_imports_only_ui():
    nodes = list(ast.walk(ast.parse((ROOT / "app.py").read_text(encoding="utf-8"))))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [x.name for node in nodes if isinstance(node, ast.Import) for x in node.names]
    assert {name.split(".")[0] for name in names} == {"ui"}
