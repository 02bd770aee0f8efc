"""Decides the mounts that cover a server's reach, and prepares their scratch folders."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from upcanary.launch.layers import LARGEST_COPY, SQLITE_SIDE_FILES, Layer, copy
from upcanary.launch.mount_table import MountTable
from upcanary.launch.namespaces import Mount
from upcanary.launch.reach import Reach
from upcanary.support.limits import MIB

_MOST_MOUNTS = 2000
_MOST_ADOPTED = 2000
_LARGEST_UNNAMED_COPY = 16 * MIB


class ViewPlan:
    def __init__(self, reach: Reach, table: MountTable, scratch: Path) -> None:
        self.mounts: list[Mount] = []  # outermost first
        self.layers: dict[Path, Layer] = {}
        self.uncovered: dict[Path, str] = {}  # with the reason
        self._reach, self._table, self._scratch = reach, table, scratch
        self._named = {Path(f"{path}{side}") for path in reach.named for side in ("", *SQLITE_SIDE_FILES)}
        self._room = LARGEST_COPY  # for the files that the entry does not name
        self._left_real = set(reach.caches)
        for folder in sorted(reach.folders):
            if folder not in self.layers and not self._layer_above(folder):
                self._cover(folder)
        kept_real = (reach.caches | reach.sockets) - reach.folders
        self.mounts += [Mount("real", path) for path in kept_real if self._layer_above(path)]
        self.mounts.sort(key=lambda mount: len(mount.target.parts))
        self._adopt_foreign_files()

    def _layer_above(self, path: Path) -> Layer | None:
        nearest = next((each for each in path.parents if each in self.layers or each in self._left_real), None)
        return self.layers.get(nearest) if nearest else None

    def _cover(self, folder: Path) -> None:
        if self._table.needs_no_cover(folder) or not os.access(folder, os.X_OK):
            self._leave_real(folder)
        elif len(self.mounts) > _MOST_MOUNTS:
            self._leave_real(folder, "it takes too many mounts")
        else:
            try:
                self._mount_layer(folder)
            except OSError as error:
                self._leave_real(folder, str(error.strerror))

    def _leave_real(self, folder: Path, regret: str = "") -> None:
        if folder.parent in self.layers:
            self.mounts.append(Mount("real", folder))
        if regret:
            self.uncovered[folder] = regret
        self._left_real.add(folder)

    def _mount_layer(self, folder: Path) -> None:
        """An overlay cannot have mounts below it. Such a folder gets a replica, whose entries are covered singly."""
        is_replica = self._table.has_mounts_below(folder)
        names = sorted(os.listdir(folder)) if is_replica else []
        layer = Layer(folder, self._scratch / str(len(self.layers)))
        copy(folder, layer.scratch)
        self.layers[folder] = layer
        self.mounts.append(Mount("replica" if is_replica else "overlay", folder, layer.scratch))
        for name in names:
            with suppress(FileNotFoundError):
                self._replicate(layer, name)

    def _replicate(self, layer: Layer, name: str) -> None:
        real, replica = layer.real / name, layer.scratch / name
        if os.path.islink(real):
            replica.symlink_to(real.readlink())
            layer.copied.add(name)
        elif os.path.isdir(real):
            replica.mkdir()
            layer.mount_points.add(name)
            (self._cover if self._reach.covers(real) else self._leave_real)(real)
        elif self._copy_if_small(real, replica):
            layer.copied.add(name)
        else:
            replica.touch()
            layer.mount_points.add(name)
            self.mounts.append(Mount("read-only" if os.path.isfile(real) else "real", real))

    def _copy_if_small(self, real: Path, scratch: Path) -> bool:
        if not (os.path.isfile(real) and os.access(real, os.R_OK | os.W_OK)):
            return False
        size = real.stat().st_size
        if size > (LARGEST_COPY if real in self._named else min(_LARGEST_UNNAMED_COPY, self._room)):
            return False
        self._room -= size
        copy(real, scratch)
        return True

    def _adopt_foreign_files(self) -> None:
        """In a user namespace an overlay cannot copy what has another owner or group, so it is copied beforehand."""
        pending = [*self._reach.folders, *self._named]
        for _ in range(_MOST_ADOPTED):
            if not pending:
                return
            with suppress(OSError):
                if os.access(path := pending.pop(0), os.W_OK) and not path.is_symlink():
                    self._adopt(path)
                    if _is_foreign(path) and path.is_dir() and self._reach.covers(path):
                        pending += [entry for entry in path.iterdir() if _is_foreign(entry)]

    def _adopt(self, path: Path) -> None:
        layer = None if path in self.layers else self._layer_above(path)
        if not layer or self._table.has_mounts_below(layer.real):
            return
        inner = path.relative_to(layer.real)
        steps = [*reversed(inner.parents[:-1]), inner]
        if any(_is_foreign(layer.real / step) for step in steps):
            for step in steps:
                if (layer.real / step).is_dir():
                    copy(layer.real / step, layer.scratch / step)
                elif not (layer.scratch / step).exists():
                    self._copy_if_small(layer.real / step, layer.scratch / step)


def _is_foreign(path: Path) -> bool:
    if sys.platform != "linux":
        raise NotImplementedError
    status = path.lstat()
    return os.geteuid() != 0 and (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())
