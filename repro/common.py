"""What the scripts here share: installs, a run with no network, a bare client, and checks that print what they saw."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from upcanary.install import installer
from upcanary.model.releases import Source

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(os.environ.get("UPCANARY_REPRO_WORK") or ROOT / "repro" / ".work").resolve()
UPCANARY = [sys.executable, "-m", "upcanary"]
WORKERS = 2
# Servers see no other processes there, and none outlives the script. The shell stays, to reap orphans.
ONLY_LOOPBACK = [
    *("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"; exit', "sh"),
]


def run_offline(install, work):
    """Calls `install(scratch)` here, and `work(scratch, installed)` in a namespace that has only loopback.

    The script starts again for that, so what `install` returns must be JSON. Exits with what `work` returns.
    """
    if handed_over := os.environ.pop("UPCANARY_REPRO_OFFLINE", ""):
        scratch, installed = json.loads(handed_over)
        sys.exit(work(Path(scratch), installed))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        handed_over = json.dumps([scratch, install(scratch)], default=str)
        env = os.environ | {"UPCANARY_REPRO_OFFLINE": handed_over}
        sys.stdout.flush()
        sys.exit(subprocess.run([*ONLY_LOOPBACK, sys.executable, "-u", *sys.argv], env=env).returncode)


def bare_environment():
    """Leaves the shell's settings and secrets out, and runs this checkout's upcanary."""
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "PYTHONPATH": str(ROOT / "src")}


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


def contents(folder):
    """Everything below a folder, to tell later whether any of it changed."""
    return {(path, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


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


def described(found):
    """A finding of a JSON report, in a few lines."""
    head = " ".join(found[key] for key in ("rule", "subject", "path", "example") if found[key])
    sides = [f"{side}: {' '.join(found[side].split())[:200]}" for side in ("was", "now") if found[side]]
    return "\n        ".join([f"{head}: {found['message']}", *sides])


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
        if self.process.returncode is None:
            self.process.communicate(timeout=120)

    def stop(self):
        """For a server that may run on when its input has ended."""
        try:
            self.process.communicate(timeout=3)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def exchange(self, request):
        os.write(self.process.stdin.fileno(), request)
        return self.process.stdout.readline()

    def request(self, method, params=None):
        self.last_id += 1
        text = self.exchange(line(self.last_id, method, params or {}))
        while text:
            answer = json.loads(text) if text.startswith(b"{") else {}  # some servers log on stdout
            if answer.get("id") == self.last_id and "method" not in answer:
                return answer
            text = self.process.stdout.readline()
        raise OSError(f"{self.process.args[0]} ended without an answer to {method}")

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


def kept_install(source):
    """Fills upcanary's cache with a release, so that a check needs no network for it."""
    with ExitStack() as stack:
        return installer.install(source if isinstance(source, Source) else Source(source), stack)
