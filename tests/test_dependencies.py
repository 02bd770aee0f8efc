"""An install without the extras has all that the source imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent


def imported_packages():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_imported_package_is_a_declared_dependency():
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    owners = packages_distributions()
    outside = set(imported_packages()) - sys.stdlib_module_names - {"upcanary"}
    assert {owners[package][0].lower().replace("_", "-") for package in outside} - declared == set()
