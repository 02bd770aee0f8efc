"""Where the keys and values of a JSONC or TOML text are, so that one can change and every other byte stay.

The standard library parses and validates both formats. This module only finds positions.
"""

import json
import re
import tomllib
from collections import defaultdict
from typing import NamedTuple

from upcanary.support.json_values import JsonPath


class Span(NamedTuple):
    """A member of an object, table or array, as offsets into the text."""

    name: str | int
    start: int  # before `key` if a TOML key is dotted
    key: int
    key_end: int
    value: int
    end: int
    comma: int | None  # the comma that follows it
    inline: bool = True  # False for a TOML statement, which has a line to itself


_JSON_GAP = re.compile(r"(?:[ \t\r\n]++|//[^\r\n]*+|/\*.*?\*/)*+", re.DOTALL)
_PLAIN_JSON = re.compile(r'(?:[^"/,]++|"(?:[^"\\]++|\\.)*+"|,(?![ \t\r\n]*+[/\]}]))*+', re.DOTALL)
_NOT_NEWLINE = re.compile(r"[^\n]")
# Dropping each object as soon as it is parsed makes skipping a large value several times faster.
JSON_SKIPPER = json.JSONDecoder(object_pairs_hook=len)

_TOML_GAP = re.compile(r"(?:[ \t\r\n]++|#[^\n]*+)*+")
_BLANKS = re.compile(r"[ \t]*+")
_TOML_KEY = re.compile(r"""[\w-]++|"(?:[^"\\]++|\\.)*+"|'[^']*+'""")
_TOML_SCALAR = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]++|\\.)*+"'
    r"|'''(?:[^']++|'(?!''))*+'{3,5}|'[^']*+'"
    r"|[\w:.+-]++(?: \d[\w:.+-]*+)?",
    re.DOTALL,
)


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def plain_json(text: str) -> str:
    """`text` with spaces in place of its comments and trailing commas, so that offsets and lines stay right."""
    pieces = []
    copied = at = 0
    while (at := _past(_PLAIN_JSON, text, at)) < len(text):
        if text[at] == ",":
            end = at + 1
            blank = text.startswith(("]", "}"), _past(_JSON_GAP, text, end))
        else:
            end = _past(_JSON_GAP, text, at)
            blank = True
        if end == at:
            break  # a stray slash, or a string or comment that never ends: the parser will say where
        if blank:
            pieces += [text[copied:at], _NOT_NEWLINE.sub(" ", text[at:end])]
            copied = end
        at = end
    return "".join([*pieces, text[copied:]])


def json_start(text: str) -> int:
    return _past(_JSON_GAP, text, 0)


def json_members(text: str, plain: str, opening: int) -> list[Span]:
    """The members of the valid object or array that starts at `opening`; none for any other value."""
    members: list[Span] = []
    if not text.startswith(("{", "["), opening):
        return members
    at = _past(_JSON_GAP, text, opening + 1)
    while plain[at] not in "]} ":
        name, key_end, value = len(members), at, at
        if text[opening] == "{":
            name, key_end = JSON_SKIPPER.raw_decode(plain, at)
            value = _past(_JSON_GAP, text, _past(_JSON_GAP, text, key_end) + 1)
        end = JSON_SKIPPER.raw_decode(plain, value)[1]
        comma, following = _next_member(_JSON_GAP, text, end)
        members.append(Span(name, at, at, key_end, value, end, comma))
        at = following
    return members


def _next_member(gap: re.Pattern[str], text: str, end: int) -> tuple[int | None, int]:
    at = _past(gap, text, end)
    return (at, _past(gap, text, at + 1)) if text.startswith(",", at) else (None, at)


def toml_members(text: str) -> dict[JsonPath, list[Span]]:
    """The members of every table and array of valid TOML. A table has one span for each mention of its name."""
    members: dict[JsonPath, list[Span]] = defaultdict(list)

    def read_key(at: int) -> tuple[list[tuple[str, int, int]], int]:
        parts = []
        while True:
            at = _past(_BLANKS, text, at)
            end = _past(_TOML_KEY, text, at)
            name = tomllib.loads(f"k = {text[at:end]}")["k"] if text[at] in "\"'" else text[at:end]
            parts.append((name, at, end))
            at = _past(_BLANKS, text, end) + 1
            if text[at - 1] != ".":
                return parts, at

    def read_pair(table: JsonPath, start: int, inline: bool) -> int:
        parts, at = read_key(start)
        value = _past(_BLANKS, text, at)
        end = read_value((*table, *(part[0] for part in parts)), value)
        comma, following = _next_member(_TOML_GAP, text, end)
        for name, key, key_end in parts:
            members[table].append(Span(name, start, key, key_end, value, end, comma, inline))
            table = (*table, name)
        return following

    def read_value(path: JsonPath, opening: int) -> int:
        if text[opening] not in "[{":
            return _past(_TOML_SCALAR, text, opening)
        at = _past(_TOML_GAP, text, opening + 1)
        while text[at] not in "]}":
            if text[opening] == "{":
                at = read_pair(path, at, inline=True)
                continue
            index = len(members[path])
            end = read_value((*path, index), at)
            comma, following = _next_member(_TOML_GAP, text, end)
            members[path].append(Span(index, at, at, at, at, end, comma))
            at = following
        return at + 1

    table: JsonPath = ()
    at = _past(_TOML_GAP, text, 0)
    while at < len(text):
        if text[at] != "[":
            at = read_pair(table, at, inline=False)
            continue
        doubled = text.startswith("[[", at)
        parts, end = read_key(at + 1 + doubled)
        table = ()
        for name, key, key_end in parts:
            members[table].append(Span(name, at, key, key_end, at, end + doubled, None, inline=False))
            table = (*table, name)
        at = _past(_TOML_GAP, text, end + doubled)
    return members
