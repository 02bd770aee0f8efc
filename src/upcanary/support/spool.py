"""Holds large JSON objects in a nameless temporary file, so that memory does not grow with their number."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import IO, Any, TypeVar

from upcanary.support import codec, limits
from upcanary.support.json_text import forget_long_texts
from upcanary.support.json_values import JsonObject

_Found = TypeVar("_Found")
_PARSED_BYTES = 4 * limits.MIB
_PIECE_BYTES = 64 << 10
_LEAST_PARSED = 2  # an answer and its reference


class _Shelf:
    """The file, and those of its objects that were used last."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # to be held around each use
        self._file: IO[bytes] | None = None
        self._places: dict[str, tuple[int, int]] = {}
        self._unwritten: dict[str, bytes] = {}  # for want of a disk
        self._parsed: dict[str, tuple[JsonObject, int]] = {}

    def _opened(self) -> IO[bytes]:
        if self._file is None:
            import tempfile

            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            weakref.finalize(self, forget_long_texts)
        return self._file

    def add(self, key: str, data: bytes) -> None:
        self._parse(key, data)
        with suppress(OSError):
            start = self._opened().seek(0, 2)
            if self._opened().write(data) == len(data):
                self._places[key] = start, len(data)
                return
        self._unwritten[key] = data

    def _parse(self, key: str, data: bytes) -> None:
        parsed = self._parsed
        while len(parsed) >= _LEAST_PARSED and len(data) + sum(size for _, size in parsed.values()) > _PARSED_BYTES:
            del parsed[next(iter(parsed))]
        parsed[key] = codec.loads(data), len(data)

    def _read(self, key: str) -> bytes:
        start, size = self._places[key]
        self._opened().seek(start)
        return self._opened().read(size)

    def holds(self, key: str, parts: Sequence[bytes | memoryview]) -> bool:
        start, size = self._places.get(key, (0, -1))
        if size != sum(map(len, parts)):
            return False
        self._opened().seek(start)
        pieces = (part[at : at + _PIECE_BYTES] for part in parts for at in range(0, len(part), _PIECE_BYTES))
        return all(self._opened().read(len(piece)).startswith(piece) for piece in pieces)

    def value(self, key: str) -> JsonObject:
        if key not in self._parsed:
            self._parse(key, self._unwritten.get(key) or self._read(key))
        self._parsed[key] = latest = self._parsed.pop(key)
        return latest[0]


class Spooled(Mapping[str, Any]):
    """An object that is parsed again when it is read. What is worked out from it can be remembered instead."""

    def __init__(self, shelf: _Shelf, key: str) -> None:
        self._key, self._shelf = key, shelf
        self._names = tuple(self.value)
        self.found: dict[Hashable, Any] = {}

    __eq__, __hash__ = object.__eq__, object.__hash__  # its spool has no other with the same bytes

    @property
    def value(self) -> JsonObject:
        with self._shelf.lock:
            return self._shelf.value(self._key)

    def __getitem__(self, name: str) -> Any:
        return self.value[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def remembered(value: object, question: Hashable, work_out: Callable[[], _Found]) -> _Found:
    """Of a spooled value, each question is worked out once. It must name all that counts beside the value."""
    if not isinstance(value, Spooled):
        return work_out()
    if question not in value.found:
        value.found[question] = work_out()
    found: _Found = value.found[question]
    return found


class Spool:
    """The file goes when the spool and its objects do."""

    def __init__(self) -> None:
        self._shelf = _Shelf()
        self._objects: dict[str, Spooled] = {}
        self._latest = ""

    def add(self, *parts: bytes | memoryview) -> Spooled:
        """Equal bytes give one object, and are parsed once. They start with a brace. Raises as `codec.loads` does."""
        with self._shelf.lock:
            if not self._shelf.holds(self._latest, parts):  # a repeat needs neither a copy nor a hash
                key = sha256(data := b"".join(parts)).hexdigest()
                if key not in self._objects:
                    self._shelf.add(key, data)
                    self._objects[key] = Spooled(self._shelf, key)
                self._latest = key
            return self._objects[self._latest]
