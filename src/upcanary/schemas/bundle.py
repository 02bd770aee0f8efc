"""Rewrites a schema into one that the validator can be trusted with, and bounds the work that a value will cause.

The validator is native code that cannot be interrupted, so whatever would not end has to be refused beforehand.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from upcanary.schemas.javascript_patterns import strict_spelling
from upcanary.schemas.keywords import assertions, ignores_ref_siblings
from upcanary.schemas.references import REFERENCES, Resolver, too_complex, too_deep
from upcanary.support import codec, limits
from upcanary.support.json_values import JsonObject, member

_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies")
_ANY_ITEM = ("items", "prefixItems", "contains", "unevaluatedItems")
_ANY_KEY = ("additionalProperties", "patternProperties", "propertyNames", "unevaluatedProperties")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_APPLICATORS = (*_IN_PLACE, *_ANY_ITEM, *_ANY_KEY, "properties")
_UNASSERTED = ("format", "contentEncoding", "contentMediaType", "contentSchema")
_STEPS_PER_VALUE = 1_000
# The validator recurses on the native stack, once for each schema that it is inside.
_STACK_DEPTH = 5 * limits.NESTING


@dataclass(frozen=True)
class _Load:
    """The work that one value causes."""

    applied: frozenset[tuple[int, int]]  # the id of each schema that applies to it, and how often it does
    steps: int
    depth: int


class Unusable(Exception):
    """The schema cannot be used to check anything."""


def plain(value: Any) -> Any:
    """Without what the validator refuses: lone surrogates, subclasses of float, numbers that are not finite."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, float):
        return 0.0 if math.isnan(value) else max(-sys.float_info.max, min(float(value), sys.float_info.max))
    if isinstance(value, list):
        return [plain(item) for item in value]
    return {plain(key): plain(item) for key, item in value.items()} if isinstance(value, dict) else value


def _members(schema: JsonObject, keywords: tuple[str, ...]) -> Iterator[JsonObject]:
    for keyword in keywords:
        value = schema.get(keyword)
        members = list(value.values()) if keyword in _BY_NAME and isinstance(value, dict) else value
        yield from (item for item in (members if isinstance(members, list) else [members]) if isinstance(item, dict))


