"""Replaces a long list by a few made-up items that have the same shape. It goes by columns, and skips no item."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from upcanary.model.calls import KIND_KEYS
from upcanary.support.grouping import grouped

_BATCH = 4096
_FEW = 16
_GLANCE = 256
_SPARSEST = 8  # cells for each one that is filled


def _merged(rows: list[dict[str, Any]], keys: set[str]) -> list[dict[str, Any]]:
    """Of rows of one kind. A shape does not say which fields came together, so each new row has them all."""
    columns = {key: _condensed([row[key] for row in rows if key in row]) for key in keys}
    height = max(map(len, columns.values()), default=1)
    return [{key: column[at % len(column)] for key, column in columns.items()} for at in range(height)]


def _objects(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    keys = set[str]().union(*rows)
    # Whether an object is an environment depends on its values.
    if "PATH" in keys or len(keys) * len(rows) > _SPARSEST * sum(map(len, rows)):
        return rows
    kinds = [rows]
    for key in keys.intersection(KIND_KEYS):
        kinds = [alike for each in kinds for alike in _by_kind(each, key)]
    return [row for each in kinds for row in (each if len(each) <= _FEW else _merged(each, set[str]().union(*each)))]


def _by_kind(rows: list[dict[str, Any]], key: str) -> list[list[dict[str, Any]]]:
    return list(grouped(rows, lambda row: kind if type(kind := row.get(key)) is str else None).values())


def _condensed(values: list[Any]) -> list[Any]:
    if len(values) <= _FEW:
        return values
    few: list[Any] = []
    for kind in (kinds := set(map(type, values))):
        alike: list[Any] = values if len(kinds) == 1 else [value for value in values if type(value) is kind]
        few += _objects(alike) if kind is dict else [list(chain.from_iterable(alike))] if kind is list else alike[:1]
    return few


def condensed(items: list[Any]) -> Iterator[Any]:
    for start in range(0, len(items), _BATCH):
        batch = items[start : start + _BATCH]
        has_shared_rows = len(set(map(id, batch[:_GLANCE]))) < _GLANCE  # as the parser makes of equal ones
        yield from _condensed(
            list(dict(zip(map(id, batch), batch, strict=True)).values()) if has_shared_rows else batch
        )
