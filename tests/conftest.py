import os
import shlex
import signal

import pytest
from harness import Project


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's configs, tokens or store, or reports to a CI runner."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("SCRIPTED_LOGS", str(tmp_path_factory.mktemp("logs")))
    for name in list(os.environ):
        if name.startswith(("XDG_", "UPCANARY_", "GITHUB_", "CLAUDE_", "CODEX_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True, scope="session")
def cached_bytecode(tmp_path_factory):
    """The tests start upcanary a few thousand times. Without this, each start could compile it anew."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(tmp_path_factory.getbasetemp() / "bytecode")


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts background jobs with SIGINT ignored, and every child would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def fake_npx(project, tmp_path, monkeypatch):
    """Puts an `npx` on PATH that starts a scripted server for each version of the package `shop`."""

    def install(scripts):
        commands = {version: shlex.join(project.server(script, version + ".v")) for version, script in scripts.items()}
        cases = "".join(f"shop@{version}) exec {command};;\n" for version, command in commands.items())
        npx = tmp_path / "bin/npx"
        npx.parent.mkdir(exist_ok=True)
        npx.write_text(f'#!/bin/sh\ncase "$2" in\n{cases}esac\n')
        npx.chmod(0o755)
        monkeypatch.setenv("PATH", f"{npx.parent}{os.pathsep}{os.environ['PATH']}")

    return install
