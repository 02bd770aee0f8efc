"""Finds the cursor with which an answer points to its next page."""

from typing import Any

from upcanary.answers.parts import name_of, parts_of, value_in
from upcanary.support.lazy_patterns import lazy_pattern

CURSOR = lazy_pattern(
    r"(?:(?:next|start|end|page|continuation)_)*(?:cursor|after)|(?:(?:next|page|continuation)_)+token"
)
_DEEPEST = 2
_LONGEST = 2000


def next_cursor(result: Any) -> str | None:
    if not isinstance(result, dict):
        return None
    level = [result.get("structuredContent"), *map(value_in, parts_of(result)[:1])]
    for _ in range(_DEEPEST + 1):
        fields = [(name_of(key), item) for each in level if isinstance(each, dict) for key, item in each.items()]
        usable = ((key, item) for key, item in fields if type(item) is str and 0 < len(item) < _LONGEST)
        cursors = {key: item for key, item in usable if CURSOR.fullmatch(key) and not key.startswith("start")}
        if cursors:
            return cursors[max(cursors, key=lambda key: key.startswith("next"))]
        level = [item for _, item in fields]
    return None
