import base64
import json
import os
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from install.local_registry import FUSSY_TIMES, needs, npm_files, pypi_files
from install.releases import installed, start, target
from systems import posix_only

from upcanary.check.starting import without_network
from upcanary.install.dated import of_its_day
from upcanary.install.dependencies import dependencies_of
from upcanary.install.kept_installs import FRESH_SECONDS, kept
from upcanary.install.latest import latest
from upcanary.install.registries import find_tool
from upcanary.install.sides import typed_side
from upcanary.install.specs import find_spec
from upcanary.model.releases import Release, Source
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete, UsageError

pytestmark = posix_only("shell for these commands")
NPX = pytest.param("npx -y shop@2.0.0", marks=needs("npx"))
UVX = pytest.param("uvx --from shop==2.0.0 shop-server", marks=needs("uvx"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@needs("npx")
def test_an_install_script_waits_for_the_sandbox_and_the_users_install_is_untouched(registry, tmp_path):
    registry.served |= npm_files(registry, "kit", FUSSY_TIMES, ["@a/part"], scripts={}, bin={"@a/kit": "a.js"})
    script = {"postinstall": f"touch {tmp_path}/mark"}
    registry.served |= npm_files(registry, "@a/part", FUSSY_TIMES, [], scripts=script, bin={})
    registry.served["/@a%2fpart"] = registry.served["/@a/part"]
    ready = installed(target("npx -y kit@1.0.0"))
    assert not Path("mark").exists() and not Path("npm/_npx").exists()
    registry.asked.clear()
    start(Target(ready.sandbox_scripts))
    assert (Path("mark").exists(), start(ready.target), registry.asked) == (True, "1.0.0", [])
    assert installed(target("npx -y kit@1.0.0", npm_config_ignore_scripts="true")).live_scripts == ()


@needs("npx")
@needs("git")
def test_a_dependency_from_git_is_refused_before_it_is_prepared(registry, tmp_path):
    Path("part").mkdir()
    manifest = {"name": "part", "version": "1.0.0", "scripts": {"prepare": f"touch {tmp_path}/mark"}}
    Path("part/package.json").write_text(json.dumps(manifest))
    for step in ("init", "add .", "-c user.name=a -c user.email=a@a.test commit -m a"):
        start(target(f"git -C part {step}"))
    registry.served |= npm_files(registry, "kit", FUSSY_TIMES, [], dependencies={"part": f"git+file://{tmp_path}/part"})
    assert "comes from git" in installed(target("npx -y kit@1.0.0")).obstacle
    assert not Path("mark").exists()


@needs("uvx")
def test_a_pth_file_runs_only_when_the_server_starts(registry, tmp_path):
    hook = {"hook.pth": f"import os; open('{tmp_path}/mark', 'a')\n"}
    registry.served |= pypi_files("kit", FUSSY_TIMES, ["gear"], extra_files=hook)
    side = typed_side("pypi:kit", (), Target(env={"UV_COMPILE_BYTECODE": "1"}))
    ready = installed(side)
    assert dependencies_of(ready) == {"kit": "3.0.0", "gear": "2.0.0"}
    assert not Path("mark").exists()
    assert (start(ready.target), Path("mark").exists(), ready.live_scripts) == ("3.0.0", True, ())


@needs("uvx")
@pytest.mark.parametrize("command", ["uvx source@1.0", "uvx source", "uvx --from kit==1.0.0 kit-server"])
def test_source_is_not_built(registry, command):
    files = [{"filename": "source-1.0.tar.gz", "url": "/source-1.0.tar.gz", "hashes": {}}]
    registry.served["/simple/source/"] = json.dumps({"meta": {"api-version": "1.1"}, "files": files}).encode()
    registry.served |= pypi_files("kit", FUSSY_TIMES, ["source"])
    assert re.search("source.* as source only", installed(target(command)).obstacle)
    assert "/source-1.0.tar.gz" not in registry.asked


@pytest.mark.parametrize("command", [NPX, UVX])
def test_each_date_has_one_install_however_many_ask(registry, command, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(find_tool(command.split()[0])).parent), prepend=os.pathsep)
    new = typed_side(command, (), Target())
    old = of_its_day(new.target)
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(installed, (old, new, old, new)))
    assert found[:2] == found[2:]
    assert [dependencies_of(ready)["gear"] for ready in found[:2]] == ["1.0.0", "2.0.0"]
    registry.asked.clear()
    assert ([installed(old), installed(new)], registry.asked) == (found[:2], [])


