import os
import shlex
import signal

import pytest
from harness import Project
from in_process import bench as bench
from packages.local_registry import serving


def pytest_xdist_auto_num_workers():
    """Many tests mostly wait for a process."""
    return 2 * (os.cpu_count() or 1)


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's configs, tokens or store, or reports to a CI runner."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("SCRIPTED_LOGS", str(tmp_path_factory.mktemp("logs")))
    for name in list(os.environ):
        if name.startswith(("XDG_", "UPCANARY_", "GITHUB_", "CLAUDE_", "CODEX_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_registry(monkeypatch):
    """A baseline that does not fit makes upcanary ask npm or uv. Only the `registry` fixture lifts this."""
    for name in list(os.environ):
        if name.upper().startswith(("NPM_CONFIG_", "UV_", "PIP")):
            monkeypatch.delenv(name)
    for name in ("npm_config_offline", "UV_OFFLINE", "PIP_NO_INDEX"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("npm_config_update_notifier", "false")


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as url:
        yield url


@pytest.fixture(autouse=True, scope="session")
def cached_bytecode():
    """The tests start upcanary a few thousand times. Without this, each start could compile it anew."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts background jobs with SIGINT ignored, and every child would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def fake_npx(project, tmp_path, monkeypatch):
    """Puts an `npx` on PATH that starts a scripted server for each version of the package `shop`.

    It fails as npm does for any other version, and so does the `npm` beside it.
    """

    def install(scripts):
        commands = {version: shlex.join(project.server(script, version + ".v")) for version, script in scripts.items()}
        cases = "".join(f"shop@{version}) exec {command};;\n" for version, command in commands.items())
        (folder := tmp_path / "bin").mkdir(exist_ok=True)
        for name, start in (("npx", f'case "$2" in\n{cases}esac\n'), ("npm", "")):
            (folder / name).write_text(f"#!/bin/sh\n{start}echo npm error code ETARGET >&2; exit 1\n")
            (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return install
