"""Reads the complaints of zod and Pydantic out of an error's text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from upcanary.launch.sandbox.stub.shapes import ITEM, Field, Path, Type

DEMANDED = 3  # the evidence of a validator
_MOST_TEXT, _MOST_ISSUES, _MOST_CHOICES, _DEEPEST = 300_000, 600, 2, 8
# As the validators call them. Pydantic's names are the start of its error types, such as `int_parsing`.
_TYPES: dict[str, Type] = {
    **dict.fromkeys(("number", "int", "integer", "float", "decimal"), "number"),
    **dict.fromkeys(("object", "record", "dict", "model", "dataclass", "mapping"), "object"),
    **dict.fromkeys(("array", "list", "tuple", "set"), "list"),
    **dict.fromkeys(("boolean", "bool"), "boolean"),
    **dict.fromkeys(("uuid", "guid"), "uuid"),
    "string": "text",
    "datetime": "time",
    "date": "date",
    "url": "url",
    "email": "email",
}
_ZOD_SENTENCE = (
    r"(?:(?<![\w.\[\]])(?P<before>[\w.\[\]]{0,200}): )?(?:Invalid input: )?"
    r"(?:[Ee]xpected (?P<type>\w+), received \w+|(?<=: )Required|Invalid (?P<format>url|URL|email|uuid|UUID|datetime)"
    r"|Invalid (?:enum value\. Expected|option: expected one of) (?P<choices>(?:['\"][^'\"]{1,60}['\"] ?\|? ?){1,50}))"
    r"(?:(?:\n  →)? at \"?(?P<after>[\w.\[\]]{1,200}))?"
)
_PYDANTIC = r"(?m)(?:^(?P<path>\S{1,200})\n|\n)  (?P<message>.{1,500}?) \[type=(?P<type>\w+), input_value"


class Issue(NamedTuple):
    path: Path  # from the value that was validated, which may be any part of an answer
    field: Field | None  # None if it is only known to be missing


def issues_in(text: str) -> list[Issue]:
    text = text[:_MOST_TEXT]
    return (list(_in_json(text, 0)) or [*_of_pydantic(text)] or [*_in_sentences(text)])[:_MOST_ISSUES]


def _path(steps: Any) -> Path:
    if isinstance(steps, str):
        steps = re.findall(r"[^.\[\]]+", steps)
    return tuple(ITEM if str(step).isdecimal() else str(step) for step in steps) if isinstance(steps, list) else ()


def _typed(name: Any) -> Field | None:
    if name == "null":
        return _choice([None])
    if name in ("undefined", "never", "void"):
        return Field("absent", DEMANDED)
    kind = _TYPES.get(str(name).lower())
    return Field(kind, DEMANDED) if kind else _choice(_quoted(str(name)))


def _quoted(text: str) -> list[str]:
    return re.findall(r"['\"]([^'\"]+)['\"]", text)


def _choice(values: Any) -> Field | None:
    choices = tuple(filter(_is_plain, values))[:_MOST_CHOICES] if isinstance(values, list) else ()
    return Field("choice", DEMANDED, choices) if choices else None


def _is_plain(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) < 80 and value.isprintable()
    return value is None or (isinstance(value, int) and abs(value) < 1 << 31)


def _in_json(text: str, depth: int) -> Iterator[Issue]:
    """zod's message is its list of issues, which a server may wrap in a sentence or in more JSON."""
    decoder, done = json.JSONDecoder(), 0
    for start in list(re.finditer(r'\{\s*"', text))[:_MOST_ISSUES]:
        if start.start() >= done:
            with suppress(ValueError, RecursionError):
                value, done = decoder.raw_decode(text, start.start())
                yield from _in_value(value, (), depth)


def _in_value(value: Any, above: Path, depth: int) -> Iterator[Issue]:
    if depth > _DEEPEST:
        return
    if isinstance(value, str):
        yield from _in_json(value, depth + 1)
    elif isinstance(value, dict) and "code" in value and "path" in value:
        yield from _of_zod(value, above + _path(value["path"]), depth)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _in_value(item, above, depth + 1)


def _of_zod(issue: dict[str, Any], path: Path, depth: int) -> Iterator[Issue]:
    """Of a union, the first alternative is grown. zod 3 gives whole paths in it, and zod 4 those from the union."""
    code, most = issue["code"], issue.get("maximum")
    if code == "invalid_union" and isinstance(branches := issue.get("unionErrors") or issue.get("errors"), list):
        yield from _in_value(branches[:1], () if "unionErrors" in issue else path, depth + 1)
    if code == "unrecognized_keys":
        yield from (Issue((*path, key), Field("absent", DEMANDED)) for key in _path(issue.get("keys")))
    elif code == "too_big" and type(most) is int and (kind := _typed(issue.get("origin") or issue.get("type"))):
        yield Issue(path, kind._replace(most=most))
    elif code == "invalid_literal":
        yield Issue(path, _choice([issue.get("expected")]))
    else:
        named = issue.get("expected") or issue.get("format") or issue.get("validation")
        field = _choice(issue.get("options") or issue.get("values")) or _typed(named)
        # No value can be made for a pattern or a custom rule, but the field may be optional.
        is_beyond_us = field is None and path and code not in ("invalid_type", "invalid_union")
        yield Issue(path, Field("absent", DEMANDED) if is_beyond_us else field)


def _in_sentences(text: str) -> Iterator[Issue]:
    for found in re.finditer(_ZOD_SENTENCE, text):
        field = _typed(found["type"] or found["format"] or found["choices"])
        yield Issue(_path(found["after"] or found["before"] or ""), field)


def _of_pydantic(text: str) -> Iterator[Issue]:
    for found in re.finditer(_PYDANTIC, text):
        kind, message = found["type"], found["message"]
        if kind in ("enum", "literal_error"):
            field = _choice(_quoted(message))
        elif kind == "extra_forbidden":
            field = Field("absent", DEMANDED)
        else:
            field = _typed("email" if "email address" in message else kind.partition("_")[0])
        yield Issue(_path(found["path"] or ""), field)
