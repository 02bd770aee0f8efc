"""Picks at most so many calls of one tool: the same ones in whatever order they come, and every variety first."""

import heapq
from collections.abc import Callable

from upcanary.model.call_groups import Group, call_id
from upcanary.model.calls import Outcome
from upcanary.support.grouping import grouped


class _Lowest:
    """For each of the `most` lowest keys, the lowest id, with its group."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._negated_keys: list[int] = []
        self.items: dict[int, tuple[int, Group]] = {}

    def add(self, key: int, member: int, group: Group) -> bool:
        """False if the key is too high."""
        if key in self.items:
            if member < self.items[key][0]:
                self.items[key] = member, group
        elif len(self.items) < self._most:
            heapq.heappush(self._negated_keys, -key)
            self.items[key] = member, group
        elif key < -self._negated_keys[0]:
            del self.items[-heapq.heapreplace(self._negated_keys, -key)]
            self.items[key] = member, group
        return key in self.items


class Sample:
    def __init__(self, most: int, variety: Callable[[Outcome], bytes]) -> None:
        """`most` is 0 for no bound. Nothing is computed until there are more calls than that."""
        self.seen = 0
        self._most, self._variety = most, variety
        self._all: list[Group] = []
        self._one_of_each_variety, self._any = _Lowest(most), _Lowest(most)

    def add(self, group: Group) -> None:
        """If the sample is to have more calls than it can keep, those of a group must be of one form."""
        self.seen += len(group.ids)
        self._all.append(group)
        if 0 < self._most < self.seen:
            for held in self._all:
                lowest = heapq.nsmallest(self._most, held.ids)
                [first] = held.read(lowest[:1])
                self._one_of_each_variety.add(call_id(self._variety(first)), lowest[0], held)
                for member in lowest:
                    if not self._any.add(member, member, held):
                        break
            self._all.clear()

    def picked(self) -> list[Outcome]:
        if self._all:
            return [each for group in self._all for each in group.members()]
        chosen = dict(self._one_of_each_variety.items.values())
        for member in sorted(self._any.items):
            if len(chosen) < self._most:
                chosen.setdefault(member, self._any.items[member][1])
        by_group = grouped(sorted(chosen), lambda member: id(chosen[member]))
        return [each for members in by_group.values() for each in chosen[members[0]].read(members)]
