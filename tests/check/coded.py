"""Compares two releases of a server that a test writes as plain functions. `IS_NEW` tells them apart."""

import shlex
import shutil
import sys
from textwrap import dedent

from harness import SERVERS


def sides(project, code, flags=("-S",)):
    shutil.copy(SERVERS / "coded.py", project.root)
    (project.root / "tools.py").write_text(dedent(code))
    return [shlex.join([sys.executable, *flags, "coded.py", "tools.py", side]) for side in ("old", "new")]


def compared(project, code, *options):
    return project.verdict("compare", *sides(project, code), *options)


def compared_with_hooks(project, code):
    """Python loads the stub's hook only with its site packages."""
    return project.verdict("compare", *sides(project, code, flags=()), "--offline")


def found_at(verdict, *levels):
    return {(found["rule"], found["subject"]) for found in verdict.findings if found["level"] in levels}
