"""A registry on loopback with `shop` and its dependency `gear`, and below /timeless a mirror without upload times."""

import hashlib
import io
import json
import os
import shutil
import sys
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

TIMES = {"9.0.0": "2024-01-01T00:00:00Z", "2.0.0": "2024-06-01T00:00:00Z", "2.1.0": "2024-09-01T00:00:00Z"}
GEAR_TIMES = {"1.0.0": "2023-01-01T00:00:00Z", "1.5.0": "2024-07-01T00:00:00Z", "2.0.0": "2024-10-01T00:00:00Z"}
# Of these releases of `fussy`, the second needs a recent Python or Node, and the third one that nobody has.
FUSSY_TIMES = {"1.0.0": "2024-01-01T00:00:00Z", "2.0.0": "2024-02-01T00:00:00Z", "3.0.0": "2024-03-01T00:00:00Z"}
FUSSY_NEEDS = {"2.0.0": ">=3.11", "3.0.0": ">=3.99"}
# Prints its version, or runs the command that it is given, with its version in place of the word {v}.
PROGRAM = """#!/usr/bin/env node
const [command, ...rest] = process.argv.slice(2).map((word) => word.replace("{v}", "VERSION"));
command ? require("child_process").spawnSync(command, rest, { stdio: "inherit" }) : console.log("VERSION");
"""
RUNS_A_COMMAND = """#!/usr/bin/env node
const [command, ...rest] = COMMAND;
process.exit(require("child_process").spawnSync(command, rest, { stdio: "inherit" }).status ?? 1);
"""


def needs(tool):
    found = shutil.which(tool) or shutil.which(tool, path=Path(sys.executable).parent)
    return pytest.mark.skipif(not found, reason=f"{tool} is not installed")


def npm_files(base, package, times, needed, programs=None, **fields):
    served, versions = {}, {}
    for version in times:
        manifest = {"name": package, "version": version, "bin": {package: "a.js"}, "scripts": {}}
        manifest |= {"dependencies": dict.fromkeys(needed, "*"), **fields}
        if (package, version) == ("fussy", "3.0.0"):
            manifest["engines"] = {"node": ">=999"}
        contents = {"package.json": json.dumps(manifest), "a.js": PROGRAM.replace("VERSION", version)}
        contents |= {"a.js": programs[version]} if programs else {}
        contents["b.js"] = PROGRAM.replace("VERSION", "other")
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for name, content in contents.items():
                member = tarfile.TarInfo(f"package/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content.encode()))
        served[f"/{package}/-/{version}.tgz"] = packed.getvalue()
        versions[version] = manifest | {"dist": {"tarball": f"{base}/{package}/-/{version}.tgz"}}
    listing = {"name": package, "versions": versions, "dist-tags": {"latest": version, "first": next(iter(times))}}
    return served | {
        f"/{package}": json.dumps(listing | {"time": times}).encode(),
        f"/timeless/{package}": json.dumps(listing).encode(),
    }


def pypi_files(package, times, needed, programs=None, extra_files=()):
    served, listed, dated = {}, [], []
    programs = f"{package}-server = {package}:main" if programs is None else programs
    requires = "".join(f"Requires-Dist: {name}\n" for name in needed)
    for version, time in times.items():
        packed, info = io.BytesIO(), f"{package}-{version}.dist-info"
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(f"{package}.py", f"def main(): print('{version}')\nif __name__ == '__main__': main()")
            archive.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n{requires}"
            )
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{programs}\n")
            for path, content in dict(extra_files).items():
                archive.writestr(path, content)
            archive.writestr(f"{info}/RECORD", f"{package}.py,,\n")
        name = f"{package}-{version}-py3-none-any.whl"
        served[f"/{name}"] = packed.getvalue()
        hashes = {"sha256": hashlib.sha256(packed.getvalue()).hexdigest()}
        listed.append({"filename": name, "url": f"/{name}", "hashes": hashes})
        if package == "fussy":
            listed[-1]["requires-python"] = FUSSY_NEEDS.get(version)
        dated.append(listed[-1] | {"upload-time": time})
    listing = {"meta": {"api-version": "1.1"}, "name": package, "files": listed}
    return served | {
        f"/simple/{package}/": json.dumps(listing | {"files": dated}).encode(),
        f"/timeless/{package}/": json.dumps(listing).encode(),
    }


class Registry(str):
    """Its address, with the files that it serves, the paths that were asked for, and the login that it wants."""

    served, asked, authorization = None, None, None


@contextmanager
def serving(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            base.asked.append(self.path)
            is_let_in = base.authorization in (None, self.headers["Authorization"])
            body = served.get(self.path, b"") * is_let_in
            self.send_response(200 if body else 404 if is_let_in else 401)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        base = Registry(f"http://127.0.0.1:{server.server_port}")
        base.served = served = {}
        base.asked = []
        for package in [("shop", TIMES, ["gear"]), ("gear", GEAR_TIMES, []), ("fussy", FUSSY_TIMES, [])]:
            served |= npm_files(base, *package) | pypi_files(*package)
        settings = {
            "npm_config_registry": base,
            "npm_config_cache": tmp_path / "npm",
            "npm_config_update_notifier": "false",
            "UV_DEFAULT_INDEX": f"{base}/simple",
            "UV_CACHE_DIR": tmp_path / "uv",
            "UV_NO_CONFIG": "1",
            "NO_PROXY": "127.0.0.1",
        }
        for name in [name for name in os.environ if name.upper().startswith(("UV_", "NPM_CONFIG_", "PIP_"))]:
            monkeypatch.delenv(name)
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield base
        server.shutdown()
