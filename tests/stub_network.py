"""A network namespace of a test's own, with the stub on the other side."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from upcanary.launch.sandbox.stub import Stub, stub

_UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]
_HOLDER = """
import socket, sys
from upcanary.launch.sandbox.stub import open_sockets
channel = socket.socket(fileno=0)
socket.send_fds(channel, [b"."], open_sockets([int(port) for port in sys.argv[1:]]))
while wish := channel.recv(2):
    with socket.socket(*wish) as made:
        socket.send_fds(channel, [b"."], [made.fileno()])
"""


def unshared(*command):
    """The command in new namespaces. Skips the test where there are none."""
    try:
        subprocess.run([*_UNSHARE, "nsenter", "--version"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs unshare, nsenter and network namespaces")
    return [*_UNSHARE, *command]


@dataclass
class Network:
    stub: Stub
    holder: subprocess.Popen
    channel: socket.socket

    def run(self, *command, check=True):
        inside = ["nsenter", f"--target={self.holder.pid}", "--user", "--net", "--mount", "--preserve-credentials"]
        env = {"PATH": os.environ["PATH"], **self.stub.variables}
        done = subprocess.run([*inside, *command], env=env, capture_output=True, text=True, timeout=60)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def python(self, code):
        return self.run(sys.executable, "-c", code)

    def new_socket(self, kind=socket.SOCK_STREAM, family=socket.AF_INET):
        """A socket of the namespace, for use from here. Give it numeric addresses only."""
        self.channel.send(bytes([family, kind]))
        made = socket.socket(fileno=socket.recv_fds(self.channel, 1, 1)[1][0])
        made.settimeout(30)
        return made

    def connect(self, address, port, kind=socket.SOCK_STREAM):
        made = self.new_socket(kind, socket.AF_INET6 if ":" in address else socket.AF_INET)
        made.connect((address, port))
        return made


@contextmanager
def network(folder, routes=(), ports=()):
    command = unshared(sys.executable, "-c", _HOLDER, *map(str, ports))
    ours, theirs = socket.socketpair()
    with subprocess.Popen(command, stdin=theirs) as holder, ours:
        theirs.close()
        with stub(socket.recv_fds(ours, 1, 64)[1], routes) as served:
            made = Network(served, holder, ours)
            for path, content in served.files.items():
                if not os.path.exists(path):
                    pytest.skip(f"needs {path} to mount on")
                (copy := folder / os.path.basename(path)).write_bytes(content)
                made.run("mount", "--bind", copy, path)
            yield made
