"""Shows how a new freeze changes the shapes of the calls that a suite has already."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from upcanary.model.calls import Outcome
from upcanary.shapes.builder import Shape, types_by_path

_MOST_OF_A_SUBJECT = 20


def _changes(was: Shape, now: Shape) -> Iterator[str]:
    """Of a field that came or went, what lies below it goes without saying."""
    before, after = types_by_path(was), types_by_path(now)
    for path in before.keys() | after.keys():
        is_topmost = path[:-1] in before and path[:-1] in after
        if before.get(path) != after.get(path) and (is_topmost or not path[1:]):
            yield f"{''.join(path).removeprefix('.')}: {before.get(path, 'absent')} → {after.get(path, 'absent')}"


def shape_changes(earlier: Sequence[Outcome], calls: Sequence[Outcome]) -> Iterator[str]:
    frozen = {each.call.key: each.answer.facts.shape for each in earlier}
    by_subject = defaultdict[str, set[str]](set)
    for each in calls:
        if (was := frozen.get(each.call.key)) and was != each.answer.facts.shape:
            by_subject[each.call.subject].update(_changes(was, each.answer.facts.shape))
    for subject, changes in sorted(by_subject.items()):
        yield from (f"~ shape of {subject}, {change}" for change in sorted(changes)[:_MOST_OF_A_SUBJECT])
        if (more := len(changes) - _MOST_OF_A_SUBJECT) > 0:
            yield f"~ shape of {subject}: {more:,} more changes"
