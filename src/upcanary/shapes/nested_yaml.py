"""Reads YAML that a program wrote. Much prose is valid YAML too, so only nested data with programmers' keys counts."""

import re
from collections.abc import Iterator
from typing import Any

from upcanary.support import limits
from upcanary.support.lazy_patterns import lazy_pattern

_KEY = lazy_pattern(r"[a-z_$@][\w.$/-]{0,63}+", re.ASCII)
_START = lazy_pattern(rf"(?:[A-Z#][^\n]{{0,200}}\n\s{{0,4}})?(?P<body>(?:---\r?\n)?(?:- )?{_KEY.pattern}:\s)", re.ASCII)
_NESTED_KEY = lazy_pattern(r"\n(?: ++(?:- )?|- )[^\s:]++:\s")


def _value(event: Any, rest: Iterator[Any], depth: int) -> Any:
    """Scalars stay strings, since `1.0` may be `1.0.1` tomorrow. Tags are ignored, and an alias is never followed."""
    import yaml

    if isinstance(event, yaml.ScalarEvent):
        return None if event.value in ("", "~", "null") and not event.style else event.value
    if isinstance(event, yaml.AliasEvent):
        return None
    if depth >= limits.NESTING:
        raise ValueError("nested too deeply")
    items = []
    while not isinstance(inner := next(rest), yaml.CollectionEndEvent):
        items.append(_value(inner, rest, depth + 1))
    if isinstance(event, yaml.SequenceStartEvent):
        return items
    fields = {key: item for key, item in zip(items[::2], items[1::2], strict=True) if type(key) is str}
    if 2 * len(fields) < len(items):
        raise ValueError("a key is repeated, or is no string")
    return fields


def _is_data(document: Any) -> bool:
    """A list of single labels is a bulleted list."""
    if type(document) is list:
        return all(_is_data(item) and len(item) > 1 for item in document)
    return type(document) is dict and all(map(_KEY.fullmatch, document))


def yaml_in(text: str) -> list[Any] | None:
    """The documents that make up the text after a line of heading."""
    start = _START.match(text)
    if not start or not _NESTED_KEY.search(text, start.start("body")):
        return None
    import yaml

    try:
        events = yaml.parse(text[start.start("body") :], getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        documents = [_value(event, events, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except (yaml.YAMLError, ValueError):
        return None
    return documents if all(map(_is_data, documents)) else None


def is_outline(document: Any) -> bool:
    """Whether every key heads a section of one layout, as names do in a listing that was written for people."""
    sections = list(document.values()) if type(document) is dict else []
    return len(sections) > 1 and all(type(each) is dict and each.keys() == sections[0].keys() for each in sections)
