"""Which of the user's folders a server is likely to write in, and what in them must stay real."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upcanary.install.command_line import Mention, Surroundings
from upcanary.launch.caches import package_caches
from upcanary.support.file_kinds import DATA_SUFFIXES
from upcanary.support.files import resolved

# These may be served from another network namespace, and then the kernel's list lacks them.
_USUAL_SOCKETS = ("~/.docker/run/docker.sock", "~/.docker/desktop/docker.sock")
_SYSTEM_FOLDERS = ("dev", "etc", "proc", "run", "sys", "usr")
_SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "DOCKER_HOST")


class Reach(NamedTuple):
    folders: frozenset[Path]  # to be covered
    named: frozenset[Path] = frozenset()
    caches: frozenset[Path] = frozenset()
    sockets: frozenset[Path] = frozenset()

    def covers(self, path: Path) -> bool:
        """Whether the nearest folder at or above it that is spoken for is to be covered."""
        nearest = next((each for each in (path, *path.parents) if each in self.folders or each in self.caches), None)
        return nearest in self.folders


def reach_of(
    command: Sequence[str], around: Surroundings, project: Path, mentions: Iterable[Mention], used: Iterable[str] = ()
) -> Reach:
    caches = package_caches(command, around)
    named = {each.path for each in mentions if _is_data(each.path, caches)}
    usual = {around.home, around.cwd, resolved(project), *map(around.xdg, ("CONFIG", "DATA", "STATE", "CACHE"))}
    entries = [entry for folder in usual | named for entry in _entries(folder)]
    linked = {resolved(entry.path) for entry in entries if entry.is_symlink()}
    kept = usual | named | {path for path in linked if os.access(path, os.W_OK) and _is_data(path, caches)}
    kept |= {path for path in _places_used(used) if _is_data(path, caches)}
    folders = frozenset(filter(None, map(folder_to_cover, kept)))
    special = [entry.path for entry in entries if not (entry.is_symlink() or entry.is_dir() or entry.is_file())]
    hinted = [*_USUAL_SOCKETS, *(around.env.get(name, "").removeprefix("unix://") for name in _SOCKET_VARIABLES)]
    maybe_sockets: set[str | Path] = {*_listed_sockets(folders), *special, *map(around.locate, hinted), *named, *linked}
    sockets = frozenset(resolved(path) for path in maybe_sockets if stat.S_ISSOCK(_mode(path)))
    return Reach(folders, frozenset(named), frozenset(caches), sockets)


def _places_used(paths: Iterable[str]) -> set[Path]:
    """Of the paths in calls, the repositories and databases: even a read may refresh an index or start a journal."""
    found = {resolved(path) for path in paths}
    own = (
        path for path in found if path.parts[2:] and path.parts[1] not in _SYSTEM_FOLDERS and os.access(path, os.W_OK)
    )
    return {path for path in own if path.suffix in DATA_SUFFIXES or os.path.isdir(path)}


def _is_data(path: Path, caches: set[Path]) -> bool:
    """Not a package in a cache, and not a URL's path such as `/api/v1`."""
    if path.suffix in DATA_SUFFIXES:
        return True
    return caches.isdisjoint((path, *path.parents)) and os.path.exists(Path(*path.parts[:2]))


def folder_to_cover(path: Path) -> Path | None:
    """A file is covered with its folder, which gets its journals and drafts."""
    if stat.S_ISDIR(mode := _mode(path)):
        return path
    if mode and not stat.S_ISREG(mode):
        return None
    folder = next(filter(os.path.isdir, path.parents))
    return folder if os.access(folder, os.W_OK) or os.access(path, os.W_OK) else None


def _mode(path: str | Path) -> int:
    try:
        return os.stat(path).st_mode
    except (OSError, ValueError):
        return 0


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _listed_sockets(folders: Iterable[Path]) -> Iterator[str]:
    with suppress(OSError):
        rows = [line.split(maxsplit=7) for line in Path("/proc/net/unix").read_bytes().splitlines()[1:]]
        for name in {os.fsdecode(row[7]) for row in rows if len(row) == 8 and not row[7].startswith(b"@")}:
            yield from {os.path.join(folder, name) for folder in folders}  # the list has a name as it was bound
