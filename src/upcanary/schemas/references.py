"""Finds what a `$ref` names inside its own document. Nothing is ever fetched."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ANCHORS = {"$anchor": "#", "$dynamicAnchor": "#", "$id": "", "id": ""}


def too_complex() -> LimitExceeded:
    return LimitExceeded(f"a schema expands to more than {limits.REF_EXPANSION:,} parts")


def too_deep() -> LimitExceeded:
    return LimitExceeded(f"a schema's references loop, or nest more than {limits.NESTING} levels deep")


def objects_in(value: Any) -> Iterator[JsonObject]:
    """Every object in a JSON value, in an order that does not depend on the order of keys."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending.extend(value[key] for key in sorted(value))
        elif isinstance(value, list):
            pending.extend(value)


class Resolver:
    def __init__(self, root: Any) -> None:
        self._root = root

    @cached_property
    def _named(self) -> dict[str, JsonObject]:
        return {
            prefix + node[keyword].removesuffix("#"): node
            for node in objects_in(self._root)
            for keyword, prefix in _ANCHORS.items()
            if isinstance(node.get(keyword), str)
        }

    def resolve(self, reference: Any) -> JsonObject | bool | None:
        """The schema that is meant, or None if it is not in this document."""
        if not isinstance(reference, str):
            return None
        base, _, fragment = reference.partition("#")
        node: Any = self._named.get(base) if base else self._root
        if node is not None and fragment and not fragment.startswith("/"):
            return self._named.get(f"#{fragment}")
        for token in unquote(fragment).split("/")[1:]:
            if isinstance(node, list):
                node = node[int(token)] if token.isdecimal() and len(token) < 10 and int(token) < len(node) else None
            else:
                node = node.get(token.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node if isinstance(node, dict | bool) else None
