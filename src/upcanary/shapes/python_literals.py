"""Reads the lists and dictionaries that a Python server prints with `str()`.

`ast` does not fit: it refuses `<Color.RED: 1>`, prints warnings about the text, and can exhaust the C stack.
"""

import re
from collections.abc import Iterator
from typing import Any

from upcanary.support import limits
from upcanary.support.lazy_patterns import lazy_pattern

_START = lazy_pattern(r"(?:[^\[{(]{0,200}[:\n])?\s{0,8}(?=[\[{(])")  # an optional heading
_ESCAPE = r"""\\(?:[\\'"nrt]|x[\da-f]{2}|u[\da-f]{4}|U[\da-f]{8})"""
_TOKEN = lazy_pattern(
    rf"""\s*+(?:(?P<mark>[\[\]{{}}(),:])
    |b?(?P<string>'(?:[^'\\\n]++|{_ESCAPE})*+'|"(?:[^"\\\n]++|{_ESCAPE})*+")
    |(?P<number>-?\d++(?:\.\d++)?(?:e[+-]?\d++)?)
    |(?P<call>[A-Za-z_][\w.]*+\()
    |(?P<word>-?\w++|<(?:[^<>\n]++|<[^<>\n]*+>)*+>|\.\.\.)
    |(?P<other>=)
    |(?P<garbage>[\s\S]++))""",
    re.VERBOSE | re.ASCII,
)
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_CONSTANTS = {"None": None, "True": True, "False": False}
_Token = re.Match[str]


class Opaque(str):
    """A part that is no literal, such as `Decimal('1')`, as it was printed. Its type is not known."""


def _value(token: _Token, rest: Iterator[_Token], depth: int) -> Any:
    kind = token.lastgroup or ""
    text = token[kind]
    if kind == "string":
        return text[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape") if "\\" in text else text[1:-1]
    if kind == "number":
        return int(text) if len(text) < 100 and text.lstrip("-").isdigit() else float(text)
    if kind == "call":
        return Opaque(token.string[token.start(kind) : _end_of_call(rest)])
    if text in _CLOSERS and depth < limits.NESTING:
        return _collection(_CLOSERS[text], rest, depth + 1)
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if kind == "word" and (text[0] in "<." or text in ("nan", "inf", "-inf", "NaT")):
        return Opaque(text)
    raise ValueError("not a literal")


def _end_of_call(rest: Iterator[_Token]) -> int:
    unclosed = 1
    while unclosed:
        token = next(rest)
        unclosed += bool(token["call"] or token["mark"] == "(") - (token["mark"] == ")")
    return token.end()


def _collection(closer: str, rest: Iterator[_Token], depth: int) -> Any:
    """Tuples and sets become lists, and keys become strings, as in JSON."""
    items: list[Any] = []
    fields: dict[str, Any] = {}
    token = next(rest)
    while token["mark"] != closer:
        item, token = _value(token, rest, depth), next(rest)
        if token["mark"] == ":" and closer == "}" and type(item) is not dict:
            fields[str(item)], token = _value(next(rest), rest, depth), next(rest)
        else:
            items.append(item)
        if token["mark"] == ",":
            token = next(rest)
        elif token["mark"] != closer or (closer == ")" and len(items) == 1):  # "(3)" is prose
            raise ValueError("a comma is missing")
    if items and fields:
        raise ValueError("neither a set nor a dictionary")
    return fields if closer == "}" and not items else items


def literals_in(text: str) -> list[Any] | None:
    """The literal that makes up the text after a short heading, or several if there is one on each line."""
    if not text.endswith(("]", "}", ")")) or not (start := _START.match(text)):
        return None
    tokens = _TOKEN.finditer(text, start.end())
    documents: list[Any] = []
    try:
        for token in tokens:
            if token["mark"] not in _CLOSERS or (documents and "\n" not in token[0]):
                return None
            documents.append(_value(token, tokens, 0))
    except (ValueError, StopIteration):
        return None
    is_footnote = start[0].strip() and "'" not in text[start.end() :]  # as in "Sources: [1]"
    return None if is_footnote else documents
