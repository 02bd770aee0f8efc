"""Makes a sandbox's namespaces and its root, and moves new processes into them without any privilege.

The rules at the head of `namespaces.py` hold here too. The sandbox's first process only waits on a socket from this
process. When that closes, for whatever reason, it exits and the kernel kills all the others.
"""

import ctypes
import errno
import os
import re
import resource
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from upcanary.launch.namespaces import BIND, DETACH, READ_ONLY, RECURSIVE, Kernel, Mount, mount_overlay, unshare
from upcanary.launch.sandbox.system_calls import call_numbers, filter_program
from upcanary.support.limits import MIB

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

HOST_NAME = "workstation"
_KINDS = (("net", 0x40000000), ("pid", 0x20000000), ("ipc", 0x8000000), ("uts", 0x4000000), ("cgroup", 0x2000000))
_NO_SETUID, _NO_DEVICES, _NO_PROGRAMS, _PRIVATE = 0x2, 0x4, 0x8, 0x40000
_SET_DUMPABLE, _DROP_FROM_BOUNDING_SET, _NO_NEW_PRIVILEGES = 4, 24, 38
_CAPABILITIES_VERSION, _SET_FILTER, _WITH_LISTENER = 0x20080522, 1, 8
_TELLS_OF_THE_MACHINE = ("cmdline", "keys", "key-users", "kallsyms", "sched_debug", "timer_list")
_MOST_TASKS = 8192
# A limit of one byte also keeps the kernel from starting the machine's crash reporter.
_LIMITS = ((resource.RLIMIT_FSIZE, 1024 * MIB), (resource.RLIMIT_NPROC, _MOST_TASKS), (resource.RLIMIT_CORE, 1))
_MOST_HANDLES = 64
_END_SECONDS = 10


class Confinement(NamedTuple):
    # For a child between its fork and its exec. Takes its working directory, and a socket to which it sends the
    # descriptor that tells of its programs.
    enter: Callable[[Path, socket.socket], None]
    halt: Callable[[], None]  # kills all that runs in it, for good
    root: int
    sockets: list[int]  # those that `open_sockets` made, which are the caller's to close


@contextmanager
def confined(mounts: Sequence[Mount], open_sockets: Callable[[], list[int]]) -> Iterator[Confinement]:
    """The first mount is the root. Raises OSError if the system refuses any part."""
    kernel, numbers = Kernel(), call_numbers()
    watches_programs = can_watch_programs()
    program = filter_program(watches_programs)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    has_own_pid_max = pid_max_is_per_namespace()

    def build_and_wait() -> None:
        try:
            _close_all_but(theirs.fileno())
            kinds = [*unshare(kernel, sum(flag for _, flag in _KINDS)), *(kind for kind, _ in _KINDS)]
            _go_on_in_a_child()
            if has_own_pid_max:  # root is exempt from the limit on processes, but not from this one
                with suppress(OSError):
                    os.write(os.open("/proc/sys/kernel/pid_max", os.O_WRONLY), b"%d" % _MOST_TASKS)
            handles = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in kinds]
            sockets = open_sockets()
            socket.sethostname(HOST_NAME)
            _build_root(kernel, mounts)
            kernel.call("syscall", numbers["pivot_root"], b".", b".")
            kernel.call("umount2", b".", DETACH)
            kernel.call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)  # its memory is a copy of upcanary's
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that orphans leave no zombies
            socket.send_fds(theirs, [b"%d" % len(handles)], [os.open("/", os.O_PATH), *handles, *sockets])
            _close_all_but(theirs.fileno())
            theirs.recv(1)
        except OSError as error:
            theirs.send(os.fsencode(str(error.strerror)))
        finally:
            os._exit(0)

    def enter(cwd: Path, watcher: socket.socket) -> None:
        with suppress(OSError):  # if memory runs out, it is the first to go
            os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
        for handle in namespaces:
            kernel.call("setns", handle, 0)
        kernel.call("prctl", _SET_DUMPABLE, 0, 0, 0, 0)  # until the exec
        _go_on_in_a_child()
        os.chdir(cwd)
        _give_up_privileges(kernel)
        if watches_programs:
            socket.send_fds(watcher, [b"."], [_set_filter(kernel, program, _WITH_LISTENER)])
        else:
            _set_filter(kernel, program, 0)

    with ExitStack() as stack:
        stack.enter_context(ours)
        with theirs:
            keeper = subprocess.Popen(["true"], preexec_fn=build_and_wait, start_new_session=True)
        stack.callback(_end, ours, keeper)
        reply, received, _, _ = socket.recv_fds(ours, 1 << 16, _MOST_HANDLES)
        if not received:
            raise OSError(0, os.fsdecode(reply) or "the process that makes them was killed")
        (root, *namespaces), sockets = received[: int(reply) + 1], received[int(reply) + 1 :]
        for handle in received:
            os.set_inheritable(handle, False)
        for handle in (root, *namespaces):
            stack.callback(os.close, handle)
        yield Confinement(enter, lambda: ours.shutdown(socket.SHUT_RDWR), root, sockets)


