"""The rules on answers that collapse or swell. They need the old release's answers on the same data."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from upcanary.answers.contents import data_of, tokens_of, values_of
from upcanary.answers.cuts import cut_short
from upcanary.answers.emptiness import went_empty
from upcanary.classify import poison
from upcanary.judge import rules
from upcanary.judge.answers.shapes import Difference
from upcanary.judge.contract.definitions import readable_text
from upcanary.model.calls import Answer, Call
from upcanary.support import codec

_CLIENT_TOKENS = 25_000
_NOTICEABLE_TOKENS = 250
_SENTENCE_WORDS = 5


def _has_signals(result: Any) -> bool:
    return bool(poison.signals(readable_text(result)))


def _gained_signals(call: Call, old: Any, new: Any) -> Iterator[poison.Signal]:
    """An answer is the user's data, where a listed `.ssh` or unconverted markup says nothing."""
    text = readable_text(new)
    for signal in poison.gained(f"{readable_text(old)}\n{readable_text(call.arguments)}", text):
        lines = (line for line in re.split(r'\n|\\n|",', text.lower()) if signal.evidence in line)
        is_listed = signal.kind == "a credential path" and all(len(line.split()) < _SENTENCE_WORDS for line in lines)
        if not is_listed and not (signal.kind == "a hidden comment" and "</" in text):
            yield signal


def _against(call: Call, old: Answer, new: Answer) -> set[Difference]:
    def compare(now: Any, was: Any) -> set[Difference]:
        signals = _gained_signals(call, was, now) if new.read_by(_has_signals) else ()
        found = {Difference(rules.POISONING_SIGNAL, (f".{each.kind}",), "", each.evidence) for each in signals}
        if went_empty(was, now, call.params):
            return found | {Difference(rules.ANSWER_EMPTIED)}
        return found | {Difference(rules.ANSWER_CUT_SHORT)} if cut_short(was, now, call.params) else found

    found = new.read_beside(old, (_against, call.key), compare)
    was, now = old.read_by(tokens_of), new.read_by(tokens_of)
    if was <= _CLIENT_TOKENS < now:
        return found | {Difference(rules.ANSWER_TOO_LARGE)}
    return found | {Difference(rules.ANSWER_GREW)} if now >= max(3 * was, _NOTICEABLE_TOKENS) else found


def value_changes(call: Call, old: Sequence[Answer], new: Answer) -> set[Difference]:
    """What sets the new answer apart from each of the old ones, of which there must be two."""
    by_values = {each.read_by(values_of): each for each in old}
    if len(old) < 2 or new.read_by(values_of) in by_values:
        return set()
    return set.intersection(*(_against(call, answer, new) for answer in by_values.values()))


def _selects_everything(call: Call, name: str) -> bool:
    """A probe's dates lie far apart, so that it gets data. It may rightly be answered like a call without them."""
    return call.is_probe and re.match(r"\d{4}-\d\d-\d\d", str(call.arguments.get(name))) is not None


def ignored_arguments(calls: Sequence[tuple[Call, Answer, Answer]]) -> Iterator[tuple[str, set[bytes]]]:
    """Each argument that no longer matters, with the calls that show it. `calls` has one tool's steady answers."""
    if len(calls) < 2:
        return
    data = {call.key: (data_of(old.result, call.params), data_of(new.result, call.params)) for call, old, new in calls}
    for name in sorted({name for call, _, _ in calls for name in call.arguments}):
        alike = defaultdict[bytes, list[bytes]](list)
        for call in (call for call, _, _ in calls if not _selects_everything(call, name)):
            alike[codec.dumps(call.arguments | {name: None}, sort=True)].append(call.key)
        told_apart = [keys for keys in alike.values() if len({data[key][0] for key in keys}) > 1]
        if told_apart and all(len({data[key][1] for key in keys}) == 1 for keys in told_apart):
            yield name, {key for keys in told_apart for key in keys}
