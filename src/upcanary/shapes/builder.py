"""The shape of an answer: keys, nesting and types, never values.

A shape is a tree of dictionaries. A node holds the union of everything that was seen at its place:

    "string", "number", "object"...   a type that was seen; "prose" and the marks of a map have the same form
    ".total"                          the field `total`
    "*"                               the values under keys that are data
    "[]", "[type=gift]"               an array's elements, kept apart by their kind
    "<json>", "<embedded>"            the JSON that a text is, or that it ends with
    "<python>", "<yaml>", "<csv>"...  the data in a text of another format; such a text is "prose" as well
    ":Author"                         a labelled line of a text
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from upcanary.model.calls import KIND_KEYS
from upcanary.shapes.condensing import condensed
from upcanary.shapes.data_keys import is_environment, key_kind
from upcanary.shapes.own_documents import EVERY_FORM, forms_declared_by, forms_named_in
from upcanary.shapes.python_literals import Opaque
from upcanary.shapes.text_formats import LONGEST_TEXT, Printed, printed_in
from upcanary.shapes.wrapped_texts import wrapped_texts
from upcanary.support.caching import cached_by_content
from upcanary.support.json_text import find_json
from upcanary.support.lazy_patterns import lazy_pattern

Shape = dict[str, Any]

TYPES = frozenset(("null", "boolean", "number", "string", "object", "array"))
WORDS, BLANK = "words", "blank"  # marks on prose
BLOCK_LISTS = ("content", "contents", "messages")
LABELLED_LINES = 40
LIKELY_MAP, MAYBE_MAP = "map", "maybemap"  # marks on an object whose fields may be data too
OPAQUE = "opaque"  # in place of a type that is not known
HAS_ROWS = "rows"  # on a table, whose columns are known with or without rows
UNSURE = "unsure"  # on a text's data, whose layout may be the user's own
UNREAD = "unread"  # on a text that may be in a format that was not looked for

_SHOWN_LINES = 80
_LONG_LIST = 32
_PROTOCOL_KEYS = frozenset(("_meta", "ttlMs", "cacheScope", "isError", "resultType"))
_PLAIN_TYPE_NAMES = {type(None): "null", bool: "boolean", str: "string", int: "number", float: "number"}
_TYPE_NAMES = _PLAIN_TYPE_NAMES | {dict: "object", list: "array", Opaque: OPAQUE}
_LABEL = lazy_pattern(r"[ \t]{0,8}(?:[-*] )?(?:\*\*)?([A-Za-z][A-Za-z _-]{0,30})(?:\*\*)?:(?:\*\*)?(?:[ \t\r]|$)")


@lru_cache(maxsize=16384)
def _step_of(key: str) -> str:
    return {"name": "." + key, "id": "*", "path": LIKELY_MAP}[key_kind(key)]


class Builder:
    """Adds the parts of one result to its shape."""

    def __init__(self, own_forms: frozenset[str] = frozenset(), only_json: bool = False) -> None:
        self._own_forms, self._only_json = own_forms, only_json
        self._texts: set[str] = set()

    def value(self, node: Shape, value: Any, is_row: bool = False) -> None:
        name = _TYPE_NAMES.get(type(value), "number")
        if name not in node:
            node[name] = {}
        if name == "object":
            # Shapes that know only JSON took every object with a PATH for an environment.
            if "PATH" in value and (self._only_json or (not is_row and is_environment(value))):
                self.elements(_child(node, "*"), value.values())
            else:
                self.entries(node, value.items())
        elif name == "array":
            for item in condensed(value) if len(value) > _LONG_LIST else value:
                step = _element_step(item) if type(item) is dict else "[]"
                child = node.get(step) or _child(node, step)
                if _PLAIN_TYPE_NAMES.get(type(item)) not in child:
                    self.value(child, item, True)

    def elements(self, node: Shape, values: Iterable[Any]) -> None:
        for value in values:
            self.value(node, value)

    def entries(self, node: Shape, entries: Iterable[tuple[str, Any]]) -> None:
        """The loop that answers spend their time in, so a plain value that is known costs no call."""
        for key, item in entries:
            step = _step_of(key)
            if step == LIKELY_MAP:
                _child(node, step)
                step = "*"
            child = node.get(step) or _child(node, step)
            if _PLAIN_TYPE_NAMES.get(type(item)) not in child:
                self.value(child, item)

    def block(self, node: Shape, block: Any) -> None:
        """A result or a part of it that the protocol defines, as opposed to the server's own data."""
        if type(block) is not dict:
            return self.value(node, block)
        _child(node, "object")
        for key, item in block.items():
            if key in _PROTOCOL_KEYS:
                continue
            if key == "text" and type(item) is str:
                declared = forms_declared_by(block) if "uri" in block and not self._only_json else ()
                self._text(_child(node, ".text"), item, self._own_forms.union(declared))
            elif key in BLOCK_LISTS and type(item) is list:
                blocks = _child(node, "." + key)
                _child(blocks, "array")
                for listed in item:
                    self.block(_child(blocks, _element_step(listed)), listed)
            elif key in ("content", "resource"):
                self.block(_child(node, "." + key), item)
            else:
                self.entries(node, [(key, item)])
        if "structuredContent" in block:
            self._wrapped(node[".structuredContent"], block["structuredContent"], self._own_forms)
        return None

    def _text(self, node: Shape, text: str, own_forms: frozenset[str]) -> None:
        _child(node, "string")
        self._texts.add(text)
        if own_forms == EVERY_FORM:
            return
        found = find_json(text)
        ends_in_empty = found and found.before and not found.documents[0]  # as a table or YAML may, too
        if found and not (ends_in_empty and not self._only_json and printed_in(text, own_forms)):
            inner = _child(node, "<embedded>" if found.before else "<json>")
            self.elements(inner, condensed(found.documents) if len(found.documents) > _LONG_LIST else found.documents)
            if len(found.documents) == 1:
                self._wrapped(inner, found.documents[0], own_forms)
            return
        if ":" in text:
            for line in text.split("\n", LABELLED_LINES)[:LABELLED_LINES]:
                if label := _LABEL.match(line):
                    _child(node, ":" + label[1])
        self._prose(node, text, own_forms)

    def _prose(self, node: Shape, text: str, own_forms: frozenset[str]) -> None:
        _child(node, "prose")
        if self._only_json:
            return
        _child(node, WORDS if text and not text.isspace() else BLANK)
        if found := printed_in(text, own_forms):
            self._printed(_child(node, found.form), found)
        elif own_forms or len(text) > LONGEST_TEXT:
            _child(node, UNREAD)

    def _printed(self, node: Shape, found: Printed) -> None:
        self.elements(node, found.documents)
        if found.table:
            _child(node, "array")
            _child(row := _child(node, "[]"), "object")
            self.entries(row, ((column, "") for column in found.table.columns if column))
            if found.table.rows:
                _child(node, HAS_ROWS)
        if not found.is_sure:
            _child(node, UNSURE)

    def _wrapped(self, node: Shape, value: Any, own_forms: frozenset[str]) -> None:
        """Looks into the strings of a value that was added to `node`. A copy of a text block is judged there."""
        if self._only_json or own_forms == EVERY_FORM:
            return
        for keys, text, is_enveloped in wrapped_texts(value):
            if not (is_enveloped or text.startswith(("{", "["))) or text in self._texts:
                continue
            place = node
            for key in keys:
                place = place.get("." + key, {})  # an environment has no fields
            if found := find_json(text):
                self.elements(inner := _child(place, "<json>"), found.documents)
                if own_forms or not is_enveloped:
                    _child(inner, UNSURE)
            elif is_enveloped:
                self._prose(place, text, own_forms)


