"""What an answer holds, for comparing two releases' results for the same call on the same data."""

import re
from typing import Any

from upcanary.answers.cuts import cut_short
from upcanary.answers.emptiness import is_empty, went_empty
from upcanary.answers.parts import TIMING, is_heading, name_of, parts_of, texts_of, value_in
from upcanary.support import codec
from upcanary.support.json_text import find_json
from upcanary.support.json_values import JsonObject, digest, member
from upcanary.support.lazy_patterns import lazy_pattern

__all__ = ["cut_short", "data_of", "is_empty", "tokens_of", "values_in", "values_of", "went_empty"]

_CHARACTERS_PER_TOKEN = 4
_INTRODUCTION = lazy_pattern(r"(?i)\b(?:results?|found|search\w*|query|showing|matching)\b.* ")


def tokens_of(result: JsonObject) -> int:
    """About how many tokens a client counts. It shows a model the text or the structured copy, not both."""
    structured = result.get("structuredContent")
    has_only_media = not texts_of(result) and parts_of(result)  # the structured copy then repeats the blobs
    copy = "" if structured is None or has_only_media else codec.dumps(structured).decode()
    return -(-max(sum(map(len, texts_of(result))), len(copy)) // _CHARACTERS_PER_TOKEN)


def _whole_value(part: Any) -> Any:
    """Like `value_in`, but no word around the data is lost."""
    if not isinstance(part, str):
        return part
    if json := find_json(part):
        data = json.documents[0] if len(json.documents) == 1 else json.documents
        return (json.before, data) if json.before else data
    return value_in(part) if part.startswith(("{", "[")) else part


def values_in(result: JsonObject) -> list[Any]:
    """The value of each block, and the structured copy unless it only repeats them."""
    parts, structured = parts_of(result), result.get("structuredContent")
    values = [_whole_value(part) for part in parts]
    if structured is None:
        return values
    # The structured copy must be an object, so SDKs put anything else under one key.
    inner = next(iter(structured.values())) if isinstance(structured, dict) and len(structured) == 1 else structured
    mirrored = [values, parts, result.get("content"), *values[:1], *parts[:1]]
    is_mirror = parts and (structured in mirrored or inner in mirrored or codec.dumps(inner).decode() in parts)
    return values if is_mirror else [*values, structured]


def values_of(result: JsonObject) -> str:
    """A digest that is equal for results that hold the same values, however they are serialised."""
    return digest(values_in(result))


def _without_echoes(value: Any, arguments: JsonObject, depth: int = 8) -> Any:
    """Lists and the body of a text are left alone: a row that holds an argument's value is data."""
    if isinstance(value, tuple):
        return [_without_echoes(item, arguments, depth) for item in value]
    if isinstance(value, str):
        line, newline, body = value.partition("\n")
        if len(line) <= 300 and (is_heading(line) or _INTRODUCTION.search(line)):
            for given in arguments.values():
                if isinstance(given, str) and given and given in line:
                    line = re.sub(rf"(?<!\w){re.escape(given)}(?!\w)", "", line)
        return line + newline + body
    if not isinstance(value, dict) or not depth:
        return value
    names = set(map(name_of, arguments))
    return {
        key: _without_echoes(item, arguments, depth - 1)
        for key, item in value.items()
        if not (isinstance(item, str | list | dict) and item and item in (arguments, *arguments.values()))
        and (isinstance(item, list | dict) or not (name_of(key) in names or _is_timing(key, value)))
    }


def _is_timing(key: str, fields: JsonObject) -> bool:
    """A time is metadata beside a list, and may be the answer anywhere else. How long the call took never is."""
    is_own_cost = not {"took", "elapsed", "request"}.isdisjoint(name_of(key).split("_"))
    has_list = any(isinstance(item, list) for item in fields.values())
    return TIMING.fullmatch(name_of(key)) is not None and (has_list or is_own_cost)


def data_of(result: JsonObject, params: JsonObject) -> str:
    """Like `values_of`, but also equal for results that differ only in repeating their own call's arguments."""
    return digest([_without_echoes(value, member(params, "arguments")) for value in values_in(result)])
