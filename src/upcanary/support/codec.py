"""JSON that survives a round trip exactly.

orjson does the work. It rejects lone surrogates and NaN and rounds integers past 64 bits, all of which servers
really send, so those few messages go through the standard library.
"""

import json
from typing import Any

import orjson

from upcanary.support import limits
from upcanary.support.errors import LimitExceeded

_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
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


def _parse(data: bytes) -> Any:
    if _LONG_NUMBER not in data.translate(_DIGITS_TO_ZEROS):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    try:
        return json.loads(data.decode("utf-8", "replace"), parse_float=_literal, parse_constant=_literal)
    except RecursionError:
        raise LimitExceeded(_TOO_DEEP) from None


def _check_nesting(value: Any) -> None:
    level: list[Any] = [[value]]
    for _ in range(limits.NESTING + 1):
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise LimitExceeded(_TOO_DEEP)


def loads(data: bytes, *, nesting_checked: bool = True) -> Any:
    """Raises ValueError for what is not JSON, and LimitExceeded for what is nested too deeply."""
    value = _parse(data)
    if nesting_checked and len(data) > 2 * limits.NESTING and data.count(b"{") + data.count(b"[") > limits.NESTING:
        _check_nesting(value)
    return value


def dumps(value: Any, *, sort: bool = False, indent: bool = False) -> bytes:
    try:
        return orjson.dumps(value, _spelling, sort * orjson.OPT_SORT_KEYS | indent * orjson.OPT_INDENT_2)
    except orjson.JSONEncodeError:
        separators = None if indent else (",", ":")
        return json.dumps(value, sort_keys=sort, indent=2 if indent else None, separators=separators).encode()


def readable(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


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
