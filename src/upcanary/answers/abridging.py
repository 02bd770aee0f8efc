"""Makes a large result small, and keeps its shape."""

from collections.abc import Callable
from typing import Any

from upcanary.shapes.builder import BLOCK_LISTS, LABELLED_LINES, Builder, Shape
from upcanary.shapes.data_keys import key_kind
from upcanary.support import limits
from upcanary.support.json_text import JsonText, find_json
from upcanary.support.words import shortened

_KEPT_CHARACTERS = 200
_KEPT_ELEMENTS = 3
_LONGEST_ROW = 50  # redaction goes by position in a table's row or a command line, so those stay whole


def _thinned(items: list[Any], add: Callable[[Builder, Shape, Any], None]) -> list[Any]:
    """The first few items, and each one that adds to the shape of those before it."""
    builder = Builder()
    shape: Shape = {}
    kept: list[Any] = []
    for item in items:
        before = builder.growth
        add(builder, shape, item)
        if builder.growth != before or len(kept) < _KEPT_ELEMENTS:
            kept.append(item)
    return kept


def _short_value(value: Any) -> Any:
    if type(value) is str:
        found = find_json(value) if len(value) > _KEPT_CHARACTERS else None  # redaction looks into it, if it parses
        return _short_json(found) if found else shortened(value, _KEPT_CHARACTERS)
    if type(value) is list:
        is_row = len(value) <= _LONGEST_ROW and not any(type(item) is dict or type(item) is list for item in value)
        return [_short_value(item) for item in (value if is_row else _thinned(value, Builder.element))]
    if type(value) is dict:
        data = [key for key in value if key_kind(key) != "name"]
        kept = _thinned(data, lambda builder, shape, key: builder.entries(shape, [(key, value[key])]))
        dropped = set(data).difference(kept)
        return {key: _short_value(item) for key, item in value.items() if key not in dropped}
    return value


def _short_json(found: JsonText) -> str:
    return found.rebuilt([_short_value(document) for document in _thinned(found.documents, Builder.value)])


def _short_text(text: str) -> str:
    if found := find_json(text):
        return _short_json(found)
    lines = text.split("\n", LABELLED_LINES)[:LABELLED_LINES]
    short = "\n".join(shortened(line, _KEPT_CHARACTERS) for line in lines)
    return text if short == text else short + "\n…"  # the mark also keeps the start of a text from parsing as JSON


def short_block(block: Any) -> Any:
    """Walks a result as `Builder.block` does."""
    if type(block) is not dict:
        return _short_value(block)
    small: dict[str, Any] = {}
    for key, item in block.items():
        if key == "text" and type(item) is str:
            small[key] = _short_text(item)
        elif key in BLOCK_LISTS and type(item) is list:
            few = len(item) <= _KEPT_ELEMENTS
            small[key] = [short_block(listed) for listed in (item if few else _thinned(item, Builder.listed_block))]
        else:
            small[key] = short_block(item) if key in ("content", "resource") else _short_value(item)
    return small


def abridged(response: dict[str, Any], size: int) -> dict[str, Any]:
    """A response of `size` bytes, pruned if it is too large to keep."""
    return (
        {key: short_block(value) for key, value in response.items()}
        if size > limits.STORED_RESPONSE_BYTES
        else response
    )
