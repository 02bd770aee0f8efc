"""A scratch home and project for the tests of client configs."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from systems import skip_without

from upcanary.clients.edits import apply
from upcanary.clients.entries import discover
from upcanary.clients.plans import plan_unwrap, plan_wrap
from upcanary.clients.steps import edit_of

CLIENT_HOMES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME")


@dataclass
class Machine:
    home: Path
    project: Path

    def write(self, name, content):
        path = self.home / name[2:] if name.startswith("~/") else self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
        return path

    def commit(self):
        skip_without("git")
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Change"]):
            subprocess.run(["git", *command], cwd=self.project, check=True)

    def wrap(self, *names, config=None, mode="record", shared=False):
        store = self.project / ".upcanary"
        return _applied(plan_wrap(discover(config), names, store=store, mode=mode, shared=shared))

    def unwrap(self, *names, config=None, shared=False):
        return _applied(plan_unwrap(discover(config), names, shared=shared))


def _applied(plan):
    for edit in list(map(edit_of, plan.files)):
        apply(edit)
    return plan


@pytest.fixture(name="machine")
def machine_fixture(tmp_path, monkeypatch):
    machine = Machine(tmp_path / "home", tmp_path / "my projét")
    machine.home.mkdir()
    machine.project.mkdir()
    monkeypatch.chdir(machine.project)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(machine.home))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "APPDATA", "LOCALAPPDATA", "UNSET", *CLIENT_HOMES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TOKEN", "from-the-shell")
    return machine
