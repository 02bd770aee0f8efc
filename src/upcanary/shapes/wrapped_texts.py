"""Finds the strings inside an answer's data that may hold data themselves."""

from collections.abc import Iterator
from typing import Any

from upcanary.shapes.data_keys import key_kind
from upcanary.support.lazy_patterns import lazy_pattern

_DEEPEST = 3
_MOST_FIELDS = 30
_ENVELOPE = lazy_pattern(
    r"(?i)ok|success|status(?:_?(?:code|text))?|code|error|message|headers|meta(?:data)?|count|truncated|format"
    r"|result|data|response|output"
)
_STORED_TEXT = lazy_pattern(r"(?i)value|contents?|text|source|raw|markdown|description|notes?|comment")


def wrapped_texts(value: Any, depth: int = 0) -> Iterator[tuple[list[str], str, bool]]:
    """Each with the keys that lead to it, and whether it is the server's answer in an envelope.

    A string beside an id or a title is a field of a record, and so holds what the user put there. So do the strings
    in a list's rows, which are left alone.
    """
    if type(value) is not dict or len(value) > _MOST_FIELDS or depth == _DEEPEST:
        return
    payloads = [key for key in value if not _ENVELOPE.fullmatch(key)]
    for key, item in value.items():
        if type(item) in (str, dict) and key_kind(key) == "name":
            is_enveloped = payloads in ([], [key]) and not _STORED_TEXT.fullmatch(key)
            if type(item) is str:
                yield [key], item, is_enveloped
            for keys, text, is_inner_enveloped in wrapped_texts(item, depth + 1):
                yield [key, *keys], text, is_enveloped and is_inner_enveloped