@pytest.mark.parametrize("command", [NPX, UVX])
def test_with_the_offline_switch_an_outdated_install_is_made_again_from_the_downloads(registry, command, monkeypatch):
    floating = target(command.replace("@2.0.0", "@^2").replace("==2.0.0", "<3"))
    first = installed(floating)
    for mark in Path.home().rglob("*.done"):
        os.utime(mark, (0, 0))
    for name in ("npm_config_offline", "UV_OFFLINE"):
        monkeypatch.setenv(name, "true")
    registry.asked.clear()
    again = installed(floating)
    assert (again != first, start(again.target), registry.asked) == (True, "2.1.0", [])


@pytest.mark.parametrize("command", [NPX, UVX])
def test_a_login_serves_the_fetch_and_goes_no_further(registry, command):
    login = base64.b64encode(b"me:made-up-word").decode()
    registry.authorization = f"Basic {login}"
    Path("package.json").write_text("{}")
    Path(".npmrc").write_text(f"{registry.removeprefix('http:')}/:_auth={login}")
    index = registry.replace("//", "//me:made-up-word@") + "/simple"
    ready = installed(Target(("env", f"UV_INDEX={index}", *command.split()), env={"UV_DEFAULT_INDEX": index}, shell={}))
    (folder,) = (folder for folder in ready.needed if folder.is_relative_to(Path.home()))
    held = repr(ready.target).encode() + b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"made-up-word" not in held and login.encode() not in held


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        pytest.param("npx shop echo {v} a", "2.1.0 a", marks=needs("npx")),
        pytest.param("pnpm dlx shop@~2.0", "2.0.0", marks=needs("npx")),
        pytest.param("npm exec -p shop@2.0.0 -p fussy@1.0.0 -- shop fussy", "1.0.0", marks=needs("npx")),
        pytest.param("""sh -c 'B=b; A="$B c" exec npx -y shop@2.0.0 printenv A'""", "b c", marks=needs("npx")),
        pytest.param("uvx --with gear==1.5.0 --from 'shop<9' gear-server", "1.5.0", marks=needs("uvx")),
        pytest.param("uv run --no-project --with shop==2.0.0 -m shop", "2.0.0", marks=needs("uvx")),
        pytest.param("pipx run --spec shop==2.0.0 shop-server", "2.0.0", marks=needs("uvx")),
    ],
)
def test_starts_what_the_launcher_would(registry, command, printed):
    assert start(installed(target(command)).target) == printed


@needs("npx")
@pytest.mark.parametrize("where", ["", "--global"])
def test_an_install_that_npx_prefers_is_the_one_that_starts(registry, where, monkeypatch):
    monkeypatch.setenv("npm_config_prefix", str(Path.home() / "global"))
    Path("package.json").write_text("{}")
    start(target(f"npm install {where} --ignore-scripts --no-audit shop@2.0.0"))
    ready = installed(target("npx shop"))
    assert (start(ready.target), ready.live_scripts) == ("2.0.0", ())
    assert any(Path(ready.target.command[0]).resolve().is_relative_to(folder) for folder in ready.needed)


@needs("uv")
def test_a_local_project_starts_from_its_lock_in_another_home(registry, tmp_path):
    Path("app").mkdir()
    Path("app/pyproject.toml").write_text('[project]\nname = "app"\nversion = "1"\ndependencies = ["gear"]')
    server = target("uv --directory app run gear-server")
    assert start(server) == "2.0.0"
    registry.asked.clear()
    ready = without_network(installed(server))
    bare = Target(server.command, env=ready.target.env | {"UV_DEFAULT_INDEX": f"{registry}/other"})
    assert (start(bare), registry.asked) == ("2.0.0", [])
    assert {tmp_path / "uv", tmp_path / "app/.venv"} <= ready.needed


@pytest.mark.parametrize("server", [target("node server.js"), target("sh -c 'a | b'"), Target(url="http://a.test")])
def test_a_server_that_is_no_package_stays_as_it_is(server):
    assert installed(server) == Release(Source(server), server)


@pytest.mark.parametrize(
    "command",
    [
        "docker run -i acme/shop:1.0.0",
        "sh -c '. ./settings; npx shop'",
        "npx github:acme/shop",
        "uvx git+https://example.test/shop",
        "deno run npm:shop@1.0.0",
        "bunx --bun shop",
        "uv run --project a --with shop shop",
    ],
)
def test_its_launcher_starts_what_cannot_be_installed(command):
    release = installed(target(command))
    assert (bool(release.obstacle), release.install, release.target.command) == (True, None, target(command).command)


