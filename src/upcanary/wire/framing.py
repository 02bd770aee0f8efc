"""Splits a byte stream into lines, and lines into JSON-RPC messages."""

import re

from upcanary.support import codec, limits
from upcanary.support.json_values import JsonObject

TOO_LARGE = f"a message is larger than {limits.MESSAGE_BYTES // limits.MIB} MiB"
_VERSION, _ID = rb'"jsonrpc": ?"2\.0"', rb'"id": ?([1-9]\d{0,15})'
_LEADING_ID, _TRAILING_ID = rb"\{(?:%b, ?)?%b," % (_VERSION, _ID), rb", ?%b(?:, ?%b)?\}\s*$" % (_ID, _VERSION)
_END_BYTES = 80


class Framer:
    """Bytes in, lines out. A line past the size limit is dropped and counted in `oversized`."""

    def __init__(self, limit: int = limits.MESSAGE_BYTES) -> None:
        self.oversized = 0
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n") if b"\n" in chunk else [chunk]  # a search is many times quicker
        if lines and self._size:
            self._hold(lines[0])
            lines[:1] = [b"".join(self._parts)] if self._size <= self._limit else []
            self._parts, self._size = [], 0
        if len(chunk) > self._limit:
            self.oversized += sum(len(line) > self._limit for line in lines)
            lines = [line for line in lines if len(line) <= self._limit]
        if rest:
            self._hold(rest)
        return lines

    def _hold(self, part: bytes) -> None:
        fitted = self._size <= self._limit
        self._size += len(part)
        if self._size <= self._limit:
            self._parts.append(part)
        elif fitted:
            self._parts = []
            self.oversized += 1


def messages(line: bytes) -> list[JsonObject]:
    """The messages on a line: several for a 2025-03-26 batch, none if the line is not JSON-RPC."""
    try:
        value = codec.loads(line)
    except ValueError:
        return []
    if type(value) is dict:
        return [value] if "jsonrpc" in value else []
    return [item for item in value if type(item) is dict and "jsonrpc" in item] if type(value) is list else []


def without_id(line: bytes) -> tuple[list[bytes | memoryview], int] | None:
    """The parts of the message with an id of 0, and its own id, if that is a number which stands first or last."""
    found = re.match(_LEADING_ID, line) or re.compile(_TRAILING_ID).search(line, len(line) - _END_BYTES)
    if not (found and line.startswith(b"{")):
        return None
    whole = memoryview(line)
    return [whole[: found.start(1)], b"0", whole[found.end(1) :]], int(found[1])
