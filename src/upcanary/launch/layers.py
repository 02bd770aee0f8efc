"""The folders that take a server's writes, and what they say about the real files."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from upcanary.support.limits import MIB

LARGEST_COPY = 256 * MIB
SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")
_EMPTY_WAL_BYTES = 32
MARKS_OF_ANOTHER_FOLDER = frozenset(["user.overlay.opaque", "trusted.overlay.opaque", "trusted.overlay.redirect"])
_NOISE = (
    r"/(__pycache__|node_modules|site-packages|\.venv)/"
    r"|/\.git/(.*/)?(index|FETCH_HEAD|logs/.*)$"
    r"|/_?logs?/[^/]*$|\.(log(\.[\d-]+)?|pid|pyc)$|-(wal|shm|journal)$"
)


@dataclass(frozen=True)
class Layer:
    """`scratch` holds what was written in place of `real`: an overlay's upper folder, or a folder of copies."""

    real: Path
    scratch: Path
    copied: set[str] = field(default_factory=set)  # the names that were put in it, so that a missing one was deleted
    mount_points: set[str] = field(default_factory=set)

    def touched(self) -> Iterator[tuple[Path, Path]]:
        """Each real path that may have been changed, with what stands in for it. Either may not exist."""
        pending = [(self.real / name, self.scratch / name, False) for name in self._top_names()]
        while pending:
            real, written, is_replaced = pending.pop()
            if not _is_folder(real):
                yield real, written
                continue
            is_replaced = is_replaced or _hides_what_is_below(written)
            if not _is_link_to(real, written):
                names = _names(written) | (_names(real) if is_replaced else set())
                pending += [(real / name, written / name, is_replaced) for name in names]

    def _top_names(self) -> set[str]:
        return (_names(self.scratch) | self.copied) - self.mount_points


def copy(real: Path, scratch: Path) -> None:
    """Copies a file, or makes an empty folder, so that it passes for the real one."""
    status = real.stat()
    if is_folder := stat.S_ISDIR(status.st_mode):
        scratch.mkdir(exist_ok=True)
    else:
        shutil.copyfile(real, scratch)
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(scratch, status.st_uid, status.st_gid)
    scratch.chmod(stat.S_IMODE(status.st_mode) | (stat.S_IRWXU if is_folder else 0))
    os.utime(scratch, ns=(status.st_atime_ns, status.st_mtime_ns))


def changed_at(path: Path) -> int:
    status = path.stat()
    return status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns


def rewritten_file(real: Path, written: Path, since: int) -> Path | None:
    """The existing file whose content the server changed or deleted, unless that says nothing."""
    try:
        if real.name.endswith("-wal"):  # a database that was not closed has its changes only here
            database = real.with_name(real.name.removesuffix("-wal"))
            has_changes = written.stat().st_size > _EMPTY_WAL_BYTES and _differs(real, written, since)
            return database if has_changes and database.is_file() else None
        is_data = (real.is_file() or real.is_symlink()) and not re.search(_NOISE, real.as_posix())
        return real if is_data and _differs(real, written, since) else None
    except OSError:
        return None


def _differs(real: Path, written: Path, since: int) -> bool:
    if written.is_symlink():
        return written.readlink() not in (real, real.is_symlink() and real.readlink())
    if not (written.is_file() and real.is_file()):
        return True
    if written.stat().st_mtime_ns < since < changed_at(real):
        return False  # it is the real file that moved on
    if written.stat().st_size != real.stat().st_size:
        return True
    with real.open("rb") as before, written.open("rb") as after:
        return any(chunk != after.read(MIB) for chunk in iter(lambda: before.read(MIB), b""))


def _is_link_to(real: Path, written: Path) -> bool:
    """Or a junction on Windows, which is read back with a prefix."""
    try:
        return os.readlink(written).removeprefix("\\\\?\\") == str(real)
    except (OSError, ValueError):
        return False


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _names(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder)) if _is_folder(folder) else set()
    except OSError:
        return set()


def _hides_what_is_below(written: Path) -> bool:
    """An overlay marks a folder that was removed and made again as opaque, and one that was renamed as redirected."""
    if sys.platform == "linux" and _is_folder(written):
        with suppress(OSError):
            return not MARKS_OF_ANOTHER_FOLDER.isdisjoint(os.listxattr(written))
    return not _is_folder(written)