@cache
def can_watch_programs() -> bool:
    """A process can be under only one seccomp listener. On WSL 2 with mirrored networking, init holds that one."""
    kernel, program = Kernel(), filter_program(tells_of_programs=False)

    def try_and_exit() -> None:
        try:
            kernel.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
            _set_filter(kernel, program, _WITH_LISTENER)
        except OSError as error:
            os._exit(error.errno or 0)
        finally:
            os._exit(0)

    return subprocess.run(["true"], preexec_fn=try_and_exit, start_new_session=True).returncode != errno.EBUSY


def _set_filter(kernel: Kernel, program: bytes, flags: int) -> int:
    rules = ctypes.create_string_buffer(program)
    description = struct.pack("HP", len(program) // 8, ctypes.addressof(rules))
    return kernel.call("syscall", call_numbers()["seccomp"], _SET_FILTER, flags, description)


def pid_max_is_per_namespace() -> bool:
    """Before Linux 6.14, to set it would set it for the whole machine."""
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 14)


def _end(lifeline: socket.socket, keeper: "subprocess.Popen[bytes]") -> None:
    lifeline.shutdown(socket.SHUT_RDWR)
    with suppress(subprocess.TimeoutExpired):  # all are killed by then, but one may wait to be reaped
        keeper.wait(_END_SECONDS)


def _close_all_but(kept: int) -> None:
    os.closerange(0, kept)
    os.closerange(kept + 1, 2**31 - 1)


def _go_on_in_a_child() -> None:
    """Only a child gets into a pid namespace. This process stays outside, and passes its exit status on."""
    signals = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    if not (child := os.fork()):
        signal.pthread_sigmask(signal.SIG_SETMASK, signals)
        return
    status = 1
    try:
        _close_all_but(-1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finally:
        os._exit(status if status >= 0 else 128 - status)


def _build_root(kernel: Kernel, mounts: Sequence[Mount]) -> None:
    """Leaves the new root as the working directory."""
    kernel.mount("none", "/", RECURSIVE | _PRIVATE)
    root = f"{mounts[0].scratch}-root"
    os.mkdir(root)
    for mount in mounts:
        target = f"{root}{mount.target}"
        try:
            if mount.kind == "overlay":
                mount_overlay(kernel, str(mount.target), str(mount.scratch), target, _NO_SETUID | _NO_DEVICES)
            else:
                kernel.mount(str(mount.scratch or mount.target), target, BIND)
            if mount.kind == "read-only":
                kernel.make_read_only(target)
        except OSError as error:
            raise OSError(error.errno, f"{mount.target}: {error.strerror}") from None
    os.chdir(root)
    with suppress(OSError):
        kernel.mount("devpts", "dev/pts", _NO_SETUID | _NO_PROGRAMS, b"devpts", "newinstance,ptmxmode=0666,max=64")
    # Read-only, since root needs no capability to change the kernel's settings. The first process does not show.
    kernel.mount("proc", "proc", READ_ONLY | _NO_SETUID | _NO_DEVICES | _NO_PROGRAMS, b"proc", "hidepid=ptraceable")
    for entry in list(os.scandir("proc")):
        is_public = entry.stat(follow_symlinks=False).st_mode & 0o004 and entry.name not in _TELLS_OF_THE_MACHINE
        if entry.is_file(follow_symlinks=False) and not is_public:
            kernel.mount("dev/null", entry.path, BIND)


def _give_up_privileges(kernel: Kernel) -> None:
    for kind, most in _LIMITS:
        limit = min([most, *(each for each in resource.getrlimit(kind)[1:] if each != resource.RLIM_INFINITY)])
        resource.setrlimit(kind, (limit, limit))
    for capability in range(64):
        with suppress(OSError):  # the kernel has fewer
            kernel.call("prctl", _DROP_FROM_BOUNDING_SET, capability, 0, 0, 0)
    kernel.call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_VERSION, 0)), bytes(24))
    kernel.call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
