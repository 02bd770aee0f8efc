"""Picks at most so many calls of one tool: the same ones in whatever order they come, and every shape first."""

import heapq
from collections.abc import Callable
from typing import Generic, TypeVar
from zlib import crc32

_Item = TypeVar("_Item")


class _Lowest(Generic[_Item]):
    """For each of the `most` lowest keys, the item with the lowest rank."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._negated_keys: list[int] = []
        self.items: dict[int, tuple[int, _Item]] = {}

    def add(self, key: int, rank: int, item: _Item) -> None:
        if key in self.items:
            if rank < self.items[key][0]:
                self.items[key] = rank, item
        elif len(self.items) < self._most:
            heapq.heappush(self._negated_keys, -key)
            self.items[key] = rank, item
        elif key < -self._negated_keys[0]:
            del self.items[-heapq.heapreplace(self._negated_keys, -key)]
            self.items[key] = rank, item


def _number(text: bytes) -> int:
    """Two checksums, so that ties are too rare to matter."""
    return crc32(text) << 32 | crc32(text[::-1])


class Sample(Generic[_Item]):
    def __init__(self, most: int, identity: Callable[[_Item], bytes], shape: Callable[[_Item], bytes]) -> None:
        """`most` is 0 for no bound. Nothing is computed until there are more items than that."""
        self.seen = 0
        self._most, self._identity, self._shape = most, identity, shape
        self._all: list[_Item] = []
        self._one_of_each_shape: _Lowest[_Item] = _Lowest(most)
        self._any: _Lowest[_Item] = _Lowest(most)

    def add(self, item: _Item) -> None:
        self.seen += 1
        self._all.append(item)
        if 0 < self._most < self.seen:
            for held in self._all:
                rank = _number(self._identity(held))
                self._one_of_each_shape.add(_number(self._shape(held)), rank, held)
                self._any.add(rank, rank, held)
            self._all.clear()

    def picked(self) -> list[_Item]:
        ranked = dict(sorted(self._one_of_each_shape.items.values(), key=lambda entry: entry[0]))
        for rank in sorted(self._any.items):
            if len(ranked) < self._most:
                ranked.setdefault(rank, self._any.items[rank][1])
        return self._all or list(ranked.values())
