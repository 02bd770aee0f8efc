"""Narrows down which of many releases a run may belong to, so that not each has to be tried."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

# What a release has of one trait, by the release's number. None stands for "never seen", and fits any run.
Trait = Callable[[int], Hashable | None]
_FEW = 4


class ReleaseFinder:
    """Once a release has a value for a trait, it must keep it."""

    def __init__(self) -> None:
        self._changes: list[int] = []
        self._last_change: dict[int, int] = {}
        self._holders = defaultdict[Hashable, defaultdict[Hashable, set[int]]](lambda: defaultdict(set))
        self._changes_seen = defaultdict[Hashable, int](int)

    def note_run(self, release: int) -> None:
        self._last_change[release] = len(self._changes)
        self._changes.append(release)

    def _by_value(self, name: Hashable, trait: Trait) -> defaultdict[Hashable, set[int]]:
        """Brought up to date only now, since a trait may be costly and never be needed."""
        holders = self._holders[name]
        for release in set(self._changes[self._changes_seen[name] :]):
            holders[None].discard(release)
            holders[trait(release)].add(release)
        self._changes_seen[name] = len(self._changes)
        return holders

    def candidates(self, traits: Iterable[tuple[Hashable, Trait, Hashable | None]]) -> list[int]:
        """The most recently used first. Each trait comes with its name and the run's value, the cheapest first."""
        fewest: tuple[Iterable[int], ...] = (self._last_change,)
        number, pending = len(self._last_change), iter(traits)
        while number > _FEW and (each := next(pending, None)):
            name, trait, value = each
            if value is not None:
                holders = self._by_value(name, trait)
                if (own := len(holders[value]) + len(holders[None])) < number:
                    fewest, number = (holders[value], holders[None]), own
        return sorted((release for part in fewest for release in part), key=self._last_change.__getitem__, reverse=True)

    def in_order(self) -> list[int]:
        return self.candidates(())
