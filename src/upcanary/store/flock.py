"""Advisory locks that keep `prune` away from what others read or write."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import ctypes
    import msvcrt
    import struct

    _FAIL_AT_ONCE, _EXCLUSIVE, _HELD_BY_ANOTHER = 1, 2, 33

    def _lock(descriptor: int, exclusive: bool, wait: bool) -> bool:
        # A lock keeps readers out of the bytes that it covers, so it goes on one far past the end of any file.
        place = ctypes.create_string_buffer(struct.pack("PPQP", 0, 0, 1 << 62, 0))  # an OVERLAPPED
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        flags = (_EXCLUSIVE if exclusive else 0) | (0 if wait else _FAIL_AT_ONCE)
        is_held = ctypes.WinDLL("kernel32", use_last_error=True).LockFileEx(handle, flags, 0, 1, 0, place)
        return bool(is_held) or ctypes.get_last_error() != _HELD_BY_ANOTHER

    def _open_folder(folder: Path) -> int:
        """A folder cannot be locked there, so a file in it stands for it."""
        return os.open(folder / ".lock", os.O_RDONLY | os.O_CREAT)

else:
    import fcntl

    def _lock(descriptor: int, exclusive: bool, wait: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        return True

    def _open_folder(folder: Path) -> int:
        return os.open(folder, os.O_RDONLY)


def lock(descriptor: int, *, exclusive: bool = False, wait: bool = True) -> bool:
    """Holds until the descriptor is closed. False if another process holds it and `wait` is off."""
    return _lock(descriptor, exclusive, wait)


def is_being_written(trace: Path) -> bool:
    with trace.open("rb") as file:
        return not lock(file.fileno(), exclusive=True, wait=False)


@contextmanager
def holding(folder: Path, *, exclusive: bool = False) -> Iterator[None]:
    with ExitStack() as stack:
        # Nothing can be pruned from a folder that is missing or read-only.
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            stack.callback(os.close, descriptor := _open_folder(folder))
            lock(descriptor, exclusive=exclusive)
        yield
