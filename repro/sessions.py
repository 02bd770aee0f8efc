"""Records sessions of reads and writes on third-party servers, and replays each against its own release.

`sessions.py [NAME...]` needs Linux, npm, uv and git. Every replay must pass and change no file: on the data as the
session left it and on reset data, with a baseline and without. It prints each miss, and then a table.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from common import ROOT, UPCANARY, WORK, BareClient, check, npm_install, uv_install
from workloads import SERVERS

ONLY_LOOPBACK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
NO_BASELINE = ["--no-baseline"]
COLUMNS = ("sessions", "recorded", "replayed", "skipped", "passed", "excused", "failed", "changed files")


def installed(server):
    """Returns the server's program, which is installed at the first use."""
    folder = f"{server.package.rpartition('/')[2]}-{server.version}"
    program = WORK / folder / ("node_modules/.bin" if server.registry == "npm" else "bin") / server.program
    if not program.exists():
        if server.registry == "npm":
            npm_install(folder, f"--before={server.before}", f"{server.package}@{server.version}")
        else:
            uv_install(folder, f"--exclude-newer={server.before}", f"{server.package}=={server.version}")
    return program


class Agent:
    """Makes a session's calls and hands back their text. An error that the session did not expect stops the run."""

    def __init__(self, client):
        self.client = client

    def __call__(self, tool, **arguments):
        failed, text = self.answer(tool, arguments)
        assert not failed, f"{tool} {arguments}: {text}"
        return text

    def in_vain(self, tool, **arguments):
        """A call that is meant to fail. Some servers flag that, and some only say it."""
        self.answer(tool, arguments)

    def answer(self, tool, arguments):
        answer = self.client.call(tool, arguments)
        if "error" in answer:
            return True, answer["error"]["message"]
        result = answer["result"]
        return result.get("isError"), "\n".join(block.get("text", "") for block in result["content"])


class Bench:
    """One server in a scratch folder. Its data and its home lie in `live`, which is saved and restored as a whole."""

    def __init__(self, server, folder, exe, env):
        self.folder, self.exe, self.live = folder, exe, folder / "live"
        self.data, home = self.live / "data", self.live / "home"
        self.data.mkdir(parents=True)
        home.mkdir()
        for name, text in server.files.items():
            (self.live / name).parent.mkdir(parents=True, exist_ok=True)
            (self.live / name).write_text(text)
        self.command = [str(installed(server)), *(word.replace("$DATA", str(self.data)) for word in server.arguments)]
        own = {name: value.replace("$DATA", str(self.data)) for name, value in server.env.items()}
        self.process = {"cwd": self.data, "env": env | own | {"HOME": str(home)}}

    @contextmanager
    def agent(self, *proxy):
        with BareClient([*proxy, *self.command], **self.process) as client:
            client.open()
            yield Agent(client)

    def upcanary(self, action, session, *options):
        return [*self.exe, action, "--name", session, "--store", self.folder / "store", *options, "--"]

    def save(self, state):
        shutil.copytree(self.live, self.folder / state)

    def restore(self, state):
        shutil.rmtree(self.live)
        shutil.copytree(self.folder / state, self.live)

    def contents(self):
        return {(path, path.is_file() and path.read_bytes()) for path in self.live.rglob("*")}

    def replay(self, session, options):
        """Returns the finished process, its report, and the paths that it changed."""
        before = self.contents()
        command = [*self.upcanary("replay", session, "--format", "json", *options), *self.command]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **self.process)
        changed = {str(path.relative_to(self.live)) for path, _ in before ^ self.contents()}
        return done, json.loads(done.stdout or "{}"), sorted(changed)


def outcome(status, failing, exception):
    """A failure is excused only if each failing finding quotes the exception that the workload names."""
    if status == 0:
        return "passed"
    quoted = exception and failing and all(exception in found["message"] + found["now"] for found in failing)
    return "excused" if status == 1 and quoted else "failed"


def described(found):
    head = " ".join(found[key] for key in ("rule", "subject", "path", "example") if found[key])
    sides = [f"{side}: {' '.join(found[side].split())[:200]}" for side in ("was", "now") if found[side]]
    return "\n        ".join([f"{head}: {found['message']}", *sides])


def try_server(name, bench):
    """Returns the server's row of the table."""
    server, row = SERVERS[name], Counter()
    if server.seed:
        with bench.agent() as agent:
            server.seed(agent, bench.data)
    bench.save("reset")
    baselines = {"with a baseline": ["--baseline", shlex.join(bench.command)], "with none": NO_BASELINE}
    for script in server.sessions:
        session = script.__name__
        bench.restore("reset")
        with bench.agent(*bench.upcanary("record", session)) as agent:
            script(agent, bench.data)
        bench.save(session)
        coverage = {}
        for state, (how, options) in product((session, "reset"), baselines.items()):
            bench.restore(state)
            done, report, changed = bench.replay(session, options)
            coverage = coverage or report.get("coverage", {})
            failing = [found for found in report.get("findings", []) if found["failing"]]
            result = outcome(done.returncode, failing, options is NO_BASELINE and server.throws.get(script))
            row.update({result: 1, "changed files": bool(changed)})
            misses = [f"changed {', '.join(changed)}"] if changed else []
            if result == "failed":
                misses += list(map(described, failing)) or [report.get("problem") or done.stderr.strip()]
            if misses:
                data = "reset data" if state == "reset" else "the data as left"
                print("\n    ".join([f"{name}, {session}, on {data}, {how}: exit {done.returncode}", *misses]) + "\n")
        row.update({key: coverage.get(key, 0) for key in ("recorded", "replayed", "skipped")}, sessions=1)
    return row


def try_servers(names, exe, scratch):
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    if not exe:
        env["PYTHONPATH"] = str(ROOT / "src")
    command = [os.path.abspath(shutil.which(exe) or exe)] if exe else UPCANARY
    benches = [Bench(SERVERS[name], scratch / name, command, env) for name in names]
    with ThreadPoolExecutor(2) as pool:
        rows = list(pool.map(try_server, names, benches))
    total = sum(rows, Counter())
    print(f"{'':10}", *COLUMNS, sep="  ")
    for name, row in zip([*names, "all"], [*rows, total], strict=True):
        print(f"{name:10}", *(f"{row[column]:{len(column)}}" for column in COLUMNS), sep="  ")
    check(not total["failed"] + total["changed files"], "each release passes against itself, and no file changes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SERVERS)}; default: all")
    parser.add_argument("--exe", help="the upcanary command; default: this checkout's")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the data and stores")
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    names = list(dict.fromkeys(given.names or SERVERS))
    if unknown := set(names) - set(SERVERS):
        parser.error(f"no such server: {', '.join(sorted(unknown))}")
    if not given.offline:
        for name in names:
            installed(SERVERS[name])
        os.execvp("unshare", [*ONLY_LOOPBACK, sys.executable, "-u", *sys.argv, "--offline"])
    with tempfile.TemporaryDirectory() as scratch:
        try_servers(names, given.exe, (given.keep or Path(scratch)).resolve())
