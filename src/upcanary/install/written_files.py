"""Finds the files of an install that came or changed after it was made, and that could be data."""

import csv
import os
import re
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from upcanary.install.install_scripts import has_install_scripts
from upcanary.install.installed import npm_programs, read_manifest, site_packages
from upcanary.install.settings import text_of
from upcanary.install.user_installs import UserInstall
from upcanary.support.file_kinds import LOCKS, MANIFESTS, is_program

_PACKAGE = r"^(?:.*/)?(?:node_modules/(?:@[^/]+/)?|site-packages/)[^/]+/"
_DISPOSABLE = (
    r"(?i)(?:^|/)(?:[._]?logs?|\.?te?mp|__pycache__)/|(?<![a-z])caches?(?![a-z])|(?-i:[a-z]Cache(?![a-z]))"
    r"|(?:^|[/.])(?:log(?:[.-][\d.-]*\d)?(?:\.gz|\.txt)?|lock|lck|pid|te?mp|pth|ds_store)$|-(?:shm|journal|lock)$"
)
_OF_THE_INSTALLER = (
    r"^(?:bin|Scripts)/|\.(?:dist|egg)-info/|(?:^|/)(?:node_modules/\.bin/|\.package-lock\.json$)"
    r"|^(?:pyvenv\.cfg|uv-receipt\.toml|CACHEDIR\.TAG|\.gitignore)$"
)
_LONGEST_SCRIPTS_SECONDS = 600


class WrittenFile(NamedTuple):
    path: Path
    size: int
    changed_at: float
    may_be_built: bool = False  # an install script may still have been running then


def written_files(install: UserInstall) -> list[WrittenFile]:
    """Without programs, logs, caches, locks and the installer's own files."""
    with suppress(OSError, ValueError, TypeError, AttributeError):  # a malformed manifest
        files = _since_npm(install.folder, install.package) if install.package else _since_uv(install.folder)
        return sorted(file for file in files if _may_be_data(file.path, install.folder))
    return []


def _may_be_data(path: Path, folder: Path) -> bool:
    name = path.relative_to(folder).as_posix()
    # A package's own name says nothing about a file in it.
    is_disposable = re.search(_DISPOSABLE, re.sub(_PACKAGE, "", name)) or "node_modules/.cache/" in name
    is_installers = path.name in MANIFESTS or path.name in LOCKS or re.search(_OF_THE_INSTALLER, name)
    return not (is_disposable or is_installers or is_program(path))


def _files(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Those with any content. A running server may remove one meanwhile."""
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (os.path.join(place, name) for name in names):
            with suppress(OSError):
                if S_ISREG((status := os.lstat(path)).st_mode) and status.st_size:
                    yield path, status


def _since_npm(folder: Path, package: Path) -> Iterator[WrittenFile]:
    """npm unpacks all packages, links their programs, runs their scripts, and then writes its hidden lock file.

    Each later install in a project writes that file again, and a global install has none.
    """
    manifest = read_manifest(package)
    modules = next(parent for parent in package.parents if parent.name == "node_modules")
    places = (modules / ".bin", modules.parent.parent / "bin", modules.parent)
    links = (place / name for place in places for name in npm_programs(package.name, manifest))
    linked = next((link.lstat().st_mtime for link in links if os.path.isfile(link)), 0)
    unpacked = max(linked, (package / "package.json").stat().st_mtime)
    finished = unpacked + _LONGEST_SCRIPTS_SECONDS
    with suppress(OSError):
        finished = min(finished, (modules / ".package-lock.json").stat().st_mtime)
    # Only in npx's cache is `finished` exact. Elsewhere it says nothing about the files of a package with no scripts.
    may_build_anywhere = folder != package or has_install_scripts(package)
    for path, status in _files(folder):
        if status.st_mtime > unpacked:
            may_build = may_build_anywhere or Path(path).is_relative_to(package / "node_modules")
            yield WrittenFile(Path(path), status.st_size, status.st_mtime, may_build and status.st_mtime <= finished)


def _since_uv(environment: Path) -> Iterator[WrittenFile]:
    """Each package's RECORD lists its files, with their hashes."""
    recorded = {}
    for record in (record for folder in site_packages(environment) for record in folder.glob("*.dist-info/RECORD")):
        base, installed_at = str(record.parent.parent), record.stat().st_mtime
        for name, digest, size in (row for row in csv.reader(text_of([record]).splitlines()) if len(row) == 3):
            recorded[os.path.normpath(os.path.join(base, name))] = digest, size, installed_at
    for path, status in _files(environment):
        if path in recorded:
            digest, size, installed_at = recorded[path]
            # uv links files from its cache, so that one may have changed before this environment was made.
            is_untouched = status.st_mtime <= installed_at and size in ("", str(status.st_size))
            if is_untouched or digest == _hash(path):
                continue
        yield WrittenFile(Path(path), status.st_size, status.st_mtime)


def _hash(path: str) -> str:
    """As a RECORD spells it."""
    with suppress(OSError), open(path, "rb") as file:
        return "sha256=" + urlsafe_b64encode(file_digest(file, "sha256").digest()).decode().rstrip("=")
    return "unreadable"
