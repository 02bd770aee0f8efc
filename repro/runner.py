"""Runs the shell steps of action.yml as GitHub's runner would, with their inputs, defaults and outputs."""

import re
import subprocess
import sys
import tempfile
from functools import reduce
from pathlib import Path

import yaml
from common import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def _value(expression, context):
    """Knows what the Action uses: names, `||`, `&&`, `!=` and one level of brackets."""

    def named(path):
        return reduce(lambda holder, key: (holder or {}).get(key), path.strip().split("."), context) or ""

    def operand(text):
        left, is_comparison, right = text.partition("!=")
        return named(left) != named(right) if is_comparison else named(left)

    def all_of(text):
        return reduce(lambda so_far, each: so_far and operand(each), text.strip(" ()").split("&&"), True)

    return next(filter(None, map(all_of, expression.split("||"))), "")


def _filled(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: str(_value(match[1], context)), text)


def run_step(name, folder, env, event=None, steps=None, **inputs):
    """Returns the finished process, and the step's outputs."""
    [step] = [each for each in ACTION["runs"]["steps"] if each["id"] == name]
    github = {"action_path": str(ROOT), "ref_name": "main", "event": event or {}}
    context = {"github": github, "steps": {"python": {"outputs": {"python-path": sys.executable}}, **(steps or {})}}
    context["inputs"] = {key: _filled(each["default"], context) for key, each in ACTION["inputs"].items()} | inputs
    with tempfile.NamedTemporaryFile("r") as outputs:
        own = {key: _filled(value, context) for key, value in step["env"].items()}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=Path(folder, _filled(step.get("working-directory", "."), context)),
            env={**env, **own, "RUNNER_OS": "Linux", "GITHUB_OUTPUT": outputs.name},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        return done, dict(line.split("=", 1) for line in outputs.read().splitlines())
