"""Installs and starts releases with the real npm and uv."""

import shlex
import subprocess
from contextlib import ExitStack

from upcanary.install.installer import install
from upcanary.install.registries import find_tool
from upcanary.model.releases import Source
from upcanary.model.servers import Target

UNTIL_THE_TESTS_END = ExitStack()


def target(command, **env):
    return Target(tuple(shlex.split(command)), env=env)


def installed(source):
    return install(source if isinstance(source, Source) else Source(source), UNTIL_THE_TESTS_END)


def start(server):
    """What a target or a release prints."""
    server = getattr(server, "target", server)
    command = (find_tool(server.command[0]) or server.command[0], *server.command[1:])
    return subprocess.run(
        command, env=server.environment, cwd=server.cwd, capture_output=True, text=True
    ).stdout.strip()
