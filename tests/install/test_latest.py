"""The real npm, uv and pip, against a registry on loopback. In it, shop's 9.0.0 came before its 2.0.0 and 2.1.0."""

import os
import shlex
import sys
from pathlib import Path

import pytest
from install.local_registry import needs

from upcanary.install.latest import latest
from upcanary.install.specs import find_spec
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def latest_for(command, **env):
    words = tuple(shlex.split(command))
    return latest(Target(words, env=env), find_spec(words))


def cases(*rows):
    return [pytest.param(*row, marks=needs("npm" if "npx" in row[0] else "uv")) for row in rows]


@pytest.mark.parametrize(
    ("command", "env", "expected"),
    cases(
        ("npx shop@9.0.0", {}, "2.1.0"),
        ("npx fussy@1.0.0", {}, "3.0.0"),
        ("npx --before 2024-08-01 gear", {}, "1.5.0"),
        ("npx shop", {"npm_config_tag": "first"}, "9.0.0"),
        ("uvx fussy@1.0.0", {"UV_PYTHON": "3.11"}, "2.0.0"),
        ("uvx --python 3.99 fussy@2.0.0", {}, "3.0.0"),
        ("uvx -p 3.10 fussy@1.0", {}, "1.0"),
        ("uvx --exclude-newer 2024-08-01 'gear<1.5'", {}, "1.5.0"),
        ("sh -c 'UV_PYTHON=3.99 uv run --with fussy==1 fussy-server'", {}, "3.0.0"),
    ),
)
def test_it_is_what_the_launcher_would_pick(registry, command, env, expected):
    assert latest_for(command, **env) == expected


@pytest.mark.parametrize(
    ("command", "env"),
    cases(
        ("npx --registry URL gear", {}),
        ("sh -c 'npx --registry $R gear'", {"R": "URL"}),
        ("uvx --default-index URL/simple gear@1.0.0", {}),
        ("uvx gear@1.0.0", {"UV_DEFAULT_INDEX": "URL/timeless"}),
        ("sh -c 'export UV_INDEX=URL/simple; uvx gear'", {}),
    ),
)
def test_the_entrys_own_registry_is_asked(registry, monkeypatch, command, env):
    monkeypatch.setenv("npm_config_registry", f"{registry}/empty")
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{registry}/empty")
    env = {name: value.replace("URL", registry) for name, value in env.items()}
    assert latest_for(command.replace("URL", registry), **env) == "2.0.0"


@needs("uv")
def test_only_uv_run_goes_by_the_project_around_it(registry):
    Path("uv.toml").write_text('exclude-newer = "2024-08-01T00:00:00Z"')
    found = [latest_for(command, UV_NO_CONFIG="") for command in ("uvx gear", "uv run --with gear gear-server")]
    assert found == ["2.0.0", "1.5.0"]


@pytest.mark.parametrize(
    "command",
    cases(
        ("uvx shop@2.0.0",),
        ("uvx 'shop<3'",),
        ("uvx -p 3.10 fussy@2.0.0",),
        ("uvx gear@2.1.0rc1",),
        ("npx --tag first shop@2.0.0",),
        ("npx --registry URL/timeless gear@3.0.0",),
    ),
)
def test_it_is_never_a_step_back(registry, command):
    with pytest.raises(UsageError, match="older than the current"):
        latest_for(command.replace("URL", registry))


@needs("uv")
def test_bump_leaves_the_config_alone_rather_than_go_back(registry, project):
    project.configure(shop=["uvx", "--from", "shop==2.1.0", "shop-server"])
    before = (project.root / ".mcp.json").read_bytes()
    done = project.run("bump", "--name", "shop", "--write", "--yes")
    assert (done.returncode, "9.0.0" in done.stdout + done.stderr) == (2, True)
    assert (project.root / ".mcp.json").read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for pip is a script")
def test_pipx_asks_pip_whose_lines_may_end_in_crlf(tmp_path):
    pip = tmp_path / "pip"
    pip.write_text(
        f"#!{sys.executable}\nimport sys\nopen('asked', 'w').write(' '.join(sys.argv[1:]))\nprint('p (2.0)\\r')"
    )
    pip.chmod(0o755)
    command = "pipx run --python python3.12 --pip-args '--extra-index-url=a' p"
    assert latest_for(command, PATH=str(tmp_path)) == "2.0"
    assert Path("asked").read_text() == "index versions --extra-index-url a --python-version 3.12 p"


@pytest.mark.parametrize("command", ["docker run p:1", "uvx git+https://example.com/p", "yarn dlx p@1.0.0"])
def test_what_cannot_be_asked_needs_a_version(command):
    Path(".yarnrc.yml").write_text("npmRegistryServer: http://127.0.0.1:1")
    with pytest.raises(UsageError, match="Name the"):
        latest_for(command)
