"""The calls that a freeze leaves out on purpose, and what it says about them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from upcanary.classify.calls import Classes
from upcanary.model.calls import StoredCall
from upcanary.store.suites import Suite
from upcanary.suite.clones import Clone
from upcanary.support.grouping import grouped
from upcanary.support.words import count, first_of, matches


@dataclass(frozen=True)
class Wishes:
    """Patterns of tools, prompts and resources."""

    exclude: Sequence[str] = ()
    include: Sequence[str] = ()  # their reads stay even if a clone lacks the files

    def added_to(self, suite: Suite | None) -> "Wishes":
        """With those of earlier freezes, unless the other option now has the same pattern."""
        excluded, included = (suite.excluded, suite.included) if suite else (frozenset(), frozenset())
        return Wishes(
            sorted(excluded.difference(self.include).union(self.exclude)),
            sorted(included.difference(self.exclude).union(set(self.include) - excluded)),
        )


class Omissions:
    def __init__(self, wishes: Wishes, clone: Clone, classes: Classes) -> None:
        self._wishes, self._clone, self._classes = wishes, clone, classes
        self._excluded = Counter[str]()
        self._unworkable: list[tuple[str, str]] = []

    def not_excluded(self, calls: Iterable[StoredCall]) -> list[StoredCall]:
        """Of the calls that worked."""
        kept = []
        for stored in (stored for stored in calls if not stored.failed):
            if any(matches(pattern, stored.name) for pattern in self._wishes.exclude):
                self._excluded[stored.subject] += 1
            else:
                kept.append(stored)
        return kept

    def works_in_a_clone(self, stored: StoredCall) -> bool:
        call = stored.read().call
        if call.is_blanked or any(matches(pattern, call.name) for pattern in self._wishes.include):
            return True
        if (lack := self._clone.lacks(call)) and not self._classes.is_write(call):
            self._unworkable.append((call.subject, lack))
            return False
        return True

    def lines(self) -> Iterator[str]:
        for subject, number in sorted(self._excluded.items()):
            yield f"- {subject}: {count(number, 'call')} left out by --exclude"
        if self._excluded:
            yield f"The suite remembers that. To end it, give --include {' or '.join(map(repr, self._wishes.exclude))}."
        for subject, own in sorted(grouped(self._unworkable, lambda each: each[0]).items()):
            causes = first_of(sorted({cause for _, cause in own}))
            yield f"- {subject}: {count(len(own), 'read')} left out that cannot work in a clone: {causes}"
        if self._unworkable:
            yield "If your CI makes those files, keep a tool's reads with --include TOOL."
