"""The real npm and uv, against a registry on loopback."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import SHOP, text

from upcanary.packages.registries import install, latest, published
from upcanary.packages.specs import find_spec
from upcanary.support.errors import Incomplete, UsageError

TIMES = {"9.0.0": "2024-01-01T00:00:00Z", "2.0.0": "2024-06-01T00:00:00Z", "2.1.0": "2024-09-01T00:00:00Z"}
# Prints its version, or runs the command that it is given, with its version in place of the word {v}.
PROGRAM = """#!/usr/bin/env node
const [command, ...rest] = process.argv.slice(2).map((word) => word.replace("{v}", "VERSION"));
command ? require("child_process").spawnSync(command, rest, { stdio: "inherit" }) : console.log("VERSION");
"""


def needs(tool):
    found = shutil.which(tool) or shutil.which(tool, path=Path(sys.executable).parent)
    return pytest.mark.skipif(not found, reason=f"{tool} is not installed")


def npm_files(base):
    served, versions = {}, {}
    for version in TIMES:
        manifest = {"name": "shop", "version": version, "bin": {"shop": "a.js"}, "scripts": {"install": "exit 1"}}
        contents = {"package.json": json.dumps(manifest), "a.js": PROGRAM.replace("VERSION", version)}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for name, content in contents.items():
                member = tarfile.TarInfo(f"package/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content.encode()))
        served[f"/{version}.tgz"] = packed.getvalue()
        versions[version] = manifest | {"dist": {"tarball": f"{base}/{version}.tgz"}}
    listing = {"name": "shop", "versions": versions, "time": TIMES, "dist-tags": {"latest": "2.1.0"}}
    return served | {"/shop": json.dumps(listing).encode()}


def pypi_files():
    served, listed = {}, []
    for version, time in TIMES.items():
        packed, info = io.BytesIO(), f"shop-{version}.dist-info"
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("shop.py", f"def main(): print('{version}')")
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: shop\nVersion: {version}\n")
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(f"{info}/entry_points.txt", "[console_scripts]\nshop-server = shop:main\n")
            archive.writestr(f"{info}/RECORD", "")
        name = f"shop-{version}-py3-none-any.whl"
        served[f"/{name}"] = packed.getvalue()
        hashes = {"sha256": hashlib.sha256(packed.getvalue()).hexdigest()}
        listed.append({"filename": name, "url": f"/{name}", "hashes": hashes, "upload-time": time})
    listing = {"meta": {"api-version": "1.1"}, "name": "shop", "files": listed}
    return served | {"/simple/shop/": json.dumps(listing).encode()}


@pytest.fixture(autouse=True)
def registry(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = served.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        base = f"http://127.0.0.1:{server.server_port}"
        served = npm_files(base) | pypi_files()
        settings = {
            "npm_config_registry": base,
            "npm_config_cache": tmp_path / "npm",
            "npm_config_update_notifier": "false",
            "UV_DEFAULT_INDEX": f"{base}/simple",
            "UV_CACHE_DIR": tmp_path / "uv",
            "UV_NO_CONFIG": "1",
            "NO_PROXY": "127.0.0.1",
        }
        for name in [name for name in os.environ if name.upper().startswith(("UV_", "NPM_CONFIG_"))]:
            monkeypatch.delenv(name)
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("launcher", "newest"),
    [pytest.param("npx", "2.1.0", marks=needs("npm")), pytest.param("uvx", "9.0.0", marks=needs("uv"))],
)
def test_lists_by_time_and_installs_without_scripts(tmp_path, launcher, newest):
    pin = find_spec([launcher, "shop"])
    assert latest(pin) == newest
    releases = published(pin.ecosystem, "shop")
    assert [release.version for release in releases] == list(TIMES)
    command = install(pin.ecosystem, "shop", releases[1], tmp_path / "a release")
    assert subprocess.check_output(command, text=True).strip() == "2.0.0"
    with pytest.raises(Incomplete, match="missing"):
        published(pin.ecosystem, "missing")


@pytest.mark.parametrize(("ecosystem", "package"), [("npm", "--global"), ("pypi", "a @ file:///b"), ("docker", "a")])
def test_only_package_names_are_asked_for(ecosystem, package):
    with pytest.raises(UsageError):
        published(ecosystem, package)


@needs("npm")
def test_history_names_the_first_break_and_the_newest_safe_release(project):
    project.record()
    scripts = [SHOP, SHOP | {"answers": {"get_order": text({})}}, SHOP | {"tools": []}]
    for version, script in zip(TIMES, scripts, strict=True):
        server = project.server(script, version + ".v")
    arguments = ["--", *server[:-1], project.root / "{v}.v.json"]
    shown = project.succeed("history", "npm:shop", "--name", "shop", *arguments)
    assert [line.split()[-1] for line in shown.splitlines() if line.startswith("2024")] == ["safe", "BREAKS", "BREAKS"]
    assert shown.endswith("First release that breaks it: 2.0.0\nNewest release that is safe: 9.0.0\n")
    contracts = project.succeed("history", "npm:shop", "--last", "2", *arguments)
    assert "9.0.0" not in contracts and "breaking tool-removed: get_order" in contracts


@needs("npm")
@needs("uv")
def test_history_does_not_guess_between_registries(project):
    done = project.run("history", "shop")
    assert (done.returncode, "npm:shop or pypi:shop" in done.stderr) == (2, True)
