"""Installs third-party servers, and sets each up in a scratch folder with data, in a namespace with only loopback."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from common import UPCANARY, WORK, BareClient, bare_environment, contents, npm_install, run_offline, uv_install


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
        self.server, self.folder, self.exe, self.live = server, folder, exe, folder / "live"
        self.data, home = self.live / "data", self.live / "home"
        self.data.mkdir(parents=True)
        home.mkdir()
        for name, text in server.files.items():
            (self.live / name).parent.mkdir(parents=True, exist_ok=True)
            (self.live / name).write_text(text)
        self.command = [str(installed(server)), *(word.replace("$DATA", str(self.data)) for word in server.arguments)]
        self.variables = {name: value.replace("$DATA", str(self.data)) for name, value in server.env.items()}
        self.process = {"cwd": self.data, "env": env | self.variables | {"HOME": str(home)}}

    @contextmanager
    def agent(self, *proxy):
        with BareClient([*proxy, *self.command], **self.process) as client:
            client.open()
            yield Agent(client)
            if not proxy:
                client.stop()

    def seed(self):
        if self.server.prepare:
            self.server.prepare(self.data)
        if self.server.seed:
            with self.agent() as agent:
                self.server.seed(agent, self.data)

    def upcanary(self, action, session, *options):
        return [*self.exe, action, "--name", session, "--store", self.folder / "store", *options, "--"]

    def save(self, state):
        shutil.copytree(self.live, self.folder / state)

    def restore(self, state):
        shutil.rmtree(self.live)
        shutil.copytree(self.folder / state, self.live)

    def judge(self, command):
        """Returns the finished process, its report, and the paths that it changed."""
        before = contents(self.live)
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **self.process)
        changed = {str(path.relative_to(self.live)) for path, _ in before ^ contents(self.live)}
        return done, json.loads(done.stdout or "{}"), sorted(changed)


def options_for(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument("--exe", help="the upcanary command; default: this checkout's")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the data and stores")
    return parser


def run_on_benches(servers, given, work):
    """Hands `work` a bench for each server that the options name."""
    if unknown := set(given.names) - set(servers):
        sys.exit(f"No such server: {', '.join(sorted(unknown))}. There are {', '.join(servers)}.")
    chosen = {name: servers[name] for name in given.names or servers}
    exe, env = UPCANARY, bare_environment()
    if given.exe:
        exe = [os.path.abspath(shutil.which(given.exe) or given.exe)]
        del env["PYTHONPATH"]

    def set_up(scratch, _):
        folder = (given.keep or scratch).resolve()
        return work({name: Bench(server, folder / name, exe, env) for name, server in chosen.items()})

    run_offline(lambda _: [installed(server) for server in chosen.values()], set_up)
