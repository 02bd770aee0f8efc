"""Runs one release where it can reach nothing, and tells what it did."""

import os
import platform
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from upcanary.launch import outside
from upcanary.launch.sandbox.bait import Baited
from upcanary.launch.sandbox.hooks import Read, ReadLog, hook_variables
from upcanary.launch.steps import NOT_STARTED, start_step, wait_for_step
from upcanary.launch.views import explained
from upcanary.model.effects import Effects, Route
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete, LimitExceeded
from upcanary.wire.peer import Peer
from upcanary.wire.process import CannotStart, Process

if TYPE_CHECKING:
    from upcanary.launch.sandbox.stub.answers import Answers

_NO_ENTRANCE = "the sandbox, or its working directory there, cannot be entered"


class NoSandbox(Incomplete):
    """Says in one sentence why there is none, and what would help."""


class _Sandbox(Protocol):
    """What `watched.py` makes. Only Linux can import that."""

    variables: dict[str, str]
    answers: "Answers"
    excess: str
    blind_spots: list[str]

    def enter(self, cwd: Path) -> None:
        """For a child between its fork and its exec."""

    def watch_reads(self) -> ReadLog: ...

    def take(self, wait: bool) -> Effects: ...

    def has_timer(self, seconds: float) -> bool: ...

    def is_overrun(self) -> bool: ...


class SandboxLauncher:
    """Starts one release in its sandbox. Each start sees what the earlier ones wrote."""

    def __init__(self, target: Target, sandbox: _Sandbox, afterwards: ExitStack) -> None:
        self.target = target
        self.blind_spots: list[str] = sandbox.blind_spots  # sentences on what cannot be watched on this system
        self._sandbox, self._afterwards = sandbox, afterwards
        self._reads: ReadLog | None = None
        self._process: Process | None = None
        self._has_ended = False
        self._lock = threading.Lock()

    @property
    def is_overrun(self) -> bool:
        """Whether it has sent or written more than could be looked at, so that some effects are missing."""
        return self._sandbox.is_overrun()

    @property
    def excess(self) -> str:
        """If it was stopped for taking too much of the machine, a sentence that says so."""
        return self._sandbox.excess

    @property
    def answers(self) -> "Answers":
        """Those of its stub."""
        return self._sandbox.answers

    @property
    def stderr(self) -> str:
        """Of the last start, up to a limit. It has not been redacted."""
        return self._process.stderr_start.decode(errors="replace") if self._process else ""

    def watch_reads(self) -> None:
        """Makes this a learning run. Nothing may have run in it yet."""
        self._reads = self._sandbox.watch_reads()

    def take_reads(self) -> list[Read]:
        """How the server has used the stub's marked answers since the last take."""
        with self._lock:
            return self._reads.take() if self._reads and not self._has_ended else []

    def start(self) -> Peer:
        env = self._env(hook_variables(self.target.environment) if self._reads else {})
        try:
            with self._entrance(None) as enter:
                process = Process(self.target.command, env, shell={}, keep_stderr=True, before_exec=enter)
                self._afterwards.callback(process.stop)
        except subprocess.SubprocessError:
            raise CannotStart(f"Cannot start {self.target.command[0]!r}: {_NO_ENTRANCE}.") from None
        self._process = process
        return process

    def run(
        self, command: Sequence[str], env: Mapping[str, str], cwd: str | Path | None, timeout: float
    ) -> tuple[int, str]:
        """Runs another command, with `env` on top of the server's. Returns its status and the end of its output.

        What it leaves in the background goes on, so that its effects are seen.
        """
        try:
            with self._entrance(cwd) as enter:
                process = start_step(command, self._env(env), None, enter)
        except (OSError, ValueError, subprocess.SubprocessError, LimitExceeded) as error:
            cause = _NO_ENTRANCE if isinstance(error, subprocess.SubprocessError) else getattr(error, "strerror", error)
            return NOT_STARTED, f"Cannot start {command[0]!r}: {cause}."
        return wait_for_step(process, timeout)

    def take_effects(self, wait: bool = True) -> Effects:
        """All since the last take. With `wait`, also what follows until the sandbox is quiet, within a bound."""
        with self._lock:
            return Effects() if self._has_ended else self._sandbox.take(wait)

    def has_timer(self, seconds: float) -> bool:
        """Whether something in the sandbox is due to wake within that time."""
        with self._lock:
            return not self._has_ended and self._sandbox.has_timer(seconds)

    def _env(self, more: Mapping[str, str]) -> dict[str, str]:
        # Compiled modules would be thousands of writes that say nothing.
        return {"PYTHONDONTWRITEBYTECODE": "1", **self.target.environment, **more, **self._sandbox.variables}

    @contextmanager
    def _entrance(self, cwd: str | Path | None) -> Iterator[Callable[[], None]]:
        with self._lock:
            if self._has_ended:
                raise Incomplete("The check has ended, so its server is not started again.")
            if self.excess:
                raise LimitExceeded(self.excess)
            yield partial(self._sandbox.enter, Path(cwd or self.target.cwd or ".").absolute())

    def _end(self) -> None:
        with self._lock:
            self._has_ended = True


@contextmanager
def sandboxed(
    target: Target,
    project: Path,
    baited: Baited,
    routes: Sequence[Route],
    needed: Collection[Path] = (),
    private: Collection[Path] = (),
) -> Iterator[SandboxLauncher]:
    """One run of one release, starting from the real state. All that runs in it is killed when the block ends.

    `needed` are more paths to show, and `private` more to hide, such as a store that an option names.
    """
    if (reason := _why_unfit(target)) or sys.platform != "linux":
        raise NoSandbox(reason)
    if sys.platform == "linux":
        from upcanary.launch.sandbox.watched import watched

        with ExitStack() as afterwards, ExitStack() as stack:
            try:
                inside = stack.enter_context(watched(target, project, baited, routes, needed, private))
            except OSError as error:
                cause = f"The sandbox cannot be set up ({_cause(error)}); to check without it, add --no-sandbox."
                raise NoSandbox(why_no_sandbox(target) or cause) from None
            launcher = SandboxLauncher(target, inside, afterwards)
            stack.callback(launcher._end)
            yield launcher


def why_no_sandbox(target: Target) -> str:
    """Returns "" if the server can run in a sandbox here, else a sentence with the cause and the remedy."""
    reason = _why_unfit(target)
    if sys.platform == "linux" and not reason:
        from upcanary.launch.sandbox.watched import try_the_system

        try:
            try_the_system()
        except OSError as error:
            return explained(_cause(error), "sandboxes", docker_needs=["systempaths"])
    return reason


def _why_unfit(target: Target) -> str:
    if not target.command:
        return "A server at a URL runs elsewhere, so to see what it does, check the command that starts it."
    if sys.platform != "linux":
        place = "WSL 2" if sys.platform == "win32" else "a Linux virtual machine"
        return f"The sandbox needs Linux, so run the check in CI or in {place}."
    if platform.machine() not in ("x86_64", "aarch64") or sys.maxsize < 2**32:
        return "The sandbox needs a 64-bit Python on x86 or ARM, so run the check on such a machine."
    if outside.starts_container(target):
        return "A container would run outside the sandbox, so check the command that its image starts."
    if program := outside.privileged_program(target):
        return f"{program} cannot run in the sandbox, so start the server without it."
    return ""


def _cause(error: OSError) -> str:
    return f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error.strerror)