class Bundle:
    """`schema` is in draft 2020-12, and all its references point into its own `$defs`."""

    def __init__(self, root: Any) -> None:
        root = plain(root)
        self._resolve = Resolver(root).resolve
        self._ref_stands_alone = ignores_ref_siblings(root)
        self.written_patterns: dict[str, str] = {}  # by their spelling in `schema`
        self._targets = [root]
        self._numbers = {id(root): 0}
        self._nodes: dict[int, JsonObject] = {}
        self._definitions = [self._rewrite(target) for target in self._targets]  # which grows on the way
        self.schema = {"$ref": "#/$defs/0", "$defs": {str(n): node for n, node in enumerate(self._definitions)}}
        self._loads: dict[tuple[_Load, str | None], _Load] = {}
        self._in_place = self._graph(_IN_PLACE)
        size = self._size(self._in_place)
        if size is None or size > limits.REF_EXPANSION:
            raise too_deep() if size is None else too_complex()
        self.names = {name for node in self._nodes.values() for name in member(node, "properties")}
        written_out = not any("$ref" in node for node in self._nodes.values())
        self._small = written_out or (self._size(self._graph(_APPLICATORS)) or math.inf) <= _STEPS_PER_VALUE

    def _rewrite(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return [self._rewrite(item) for item in schema]
        if not isinstance(schema, dict):
            return schema
        node = assertions(schema, self._ref_stands_alone)
        node = {key: value for key, value in node.items() if key not in _UNASSERTED}
        if isinstance(written := node.get("pattern"), str):
            node["pattern"] = strict_spelling(written)
            self.written_patterns[node["pattern"]] = written
        if by_pattern := member(node, "patternProperties"):
            node["patternProperties"] = {strict_spelling(pattern): part for pattern, part in by_pattern.items()}
        for key in node.keys() & _APPLICATORS:
            if key in _BY_NAME and isinstance(node[key], dict):
                node[key] = {name: self._rewrite(part) for name, part in node[key].items()}
            else:
                node[key] = self._rewrite(node[key])
        for key in ("required", "type"):
            if isinstance(node.get(key), list) and all(isinstance(name, str) for name in node[key]):
                node[key] = list(dict.fromkeys(node[key]))
        for reference in [node.pop(key) for key in REFERENCES if key in node]:
            node["$ref"] = f"#/$defs/{self._number(reference)}"
        self._nodes[id(node)] = node
        if node.pop("nullable", False) is True:
            node = {"anyOf": [node, self._rewrite({"type": "null"})]}
            self._nodes[id(node)] = node
        return node

    def _number(self, reference: Any) -> int:
        target = self._resolve(reference)
        if target is None:
            raise Unusable(f"it refers to {codec.brief(reference, 80)}, which is not part of it")
        if id(target) not in self._numbers:
            self._numbers[id(target)] = len(self._targets)
            self._targets.append(target)
        return self._numbers[id(target)]

    def _graph(self, keywords: tuple[str, ...]) -> dict[int, list[int]]:
        graph = {}
        for key, node in self._nodes.items():
            members = list(_members(node, keywords))
            if "$ref" in node:
                members.append(self._definitions[int(node["$ref"].rpartition("/")[2])])
            # To know what is left unevaluated, the validator goes through the subschemas once more.
            rounds = 2 if "unevaluatedProperties" in node or "unevaluatedItems" in node else 1
            graph[key] = [id(part) for part in members if id(part) in self._nodes] * rounds
        return graph

    def _size(self, graph: dict[int, list[int]]) -> int | None:
        """The size of the largest schema with its references written out, or None if they loop or go too deep."""
        sizes: dict[int, int] = {}
        depths: dict[int, int] = {}
        try:
            for key in TopologicalSorter(graph).static_order():
                sizes[key] = 1 + sum(sizes[part] for part in graph[key])
                depths[key] = 1 + max((depths[part] for part in graph[key]), default=0)
                if depths[key] > limits.NESTING:
                    return None
        except CycleError:
            return None
        return max(sizes.values(), default=1)

    def _spread(self, applied: Counter[int]) -> _Load:
        total: Counter[int] = Counter()
        depth = 0
        while applied:
            depth += 1
            total.update(applied)
            level, applied = applied, Counter()
            for key, times in level.items():
                for part in self._in_place[key]:
                    applied[part] += times
        return _Load(frozenset(total.items()), total.total(), depth)

    def _below(self, load: _Load, name: str | None) -> _Load:
        """The load on the value of a key, or with None on an item."""
        if (load, name) not in self._loads:
            applied: Counter[int] = Counter()
            for key, times in load.applied:
                node = self._nodes[key]
                members = list(_members(node, _ANY_ITEM if name is None else _ANY_KEY))
                if name in member(node, "properties"):
                    members = [node["properties"][name], *_members(node, ("patternProperties",))]
                for part in members:
                    if id(part) in self._nodes:
                        applied[id(part)] += times
            self._loads[load, name] = self._spread(applied)
        return self._loads[load, name]

    def check_cost(self, value: Any) -> None:
        """Raises LimitExceeded if branches that recur would multiply with the depth of this value."""
        if self._small:
            return
        budget = limits.REF_EXPANSION
        pending = [(value, self._spread(Counter([id(self._definitions[0])])), 0)]
        while pending:
            value, load, depth = pending.pop()
            budget += _STEPS_PER_VALUE - load.steps
            depth += load.depth
            if budget < 0 or load.steps > limits.REF_EXPANSION:
                raise too_complex()
            if depth > _STACK_DEPTH:
                raise too_deep()
            if load.steps and isinstance(value, list):
                below = self._below(load, None)
                pending += [(item, below, depth) for item in value]
            elif load.steps and isinstance(value, dict):
                pending += [(item, self._below(load, key), depth) for key, item in value.items()]
