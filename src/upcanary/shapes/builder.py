"""The shape of an answer: keys, nesting and types, never values.

A shape is a tree of dictionaries. A node holds the union of everything that was seen at its place:

    "string", "number", "object"...   a type that was seen; "prose" and the marks of a map have the same form
    ".total"                          the field `total`
    "*"                               the values under keys that are data
    "[]", "[type=gift]"               an array's elements, kept apart by their kind
    "<json>", "<embedded>"            the JSON that a text is, or that it ends with
    ":Author"                         a labelled line of a text
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from upcanary.model.calls import KIND_KEYS
from upcanary.shapes.data_keys import key_kind
from upcanary.support.json_text import find_json

Shape = dict[str, Any]

TYPES = frozenset(("null", "boolean", "number", "string", "object", "array"))
BLOCK_LISTS = ("content", "contents", "messages")
LABELLED_LINES = 40
LIKELY_MAP, MAYBE_MAP = "map", "maybemap"  # marks on an object whose fields may be data too

_SHOWN_LINES = 80
_DRESSING = frozenset(("_meta", "ttlMs", "cacheScope", "isError", "resultType"))
_PLAIN_TYPE_NAMES = {type(None): "null", bool: "boolean", str: "string", int: "number", float: "number"}
_TYPE_NAMES = _PLAIN_TYPE_NAMES | {dict: "object", list: "array"}
_LABEL = re.compile(r"[ \t]{0,8}(?:[-*] )?(?:\*\*)?([A-Za-z][A-Za-z _-]{0,30})(?:\*\*)?:(?:\*\*)?(?:[ \t\r]|$)")


@lru_cache(maxsize=16384)
def _step_of(key: str) -> str:
    return {"name": "." + key, "id": "*", "path": LIKELY_MAP}[key_kind(key)]


def _all_data(_: str) -> str:
    """An object with a PATH is a process's environment, whose names differ from one start to the next."""
    return "*"


class Builder:
    """Adds values to shapes. `growth` counts what was new, which is how pruning knows what to keep."""

    def __init__(self, *, text_is_value: bool = False) -> None:
        self.growth = 0
        self._text_is_value = text_is_value

    def child(self, node: Shape, step: str) -> Shape:
        found: Shape | None = node.get(step)
        if found is None:
            found = node[step] = {}
            self.growth += 1
        return found

    def value(self, node: Shape, value: Any) -> None:
        name = _TYPE_NAMES.get(type(value), "number")
        if name not in node:
            self.child(node, name)
        if name == "object":
            self.entries(node, value.items(), _all_data if "PATH" in value else _step_of)
        elif name == "array":
            for item in value:
                self.element(node, item)

    def entries(
        self, node: Shape, entries: Iterable[tuple[str, Any]], step_of: Callable[[str], str] = _step_of
    ) -> None:
        """The loop that large answers spend their time in, so a plain value that is known costs no call."""
        for key, item in entries:
            step = step_of(key)
            if step == LIKELY_MAP:
                self.child(node, step)
                step = "*"
            child = node.get(step) or self.child(node, step)
            if _PLAIN_TYPE_NAMES.get(type(item)) not in child:
                self.value(child, item)

    def element(self, node: Shape, item: Any) -> None:
        step = _element_step(item) if type(item) is dict else "[]"
        child = node.get(step) or self.child(node, step)
        if _PLAIN_TYPE_NAMES.get(type(item)) not in child:
            self.value(child, item)

    def listed_block(self, node: Shape, block: Any) -> None:
        self.block(self.child(node, _element_step(block)), block)

    def block(self, node: Shape, block: Any) -> None:
        """A result or a part of it that the protocol defines, as opposed to the server's own data."""
        if type(block) is not dict:
            return self.value(node, block)
        self.child(node, "object")
        for key, item in block.items():
            if key in _DRESSING:
                continue
            if key == "text" and type(item) is str:
                self._text(self.child(node, ".text"), item)
            elif key in BLOCK_LISTS and type(item) is list:
                blocks = self.child(node, "." + key)
                self.child(blocks, "array")
                for listed in item:
                    self.listed_block(blocks, listed)
            elif key in ("content", "resource"):
                self.block(self.child(node, "." + key), item)
            else:
                self.entries(node, [(key, item)])
        return None

    def _text(self, node: Shape, text: str) -> None:
        self.child(node, "string")
        if self._text_is_value:
            return
        if found := find_json(text):
            inner = self.child(node, "<embedded>" if found.before else "<json>")
            for document in found.documents:
                self.value(inner, document)
            return
        self.child(node, "prose")
        if ":" in text:
            for line in text.split("\n", LABELLED_LINES)[:LABELLED_LINES]:
                if label := _LABEL.match(line):
                    self.child(node, ":" + label[1])


def _element_step(item: Any) -> str:
    if type(item) is dict:
        for key in KIND_KEYS:
            if type(kind := item.get(key)) is str:
                return f"[{key}={kind if len(kind) <= 60 and key_kind(kind) != 'id' else '*'}]"
    return "[]"


_OWN_DOCUMENT = re.compile(r"[^\s]\.(?:json[lc5]?|ndjson|geojson|ipynb)$", re.IGNORECASE)


def _names_own_document(value: Any) -> bool:
    if type(value) is str:
        return _OWN_DOCUMENT.search(value[-9:]) is not None
    if type(value) is dict or type(value) is list:
        return any(map(_names_own_document, value.values() if type(value) is dict else value))
    return False


def shape_of(result: Any, params: Any = None) -> Shape:
    """The shape of a call's result. Its text is a value if the call's `params` name a document of the user's own."""
    shape: Shape = {}
    Builder(text_is_value=_names_own_document(params)).block(shape, result)
    return shape


def with_text_as_value(shape: Shape) -> Shape:
    """The shape without what was found inside its texts."""
    return {
        step: {"string": {}}
        if step == ".text" and ("prose" in child or steps(child, "<"))
        else with_text_as_value(child)
        for step, child in shape.items()
    }


def shape_of_data(value: Any) -> Shape:
    shape: Shape = {}
    Builder().value(shape, value)
    return shape


def union(shapes: Iterable[Shape]) -> Shape:
    children: dict[str, list[Shape]] = {}
    for shape in shapes:
        for step, child in shape.items():
            children.setdefault(step, []).append(child)
    return {step: same[0] if len(same) == 1 else union(same) for step, same in children.items()}


def steps(node: Shape, prefix: str) -> list[str]:
    return sorted(step for step in node if step.startswith(prefix))


def shape_lines(shape: Shape) -> str:
    """The shape for a person, one field a line."""

    def lines(node: Shape, indent: str) -> Iterable[str]:
        for step in sorted(node):
            if step[0] in ".*[<":
                types = " | ".join(sorted(TYPES & node[step].keys()))
                yield f"{indent}{step.removeprefix('.')} ({types})"
                yield from lines(node[step], indent + "  ")

    found = list(lines(shape, ""))
    return "\n".join(found[:_SHOWN_LINES] + ["…"] * (len(found) > _SHOWN_LINES))
