"""Distinct calls in bulk, so that a rule is asked once about many."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from zlib import crc32

from upcanary.model.calls import Call, Outcome


def call_id(key: bytes) -> int:
    """A call's key as a number. Two checksums, so that ties are too rare to matter."""
    return crc32(key) << 32 | crc32(key[::-1])


@dataclass(slots=True)
class Group:
    """Calls with one name and the same marks, which all failed or all worked, and have one class under any settings."""

    example: Outcome  # as it was stored
    ids: Sequence[int]
    read: Callable[[Sequence[int]], Iterable[Outcome]]  # the members with these ids

    @classmethod
    def of(cls, observed: Outcome) -> "Group":
        return cls(observed, (call_id(observed.call.key),), lambda _: (observed,))

    def members(self) -> Iterable[Outcome]:
        return self.read(self.ids)

    def with_each(self, change: Callable[[Outcome], Outcome | None]) -> "Group | None":
        if not (example := change(self.example)):
            return None
        return Group(example, self.ids, lambda ids: filter(None, map(change, self.read(ids))))


@dataclass(frozen=True)
class Grouping:
    """The ways through a corpus that need not read every call. `Corpus` says what each gives."""

    groups: Callable[[Collection[bytes]], Iterator[Group]]
    by_form: Callable[[Iterable[Group]], Iterator[Group]]
    recordings_of: Callable[[Callable[[Call], bool]], Iterator[Outcome]]
