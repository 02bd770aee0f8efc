import os
import shlex
import sysconfig
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest
from install.local_registry import needs
from install.releases import installed, start, target
from systems import IS_WINDOWS, posix_only

from upcanary.install.date_limits import limited
from upcanary.install.dated import RecordedPackage, old_releases
from upcanary.install.dependencies import Dependencies, dependencies_of, moved
from upcanary.install.installed import installed_package
from upcanary.install.registries import find_tool
from upcanary.install.specs import spec_of
from upcanary.support.errors import Problem

THEN = "2024-08-01T00:00:00Z"
DAYS_SINCE = (datetime.now().astimezone() - datetime.fromisoformat(THEN)).days


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def as_its_launcher_gets_it(source):
    return limited(source.target, spec_of(source.target.command), source.as_of) if source.as_of else source.target


def recording(command, name="", version="", limit=""):
    return RecordedPackage(tuple(shlex.split(command)), name, version, datetime.fromisoformat(THEN).timestamp(), limit)


@pytest.mark.parametrize(
    ("candidate", "recorded", "expected"),
    [
        ("npx -y p@2.0.0 --key k", "npx p@1.0.0 --key ***", "npx -y p@1.0.0 --key k"),
        ("npx -y p@2.0.0", "npx p", "npx -y p"),
        ("npx -y p", "npx p@^1.2", "npx -y p@^1.2"),
        ("npx -p p@2.0.0 bin a", "npx p@1.0.0", "npx -p p@1.0.0 bin a"),
        ("npx --before 2026-01-01 p --before x", "npx p@1.0.0", f"npx --before {THEN} p@1.0.0 --before x"),
        ("npx --min-release-age=3 p", "npx p", f"npx --before={THEN} p"),
        ("env NPM_CONFIG_BEFORE=2026-01-01 npx p", "npx p", f"env NPM_CONFIG_BEFORE={THEN} npx p"),
        ("uvx --exclude-newer=2026-01-01 A_b[x]@2", "uvx a-b==1", f"uvx --exclude-newer={THEN} A_b[x]@1"),
        ("uvx p@2", "uvx p@latest", "uvx p"),
        ("uvx --from p==2 bin", "uvx p>=1,<2", "uvx --from p>=1,<2 bin"),
        ("uvx p@2", "uvx p==1.*", "uvx p==1.*"),
        ("pipx run --spec p==2 bin a", "uvx p@1", f"pipx run --spec p==1 --cooldown={DAYS_SINCE} bin a"),
        ("docker run -i p:2.0.0 a", "docker run p:1.0.0", "docker run -i p:1.0.0 a"),
        ("deno run -N npm:p@2.0.0/a", "deno run npm:p@1.0.0/a", "deno run -N npm:p@1.0.0/a"),
        ("sh -c 'cd a; npx p@2.0.0 $A'", "sh -c 'npx p@1.0.0'", "sh -c cd a; npx p@1.0.0 $A"),
        ("sh -c 'npx --before 2026-01-01 p'", "npx p", f"sh -c npx --before {THEN} p"),
        ("uv run --project a --with p==2 p", "uv run --with p==1 p", "uv run --project a --with p==1 p"),
        ("uvx git+https://example.com/p", "uvx git+https://example.com/p@v1.0", "uvx git+https://example.com/p@v1.0"),
        ("bunx --bun p@2.0.0", "bunx p@1.0.0", "bunx --bun p@1.0.0"),
        pytest.param("pnpm dlx p@2.0.0 a", "pnpm dlx p@1.0.0", f"{find_tool('npx')} -y p@1.0.0 a", marks=needs("npx")),
    ],
)
def test_the_first_guess_is_the_candidate_at_the_recorded_version(candidate, recorded, expected):
    old = as_its_launcher_gets_it(next(old_releases(target(candidate, KEY="k"), recording(recorded))))
    assert (" ".join(old.command), old.env["KEY"]) == (expected, "k")


@pytest.mark.parametrize(
    ("launcher", "limit", "config", "expected"),
    [
        ("npx", "", "", THEN),
        ("npx", "2024-02-03", "before=2020-01-01", "2024-02-03"),
        ("npx", "2030-01-01", "", THEN),
        ("npx", "", "min-release-age = 2", "2024-07-30T00:00:00Z"),
        ("uvx", "1 week", "", "2024-07-25T00:00:00Z"),
        ("uvx", "false", "", THEN),
        ("uvx", "", 'exclude-newer = "P1DT12H"', "2024-07-30T12:00:00Z"),
    ],
)
def test_the_date_is_the_one_that_held_at_the_recording(launcher, limit, config, expected):
    uv_config = "AppData/Roaming/uv/uv.toml" if IS_WINDOWS else ".config/uv/uv.toml"
    path = Path.home() / {"npx": ".npmrc", "uvx": uv_config}[launcher]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(config)
    candidate = target(f"{launcher} p", NPM_CONFIG_BEFORE="2026-01-01", UV_EXCLUDE_NEWER="2026-01-01")
    old = next(old_releases(candidate, recording(f"{launcher} p", limit=limit)))
    assert old.as_of == expected


@pytest.mark.parametrize(
    ("candidate", "recorded", "reason"),
    [
        ("node server.js", "npx p", "starts no package"),
        ("npx p", "node server.js", "does not say which package"),
        ("npx p", "npx q", "another package, q"),
        ("npx p", "uvx p", "another package"),
        ("sh -c 'cd a; npx p'", "npx p", "no exact version"),
        ("uvx git+https://example.com/p", "uvx git+https://example.com/p", "no exact version"),
        ("uv run --project a --with p==2 own", "uv run --with p==1 own", "the project's own"),
        ("npx tsx server.ts", "npx tsx server.ts", "source file"),
        ("docker run p:2.0.0", "docker run p:latest", "no exact version"),
        ("bunx --bun p@1.0.0", "bunx --bun p@1.0.0", "cannot fetch"),
    ],
)
def test_says_why_there_is_no_old_release(candidate, recorded, reason):
    with pytest.raises(Problem, match=reason):
        next(old_releases(target(candidate), recording(recorded)))


