"""Picks a bounded number of each tool's calls: the same ones in whatever order they were recorded."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache

from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import StoredCall
from upcanary.schemas.vocabulary import group_of, vocabulary_of
from upcanary.shapes.builder import shape_of_data
from upcanary.support import codec
from upcanary.support.grouping import grouped

MAX_CALLS = 200
_LEAST_EXAMINED = 1000
_EXAMINED_PER_PICK = 5


def examined(calls: Iterable[StoredCall], max_calls: int = MAX_CALLS) -> list[StoredCall]:
    """The calls whose class and shape are worked out. One for each set of parameters is picked before any other."""
    if not max_calls:
        return list(calls)
    most = max(_LEAST_EXAMINED, _EXAMINED_PER_PICK * max_calls)
    by_subject = grouped(calls, lambda call: call.subject).values()
    return [call for own in by_subject for call in sample(own, most, lambda call: (call.parameters, call.failed))]


def sample(calls: Sequence[StoredCall], most: int, variety: Callable[[StoredCall], Hashable]) -> list[StoredCall]:
    """One call of each variety, and then others, up to `most`. That is 0 for no bound."""
    if not 0 < most < len(calls):
        return list(calls)
    in_order = sorted(calls, key=lambda call: call.id)
    firsts: dict[Hashable, StoredCall] = {}
    for call in in_order:
        firsts.setdefault(variety(call), call)
    picked = {call.id: call for call in (*firsts.values(), *in_order[:most])}
    return list(picked.values())[:most]


def variety_of(assessor: Assessor) -> Callable[[StoredCall], bytes]:
    """Calls of one variety would tell the same about an upgrade."""
    vocabulary = cache(lambda name: vocabulary_of(assessor.tools.get(name, {}).get("inputSchema")))

    def variety(stored: StoredCall) -> bytes:
        outcome = stored.read()
        call = outcome.call
        group = group_of(call.arguments, vocabulary(call.subject))
        return codec.dumps([group, shape_of_data(call.params), assessor.shape(call, outcome.answer)], sort=True)

    return variety
