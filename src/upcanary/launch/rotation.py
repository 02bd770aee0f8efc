"""Writes renewed tokens back. The old ones are void by then, so the user would otherwise be logged out."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from upcanary.launch.layers import changed_at
from upcanary.support import files, places

_LARGEST_TOKEN_FILE = 256 << 10


class Rotations:
    def __init__(self, since: int) -> None:
        self.backups: dict[Path, Path] = {}  # of each file that was written back, as it was at first
        self.only_renewed: set[Path] = set()  # those of them in which the server changed nothing else
        self._since = since
        self._written_at: dict[Path, int] = {}

    def write_back(self, touched: Iterable[tuple[Path, Path]]) -> None:
        """A file that cannot be written back is left to be reported as rewritten."""
        for real, written in touched:
            with suppress(OSError):
                if not written.is_symlink() and _is_small_file(written) and _is_small_file(real):
                    self._write_one_back(real, real.read_bytes(), written.read_bytes())

    def _write_one_back(self, real: Path, before: bytes, after: bytes) -> None:
        from upcanary.launch.token_files import have_same_values, with_renewed_tokens

        renewed = before if before == after else with_renewed_tokens(before, after)
        if renewed != before and self._is_as_the_server_saw_it(real):
            self._replace(real, before, renewed)
        self.only_renewed.discard(real)
        if real in self.backups and have_same_values(renewed, after):
            self.only_renewed.add(real)

    def _is_as_the_server_saw_it(self, real: Path) -> bool:
        return changed_at(real) <= self._written_at.get(real, self._since)

    def _replace(self, real: Path, before: bytes, after: bytes) -> None:
        folder = places.data_directory() / "backups" / "tokens"
        backup = folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(4).hex()}-{real.name}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files.replace(folder / ".gitignore", b"*\n")  # some people keep their home folder in git
        files.replace(backup, before, mode=0o600)
        status = real.stat()
        files.replace(real, after)
        if sys.platform != "win32":
            with suppress(OSError):
                os.chown(real, status.st_uid, status.st_gid)
        self.backups.setdefault(real, backup)
        self._written_at[real] = changed_at(real)


def _is_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _LARGEST_TOKEN_FILE
