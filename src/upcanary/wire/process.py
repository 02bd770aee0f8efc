"""A stdio server as a Peer. What it starts ends with it, even if this process is killed.

The recorder's start-up waits for this module, so it imports only what spawning needs.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from upcanary.support.errors import Incomplete
from upcanary.support.words import shortened

if sys.platform == "win32":
    from upcanary.wire import windows_commands, windows_jobs

_PIPE_BYTES = 1 << 20
CHUNK_BYTES = 1 << 16  # larger reads are slower: their buffers are fresh pages, and the other side waits longer
_TERM_SECONDS = 1.5
_STDERR_START_BYTES, _STDERR_TAIL_BYTES = 1 << 18, 4096
# Blocks on a pipe from this process. The pipe closes unasked only if this process was killed.
_WATCHDOG = 'read _; kill -s TERM -- "-$0" || exit; sleep 1; kill -s KILL -- "-$0"'


class CannotStart(Incomplete):
    """The command does not exist or cannot be run."""


def enlarge_pipe(descriptor: int) -> None:
    """The writer of a large message then need not wait. Not every descriptor is a pipe, and the size is a quota."""
    if sys.platform == "linux":
        import fcntl

        try:  # noqa: SIM105
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        except OSError:
            pass


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, memoryview(data)[written:])


def _groups_below(pid: int) -> set[int]:
    """The process groups of a process and its descendants, where /proc tells them."""
    if sys.platform == "win32":
        return set()
    groups = set()
    try:
        groups.add(os.getpgid(pid))
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children") as children:
                groups.update(*(_groups_below(int(child)) for child in children.read().split()))
    except OSError:
        pass
    return groups


def _signal_groups(groups: set[int], signal_number: int) -> set[int]:
    """Returns the groups that still exist."""
    if sys.platform == "win32":
        return set()
    reached = set()
    for group in groups:
        try:
            os.killpg(group, signal_number)
            reached.add(group)
        except OSError:
            pass
    return reached


class Process:
    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str | None = None,
        *,
        shell: Mapping[str, str] | None = None,
        keep_stderr: bool = False,
        before_exec: Callable[[], None] | None = None,
    ) -> None:
        """`env` goes on top of `shell`, which by default is this process's own environment.

        A check sets `keep_stderr`: stderr's tail is then kept, not passed on, and nothing outlives the server.
        """
        spelled = command
        try:
            if sys.platform == "win32":
                spelled, env = windows_commands.runnable(command, env, cwd), windows_commands.spelled_as_inherited(env)
            self._process = subprocess.Popen(
                spelled,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if keep_stderr else None,
                env={**(os.environ if shell is None else shell), **env} if env or shell is not None else None,
                cwd=cwd,
                start_new_session=True,
                preexec_fn=before_exec,
            )
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError)
            cause = "no such command. Check its spelling and PATH" if missing else getattr(error, "strerror", error)
            if missing and command[0].startswith(("http://", "https://")):
                cause = "it is not a command. Give a remote server with --url"
            elif missing and " " in command[0] and len(command) == 1:
                cause = "no such command. If these are several words, leave the quotes off"
            elif missing and cwd and not os.path.isdir(cwd):
                cause = f"its working directory {cwd} does not exist"
            raise CannotStart(f"Cannot start {command[0]!r}: {cause}.") from None
        if sys.platform == "win32":
            self._job = windows_jobs.Job(self._process.pid)
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        self._input, self._output = self._stdin.fileno(), self._stdout.fileno()
        enlarge_pipe(self._input)
        enlarge_pipe(self._output)
        self._groups = {self._process.pid}
        self._stderr_tail, self._spares_detached = b"", not keep_stderr
        self.stderr_start = b""
        self._exited = threading.Event()
        self._stopping = threading.Lock()
        self._watchdog = None if sys.platform == "win32" else self._start_watchdog()
        self._draining = threading.Thread(target=self._drain_stderr, daemon=True) if keep_stderr else None
        if self._draining:
            self._draining.start()
        threading.Thread(target=self._reap, daemon=True).start()

    def _start_watchdog(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _drain_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stderr:
            while chunk := stderr.read(CHUNK_BYTES):
                self.stderr_start += chunk[: _STDERR_START_BYTES - len(self.stderr_start)]
                self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]

    def _reap(self) -> None:
        self._process.wait()
        self._exited.set()
        self.stop()  # a child that outlives the server would hold its stdout open

    def write(self, data: bytes) -> None:
        write_all(self._input, data)

    def read(self) -> bytes:
        chunk = os.read(self._output, CHUNK_BYTES)
        if not chunk:
            self._stdout.close()
        return chunk

    def close_input(self) -> None:
        self._note_descendants()
        self._input = -1
        self._stdin.close()

    def _note_descendants(self) -> None:
        """Children in a group of their own can be found only while their parent lives."""
        if sys.platform == "linux" and not self._exited.is_set():
            self._groups = self._groups | _groups_below(self._process.pid)

    def wait(self, timeout: float | None) -> int | None:
        if not self._exited.wait(timeout):
            return None
        status = self._process.returncode
        return status if status >= 0 else 128 - status

    def interrupt(self, signal_number: int) -> None:
        if sys.platform != "win32":  # there, the console has already told the server
            self._note_descendants()
            _signal_groups({self._process.pid}, signal_number)

    def stop(self) -> None:
        with self._stopping:
            if sys.platform == "win32":
                # Nothing there tells a detached program from any other child.
                self._job.close(ends_processes=not (self._spares_detached and self._process.poll() == 0))
                self._process.kill()  # in case that no job could hold it
            elif self._watchdog:
                self._note_descendants()
                # A program that the server detached, such as an editor, is the user's once the server has ended well.
                is_spared = self._spares_detached and self._process.returncode == 0
                alive = _signal_groups({self._process.pid} if is_spared else self._groups, signal.SIGTERM)
                deadline = time.monotonic() + _TERM_SECONDS
                while alive and time.monotonic() < deadline:
                    time.sleep(0.005)
                    alive = _signal_groups(alive, 0)
                _signal_groups(alive, signal.SIGKILL)
                self._watchdog.kill()
                self._watchdog.communicate()
                self._watchdog = None
        self._exited.wait(_TERM_SECONDS)

    def last_words(self) -> str:
        status = self.wait(0.2)
        if self._draining and status is not None:
            self._draining.join(0.5)
        lines = self._stderr_tail.decode(errors="replace").splitlines()
        if len(self._stderr_tail) == _STDERR_TAIL_BYTES:  # it may start in the middle of a secret
            lines[0] = lines[0].partition(" ")[2]
        tail = "".join(f"\n  {shortened(line, 300)}" for line in [line for line in lines if line.strip()][-8:])
        ending = "" if status is None else f"It exited with status {status}. "
        return ending + (f"Its stderr ended with:{tail}" if tail else "It printed nothing on stderr.")
