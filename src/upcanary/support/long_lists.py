"""Parses a very large document a slice of its long lists at a time, and holds equal rows only once.

Parsed at one go, 24 MB of tiny objects take 700 MB. Rows that small can differ in few ways, so most are equal.

Where a slice starts and ends is only a guess, which the parser checks twice: the slice must parse as rows, and the
rest of the document must parse with a string in their place.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from upcanary.support.nesting import levels

_SLICE_BYTES = 32 << 10
_MOST_SHARED_ROWS = 50_000
_JOINT = re.compile(rb'\}\s*,\s*(?=\{\s*("[^"]{0,100}"))')


def _slices(data: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
    """Where each starts, and the joint at which it ends. The first key tells rows from those nested in them."""
    before = _JOINT.search(data)
    while before:
        start, first_key = before.end(), before[1]
        nearby = _JOINT.finditer(data, start + _SLICE_BYTES, start + 2 * _SLICE_BYTES)
        after = next((each for each in nearby if each[1] == first_key), None)
        if after:
            yield start, after
        before = after or _JOINT.search(data, start + _SLICE_BYTES)


class _Rows(dict[bytes, Any]):
    """The rows so far, by what stands between their braces."""

    def __missing__(self, inside: bytes) -> Any:
        row = self[inside] = orjson.loads(b"{%b}" % inside)
        return row

    def of(self, text: bytes, joint: bytes) -> list[Any]:
        if len(self) < _MOST_SHARED_ROWS:
            with suppress(orjson.JSONDecodeError):  # the joint is within a row too
                return list(map(self.__getitem__, text[1:-1].split(joint + b"{")))
        rows: list[Any] = orjson.loads(b"[%b]" % text)
        return rows


def _put_back(outline: Any, runs: dict[str, list[Any]]) -> None:
    for node in [node for level in levels(outline) for node in level if type(node) is list]:
        for at in reversed([at for at, item in enumerate(node) if type(item) is str and item in runs]):
            node[at : at + 1] = runs.pop(node[at])


def loads(data: bytes) -> Any:
    """As `orjson.loads`, but equal rows may be one object."""
    stand_in, copied, run_continues_at = f"rows-{os.urandom(16).hex()}-", 0, -1
    outline, runs, known = list[bytes](), dict[str, list[Any]](), _Rows()
    for start, joint in _slices(data):
        end = joint.start() + 1
        try:
            rows = known.of(data[start:end], joint[0])
        except orjson.JSONDecodeError:
            continue
        if start != run_continues_at:
            run = runs[name := f"{stand_in}{start}"] = []
            outline += data[copied:start], orjson.dumps(name)
        run += rows
        copied, run_continues_at = end, joint.end()
    try:
        value = orjson.loads(b"".join([*outline, data[copied:]]))
    except orjson.JSONDecodeError:
        return orjson.loads(data)
    if runs:
        _put_back(value, runs)
    return value
