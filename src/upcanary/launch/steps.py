"""Runs a command that prepares a server, such as the one for its install scripts."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence

from upcanary.model.servers import Target
from upcanary.wire.process import CHUNK_BYTES, CannotStart
from upcanary.wire.windows_commands import runnable

SCRIPT_SECONDS = 180.0
TIMED_OUT, NOT_STARTED = 124, 127  # as `timeout` and shells have them
_TAIL_BYTES = 4096


def start_step(
    command: Sequence[str], env: Mapping[str, str], cwd: str | None, enter: Callable[[], None] | None
) -> "subprocess.Popen[bytes]":
    """`enter` runs in the child, between its fork and its exec."""
    return subprocess.Popen(
        runnable(command, env, cwd) if sys.platform == "win32" else command,
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=env,
        cwd=cwd,
        start_new_session=True,
        preexec_fn=enter,
    )


def wait_for_step(process: "subprocess.Popen[bytes]", timeout: float) -> tuple[int, str]:
    """Returns its status and the end of its output."""
    tail = bytearray()

    def drain() -> None:
        assert process.stdout
        with process.stdout as output:
            while chunk := output.read(CHUNK_BYTES):
                tail[:] = (tail + chunk)[-_TAIL_BYTES:]

    (reader := threading.Thread(target=drain, daemon=True)).start()
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        status = TIMED_OUT
    finally:
        if process.poll() is None:  # also on Ctrl-C, which does not reach a session of its own
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    reader.join(1)  # what it left in the background may hold the pipe
    return status, bytes(tail).decode(errors="replace")


def run_install_scripts(target: Target, enter: Callable[[], None] | None = None) -> None:
    """Raises CannotStart if one fails, since the launcher would then not start the server either."""
    if not target.install_scripts:
        return
    try:
        process = start_step(target.install_scripts, target.environment, target.cwd, enter)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise CannotStart(f"Cannot run its install scripts: {error}") from None
    status, output = wait_for_step(process, SCRIPT_SECONDS)
    if status:
        ending = f"did not finish in {SCRIPT_SECONDS:g} s" if status == TIMED_OUT else "failed"
        raise CannotStart(f"An install script {ending}:\n" + "\n".join(output.strip().splitlines()[-20:]))
