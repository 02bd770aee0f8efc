"""Lays out a sandbox's root in a scratch folder, and decides the mounts that fill it.

No real folder is ever bound: a socket or a FIFO can be reached through a bind mount, but not through an overlay.
"""

import os
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from upcanary.launch.layers import LARGEST_COPY
from upcanary.launch.mount_table import MountTable
from upcanary.launch.namespaces import Mount
from upcanary.launch.sandbox.allowed import Allowed
from upcanary.support.file_kinds import DATA_SUFFIXES
from upcanary.support.files import resolved
from upcanary.support.limits import MIB

if sys.platform != "linux":
    raise ImportError("The sandbox needs Linux.")

_ROOT = Path("/")
_DEVICES = ("null", "zero", "full", "random", "urandom")
_DEVICE_LINKS = (
    *(("fd", "/proc/self/fd"), ("ptmx", "pts/ptmx")),
    *((name, f"/proc/self/fd/{number}") for number, name in enumerate(("stdin", "stdout", "stderr"))),
)
_KERNEL_FOLDERS = frozenset(map(Path, ("/dev", "/proc", "/sys")))
_MOST_LINKS = 40
_LONG_AGO = (1_700_000_000, 1_700_000_000)


class RootPlan:
    """`layers` are the overlays and the plain scratch folders, by their place inside. `files` are made there."""

    def __init__(self, allowed: Allowed, files: Mapping[Path, bytes], table: MountTable, scratch: Path) -> None:
        self.layers: dict[Path, Mount] = {}
        self._bound: set[Path] = set()
        self._allowed, self._table, self.scratch = allowed, table, scratch
        self._room = LARGEST_COPY
        self._add_layer(Mount("replica", _ROOT))
        self._make_system_folders()
        shown = {resolved(path) for path in allowed.shown}
        for path in sorted(shown | allowed.emptied):  # outermost first
            if path in allowed.emptied and self._layer_of(path).kind == "overlay" and os.path.isdir(path):
                self._add_layer(Mount("replica", path))
            elif path in shown:
                self._show(path)
        for path in sorted(allowed.hidden):
            self._hide(path)
        for path, content in files.items():
            self.write(path, content)
        for path in sorted(allowed.shown):
            self._lay_way_to(path)

    @property
    def mounts(self) -> list[Mount]:
        """Outermost first."""
        return sorted([*self.layers.values(), *(Mount("read-only", path) for path in self._bound)], key=_depth)

    def shows(self, file: Path) -> bool:
        """Whether a real file is there inside."""
        layer = self._layer_of(file)
        assert layer.scratch
        is_there = layer.kind == "overlay" or (layer.scratch / file.relative_to(layer.target)).is_file()
        return is_there and self._may_show(file)

    def write(self, path: Path, content: bytes) -> None:
        place = self._place(path)
        place.unlink(missing_ok=True)
        place.write_bytes(content)
        place.chmod(0o644 if path.is_relative_to("/etc") else 0o600)
        os.utime(place, _LONG_AGO)
        self._bound.discard(path)

    def _make_system_folders(self) -> None:
        for folder in ("/proc", "/sys", "/dev/pts", "/dev/shm", "/tmp", "/var/tmp"):
            self._make_folder(Path(folder))
        for name in _DEVICES:
            self._bind(Path("/dev", name))
        for name, destination in _DEVICE_LINKS:
            self._place(Path("/dev", name)).symlink_to(destination)

    def _layer_of(self, path: Path) -> Mount:
        return next(self.layers[each] for each in (path, *path.parents) if each in self.layers)

    def _add_layer(self, mount: Mount) -> None:
        if self.layers:
            self._make_folder(mount.target)
        (scratch := self.scratch / str(len(self.layers))).mkdir()
        self.layers[mount.target] = mount._replace(scratch=scratch)

    def _make_folder(self, folder: Path) -> Path:
        """Returns what stands for it. No link is followed, since it would lead out of the scratch folder."""
        layer = self._layer_of(folder)
        assert layer.scratch
        place = layer.scratch
        for name in folder.relative_to(layer.target).parts:
            place /= name
            if place.is_symlink() or place.is_char_device():
                was_hidden = not place.is_symlink()
                place.unlink()
                if was_hidden:  # the real folder must not come back with it
                    self._add_layer(Mount("replica", layer.target / place.relative_to(layer.scratch)))
                    return self._make_folder(folder)
            place.mkdir(exist_ok=True)
        return place

    def _place(self, path: Path) -> Path:
        return self._make_folder(path.parent) / path.name

    def _may_show(self, path: Path) -> bool:
        lineage = (path, *path.parents)
        is_kernels = not _KERNEL_FOLDERS.isdisjoint(lineage) and Path("/dev/shm") not in path.parents
        return not is_kernels and self._allowed.hidden.isdisjoint(lineage) and not self._table.holds_no_data(path)

    def _show(self, path: Path) -> None:
        if self._layer_of(path).kind == "overlay" or not self._may_show(path) or not os.access(path, os.R_OK):
            return
        if os.path.isfile(path):
            self._show_file(path)
        elif path in self._allowed.emptied:
            self._make_folder(path)
        elif os.path.isdir(path) and not self._table.has_mounts_below(path):
            self._add_layer(Mount("overlay", path))
        elif os.path.isdir(path):  # an overlay cannot have mounts below it
            self._make_folder(path)
            for entry in sorted(path.iterdir()):
                (self._copy_link if entry.is_symlink() else self._show)(entry)

    def _show_file(self, file: Path) -> None:
        if os.path.lexists(place := self._place(file)):
            return
        size = file.stat().st_size
        is_program = os.access(file, os.X_OK) and file.suffix not in DATA_SUFFIXES
        is_unfit_to_copy = is_program and (size > MIB or os.statvfs(self.scratch).f_flag & os.ST_NOEXEC)
        if size > self._room or file.is_relative_to("/usr") or is_unfit_to_copy:
            self._bind(file)
        else:
            self._room -= size
            shutil.copy2(file, place)

    def _bind(self, file: Path) -> None:
        self._place(file).touch()
        self._bound.add(file)

    def _hide(self, path: Path) -> None:
        if self._layer_of(path).kind == "overlay" and self._allowed.hidden.isdisjoint(path.parents):
            os.mknod(self._place(path), stat.S_IFCHR, 0)  # an overlay's mark of a deleted name

    def _lay_way_to(self, path: Path) -> None:
        """Makes the folders and the links that lead to it, so that it can be spelled as it is outside."""
        for step in _steps_to(path):
            if self._layer_of(step).kind == "overlay" or not self._may_show(step):
                continue
            if not os.path.islink(step):
                if os.path.isdir(step):
                    self._make_folder(step)
            elif self._place(step).is_symlink() or not self._place(step).exists():
                self._copy_link(step)
            elif step in path.parents:  # a folder of decoys has taken the link's place
                with suppress(FileExistsError):
                    self._place(path).symlink_to(resolved(path))

    def _copy_link(self, link: Path) -> None:
        with suppress(FileExistsError):
            self._place(link).symlink_to(os.readlink(link))


def _depth(mount: Mount) -> int:
    return len(mount.target.parts)


def _steps_to(path: Path) -> Iterator[Path]:
    """Each folder and link that the kernel passes as it follows the path."""
    here, ahead, links = _ROOT, list(reversed(path.parts)), 0
    while ahead and links < _MOST_LINKS:
        name = ahead.pop()
        step = here.parent if name == ".." else _ROOT if name.startswith("/") else here / name
        yield step
        if os.path.islink(step):
            ahead += reversed(step.readlink().parts)
            links += 1
        else:
            here = step
