"""What the fixture's writer and its tests share: the stand-ins for paths, and ways to read the program's surface."""

import re
import sys
from pathlib import Path
from urllib.parse import quote

from harness import SERVERS
from systems import install_alias

FIXTURES = Path(__file__).parent / "fixtures"  # a folder for each released version
TOKEN = "made0up1Token2value"
SOURCES = {"traces": ["--release", "1.0"], "suite": ["--suite-only"], "both": []}


def stand_ins(project, home):
    """The fixture has these words where the released program wrote a path."""
    return {"@PROJECT@": str(project), "@PROJECT_URI@": quote(str(project)), "@HOME@": str(home)}


def install_scripted(folder):
    """Makes `scripted SCRIPT` a command in `folder`, so that no recorded command holds a path."""
    install_alias(folder / "scripted", [sys.executable, "-S", str(SERVERS / "scripted.py")])


def scripted(label):
    return ["scripted", f"servers/{label}.json"]


def replay(project, source, server, label, options=()):
    return project.verdict("replay", "--name", server, "--strict", *SOURCES[source], *options, "--", *scripted(label))


def options_of(project, *command):
    shown = project.succeed(*command, "--help", env={"TYPER_USE_RICH": "0", "COLUMNS": "200"})
    return sorted(set(re.findall(r"(?m)^[│ *]{1,8}(?:-\w, )?(--[\w-]+)", shown)))


def rule_levels(project):
    sections = project.succeed("explain", "--markdown").split("\n## ")[1:]
    return {rule: part.split()[0].lower() for part in sections for rule in re.findall(r"(?m)^\| `([\w-]+)`", part)}


def typed_keys(value, path=""):
    """Each place in a JSON value with its type, such as `.findings[].calls number`."""
    kinds = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
    found = {f"{path} {kinds[type(value)]}"} if path and value is not None else set()
    if isinstance(value, dict):
        return found.union(*(typed_keys(child, f"{path}.{key}") for key, child in value.items()))
    if isinstance(value, list):
        return found.union(*(typed_keys(child, f"{path}[]") for child in value))
    return found


def accepted_in(verdict):
    return sorted([found["rule"], found["subject"], found["path"]] for found in verdict.findings if found["accepted"])


def counts_in(verdict):
    keys = ("recorded", "distinct", "replayed", "skipped", "inconclusive", "other_releases", "tools_listed")
    return {key: verdict.report["coverage"][key] for key in keys}
