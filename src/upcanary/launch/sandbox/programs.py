"""Notes the programs that are run in a sandbox. The kernel holds each exec until it has been looked at."""

import fcntl
import os
import select
import socket
import struct
import sys
import threading
from contextlib import suppress

from upcanary.launch.namespaces import Kernel
from upcanary.launch.sandbox.memory import Memory
from upcanary.launch.sandbox.system_calls import call_numbers
from upcanary.support.limits import MIB

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_RECEIVE, _ANSWER, _GO_ON = 0xC0502100, 0xC0182101, 1
_NOTICE = "QIIiIQ6Q"  # its id, the pid, flags, the call's number, the architecture, an address, the arguments
_CURRENT_FOLDER, _STAY_IN_ROOT = -100, 0x10
_MOST_ARGUMENTS = 256
_ROOM = 4 * MIB  # for each take. Beyond it, a program is noted once and without its arguments
_MOST_NAMES = 1000


class ProgramWatch:
    """Each process that enters the sandbox sends its filter's descriptor to `inbox`."""

    def __init__(self, root: int) -> None:
        self._kernel, self._numbers, self._root = Kernel(), call_numbers(), root
        self._receiver, self.inbox = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._programs: list[tuple[str, ...]] = []
        self._names: dict[str, None] = {}
        self._room = _ROOM
        self._starters: dict[int, int] = {}  # by descriptor, the process that sent it
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def take(self) -> list[tuple[str, ...]]:
        with self._lock:
            taken = [*self._programs, *((name,) for name in self._names)]
            self._programs, self._names, self._room = [], {}, _ROOM
        return taken

    def close(self) -> None:
        self.inbox.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self.inbox.close()
        self._receiver.close()
        for listener in self._starters:
            os.close(listener)

    def _serve(self) -> None:
        waiting = select.poll()
        waiting.register(self._receiver, select.POLLIN)
        while True:
            for descriptor, events in waiting.poll():
                if descriptor == self._receiver.fileno():
                    message, listeners, _, _ = socket.recv_fds(self._receiver, 1, 1)
                    if not message:
                        return
                    for listener in listeners:
                        os.set_inheritable(listener, False)
                        self._starters[listener] = 0
                        waiting.register(listener, select.POLLIN)
                elif events & select.POLLIN:
                    with suppress(OSError):  # the process was killed meanwhile
                        self._answer(descriptor)
                else:
                    waiting.unregister(descriptor)
                    del self._starters[descriptor]
                    os.close(descriptor)

    def _answer(self, listener: int) -> None:
        notice = bytearray(struct.calcsize(_NOTICE))
        fcntl.ioctl(listener, _RECEIVE, notice)
        identifier, pid, _, number, _, _, *arguments = struct.unpack(_NOTICE, notice)
        starter = self._starters[listener] = self._starters[listener] or pid
        try:
            self._note(
                self._program(pid, arguments if number == self._numbers["execveat"] else [_CURRENT_FOLDER, *arguments])
            )
        except OSError:
            if pid != starter:  # which is a copy of upcanary, and closed to all
                self._note(("unknown",))
        finally:
            fcntl.ioctl(listener, _ANSWER, struct.pack("QqiI", identifier, 0, 0, _GO_ON))

    def _program(self, pid: int, arguments: list[int]) -> tuple[str, ...]:
        """Its path, which unlike its first argument cannot be made up. Empty for a miss in a search of PATH."""
        memory = Memory(self._kernel, pid)
        folder = struct.unpack("i", struct.pack("I", arguments[0] % 2**32))[0]
        path = memory.text(arguments[1])
        if not path.startswith("/"):
            base = os.readlink(f"/proc/{pid}/cwd" if folder == _CURRENT_FOLDER else f"/proc/{pid}/fd/{folder}")
            path = os.path.normpath(os.path.join(base, path))
        elif not path.startswith(("/proc/", "/dev/")) and self._is_missing(path):
            return ()
        return (path, *memory.texts(arguments[2], _MOST_ARGUMENTS)[1:])

    def _is_missing(self, path: str) -> bool:
        how = struct.pack("QQQ", os.O_PATH | os.O_CLOEXEC, 0, _STAY_IN_ROOT)
        try:
            os.close(
                self._kernel.call("syscall", self._numbers["openat2"], self._root, os.fsencode(path), how, len(how))
            )
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False

    def _note(self, program: tuple[str, ...]) -> None:
        with self._lock:
            if program and self._room > 0:
                self._programs.append(program)
                self._room -= sum(len(word) + 64 for word in program)
            elif program and len(self._names) < _MOST_NAMES:
                self._names[program[0]] = None
