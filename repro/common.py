"""What the scripts here share: installs, a bare client, and checks that print what they saw."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "repro" / ".work"
UPCANARY = [sys.executable, "-m", "upcanary"]


def npm_install(folder, *specs):
    """Returns the folder with the packages."""
    options = ["--prefix", str(WORK / folder), "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run(["npm", "install", *options, *specs], check=True, stdout=subprocess.DEVNULL)
    return WORK / folder / "node_modules"


def filesystem_server(version, before):
    """Old releases work only with the dependencies of their day."""
    packages = npm_install(
        f"filesystem-{version}", f"--before={before}", f"@modelcontextprotocol/server-filesystem@{version}"
    )
    return str(packages / ".bin/mcp-server-filesystem")


def pip_install(folder, *requirements):
    """Returns the folder with the commands. pip byte-compiles what it installs."""
    scripts = WORK / folder / "bin"
    if not scripts.exists():
        subprocess.run([sys.executable, "-m", "venv", scripts.parent], check=True)
    subprocess.run([scripts / "pip", "install", "-qq", *requirements], check=True)
    return scripts


def uv_install(folder, *requirements):
    """As `pip_install`, for what needs uv's options, such as a date for the dependencies."""
    uv, place = [sys.executable, "-m", "uv", "--quiet"], WORK / folder
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, place], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", place, *requirements], check=True)
    return place / "bin"


def upcanary(*arguments, show=False):
    done = subprocess.run([*UPCANARY, *map(str, arguments)], capture_output=True, text=True)
    if show:
        print(done.stdout + done.stderr)
    return done


def check(holds, claim):
    print(f"{'ok    ' if holds else 'FAILED'}  {claim}")
    if not holds:
        sys.exit(1)


def line(request_id, method, params):
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}).encode() + b"\n"


class BareClient:
    """One request at a time, with as little work of its own as can be."""

    def __init__(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(list(map(str, command)), bufsize=1 << 16, **pipes | options)
        self.last_id = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=120)

    def exchange(self, request):
        os.write(self.process.stdin.fileno(), request)
        return self.process.stdout.readline()

    def request(self, method, params=None):
        self.last_id += 1
        answer = json.loads(self.exchange(line(self.last_id, method, params or {})))
        while answer.get("id") != self.last_id or "method" in answer:
            answer = json.loads(self.process.stdout.readline())
        return answer

    def greet(self):
        client = {"name": "bare", "version": "1"}
        return self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})

    def open(self):
        """Returns the names of the tools."""
        self.greet()
        os.write(self.process.stdin.fileno(), b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        return {tool["name"] for tool in self.request("tools/list")["result"]["tools"]}

    def call(self, tool, arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})
