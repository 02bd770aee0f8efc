"""Hides the steps of a shape that may have come from the data, so that the shape can be committed or reported."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from upcanary.shapes.builder import BLOCK_LISTS, LIKELY_MAP, MAYBE_MAP, TYPES, UNSURE, Shape, steps
from upcanary.shapes.data_keys import is_paging_key, key_kind
from upcanary.shapes.text_formats import TABLES
from upcanary.support.caching import cached_by_content
from upcanary.support.json_values import digest
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set, words_of

ShapePath = tuple[str, ...]
_Place = tuple[int, str]  # a depth, and a concealed step
BLOCK_LIST_PATHS = {("." + key,) for key in BLOCK_LISTS}
_LIKELY_MAP_SIZE = 5
_MEASURES = word_set("id total count size page limit offset sum avg mean bytes ms seconds percent rate")
_PLAIN_NAME = lazy_pattern(r"\.(?:[@$_]*[A-Za-z][\w.:-]*|[+-]1)$", re.ASCII)


@lru_cache(maxsize=1024)
def concealed(step: str) -> str:
    """A step without its text, for a shape that is committed. It still matches the step that it stands for."""
    if step[0] not in ".:" and "=" not in step:
        return step
    prefix = step[: step.index("=") + 1] if step[0] == "[" else step[0]
    return step if step.startswith(prefix + "#") else f"{prefix}#{digest(step)[:8]}" + "]" * (step[0] == "[")


def _unnumbered(step: str) -> str:
    """Digits inside a word, as in `sha256sum`, number nothing."""
    return re.sub(r"\d++(?![a-z])", "0", step)


def map_mark(node: Shape) -> str:
    """Keys can be data that looks like names: users, `node1` and `node2`, `Makefile` beside `a.py`."""
    fields = steps(node, ".")
    layout = steps(node[fields[0]], ".") if fields else []
    of_one_layout = len(fields) if layout and all(steps(node[step], ".") == layout for step in fields) else 0
    if LIKELY_MAP in node or of_one_layout >= _LIKELY_MAP_SIZE:
        return LIKELY_MAP
    are_numbered = len(fields) > 1 and all(_unnumbered(step) == _unnumbered(fields[0]) for step in fields)
    return MAYBE_MAP if MAYBE_MAP in node or of_one_layout > 2 or are_numbered else ""


def _is_tally(node: Shape) -> bool:
    """Many numbers and nothing else. They are judged as fields, but their names may well be data."""
    fields = steps(node, ".")
    return len(fields) >= _LIKELY_MAP_SIZE and all(types_of(node[step]) == {"number"} for step in fields)


def _is_statistics(tally: Shape) -> bool:
    return any(not _MEASURES.isdisjoint(words_of(step)) for step in steps(tally, "."))


def _is_data(step: str, path: ShapePath, keys_may_be_data: bool, all_may_be_data: bool) -> bool:
    if step[0] == ".":
        return keys_may_be_data or not _PLAIN_NAME.match(step) or (all_may_be_data and not is_paging_key(step[1:]))
    return step[0] == ":" or (step[0] == "[" and "=" in step and path not in BLOCK_LIST_PATHS)


def _is_all_data(step: str) -> bool:
    return step in TABLES or step == "<yaml>"


def without_data(node: Shape, path: ShapePath = (), all_may_be_data: bool = False) -> Shape:
    """The shape with every step concealed that could have come from the data.

    That is every name in a table, in YAML and in a layout that may be the user's own.
    """
    mark = map_mark(node)
    keys_may_be_data = bool(mark) or _is_tally(node)
    all_may_be_data = all_may_be_data or UNSURE in node
    shape = {
        concealed(step) if _is_data(step, path, keys_may_be_data, all_may_be_data) else step: without_data(
            child, (*path, step), all_may_be_data or _is_all_data(step)
        )
        for step, child in node.items()
    }
    return shape | {mark: {}} if mark else shape


def _data_steps(node: Shape, path: ShapePath, all_may_be_data: bool) -> Iterator[tuple[_Place, bool]]:
    """Each with whether it is a field, which only the format of its text makes data."""
    are_keys_data = bool(map_mark(node)) or (_is_tally(node) and not _is_statistics(node))
    keys_may_be_data, all_may_be_data = are_keys_data or _is_tally(node), all_may_be_data or UNSURE in node
    # In a row, or among plain names, a key such as "Order ID" is a field too.
    fields = steps(node, ".")
    is_record = (path and path[-1][0] == "[") or 2 * sum(map(bool, map(_PLAIN_NAME.match, fields))) > len(fields)
    for step, child in node.items():
        if _is_data(step, path, keys_may_be_data, all_may_be_data):
            is_name = step[0] == "." and (is_record or step[1:2] == "#" or _PLAIN_NAME.match(step))
            yield (len(path), concealed(step)), bool(is_name) and not are_keys_data
        if not TYPES.issuperset(child):
            yield from _data_steps(child, (*path, step), all_may_be_data or _is_all_data(step))


@cached_by_content
def _data_in(shape: Shape) -> list[tuple[_Place, bool]]:
    return list(_data_steps(shape, (), False))


class DataSteps:
    """Conceals in a report what a suite conceals in any of these shapes, but for the words of the tool's schema.

    A step is known by its depth, since a comparison merges kinds and so reaches it by other paths.
    """

    def __init__(self, shapes: Iterable[Shape], declared: Collection[object] = ()) -> None:
        self._declared = declared
        found = [each for shape in shapes for each in _data_in(shape)]
        self._data = {place for place, _ in found}
        self._no_fields = {place for place, is_field in found if not is_field}
        self._deepest = max((depth for depth, _ in self._data), default=-1)

    @property
    def has_data(self) -> bool:
        return bool(self._data)

    def _shown(self, depth: int, step: str, hidden: set[_Place]) -> str:
        if depth > self._deepest:
            return step
        word = step.partition("=")[2][:-1] if step[0] == "[" else step[1:]
        return concealed(step) if (depth, concealed(step)) in hidden and word not in self._declared else step

    def path(self, path: ShapePath, *, is_to_field: bool) -> ShapePath:
        """A finding on a field names it, also where it is a table's column or a key in YAML."""
        return tuple(
            self._shown(depth, step, self._no_fields if is_to_field and depth == len(path) - 1 else self._data)
            for depth, step in enumerate(path)
        )

    def key(self, key: str) -> str:
        """A key whose place is not known."""
        step = concealed("." + key)
        return step[1:] if key_kind(key) != "name" or any(step == each for _, each in self._no_fields) else key

    def shape(self, node: Shape, depth: int = 0) -> Shape:
        if depth > self._deepest:
            return node
        return {self._shown(depth, step, self._data): self.shape(child, depth + 1) for step, child in node.items()}


def revealed(old: Shape, new: Shape) -> Shape:
    """`old`, with the concealed steps that `new` has spelled out again."""
    if not any("#" in step for step in old):
        return old
    spelled = {concealed(step): step for step in new}
    return {spelled.get(step, step): child for step, child in old.items()}


def types_of(node: Shape) -> set[str]:
    return node.keys() & TYPES - {"null"}
