"""Waits until a sandbox has done what a call set off, including what the server did not await.

That takes a stretch of quiet, unless nothing can happen in it: every thread waits for input or for a time beyond the
stretch, none has woken between two looks, and the stub has nothing in hand.
"""

import math
import os
import re
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from upcanary.launch.sandbox.system_calls import call_numbers

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_QUIET_SECONDS = 0.05
_LOOK_SECONDS = 0.002
_PATIENCE_SECONDS = 2.0
_MOST_THREADS = 1000
_ENDLESS = "read readv wait4 waitid recvfrom recvmsg accept accept4 rt_sigsuspend pause"
# The argument that holds a call's time limit: as a number, or as the address of a `timespec`.
_MILLISECONDS = (("poll", 2), ("epoll_wait", 3), ("epoll_pwait", 3))
_TIMESPECS = (
    ("ppoll", 2),
    ("pselect6", 4),
    ("epoll_pwait2", 3),
    ("futex", 3),
    ("nanosleep", 0),
    ("clock_nanosleep", 2),
)
_FUTEX_COMMAND, _FUTEX_WALL_CLOCK = 0x7F, 0x100
_STATUS = r"(?s)\nState:\t(\w).*\nvoluntary_ctxt_switches:\t(\d+)"


class Quiet:
    """`last_activity` lets the stub deal with what has reached it, and then says when it last did anything."""

    def __init__(self, root: int, last_activity: Callable[[], float]) -> None:
        self._proc, self._last_activity = f"/proc/self/fd/{root}/proc", last_activity
        self._names = {number: name for name, number in call_numbers().items()}
        self._patience = _PATIENCE_SECONDS

    def wait(self) -> None:
        started = active = looked = time.monotonic()
        earlier = None
        while (now := time.monotonic()) < started + self._patience:
            threads = self._threads()
            was_starved = now - looked > _QUIET_SECONDS / 2  # then so were the threads that the server may wait for
            if was_starved or any(state not in "SZTt" for state, _ in threads.values()):
                active = now
            stub_active = self._last_activity()
            if now - max(active, stub_active) >= _QUIET_SECONDS or (threads == earlier and stub_active < looked):
                self._patience = min(self._patience * 2, _PATIENCE_SECONDS)
                return
            is_idle = active != now and self._all_wait_long(threads)
            earlier, looked = threads if is_idle else None, now
            time.sleep(_LOOK_SECONDS)
        self._patience = max(self._patience / 4, 2 * _QUIET_SECONDS)  # some servers never rest

    def has_timer(self, seconds: float) -> bool:
        """Whether a thread is due to wake within that time."""
        for thread in self._threads():
            with suppress(OSError, ValueError, OverflowError, struct.error):
                if 0 < self._time_limit(thread) <= seconds:
                    return True
        return False

    def _threads(self) -> dict[str, tuple[str, str]]:
        """The state of each, and how often it has gone to sleep. The first process is ours."""
        found: dict[str, tuple[str, str]] = {}
        for pid in (name for name in os.listdir(self._proc) if name.isdigit() and name != "1"):
            try:
                for thread in os.listdir(f"{self._proc}/{pid}/task")[: max(_MOST_THREADS - len(found), 0)]:
                    status = re.search(_STATUS, self._read(f"{pid}/task/{thread}/status"))
                    found[f"{pid}/task/{thread}"] = (status[1], status[2]) if status else ("R", "")
            except OSError:
                found[pid] = ("R", "")  # it has just ended, which may wake another
        return found

    def _read(self, name: str) -> str:
        handle = os.open(f"{self._proc}/{name}", os.O_RDONLY)
        try:
            return b"".join(iter(lambda: os.read(handle, 1 << 16), b"")).decode("latin-1")
        finally:
            os.close(handle)

    def _all_wait_long(self, threads: dict[str, tuple[str, str]]) -> bool:
        with suppress(OSError, ValueError, OverflowError, struct.error):
            asleep = (thread for thread, (state, _) in threads.items() if state == "S")
            return all(self._time_limit(thread) > _QUIET_SECONDS for thread in asleep)
        return False

    def _time_limit(self, thread: str) -> float:
        """Of the call that it sleeps in, in seconds. It is 0 if it cannot be told."""
        number, *words = self._read(f"{thread}/syscall").split()
        name, arguments = self._names.get(int(number), ""), [int(word, 16) for word in words]
        if name in _ENDLESS.split():
            return math.inf
        if (position := dict(_MILLISECONDS).get(name)) is not None:
            return arguments[position] % 2**32 / 1000  # -1, for none, is the longest
        if (position := dict(_TIMESPECS).get(name)) is None:
            return 0
        if not arguments[position]:
            return math.inf
        with open(f"{self._proc}/{thread}/mem", "rb", buffering=0) as memory:
            seconds, nanoseconds = struct.unpack("qq", os.pread(memory.fileno(), 16, arguments[position]))
        limit = float(seconds + nanoseconds / 1e9)
        if name == "futex" and arguments[1] & _FUTEX_COMMAND:  # all but the plain wait take a point in time
            return limit - (time.time() if arguments[1] & _FUTEX_WALL_CLOCK else time.monotonic())
        if name == "clock_nanosleep" and arguments[1]:
            return limit - time.clock_gettime(arguments[0])
        return limit
