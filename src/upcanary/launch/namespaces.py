"""Makes a mount namespace on Linux, and moves new processes into it.

Both happen in a forked child, since a process with threads can neither make nor join a user namespace. Another thread
may have held any lock at the fork, so the code that runs there imports nothing, prints nothing and takes no lock.
"""

import array  # noqa: F401 - send_fds would import it after the fork
import ctypes
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

_NEW_MOUNTS, NEW_USERS = 0x20000, 0x10000000
READ_ONLY, REMOUNT, BIND, RECURSIVE, _SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x80000
_LOCKED_FLAGS = 0xE  # nosuid, nodev and noexec, which a remount must repeat
DETACH = 2
_REPLY_BYTES = 1 << 16
_FUNCTIONS = (
    *("unshare", "setns", "mount", "umount2", "prctl", "capset", "syscall", "process_vm_readv"),
    *("inotify_init1", "inotify_add_watch"),
)
# Only so can a folder that was already there be renamed. The kernel refuses it together with `userxattr`.
_ROOT_OPTIONS = "redirect_dir=on,metacopy=off,index=off"


class Mount(NamedTuple):
    """What `target` is in the view: overlaid with `scratch`, replaced by `scratch`, or itself."""

    kind: Literal["overlay", "replica", "real", "read-only"]
    target: Path
    scratch: Path | None = None


class Kernel:
    """The calls that Python lacks, looked up before any fork."""

    def __init__(self) -> None:
        library = ctypes.CDLL(None, use_errno=True)
        self._functions = {name: library[name] for name in _FUNCTIONS}

    def call(self, name: str, *arguments: object) -> int:
        words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
        if (result := int(self._functions[name](*words))) < 0:
            raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
        return result

    def mount(self, source: str, target: str, flags: int, file_system: bytes = b"", options: str = "") -> None:
        names = os.fsencode(source), os.fsencode(target)
        self.call("mount", *names, file_system, flags, options.encode())

    def make_read_only(self, target: str) -> None:
        if sys.platform == "linux":
            self.mount("none", target, BIND | REMOUNT | READ_ONLY | os.statvfs(target).f_flag & _LOCKED_FLAGS)


class Namespace(NamedTuple):
    enter: Callable[[Path], None]  # for a child between its fork and its exec; takes its working directory
    failures: dict[Mount, str]


@contextmanager
def namespace(mounts: Sequence[Mount], scratch: Path) -> Iterator[Namespace]:
    """Raises OSError if there can be none. It lives as long as this block, or a process in it."""
    if sys.platform != "linux":
        raise NotImplementedError
    kernel = Kernel()
    (real_root := scratch / "real").mkdir()
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def build_and_exit() -> None:
        try:
            kinds = unshare(kernel)
            failures = _mount_all(kernel, mounts, real_root)
            handles = [os.open(path, os.O_RDONLY) for path in ("/..", *(f"/proc/self/ns/{kind}" for kind in kinds))]
            socket.send_fds(theirs, ["\n".join(["made", *failures]).encode()], handles)
        except OSError as error:
            theirs.send(str(error.strerror).encode())
        finally:
            os._exit(0)

    with ours:
        with theirs:
            subprocess.run(["true"], preexec_fn=build_and_exit, start_new_session=True)
        reply, handles, _, _ = socket.recv_fds(ours, _REPLY_BYTES, 3)
    if not handles:
        raise OSError(0, reply.decode() or "the process that makes them was killed")

    def enter(cwd: Path) -> None:
        for handle in handles[1:]:
            kernel.call("setns", handle, 0)
        os.fchdir(handles[0])
        os.chroot(".")
        os.chdir(cwd)

    try:
        for handle in handles:
            os.set_inheritable(handle, False)
        failures = (line.split(" ", 1) for line in reply.decode().splitlines()[1:])
        yield Namespace(enter, {mounts[int(index)]: reason for index, reason in failures})
    finally:
        for handle in handles:
            os.close(handle)


def unshare(kernel: Kernel, more_kinds: int = 0) -> tuple[str, ...]:
    """Returns the kinds of namespace that it made. Root needs no user namespace, which would cost it its rights."""
    if sys.platform != "linux":
        raise NotImplementedError
    user, group = os.geteuid(), os.getegid()
    with suppress(OSError):
        kernel.call("unshare", _NEW_MOUNTS | more_kinds)
        return ("mnt",)
    kernel.call("unshare", NEW_USERS | _NEW_MOUNTS | more_kinds)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        handle = os.open(f"/proc/self/{name}", os.O_WRONLY)
        os.write(handle, text.encode())
        os.close(handle)
    return "user", "mnt"


def _mount_all(kernel: Kernel, mounts: Sequence[Mount], real_root: Path) -> list[str]:
    """Sources are relative to a second copy of the tree, which stays real as the first is covered."""
    kernel.mount("none", "/", RECURSIVE | _SLAVE)  # or the mounts would spread to the whole machine
    kernel.mount("/", str(real_root), BIND | RECURSIVE)
    os.chdir(real_root)
    failures = []
    for index, mount in enumerate(mounts):
        try:
            _mount(kernel, mount)
        except OSError as error:
            failures.append(f"{index} {error.strerror}")
            if mount.kind == "overlay":  # in a replica, it would be an empty folder
                with suppress(OSError):
                    _mount(kernel, Mount("real", mount.target))
    kernel.call("umount2", b".", DETACH)
    return failures


def _may_set_trusted_attributes(folder: str) -> bool:
    """The machine's root may, and the root of a user namespace may not."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(folder, "trusted.upcanary", b"")
            return True
    return False


def _mount(kernel: Kernel, mount: Mount) -> None:
    target = f"/..{mount.target}"  # `..` leads into whatever has been mounted on `/`
    if mount.kind != "overlay":
        kernel.mount(f".{mount.scratch or mount.target}", target, BIND | RECURSIVE)
        if mount.kind == "read-only":
            kernel.make_read_only(target)
    else:
        mount_overlay(kernel, f".{mount.target}", f".{mount.scratch}", target)


def mount_overlay(kernel: Kernel, lower: str, upper: str, target: str, flags: int = 0) -> None:
    if sys.platform != "linux":
        raise NotImplementedError
    # Descriptors spare the escaping of commas and colons. Without `volatile`, unmounting syncs the whole disk.
    os.mkdir(f"{upper}-work")
    handles = [os.open(path, os.O_PATH) for path in (lower, upper, f"{upper}-work")]
    options = "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{},volatile,"
    options += _ROOT_OPTIONS if _may_set_trusted_attributes(f"{upper}-work") else "userxattr"
    try:
        kernel.mount("overlay", target, flags, b"overlay", options.format(*handles))
    finally:
        for handle in handles:
            os.close(handle)
