"""Tells what has changed in a sandbox's files, by looking only at the folders that take its writes.

The server may still be running, and may swap anything for a link or a FIFO. So each step opens one name in a folder
that is already open, and follows nothing.
"""

import hashlib
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from upcanary.launch.layers import MARKS_OF_ANOTHER_FOLDER
from upcanary.launch.namespaces import Mount
from upcanary.model.effects import FileChange
from upcanary.support.limits import MIB

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_CONTENT_BYTES = 256 << 10
# For each take. Beyond the first no content is kept, and beyond the second a file's size stands for its digest.
_KEPT_BYTES, _HASHED_BYTES = 64 * MIB, 2048 * MIB
_ANYWHERE = -100  # as the folder of an absolute path
_MOST_NAMES = 100_000  # in each layer
_DEEPEST = 64
_CLOCK_TICK_NS = 20_000_000  # two writes within one may leave the same time


class _Seen(NamedTuple):
    stamp: tuple[int, ...]  # empty if it cannot be relied on
    state: FileChange  # without the content of a file


class FileWatch:
    def __init__(self, layers: Iterable[Mount]) -> None:
        self.opened: set[str] = set()  # the files that the last take read
        self.is_overrun = False
        self._layers = list(layers)
        self._before: dict[str, _Seen] = {}
        self._seen: dict[str, _Seen] = {}
        self._cut_off: set[str] = set()  # where the real folder no longer shows through
        self._kept = self._hashed = self._names = 0
        self._stamps: dict[str, tuple[int, ...]] = {}  # of all that is in the layers, by its scratch path
        self.take()  # what the layers start with

    def take(self) -> list[FileChange]:
        self.opened = set()
        if self._is_unchanged():
            return []
        self._before, self._seen, self._stamps = self._seen, {}, {}
        self._kept = self._hashed = 0
        changes: list[FileChange] = []
        for layer in self._layers:
            self._names = 0
            with suppress(OSError), _opened(str(layer.scratch), _ANYWHERE) as folder:
                self._stamps[place := str(layer.scratch)] = _settled_stamp(os.fstat(folder))
                changes += self._walk(folder, place, str(layer.target).rstrip("/"), had_real=layer.kind == "overlay")
        gone = (path for path in self._before.keys() - self._seen.keys() if self._before[path].state.kind != "deleted")
        return sorted([*changes, *(FileChange(path, "deleted") for path in gone)], key=lambda change: change.path)

    def _is_unchanged(self) -> bool:
        """Most calls write nothing, and this opens nothing. A folder's stamp changes with the names in it."""
        try:
            return bool(self._stamps) and all(_stamp(os.lstat(place)) == was for place, was in self._stamps.items())
        except OSError:
            return False

    def _walk(
        self, folder: int, place: str, path: str, had_real: bool, is_replaced: bool = False
    ) -> Iterator[FileChange]:
        """`had_real` says that the real folder showed through this one at the last take."""
        names = os.listdir(folder)
        is_replaced = had_real and (is_replaced or _is_marked_as_new(folder))
        if is_replaced:  # it was removed and made again
            self._cut_off.add(path)
            with suppress(OSError):
                lost = (f"{path}/{name}" for name in set(os.listdir(path)).difference(names))
                yield from (FileChange(each, "deleted") for each in lost if each not in self._before)
        self.is_overrun |= self._names + len(names) > _MOST_NAMES or path.count("/") + 1 >= _DEEPEST
        for name in names[: max(_MOST_NAMES - self._names, 0)]:
            self._names += 1
            inner = f"{path}/{name}"
            with suppress(OSError):
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                self._stamps[f"{place}/{name}"] = _settled_stamp(status)
                yield from self._change(inner, folder, status, had_real)
                if not stat.S_ISDIR(status.st_mode):
                    self._cut_off.add(inner)
                elif inner.count("/") < _DEEPEST:
                    goes_on = had_real and inner not in self._cut_off and not os.path.islink(inner)
                    with _opened(name, folder) as below:
                        yield from self._walk(below, f"{place}/{name}", inner, goes_on, is_replaced)

    def _change(self, path: str, folder: int, status: os.stat_result, had_real: bool) -> Iterator[FileChange]:
        if before := self._before.get(path):
            self._seen[path] = before
            if before.stamp == _stamp(status):
                return
        stamp = _settled_stamp(status)
        state = self._state(path, os.path.basename(path), folder, status)
        self._seen[path] = _Seen(stamp, replace(state, content=b""))
        earlier = before.state if before else self._real_state(state) if had_real else FileChange(path, "deleted")
        if (state.kind, state.digest) != (earlier.kind, earlier.digest):
            yield state

    def _state(self, path: str, name: str, folder: int | None, status: os.stat_result) -> FileChange:
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            return FileChange(path, "folder", mode=mode)
        if stat.S_ISCHR(status.st_mode):  # an overlay's mark
            return FileChange(path, "deleted")
        if stat.S_ISLNK(status.st_mode):
            destination = os.fsencode(os.readlink(name, dir_fd=folder))
            return FileChange(path, "link", hashlib.sha256(destination).hexdigest(), destination, mode)
        digest, content = hashlib.sha256(), b""
        if self._hashed + status.st_size > _HASHED_BYTES:
            digest.update(b"%d" % status.st_size)
        elif stat.S_ISREG(status.st_mode):
            self.opened.add(path)
            self._hashed += status.st_size
            with _opened(name, folder) as file:
                digest.update(content := os.read(file, _CONTENT_BYTES))
                for _ in range(len(content), status.st_size, MIB):
                    digest.update(os.read(file, MIB))
            self._kept += len(content)
        return FileChange(path, "written", digest.hexdigest(), content if self._kept <= _KEPT_BYTES else b"", mode)

    def _real_state(self, now: FileChange) -> FileChange:
        """An overlay copies a file up when it is only opened for writing, or touched."""
        try:
            status = os.lstat(now.path)
            if now.kind == "deleted":
                return FileChange(now.path, "written")
            return self._state(now.path, now.path, None, status)
        except OSError:
            return FileChange(now.path, "deleted")


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _settled_stamp(status: os.stat_result) -> tuple[int, ...]:
    return _stamp(status) if abs(time.time_ns() - status.st_ctime_ns) > _CLOCK_TICK_NS else ()


def _is_marked_as_new(folder: int) -> bool:
    try:
        return not MARKS_OF_ANOTHER_FOLDER.isdisjoint(os.listxattr(folder))
    except OSError:
        return False


@contextmanager
def _opened(name: str, folder: int | None) -> Iterator[int]:
    """Opens a file or a folder, and nothing else. One in a layer opens even if the server took its permissions away."""
    with ExitStack() as stack:
        stack.callback(os.close, handle := os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder))
        mode, again = os.fstat(handle).st_mode, f"/proc/self/fd/{handle}"
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise FileNotFoundError(name)
        wanted = stat.S_IRUSR | (stat.S_IXUSR if stat.S_ISDIR(mode) else 0)
        if folder is not None and mode & wanted != wanted:
            os.chmod(again, mode | wanted)
            stack.callback(os.chmod, again, mode)
        stack.callback(os.close, readable := os.open(again, os.O_RDONLY | os.O_NONBLOCK))
        yield readable
