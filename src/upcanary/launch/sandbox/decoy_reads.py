"""Notes which decoys are read."""

import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from upcanary.launch.namespaces import Kernel

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_READ, _CLOSED_UNWRITTEN = 0x1, 0x10  # the second is all that shows of a file that is mapped into memory
_EVENT = "iIII"  # no name follows, since only files are watched


class DecoyWatch:
    def __init__(self, root: int, decoys: Iterable[Path]) -> None:
        kernel = Kernel()
        self._events = kernel.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
        self._watched: dict[int, Path] = {}
        try:
            for path in decoys:
                inside = os.fsencode(f"/proc/self/fd/{root}{path}")
                self._watched[kernel.call("inotify_add_watch", self._events, inside, _READ | _CLOSED_UNWRITTEN)] = path
        except OSError:
            self.close()
            raise

    def take(self) -> set[Path]:
        read = set()
        with suppress(BlockingIOError):
            events = struct.iter_unpack(_EVENT, os.read(self._events, 1 << 19))  # more than the queue holds
            read = {self._watched[watch] for watch, kind, _, _ in events if kind & (_READ | _CLOSED_UNWRITTEN)}
        return read

    def close(self) -> None:
        os.close(self._events)
