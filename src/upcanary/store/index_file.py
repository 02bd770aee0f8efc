"""Keeps the stretches of a release's traces between commands. Whatever is wrong with the file, it is only ignored."""

import os
import sys
from array import array
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from zlib import crc32

from upcanary import __version__
from upcanary.store import layout
from upcanary.store.call_lines import DAMAGE
from upcanary.store.stretches import Stretch
from upcanary.support import codec, files
from upcanary.support.json_values import JsonObject, digest

_SEAL_BYTES = 4


@cache
def _code() -> str:
    """What the rows were worked out by. A checkout changes under one version, so its files count too."""
    sources = (
        (name, found.st_size, found.st_mtime_ns)
        for folder, _, names in os.walk(Path(__file__).parents[1])
        for name in names
        if name.endswith(".py") and (found := os.stat(os.path.join(folder, name)))
    )
    return digest([__version__, sys.version, sys.byteorder, sorted(sources)])


class IndexFile:
    """It has the name of the release's first trace, and goes when that does."""

    def __init__(self, first_trace: Path, tools: Mapping[str, JsonObject]) -> None:
        self._traces = first_trace.parent
        self._path = layout.index_folder(self._traces) / first_trace.stem
        self._made_by = digest([_code(), tools])

    def read(self) -> dict[str, list[Stretch]]:
        """By the name of their trace."""
        with suppress(OSError, *DAMAGE):
            data = self._path.read_bytes() if self._path.is_file() else b""
            body = memoryview(data)[:-_SEAL_BYTES]
            if crc32(body).to_bytes(_SEAL_BYTES) != data[-_SEAL_BYTES:]:
                return {}
            place = data.index(b"\n") + 1
            header = codec.loads(data[:place], nesting_checked=False)
            stretches: dict[str, list[Stretch]] = {}
            for name, *facts, size in header["stretches"] if header["made_by"] == self._made_by else ():
                stretches.setdefault(name, []).append(stretch := Stretch(*facts))
                stretch.cells.frombytes(body[place : (place := place + size)])
            return stretches
        return {}

    def write(self, stretches: Mapping[str, list[Stretch]]) -> None:
        facts = [
            (name, each.start, each.end, each.checksum, each.lines, each.damaged_lines, memoryview(each.cells).nbytes)
            for name, own in stretches.items()
            for each in own
        ]
        header = codec.dumps({"format": layout.FORMAT, "made_by": self._made_by, "stretches": facts}) + b"\n"
        parts: list[bytes | array[int]] = [header, *(each.cells for own in stretches.values() for each in own)]
        seal = 0
        for part in parts:
            seal = crc32(part, seal)
        folder = self._path.parent
        with suppress(OSError):  # a read-only store is only slower
            if folder.is_symlink():  # a repository could have put it there
                return
            layout.make_private(self._traces)
            folder.mkdir(0o700, exist_ok=True)
            self._path.unlink(missing_ok=True)  # so that neither a link nor a mode is taken over
            files.replace(self._path, chain(map(bytes, parts), [seal.to_bytes(_SEAL_BYTES)]), 0o600, durable=False)


def drop_unused(traces: Path, first_trace_of_small_release: Path | None) -> None:
    """Hashes of calls must not outlast traces that were deleted by hand."""
    folder = layout.index_folder(traces)
    with suppress(OSError):
        for path in () if folder.is_symlink() else folder.iterdir():
            trace = traces / f"{path.name}.jsonl"
            if path.suffix != ".tmp" and (trace == first_trace_of_small_release or not trace.exists()):
                path.unlink()
