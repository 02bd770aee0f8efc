"""Sees which parts of the stub's answers a Node or Python server reads. Only the learning runs have these hooks.

An answer to be watched has its number in the white space after its first bracket. A hook appends a line of JSON to
the log for each use of it: that number, a path, and how the value there was used. The log is the server's to forge.
"""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

FOLDER = Path("/var/tmp/.upcanary")
LOG = FOLDER / "reads"
_SOURCES = ("reads.cjs", "sitecustomize.py")
_MOST_BYTES, _LONGEST_LINE = 1 << 19, 1000  # of one take


class Read(NamedTuple):
    answer: int
    path: tuple[str, ...]
    use: str  # "" for a plain read, a type that it was used as, or one that it was tested for, such as "list?"


def hook_files() -> dict[Path, bytes]:
    return {FOLDER / name: files(__name__).joinpath(name).read_bytes() for name in _SOURCES} | {LOG: b""}


def hook_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        "NODE_OPTIONS": f"--require {FOLDER / _SOURCES[0]} {environment.get('NODE_OPTIONS', '')}".strip(),
        "PYTHONPATH": ":".join(filter(None, (str(FOLDER), environment.get("PYTHONPATH")))),
    }


def marked(body: bytes, number: int) -> bytes:
    digits = f"{number:b}".replace("0", " ").replace("1", "\t")
    return body[:1] + f"\r\t\r{digits}\n".encode() + body[1:] if body[:1] in b"[{" else body


class ReadLog:
    _handle: int

    def __init__(self, root: int) -> None:
        """Before anything runs in the sandbox, which could put a link in the log's place."""
        if sys.platform == "win32":
            raise OSError("The sandbox needs Linux.")
        self._handle = os.open(LOG.relative_to("/"), os.O_RDWR | os.O_NOFOLLOW, dir_fd=root)

    def take(self) -> list[Read]:
        os.lseek(self._handle, 0, os.SEEK_SET)
        data = os.read(self._handle, _MOST_BYTES)
        os.ftruncate(self._handle, 0)
        return list(dict.fromkeys(_reads_in(data)))

    def close(self) -> None:
        os.close(self._handle)


def _reads_in(data: bytes) -> Iterator[Read]:
    for line in re.findall(rb"(?m)^\[.{1,%d}$" % _LONGEST_LINE, data):
        with suppress(ValueError, TypeError, RecursionError):
            number, path, use = json.loads(line)
            if type(number) is int and type(path) is list and all(type(text) is str for text in (*path, use)):
                yield Read(number, tuple(path), use)
