import json
import os
import shlex
import signal
import sys
from contextlib import chdir
from pathlib import Path
from subprocess import list2cmdline

import pytest
from harness import SERVERS, Project
from in_process import bench as bench
from install.local_registry import RUNS_A_COMMAND, TIMES, npm_files, pypi_files, serving
from loopback_api import serving_api
from systems import IS_WINDOWS, install_script, skip_without


def pytest_xdist_auto_num_workers():
    """Many tests mostly wait for a process."""
    return 2 * (os.cpu_count() or 1)


@pytest.fixture(autouse=True, scope="session")
def outside_the_checkout(tmp_path_factory):
    """The checkout has a store and a client config of its own, which no test may find."""
    with chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's configs, tokens or store, or reports to a CI runner."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    if IS_WINDOWS:
        monkeypatch.setenv("USERPROFILE", str(home))
        # platformdirs asks the system for these folders, and heeds only variables of its own.
        for usual, override, folder in (("APPDATA", "APPDATA", "Roaming"), ("LOCALAPPDATA", "LOCAL_APPDATA", "Local")):
            monkeypatch.setenv(usual, str(home / "AppData" / folder))
            monkeypatch.setenv(f"WIN_PD_OVERRIDE_{override}", str(home / "AppData" / folder))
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
    """A shell starts background jobs with SIGINT ignored, as nohup does SIGHUP, and every child would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def shop_on_npm(project, registry, tmp_path, monkeypatch):
    """Publishes a scripted server as each version of the package `shop`, for the real npm.

    The `npx` on the PATH starts them at once, since only recording needs it.
    """
    skip_without("npm")

    def publish(scripts):
        posix, windows, programs = [], [], {}
        for version, script in scripts.items():
            command = project.server(script, version + ".v")
            posix.append(f'[ "$2" = shop@{version} ] && exec {shlex.join(command)}')
            windows += [f'if "%~2"=="shop@{version}" {step}' for step in (list2cmdline(command), "exit /b")]
            programs[version] = RUNS_A_COMMAND.replace("COMMAND", json.dumps(command))
        install_script(tmp_path / "bin/npx", [*posix, "exit 1"], [*windows, "exit /b 1"])
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
        times = {version: f"2024-{month:02}-01T00:00:00Z" for month, version in enumerate(scripts, 1)}
        registry.served |= npm_files(registry, "shop", times, [], programs, scripts={})

    return publish


@pytest.fixture
def shop_on_pypi(registry, monkeypatch):
    """Publishes a scripted server as each version of a package, for the real uv. It can run in the sandbox."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}")
    skip_without("uv")
    main = "import runpy, sys\ndef main():\n sys.argv[1:] = [__file__ + '.json']\n"
    main += " runpy.run_module('scripted', run_name='__main__')\n"

    def publish(scripts, name="shop", needs_gear=None):
        """`needs_gear` has, for some versions, the versions of `gear` with which they start."""
        listed = []
        for version, script in scripts.items():
            files = {"serve.py": main, "serve.py.json": json.dumps(script)}
            files["scripted.py"] = (SERVERS / "scripted.py").read_text()
            if works_with := (needs_gear or {}).get(version):
                files["serve.py"] = (
                    f"from importlib.metadata import version\nassert version('gear') in {works_with}\n{main}"
                )
            needed = ["gear", "fussy"] if works_with else []
            registry.served |= pypi_files(name, {version: TIMES[version]}, needed, f"{name} = serve:main", files)
            listing = json.loads(registry.served[f"/simple/{name}/"])
            listed += listing["files"]
        registry.served[f"/simple/{name}/"] = json.dumps(listing | {"files": listed}).encode()

    return publish


@pytest.fixture
def api(monkeypatch):
    with serving_api() as served:
        monkeypatch.setenv("API_URL", served.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield served