@pytest.mark.parametrize("command", [NPX, UVX])
def test_a_release_that_does_not_exist_is_named(registry, command):
    with pytest.raises(UsageError, match=r"no release 7\.0\.0 of shop"):
        installed(target(command.replace("2.0.0", "7.0.0")))


@pytest.mark.parametrize(("settled_at", "is_reused"), [(None, False), (0, True), (time.time(), False)], ids="abc")
def test_an_install_is_renewed_unless_its_date_had_passed(tmp_path, settled_at, is_reused):
    first = kept(tmp_path, print, settled_at=settled_at)
    earlier = time.time() - FRESH_SECONDS - 9000
    for path in (first, first.with_suffix(".done")):
        os.utime(path, (earlier, earlier))
    assert (kept(tmp_path, print, settled_at=settled_at) == first, first.is_dir()) == (is_reused, True)


@needs("npx")
def test_a_tag_is_taken_as_it_is_and_the_registrys_warnings_are_told(registry):
    listing = json.loads(registry.served["/shop"])
    listing["versions"]["2.1.0"]["deprecated"] = "Moved to store"
    registry.served["/shop"] = json.dumps(listing).encode()
    tagged, bare, fussy = (installed(target(f"npx -y {spec}")) for spec in ("shop@latest", "shop", "fussy@latest"))
    assert (start(tagged), tagged.remarks) == ("2.1.0", ("shop@2.1.0 is deprecated: Moved to store",))
    assert (start(bare), bare.remarks) == (start(target("npx -y shop")), ())
    assert (start(fussy), fussy.remarks) == ("3.0.0", ("fussy@3.0.0 wants Node >=999, and this machine has another.",))


@needs("uvx")
def test_a_yanked_release_is_told(registry):
    listing = json.loads(registry.served["/simple/shop/"])
    listing["files"][1]["yanked"] = "Loses orders"
    registry.served["/simple/shop/"] = json.dumps(listing).encode()
    [remark] = installed(target("uvx --from shop==2.0.0 shop-server")).remarks
    assert remark.startswith("shop==2.0.0 is yanked") and "Loses orders" in remark


@needs("uvx")
def test_an_older_wheel_does_not_stand_in_for_a_release_that_has_only_source(registry):
    listing = json.loads(registry.served["/simple/shop/"])
    names = [f"shop-{version}.tar.gz" for version in ("9.5.0", "10.0.0")]
    listing["files"] += [{"filename": name, "url": f"/{name}", "hashes": {}} for name in names]
    registry.served["/simple/shop/"] = json.dumps(listing).encode()
    floating = target("uvx --from shop shop-server")
    release = installed(floating)
    assert ("as source only" in release.obstacle, release.install) == (True, None)
    assert latest(floating, find_spec(floating.command)) == "10.0.0"
    assert Path(release.target.env["UV_CACHE_DIR"]).is_relative_to(Path.home())
    assert not any(path.endswith(".tar.gz") for path in registry.asked)


@needs("npx")
def test_a_launcher_that_has_to_start_a_release_leaves_the_users_installs_alone(registry):
    start(target("npm cache add shop@2.0.0"))
    release = installed(target("sh -c 'true; npx -y shop@2.0.0'"))
    assert (start(release), Path("npm/_npx").exists()) == ("2.0.0", False)


@needs("npx")
@pytest.mark.parametrize("mishap", ["killed", "written to"])
def test_an_install_that_is_not_as_it_was_made_is_not_used(registry, mishap):
    first = installed(target("npx -y shop@2.0.0"))
    if mishap == "killed":
        first.install.with_suffix(".done").unlink()
    else:
        time.sleep(0.02)  # past the tick of the file system's clock
    (first.package / "a.js").unlink()
    assert start(installed(target("npx -y shop@2.0.0"))) == "2.0.0"
    assert first.install.exists() == (mishap != "killed")


@pytest.mark.parametrize("command", [NPX, UVX])
def test_a_registry_that_never_answers_is_given_up_on(registry, command, monkeypatch):
    monkeypatch.setattr("upcanary.install.registries._SILENT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(Incomplete, match=r"(?i)time(d )?out"):
            installed(target(command, npm_config_registry=url, UV_DEFAULT_INDEX=url))
