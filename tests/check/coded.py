"""Compares two releases of a server that a test writes as plain functions. `IS_NEW` tells them apart."""

import shlex
import shutil
import sys
from textwrap import dedent

from harness import SERVERS


def sides(project, code):
    shutil.copy(SERVERS / "coded.py", project.root)
    (project.root / "tools.py").write_text(dedent(code))
    return [shlex.join([sys.executable, "-S", "coded.py", "tools.py", side]) for side in ("old", "new")]


def compared(project, code, *options):
    return project.verdict("compare", *sides(project, code), *options)


def found_at(verdict, *levels):
    return {(found["rule"], found["subject"]) for found in verdict.findings if found["level"] in levels}
