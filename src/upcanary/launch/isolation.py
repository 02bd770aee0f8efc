"""Runs one side of a check so that it changes none of the user's data."""

import re
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

from upcanary.install.command_line import CommandLine
from upcanary.launch import outside
from upcanary.launch.bounds import DiskGauge, bounded
from upcanary.launch.layers import rewritten_file
from upcanary.launch.mount_table import MountTable
from upcanary.launch.reach import Reach, folder_to_cover, reach_of
from upcanary.launch.rotation import Rotations
from upcanary.launch.settings_files import paths_in_settings
from upcanary.launch.steps import run_install_scripts
from upcanary.launch.views import NoView, require_linux, view_of
from upcanary.model.servers import Target
from upcanary.support.errors import Incomplete, LimitExceeded
from upcanary.support.scratch import scratch_folder
from upcanary.support.words import first_of
from upcanary.wire.connect import connect
from upcanary.wire.peer import Peer
from upcanary.wire.process import CannotStart, Process

MOST_FILES = 1_000_000
DISK_SHARE = 1 / 2  # and no fixed size, since a database is copied whole when it is opened for writing
# How runtimes word the errors that a view adds: for renaming a folder or a mount point, and for files it cannot copy.
_ERRORS_OF_A_VIEW = (
    r"\bE(?:XDEV|ROFS|PERM|BUSY|OVERFLOW)\b|(?i:cross-device link|read-?only (?:file ?system|database)"
    r"|operation not permitted|device or resource busy|too large for defined data type)"
)
_WITHOUT_A_VIEW = "If it needs that much, set TMPDIR to a folder with more room, or add --no-isolation."


class _Writes(Protocol):
    """A view's layer, or the copies."""

    def touched(self) -> Iterator[tuple[Path, Path]]: ...


