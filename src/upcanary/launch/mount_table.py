"""What is mounted where, on Linux."""

import os
import re
from pathlib import Path

_KERNEL_FOLDERS = frozenset(map(Path, ("/dev", "/proc", "/sys", "/run")))
_WITHOUT_DATA = ("proc", "sysfs", "devtmpfs", "devpts", "cgroup", "cgroup2", "mqueue", "nsfs", "fuse.portal")


class MountTable:
    def __init__(self) -> None:
        self._mounts: dict[Path, tuple[str, bool]] = {}
        for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
            fields = line.split(b" ")
            point = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), fields[4])
            file_system = os.fsdecode(fields[fields.index(b"-") + 1])
            self._mounts[Path(os.fsdecode(point))] = file_system, fields[5].startswith(b"ro")
        self._above_a_mount = {folder for point in self._mounts for folder in point.parents}

    def _mount_of(self, path: Path) -> tuple[str, bool]:
        return next((self._mounts[each] for each in (path, *path.parents) if each in self._mounts), ("", False))

    def file_system(self, path: Path) -> str:
        return self._mount_of(path)[0]

    def has_mounts_below(self, folder: Path) -> bool:
        return folder in self._above_a_mount

    def holds_no_data(self, path: Path) -> bool:
        return self.file_system(path) in _WITHOUT_DATA

    def needs_no_cover(self, folder: Path) -> bool:
        if folder in _KERNEL_FOLDERS or self.holds_no_data(folder):
            return True
        return self._mount_of(folder)[1] and not self.has_mounts_below(folder)
