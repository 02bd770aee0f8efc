"""Notes which decoys are read."""

import os
import struct
import sys
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from upcanary.launch.namespaces import Kernel

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_READ, _CLOSED_UNWRITTEN, _OPENED = 0x1, 0x10, 0x20  # the last two are all that shows of a file mapped into memory
_EVENT = "iIII"  # no name follows, since only files are watched


class DecoyWatch:
    def __init__(self, root: int, decoys: Iterable[Path]) -> None:
        kernel = Kernel()
        self._events = kernel.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        self._watched: dict[int, Path] = {}
        self._opened: set[Path] = set()
        events = _READ | _CLOSED_UNWRITTEN | _OPENED
        try:
            for path in decoys:
                inside = os.fsencode(f"/proc/self/fd/{root}{path}")
                self._watched[kernel.call("inotify_add_watch", self._events, inside, events)] = path
        except OSError:
            self.close()
            raise

    def take(self, own: Container[str] = ()) -> set[Path]:
        """`own` has the files that we opened meanwhile. A fork of ours may close one much later, which is no read."""
        read = set()
        with suppress(BlockingIOError):
            events = struct.iter_unpack(_EVENT, os.read(self._events, 1 << 19))  # more than the queue holds
            for path, kind in ((self._watched.get(watch), kind) for watch, kind, _, _ in events):
                if path and str(path) not in own:
                    self._opened |= {path} if kind & _OPENED else set()
                    read |= {path} if path in self._opened and kind & (_READ | _CLOSED_UNWRITTEN) else set()
        return read

    def close(self) -> None:
        os.close(self._events)
