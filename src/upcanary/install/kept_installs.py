"""Keeps installs in upcanary's cache. A finished one is never changed, since a sandbox may be running on it."""

import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import platformdirs

from upcanary.support.errors import Incomplete

FRESH_SECONDS = 3 * 3600
# Longer than any check that began on an install just before it was replaced.
_SPARE_SECONDS = 24 * 3600


def kept(place: Path, install: Callable[[Path], None], *, settled_at: float | None, afresh: bool = False) -> Path:
    """The folder that `install` filled, now or before. One from after `settled_at` is good for ever."""
    try:
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (place / "lock").open("a") as lock:
            if sys.platform != "win32":  # there, each of several callers just makes its own
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
            return (None if afresh else _usable(place, settled_at)) or _added(place, install)
    except OSError as error:
        raise Incomplete(f"Cannot keep an install in {place}: {error.strerror}.") from None


def _usable(place: Path, settled_at: float | None) -> Path | None:
    marks = [(mark.stat().st_mtime, mark.with_suffix("")) for mark in place.glob("*.done")]
    made_at, folder = max(marks, default=(0.0, place))
    is_current = 0 <= time.time() - made_at < FRESH_SECONDS or (settled_at is not None and made_at > settled_at)
    if not (marks and is_current and folder.is_dir()):
        return None
    # A Python that is removed leaves its environments with a link to nothing.
    is_whole = all(link.exists() for link in folder.glob("bin/python*")) and not _has_changed(folder, made_at)
    return folder if is_whole else None


def _has_changed(folder: Path, since: float) -> bool:
    """Whether a file came or went. Where there is no throwaway view, a server can write beside its own code."""
    for place, folders, _ in os.walk(folder):
        is_compiled_late = "__pycache__" in folders and sys.platform == "win32"
        if os.stat(place).st_mtime > since and not is_compiled_late:
            return True
        folders[:] = [name for name in folders if name != "__pycache__"]
    return False


def _added(place: Path, install: Callable[[Path], None]) -> Path:
    for old in place.glob("install-*/"):
        # Under the lock, one that is unfinished was left by a process that was killed.
        is_abandoned = sys.platform != "win32" and not old.with_suffix(".done").exists()
        if is_abandoned or time.time() - old.stat().st_mtime > _SPARE_SECONDS:
            old.with_suffix(".done").unlink(missing_ok=True)
            shutil.rmtree(old, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(prefix="install-", dir=place))
    try:
        install(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    folder.with_suffix(".done").touch()
    return folder


def cache_path(kind: str, *key: object) -> Path:
    """The place in upcanary's own cache for whatever `key` stands for."""
    return platformdirs.user_cache_path("upcanary") / kind / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
