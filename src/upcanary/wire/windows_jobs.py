"""Ends a server's whole process tree on Windows, which has no process groups to signal."""

import ctypes
import sys
from ctypes import c_size_t, c_uint32, c_uint64, c_void_p

assert sys.platform == "win32"

_EXTENDED_LIMITS = 9
_BREAKAWAY_OK, _KILL_ON_CLOSE = 0x800, 0x2000
_SET_QUOTA_AND_TERMINATE = 0x101


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are used."""

    _fields_ = (
        ("time_limits", c_uint64 * 2),
        ("flags", c_uint32),
        ("working_set_limits", c_size_t * 2),
        ("process_limit", c_uint32),
        ("affinity", c_size_t),
        ("priorities", c_uint32 * 2),
        ("io_counters", c_uint64 * 6),
        ("memory_limits", c_size_t * 4),
    )


class Job:
    """Holds a process and all that it goes on to start. Windows ends them if this process is killed."""

    def __init__(self, pid: int) -> None:
        self._kernel = kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = c_void_p
        self._handle = c_void_p(kernel.CreateJobObjectW(None, None))
        self._limit(_BREAKAWAY_OK | _KILL_ON_CLOSE)
        process = c_void_p(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        kernel.AssignProcessToJobObject(self._handle, process)
        kernel.CloseHandle(process)

    def _limit(self, flags: int) -> None:
        limits = _Limits(flags=flags)
        self._kernel.SetInformationJobObject(
            self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
        )

    def close(self, *, ends_processes: bool) -> None:
        if not self._handle:
            return
        if ends_processes:
            self._kernel.TerminateJobObject(self._handle, 1)
        else:
            self._limit(_BREAKAWAY_OK)
        self._kernel.CloseHandle(self._handle)
        self._handle = c_void_p()
