"""Compares what the writes left behind, by the probes' own values in the answers to later reads."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from upcanary.judge.effects.rules import STATE_DIFFERS
from upcanary.judge.effects.trios import Trio
from upcanary.model.calls import Answer, Call, call_key
from upcanary.model.effects import TRACEABLE
from upcanary.model.reports import Finding
from upcanary.support import codec
from upcanary.support.grouping import grouped

_LOST = "afterwards, {read} lacks data that it gives on the old release"
_LEFT = "afterwards, {read} still gives data that is gone on the old release"
_DOUBLED = "afterwards, {read} gives data twice that it gives once on the old release"


def _values_in(value: object) -> Counter[str]:
    return Counter(re.findall(TRACEABLE, codec.readable(value).lower()))


def _stored(answer: Answer, read: Call) -> Counter[str]:
    """A read may or may not repeat what it was asked for."""
    found = Counter[str]() if answer.failed else _values_in(answer.result)
    return Counter({value: number for value, number in found.items() if value not in _values_in(read.params)})


class State:
    """A difference is laid to the last write before the first read that shows it."""

    def __init__(self, trios: Sequence[Trio]) -> None:
        self.uneven_reads: set[bytes] = set()  # the keys of all that show one
        self._seen: list[tuple[Call, Call, str]] = []  # a write, a read and a message
        before: dict[bytes, tuple[Counter[str], Counter[str]]] = {}
        told: set[str] = set()
        write: Call | None = None
        for trio in trios:
            call = trio.trial.call
            if not trio.trial.is_read:
                write = call if trio.worked_before and trio.works_now else write
                continue
            if not (trio.works_now or trio.new.answer.error == "missing") or not trio.got_the_same:
                continue
            old, again = _stored(trio.old.answer, call), _stored(trio.again.answer, call)
            new = _stored(trio.new_answer, call)
            key = call_key(call.method, call.name, call.params)
            changes = _changes(*before.get(key, (Counter(), Counter())), old, new) if old == again else {}
            before[key] = old, new
            if write and (changes or told & (old.keys() ^ new.keys())):
                self.uneven_reads.add(call.key)
                self._seen += ((write, call, message) for value, message in changes.items() if value not in told)
                told |= changes.keys()

    def findings(self, reshaped: set[str]) -> Iterator[Finding]:
        """A read whose answer has another shape now, and so is in `reshaped`, has a finding of its own."""
        seen = (found for found in self._seen if found[1].subject not in reshaped)
        for tool, own in grouped(seen, lambda found: found[0].subject).items():
            _, read, message = own[0]
            yield STATE_DIFFERS.finding(tool, message.format(read=read.subject), state=[read.subject, message])


def _changes(
    old_before: Counter[str], new_before: Counter[str], old: Counter[str], new: Counter[str]
) -> dict[str, str]:
    """A value that only the candidate ever shows is an addition, and no change of the state."""
    changes = dict.fromkeys(sorted(old.keys() - new.keys()), _LOST)
    changes |= dict.fromkeys(sorted((new.keys() - old.keys()) & old_before.keys()), _LEFT)
    steady = (value for value in sorted(old) if old[value] == old_before[value] and new_before[value])
    return changes | {value: _DOUBLED for value in steady if new[value] > new_before[value]}
