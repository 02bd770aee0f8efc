"""Stops a server that takes too much of the machine. Without root there are no quotas, so a thread keeps looking."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from upcanary.support.amounts import in_mib

_LOOK_SECONDS = 0.1
_PAUSE_PER_WALK = 20  # times what the last walk took
_BLOCK_BYTES = 512

# Says what the server did, as in "wrote more than 9 files", or returns "" while it is within bounds.
Gauge = Callable[[], str]


class DiskGauge:
    """Measures what is added to a scratch folder. It may take `share` of the space that is free at the start."""

    def __init__(self, scratch: Path, share: float, most_files: int, most_bytes: float = float("inf")) -> None:
        self._scratch, self._most_files = scratch, most_files
        self._free = shutil.disk_usage(scratch).free
        self._most_bytes = int(min(most_bytes, share * self._free))
        self._files_at_first, self._bytes_at_first = self._walk(most_files)
        self._due = 0.0

    def __call__(self) -> str:
        """Many files take long to walk, so that is done rarely, unless the disk is filling."""
        started, free = time.monotonic(), shutil.disk_usage(self._scratch).free
        if started < self._due and self._free - free < self._most_bytes / 8:
            return ""
        files, size = self._walk(self._files_at_first + self._most_files)
        self._free, self._due = free, started + _PAUSE_PER_WALK * (time.monotonic() - started)
        if files - self._files_at_first > self._most_files:
            return f"wrote more than {self._most_files:,} files"
        return f"wrote more than {in_mib(self._most_bytes)}" * (size - self._bytes_at_first > self._most_bytes)

    def _walk(self, most: int) -> tuple[int, int]:
        """The number of names, and the space that they take. A hole in a file takes none."""
        files = size = 0
        pending = [str(self._scratch)]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if (files := files + 1) > most:
                        return files, size
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        size += getattr(status, "st_blocks", 0) * _BLOCK_BYTES // max(status.st_nlink, 1)
                        pending += [entry.path] * entry.is_dir(follow_symlinks=False)
        return files, size


@contextmanager
def bounded(gauges: Sequence[Gauge], halt: Callable[[str], None]) -> Iterator[None]:
    """While the block runs, `halt` gets the first excess that a gauge tells of."""
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(_LOOK_SECONDS):
            for gauge in gauges:
                with suppress(OSError):
                    if excess := gauge():
                        return halt(excess)
        return None

    thread = threading.Thread(target=watch, name="bounds", daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