def test_npx_does_not_stand_in_for_a_launcher_with_a_registry_of_its_own():
    Path(".yarnrc.yml").write_text("npmRegistryServer: http://127.0.0.1:1")
    (old,) = old_releases(target("yarn dlx p@2.0.0"), recording("yarn dlx p@1.0.0"))
    assert old.target.command == ("yarn", "dlx", "p@1.0.0")


@pytest.mark.parametrize(
    ("command", "recorded", "version"),
    [
        pytest.param("npx -y shop@2.0.0", "npx -y shop@2.0.0", "2.0.0", marks=needs("npx")),
        pytest.param("uvx --from shop==2.0.0 shop-server", "uvx shop<9", "2.0.0", marks=needs("uvx")),
        pytest.param(
            "sh -c 'exec uvx --from shop==2.0.0 shop-server'", "uvx shop<9", "2.0.0", marks=[needs("uvx"), needs("sh")]
        ),
    ],
)
def test_each_day_has_its_own_install_and_the_users_stays(registry, command, recorded, version, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)  # where a script finds uvx
    candidate = installed(target(command))
    assert start(candidate) == version
    found = []
    for old in map(installed, old_releases(target(command), recording(recorded))):
        assert start(old) == old.version == version
        found += moved(dependencies_of(old), dependencies_of(candidate))
    assert found == ["gear 1.5.0 → 2.0.0", "gear 1.0.0 → 2.0.0"]
    assert not Path("npm/_npx").exists() and not list(Path("uv").glob("environments-*"))


@needs("uv")
def test_uv_run_outside_a_project_gets_the_release_of_the_recording(registry):
    command = "uv run -p 3 --with 'shop<9' python -m shop"
    candidate = target(command, VIRTUAL_ENV="", CONDA_PREFIX="")
    assert (start(candidate), start(installed(next(old_releases(candidate, recording(command)))))) == ("2.1.0", "2.0.0")


@needs("npx")
def test_an_install_in_the_project_is_not_taken_for_its_old_release(registry, monkeypatch):
    monkeypatch.delenv("npm_config_registry")
    (Path.home() / ".npmrc").write_text(f"registry={registry}/empty")  # if the project's were lost, npm would ask this
    Path(".npmrc").write_text(f"registry={registry}")
    Path("package.json").write_text("{}")
    start(target("npm install --no-audit shop"))
    candidate = target("node node_modules/shop/a.js")
    old, new = installed(next(old_releases(candidate, recording("npx shop@latest")))), installed(candidate)
    assert (new.version, start(old), old.version) == ("2.1.0", "2.0.0", "2.0.0")
    assert (
        dependencies_of(installed(target("npx shop@^2.0.1")))
        == dependencies_of(new)
        == {"shop": "2.1.0", "gear": "2.0.0"}
    )
    assert installed(target("npx shop@~2.0.0")).version == "2.0.0"


@needs("uv")
@posix_only("link from an installed tool to its package: uv copies the command there")
def test_an_installed_tool_gets_its_old_release_from_the_index_of_pip(registry, monkeypatch):
    start(target("uv tool install shop==2.0.0 --with gear==1.0.0", UV_DEFAULT_INDEX=f"{registry}/simple"))
    receipt = Path.home() / ".local/share/uv/tools/shop/uv-receipt.toml"
    candidate = target(str(Path.home() / ".local/bin/shop-server"))
    assert not installed_package(candidate).is_published
    receipt.write_text(receipt.read_text().partition("[tool.options]")[0])
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("HTTPS_PROXY", registry)  # so that uv's own default is out of reach
    candidate = replace(candidate, env={"PIP_INDEX_URL": f"{registry}/simple"})
    old, new = installed(next(old_releases(candidate, recording("shop-server", "shop", "2.0.0")))), installed(candidate)
    assert old.source.target.env["UV_INDEX_URL"] == f"{registry}/simple"
    assert (start(old), moved(dependencies_of(old), dependencies_of(new))) == ("2.0.0", ["gear 1.5.0 → 1.0.0"])
    assert dependencies_of(installed(target("uvx --from shop shop-server"))) == dependencies_of(new)


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("npx shop@2.0.0", marks=needs("npx")),
        pytest.param("uvx --from shop shop-server", marks=needs("uvx")),
    ],
)
def test_a_mirror_without_times_gives_no_baseline(registry, command):
    candidate = target(command, npm_config_registry=f"{registry}/timeless", UV_DEFAULT_INDEX=f"{registry}/timeless")
    with pytest.raises(Problem, match="does not say when"):
        installed(next(old_releases(candidate, recording(command))))


def test_the_likeliest_cause_comes_first():
    old = {"certs": "2025.1.1", "patch": "1.0.0", "deep": "1.0", "cli": "8.1", "sdk": "1.9", "same": "1", "gone": "1"}
    new = Dependencies(certs="2026.1.1", patch="1.0.1", deep="2.0", cli="8.2", sdk="2.0", same="1", added="1")
    new.direct = frozenset({"patch", "cli", "sdk"})
    assert [line.split()[0] for line in moved(old, new)] == ["sdk", "cli", "deep", "patch", "certs"]
    assert moved(new, new) == []
