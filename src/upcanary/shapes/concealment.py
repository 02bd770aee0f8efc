"""Hides the steps of a shape that may have come from the data, so that the shape can be committed."""

import re

from upcanary.shapes.builder import BLOCK_LISTS, LIKELY_MAP, MAYBE_MAP, TYPES, UNSURE, Shape, steps
from upcanary.shapes.data_keys import is_paging_key
from upcanary.shapes.text_formats import TABLES
from upcanary.support.json_values import digest
from upcanary.support.lazy_patterns import lazy_pattern

ShapePath = tuple[str, ...]
BLOCK_LIST_PATHS = {("." + key,) for key in BLOCK_LISTS}
_LIKELY_MAP_SIZE = 5
_PLAIN_NAME = lazy_pattern(r"\.(?:[@$_]*[A-Za-z][\w.:-]*|[+-]1)$", re.ASCII)


def concealed(step: str) -> str:
    """A step without its text, for a shape that is committed. It still matches the step that it stands for."""
    if step[0] not in ".:" and "=" not in step:
        return step
    prefix = step[: step.index("=") + 1] if step[0] == "[" else step[0]
    return step if step.startswith(prefix + "#") else f"{prefix}#{digest(step)[:8]}" + "]" * (step[0] == "[")


def map_mark(node: Shape) -> str:
    """Keys can be data that looks like names: users, `node1` and `node2`, `Makefile` beside `a.py`."""
    fields = steps(node, ".")
    layouts = {tuple(steps(node[step], ".")) for step in fields}
    of_one_layout = len(fields) if len(layouts) == 1 and layouts != {()} else 0
    if LIKELY_MAP in node or of_one_layout >= _LIKELY_MAP_SIZE:
        return LIKELY_MAP
    are_numbered = len(fields) > 1 and len({re.sub(r"\d+", "0", step) for step in fields}) == 1
    return MAYBE_MAP if MAYBE_MAP in node or of_one_layout > 2 or are_numbered else ""


def _is_tally(node: Shape) -> bool:
    """Many numbers and nothing else. They are judged as fields, but their names may well be data."""
    fields = steps(node, ".")
    return len(fields) >= _LIKELY_MAP_SIZE and all(types_of(node[step]) == {"number"} for step in fields)


def without_data(node: Shape, path: ShapePath = (), all_may_be_data: bool = False) -> Shape:
    """The shape with every step concealed that could have come from the data.

    That is every name in a table, in YAML and in a layout that may be the user's own.
    """
    mark = map_mark(node)
    keys_may_be_data = bool(mark) or _is_tally(node)
    all_may_be_data = all_may_be_data or UNSURE in node

    def is_data(step: str) -> bool:
        if step[0] == ".":
            return keys_may_be_data or not _PLAIN_NAME.match(step) or (all_may_be_data and not is_paging_key(step[1:]))
        return step[0] == ":" or (step[0] == "[" and "=" in step and path not in BLOCK_LIST_PATHS)

    shape = {
        concealed(step) if is_data(step) else step: without_data(
            child, (*path, step), all_may_be_data or step in TABLES or step == "<yaml>"
        )
        for step, child in node.items()
    }
    return shape | {mark: {}} if mark else shape


def revealed(old: Shape, new: Shape) -> Shape:
    """`old`, with the concealed steps that `new` has spelled out again."""
    if not any("#" in step for step in old):
        return old
    spelled = {concealed(step): step for step in new}
    return {spelled.get(step, step): child for step, child in old.items()}


def types_of(node: Shape) -> set[str]:
    return node.keys() & TYPES - {"null"}
