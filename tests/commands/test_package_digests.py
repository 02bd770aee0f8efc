"""The lock's digest of a package: the real npm and uv ask a registry on loopback, and a stand-in starts the server."""

import base64
import hashlib
import json
import os
import shlex
import socket

import pytest
from harness import SHOP
from install.local_registry import RUNS_A_COMMAND, TIMES, needs, npm_files
from systems import IS_WINDOWS

pytestmark = [needs("npm"), needs("uv"), pytest.mark.skipif(IS_WINDOWS, reason="the stand-ins are shell scripts")]
WHEEL = "shop-2.0.0-py3-none-any.whl"


def integrity(content):
    return {"integrity": "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()}


def shasum(content):
    return {"shasum": hashlib.sha1(content).hexdigest()}


class Shop:
    def __init__(self, project, registry):
        self.project, self.registry, self.lock = project, registry, project.store / "lock.json"

    def npm_says(self, hashes):
        listing = json.loads(self.registry.served["/shop"])
        for release in listing["versions"].values():
            release["dist"] = {"tarball": release["dist"]["tarball"]} | hashes
        self.registry.served["/shop"] = json.dumps(listing).encode()

    def pypi_has(self, name, *, digit=None, time="2025-01-01T00:00:00Z", without=""):
        listing = json.loads(self.registry.served["/simple/shop/"])
        [model] = [each for each in listing["files"] if each["filename"] == WHEEL]
        added = model | {"filename": name, "url": f"/{name}", "upload-time": time}
        added |= {"hashes": {"sha256": digit * 64}} if digit else {}
        listing["files"] = [each for each in listing["files"] if each["filename"] not in (name, without)] + [added]
        self.registry.served |= {
            "/simple/shop/": json.dumps(listing).encode(),
            f"/{name}": self.registry.served[f"/{WHEEL}"],
        }

    def pin(self, launcher="npx", version="2.0.0", **options):
        self.project.configure(shop=[launcher, f"shop@{version}"])
        return self.project.succeed("pin", "--yes", **options)

    def diff(self, **options):
        self.project.log("start").write_text("")
        return self.project.verdict("diff", "--name", "shop", **options)

    def digest(self):
        return json.loads(self.lock.read_text())["servers"]["shop"].get("package")


@pytest.fixture
def shop(project, registry, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    start, server = shlex.quote(str(project.log("start"))), shlex.join(project.server(SHOP, "live"))
    for launcher in ("npx", "uvx"):
        (tmp_path / "bin" / launcher).write_text(f"#!/bin/sh\necho 1 > {start}\nexec {server}\n")
        (tmp_path / "bin" / launcher).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    shop = Shop(project, registry)
    shop.npm_says(integrity(b"one") | shasum(b"one"))
    return shop


@pytest.mark.parametrize("launcher", ["npx", "uvx"])
def test_other_bytes_fail_before_the_server_starts(shop, project, launcher):
    shop.pin(launcher)
    same = shop.diff()
    assert (same.exit_code, same.report["remarks"], project.log("start").read_text()) == (0, [], "1\n")
    shop.npm_says(integrity(b"two") | shasum(b"two"))
    shop.pypi_has(WHEEL, digit="a")
    found = shop.diff().only("package-bytes-changed")
    assert found["failing"] and found["now"].endswith(("a" * 64, integrity(b"two")["integrity"]))
    asked = project.run("pin")
    assert (asked.returncode, "package-bytes-changed" in asked.stdout, project.log("start").read_text()) == (
        2,
        True,
        "",
    )
    assert "package-bytes-changed" in shop.pin(launcher)
    assert shop.diff().exit_code == 0


@pytest.mark.parametrize(
    ("pinned", "mirrored", "exit_code", "remarks"),
    [
        (integrity(b"one") | shasum(b"one"), shasum(b"one"), 0, 0),
        (integrity(b"one") | shasum(b"one"), shasum(b"two"), 1, 1),
        (integrity(b"one"), shasum(b"one"), 0, 1),
        (integrity(b"one"), {}, 0, 1),
    ],
)
def test_a_mirror_is_compared_by_the_hashes_that_both_have(shop, pinned, mirrored, exit_code, remarks):
    shop.npm_says(pinned)
    shop.pin()
    shop.npm_says(mirrored)
    verdict = shop.diff()
    assert (verdict.exit_code, len(verdict.report["remarks"])) == (exit_code, remarks)
    assert exit_code or "is as approved" in shop.pin()


@pytest.mark.parametrize(
    ("name", "options", "exit_code"),
    [
        ("shop-2.0.0-py3-none-win_arm64.whl", {}, 0),
        ("shop-2.0.0-1-py3-none-any.whl", {}, 1),
        ("shop-2.0.0-py2.py3-none-any.whl", {"without": WHEEL}, 1),
    ],
)
def test_a_later_wheel_fails_only_where_it_can_take_the_place_of_an_approved_one(shop, name, options, exit_code):
    shop.pin("uvx")
    shop.pypi_has(name, **options)
    verdict = shop.diff()
    assert (verdict.exit_code, name in json.dumps(verdict.report)) == (exit_code, True)
    assert name in shop.pin("uvx") and name in shop.digest()["files"]


@pytest.mark.parametrize("launcher", ["npx", "uvx"])
def test_a_registry_out_of_reach_is_a_remark(shop, launcher):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = dict.fromkeys(("npm_config_registry", "UV_DEFAULT_INDEX"), f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "gave no digest" in shop.pin(launcher, env=down) and shop.digest() is None
        before, asked = shop.lock.read_bytes(), len(shop.registry.asked)
        assert (shop.diff().report["remarks"], shop.lock.read_bytes(), len(shop.registry.asked)) == ([], before, asked)
        assert "the registry's digest" in shop.pin(launcher)
        before = shop.lock.read_bytes()
        for env in (down, {"npm_config_offline": "true", "UV_OFFLINE": "1"}):
            verdict = shop.diff(env=env)
            assert verdict.exit_code == 0 and "gave no digest" in verdict.report["remarks"][0]
        assert "is as approved" in shop.pin(launcher, env=down) and shop.lock.read_bytes() == before


def test_another_version_is_no_mismatch(shop, project):
    shop.pin()
    shop.npm_says(integrity(b"two"))
    project.configure(shop=["npx", "shop@2.1.0"])
    assert shop.diff().exit_code == 0
    assert "package-bytes-changed" not in shop.pin(version="2.1.0")
    assert shop.digest() == {"release": "npm:shop@2.1.0", "files": {"tarball": [integrity(b"two")["integrity"]]}}
    shop.pin(version="latest")
    assert shop.digest() is None


def test_replay_does_not_start_other_bytes_either(shop, project):
    program = RUNS_A_COMMAND.replace("COMMAND", json.dumps(project.server(SHOP, "live")))
    shop.registry.served |= npm_files(shop.registry, "shop", {"2.0.0": TIMES["2.0.0"]}, [], {"2.0.0": program})
    shop.npm_says(integrity(shop.registry.served["/shop/-/2.0.0.tgz"]))
    shop.pin()
    project.record()
    assert project.verdict("replay", "--no-baseline").exit_code == 0
    shop.npm_says(integrity(b"two"))
    project.log("live").write_text("")
    assert project.verdict("replay", "shop").failing == {("package-bytes-changed", "shop")}
    assert project.received("live") == []
