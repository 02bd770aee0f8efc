"""JSON that survives a round trip exactly.

orjson does the work. It rejects lone surrogates and NaN and rounds integers past 64 bits, all of which servers
really send, so those few messages go through the standard library.
"""

import json
from itertools import islice
from typing import Any

import orjson

from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.nesting import levels

_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
_SLICED_BYTES = 4 * limits.MIB
_READABLE = json.JSONEncoder(ensure_ascii=False, sort_keys=True)
_TOO_DEEP = f"JSON is nested more than {limits.NESTING} levels deep"


class _Literal(float):
    """A number that is written back as it was spelled."""

    spelling: str


def _literal(spelling: str) -> float:
    number = float(spelling)
    if repr(number) == spelling:
        return number
    literal = _Literal(number)
    literal.spelling = spelling
    return literal


def _spelling(number: _Literal) -> orjson.Fragment:
    return orjson.Fragment(number.spelling)


def _parse_in_slices(data: bytes) -> Any:
    from upcanary.support import long_lists

    return long_lists.loads(data)


def _parse(data: bytes) -> Any:
    if _LONG_NUMBER not in data.translate(_DIGITS_TO_ZEROS):
        try:
            return orjson.loads(data) if len(data) < _SLICED_BYTES else _parse_in_slices(data)
        except orjson.JSONDecodeError:
            pass
    try:
        return json.loads(data.decode("utf-8", "replace"), parse_float=_literal, parse_constant=_literal)
    except RecursionError:
        raise LimitExceeded(_TOO_DEEP) from None


def _check_nesting(value: Any) -> None:
    if next(islice(levels(value), limits.NESTING, None), None):
        raise LimitExceeded(_TOO_DEEP)


def loads(data: bytes, *, nesting_checked: bool = True) -> Any:
    """Raises ValueError for what is not JSON, and LimitExceeded for what is nested too deeply.

    In a document of several megabytes, equal rows of a list may be one object, so none may be changed in place.
    """
    value = _parse(data)
    if nesting_checked and len(data) > 2 * limits.NESTING and data.count(b"{") + data.count(b"[") > limits.NESTING:
        _check_nesting(value)
    return value


def dumps(value: Any, *, sort: bool = False, indent: bool = False) -> bytes:
    """A dataclass is written as an object."""
    try:
        return orjson.dumps(value, _spelling, sort * orjson.OPT_SORT_KEYS | indent * orjson.OPT_INDENT_2)
    except orjson.JSONEncodeError:
        width, separators = (2, None) if indent else (None, (",", ":"))
        return json.dumps(value, sort_keys=sort, indent=width, separators=separators, default=vars).encode()


def readable(value: Any) -> str:
    return _READABLE.encode(value)


def brief(value: Any, width: int = 120) -> str:
    """One line for a person to read."""
    text = " ".join(value.split()) if isinstance(value, str) else readable(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def reviewable(serialised: str) -> str:
    """JSON in which a reviewer sees every character: what is not printable is written as an escape."""
    lines = serialised.split("\n")
    return "\n".join(
        line if line.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)
        for line in lines
    )