class _IsolatedProcess(Process):
    def __init__(self, target: Target, enter: Callable[[], None] | None, on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        super().__init__(
            target.command, target.env, target.cwd, shell=target.shell, keep_stderr=True, before_exec=enter
        )

    def stop(self) -> None:
        """Process also calls this when the server ends by itself."""
        try:
            super().stop()
        finally:
            self._on_end()


class IsolatedLauncher:
    """Starts one side's server. Each start sees what the earlier ones wrote.

    `why_no_view` is empty only if all that should be covered is. Whatever part of a view could be had is still used.
    `rewritten` and `rotated` are set when the side ends.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.why_no_view = ""
        self.rewritten: frozenset[Path] = frozenset()
        self.rotated: tuple[tuple[Path, Path], ...] = ()
        self.excess = ""  # if it was stopped for writing too much, a sentence that says so
        self._since = time.time_ns()
        self._rotations = Rotations(self._since)
        self._swapped_target = target
        self._enter: Callable[[], None] | None = None
        self._wrap: Callable[[Peer], Peer] = lambda peer: peer
        self._layers: list[_Writes] = []
        self._processes: list[Process] = []
        self._has_ended = False
        self._lock = threading.Lock()

    def start(self) -> Peer:
        if not self.target.command:
            return connect(self.target, keep_stderr=True)
        with self._lock:
            if self._has_ended:
                raise Incomplete("The check has ended, so its server is not started again.")
            if self.excess:
                raise LimitExceeded(self.excess)
            if not self._processes:
                run_install_scripts(self._swapped_target, self._enter)
            try:
                self._processes.append(_IsolatedProcess(self._swapped_target, self._enter, self._write_tokens_back))
            except subprocess.SubprocessError:
                cause = "its throwaway view, or its working directory there, cannot be entered"
                raise CannotStart(f"Cannot start {self.target.command[0]!r}: {cause}.") from None
            return self._wrap(self._processes[-1])

    def may_have_caused(self, failure: str) -> bool:
        """Whether a server's words tell of something that fails in a view, and would work on the real files."""
        return bool(self._enter and failure and re.search(_ERRORS_OF_A_VIEW, failure))

    def _prepare(self, project: Path, stack: ExitStack) -> None:
        line = CommandLine(self.target)
        uncovered: dict[Path, str] | None = None
        try:
            if uncovered := self._open_view(line, project, stack):
                self.why_no_view = f"No view can cover {_listed(uncovered)}, so back that up or move the data."
        except NoView as reason:
            self.why_no_view = str(reason)
        if outside.has_writable_volume(self.target):
            self.why_no_view = "A container writes to its real volumes, so mount them with `:ro` or back them up."
        elif self.why_no_view and not outside.starts_container(self.target):  # a container would not find the copies
            self._make_copies(line, uncovered, stack)

    def _make_copies(self, line: CommandLine, within: Collection[Path] | None, stack: ExitStack) -> None:
        from upcanary.launch.copies import Copies
        from upcanary.launch.copy_plan import CopyPlan
        from upcanary.launch.path_map import MappedPeer

        plan = CopyPlan(line, within)
        if plan.uncovered:
            self.why_no_view = (
                f"{self.why_no_view.removesuffix('.')}; and no copy was made of {_listed(plan.uncovered)}."
            )
        if plan.roots:
            copies = Copies(plan, stack.enter_context(scratch_folder()))
            self._swapped_target, self._wrap = copies.target, partial(MappedPeer, paths=copies.paths)
            self._layers.append(copies)

    def _open_view(self, line: CommandLine, project: Path, stack: ExitStack) -> dict[Path, str]:
        """Returns what it could not cover."""
        _require_view(self.target)
        view = stack.enter_context(view_of(_reach(line, project)))
        self._enter = partial(view.enter, line.around.cwd)
        self._layers += view.layers
        stack.enter_context(bounded([DiskGauge(view.scratch, DISK_SHARE, MOST_FILES)], self._halt))
        return view.uncovered

    def _halt(self, excess: str) -> None:
        with self._lock:
            self.excess = f"The server {excess} in its throwaway view, so it was stopped. {_WITHOUT_A_VIEW}"
        self._stop_all()

    def _stop_all(self) -> None:
        with ExitStack() as stack:  # a second Ctrl-C must not keep the others from stopping
            for process in self._processes:
                stack.callback(process.stop)

    def _touched(self) -> Iterator[tuple[Path, Path]]:
        return (pair for layer in self._layers for pair in layer.touched())

    def _write_tokens_back(self) -> None:
        with self._lock:
            self._rotations.write_back(self._touched())

    def _end(self) -> None:
        with self._lock:
            self._has_ended = True
        try:
            self._stop_all()
        finally:  # an interrupt may have cut a start, a stop or the writing back short
            self._write_tokens_back()
        with self._lock:
            rewritten = frozenset(filter(None, (rewritten_file(*pair, self._since) for pair in self._touched())))
            self.rewritten = rewritten - self._rotations.only_renewed
            self.rotated = tuple(sorted(self._rotations.backups.items()))
            self._layers = []


def _require_view(target: Target) -> None:
    require_linux()
    if program := outside.privileged_program(target):
        raise NoView(f"{program} cannot run in a throwaway view, so start the server without it or back up its data.")


def _reach(line: CommandLine, project: Path) -> Reach:
    named = [*line.paths, *line.paths_in_env_files, *(setting.mention for setting in paths_in_settings(line))]
    return reach_of(line.target.command, line.around, project, named, line.target.used_paths)


def _listed(reasons: dict[Path, str]) -> str:
    return first_of([f"{path} ({reason})" for path, reason in reasons.items()])


@contextmanager
def isolated(target: Target, project: Path) -> Iterator[IsolatedLauncher]:
    """One side of a check, starting from the real state. Its servers are stopped when the block ends."""
    launcher = IsolatedLauncher(target)
    with ExitStack() as stack:
        if target.command:
            try:
                launcher._prepare(project, stack)
            except OSError as error:
                raise Incomplete(f"Cannot isolate the server: {error}. To run without, add --no-isolation.") from None
        stack.callback(launcher._end)
        yield launcher
    if launcher.excess:  # what was seen of it says nothing about the release
        raise LimitExceeded(launcher.excess)


def unprotected_data(target: Target, project: Path) -> str:
    """Returns "" if all the data that the entry names can be covered or copied, else a phrase that names the rest."""
    if outside.has_writable_volume(target):
        return "a container's writable volumes"
    if not target.command or outside.starts_container(target):
        return ""
    line = CommandLine(target)
    try:
        _require_view(target)
        if not (within := _try_to_cover(line, project)):
            return ""
    except (NoView, OSError):
        within = None
    from upcanary.launch.copy_plan import CopyPlan

    uncovered = CopyPlan(line, within).uncovered
    return _listed(uncovered) if uncovered else ""


def _try_to_cover(line: CommandLine, project: Path) -> dict[Path, str]:
    """The named folders that refuse a view. One with a mount below it is not tried, since that takes copies."""
    reach, table = _reach(line, project), MountTable()
    named = (folder for folder in map(folder_to_cover, reach.named) if folder and not table.has_mounts_below(folder))
    with scratch_folder() as plain, view_of(Reach(frozenset([plain, *named]))) as view:
        return view.uncovered


def views_work() -> str:
    """Returns "" if this system can make views, else a sentence that says why not."""
    try:
        require_linux()
        with scratch_folder() as folder, view_of(Reach(frozenset([folder]))):
            return ""
    except (NoView, OSError) as reason:
        return str(reason)