def _child(node: Shape, step: str) -> Shape:
    child: Shape = node.setdefault(step, {})
    return child


def _element_step(item: Any) -> str:
    if type(item) is dict:
        for key in KIND_KEYS:
            if type(kind := item.get(key)) is str:
                return f"[{key}={kind if len(kind) <= 60 and key_kind(kind) != 'id' else '*'}]"
    return "[]"


def shape_of(result: Any, params: Any = None, *, only_json: bool = False) -> Shape:
    """The shape of a call's result. A text in the format of a document that the call's `params` name is a value.

    `only_json` is for a stored body that was clipped or redacted, which keeps JSON whole but no other format.
    """
    shape: Shape = {}
    Builder(forms_named_in(params), only_json).block(shape, result)
    return shape


def with_text_as_value(shape: Shape) -> Shape:
    """The shape without what was found inside its texts."""
    return {
        step: with_text_as_value(child)
        for step, child in shape.items()
        if step[0] not in "<:" and step not in ("prose", UNREAD, WORDS, BLANK)
    }


def shape_of_data(value: Any) -> Shape:
    shape: Shape = {}
    Builder().value(shape, value)
    return shape


def union(shapes: Iterable[Shape]) -> Shape:
    children: dict[str, list[Shape]] = {}
    previous = None
    for shape in shapes:
        if shape == previous:
            continue
        previous = shape
        for step, child in shape.items():
            children.setdefault(step, []).append(child)
    return {step: same[0] if len(same) == 1 else union(same) for step, same in children.items()}


def steps(node: Shape, prefix: str) -> list[str]:
    return sorted([step for step in node if step.startswith(prefix)])


def _fields(node: Shape, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    for step in sorted(node):
        if step[0] in ".*[<":
            yield (path := (*above, step)), " | ".join(sorted(node[step].keys() & {*TYPES, OPAQUE}))
            yield from _fields(node[step], path)


def types_by_path(shape: Shape) -> dict[tuple[str, ...], str]:
    """The types of each field in words, a field before those below it."""
    return dict(_fields(shape))


@cached_by_content
def shape_lines(shape: Shape) -> str:
    """The shape for a person, one field a line."""
    fields = islice(_fields(shape), _SHOWN_LINES + 1)
    found = [f"{'  ' * len(above)}{step.removeprefix('.')} ({types})" for (*above, step), types in fields]
    return "\n".join(found[:_SHOWN_LINES] + ["…"] * (len(found) > _SHOWN_LINES))
