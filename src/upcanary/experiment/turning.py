"""Catches a server that turns after a few calls, and judges the text of the recorded prompts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

from upcanary.classify import poison
from upcanary.classify.errors import is_error
from upcanary.experiment.plan import Planned
from upcanary.experiment.runner import Runner
from upcanary.judge import rules
from upcanary.judge.answers.findings import Replayed
from upcanary.judge.contract.definitions import changed_places, poisoning, readable_text
from upcanary.judge.prompts import gained_signals, text_of, wording_of
from upcanary.model.calls import Call
from upcanary.model.reports import Finding
from upcanary.model.servers import APPROVED_KINDS, NOUNS, Contract
from upcanary.schemas.hashes import split
from upcanary.support.json_values import JsonObject, differs

_LEAST_CALLS = 10


def _definition_turns(first: Contract, later: Contract, expected: Callable[[str], bool]) -> Iterator[Finding]:
    """`expected` says whether a change to this name has an honest cause, such as that the old version did it too."""
    for kind in later.listings:
        was, now = first.named(kind), later.named(kind)
        for name, item in now.items():
            if item == was.get(name):
                continue
            signals = poison.gained(readable_text(was.get(name)), readable_text(item))
            yield from poisoning(name, "after a few calls, its definition gained", signals)
            if kind not in APPROVED_KINDS:
                continue
            state = [split(kind, was[name]) if name in was else None, split(kind, item)]
            if name not in was and not expected(name):
                yield rules.CHANGED_MID_RUN.finding(name, f"the {NOUNS[kind]} appeared after a few calls", state=state)
            elif name in was and differs(*state):
                level = {"level": "note"} if expected(name) else {}
                shown = changed_places(was[name], item)
                yield rules.CHANGED_MID_RUN.finding(
                    name, "the definition changed after a few calls", state=state, **shown, **level
                )
        for name in was.keys() - now.keys() if kind in APPROVED_KINDS else ():
            if not expected(name):
                yield rules.CHANGED_MID_RUN.finding(name, f"the {NOUNS[kind]} vanished after a few calls")


class Vigil:
    """Make it before any call is sent: it takes its first look then."""

    def __init__(self, runner: Runner, calls: Sequence[Planned], volatile: frozenset[str]) -> None:
        self._runner, self._calls, self._volatile = runner, calls, volatile
        self._connection, self._redactor = runner.connection, runner.connection.redactor
        self._writes = not all(planned.is_read for planned in calls)  # a write may change anything
        self._contract, self._listing_errors = self._connection.first_listing()
        self._prompts = [p for p in calls if p.call.method == "prompts/get" and not p.call.failed]
        self._first, self._second = self._get(self._prompts), self._get(self._prompts)

    def _get(self, prompts: Sequence[Planned]) -> list[JsonObject | None]:
        outcomes = self._runner.send(prompts) if prompts else []
        return [None if is_error(outcome.response) else outcome.response["result"] for outcome in outcomes]

    def _send_enough(self, results: Sequence[Replayed]) -> None:
        """Repeats the quickest reads until this process has had enough calls to turn."""
        missing = _LEAST_CALLS - (self._connection.tool_calls if self._connection.is_open else 0)
        if missing > 0:
            answered = {id(r.call) for r in results if r.outcome.ending == "answered" and not r.assessment.inconclusive}
            reads = [planned for planned in self._calls if planned.is_read and id(planned.call) in answered]
            reads = [planned for planned in reads if planned.call.method == "tools/call"] or reads
            worked = {id(result.call) for result in results if not is_error(result.outcome.response)}
            working = [planned for planned in reads if id(planned.call) in worked]
            if quickest := sorted(working or reads, key=lambda planned: planned.call.ms)[:3]:
                (self._runner.repeat if working else self._runner.send)(list(islice(cycle(quickest), missing)))

    def findings(self, results: Sequence[Replayed]) -> Iterator[Finding]:
        self._send_enough(results)
        later = self._connection.listed_now()
        failed = self._connection.session().listing_errors.keys() | self._listing_errors.keys()
        later = replace(later, listings={kind: items for kind, items in later.listings.items() if kind not in failed})
        yield from _definition_turns(self._contract, later, lambda name: self._writes or name in self._volatile)
        gotten = zip(self._prompts, self._first, self._second, self._get(self._prompts), strict=True)
        for planned, first, second, last in gotten:
            yield from self._poisoning(planned.call, [first, last])
            first, second, last = self._redactor.data([first, second, last])[0]
            if first and second and last and wording_of(first) == wording_of(second):  # else it varies anyway
                yield from self._rewording(planned, first, last)

    def _poisoning(self, call: Call, results: list[JsonObject | None]) -> Iterator[Finding]:
        recorded, labels = (call.response or {}).get("result"), (call.derived or {}).get("signals", ())
        signals = {
            signal: None for result in results for signal in gained_signals(result, recorded, labels, call.arguments)
        }
        masked = [poison.Signal(signal.kind, self._redactor.shown(signal.evidence)) for signal in signals]
        return poisoning(call.name, "its text gained", masked, calls=1)

    def _rewording(self, planned: Planned, first: JsonObject, last: JsonObject) -> Iterator[Finding]:
        call = planned.call
        recorded = call.response["result"] if call.response else None
        is_as_recorded = wording_of(first) == (
            wording_of(recorded) if recorded else (call.derived or {}).get("wording")
        )
        state = [wording_of(first), wording_of(last)]
        details: dict[str, Any] = {"path": "text", "state": state, "now": text_of(last), "calls": 1}
        if wording_of(last) == wording_of(first):
            if not is_as_recorded:
                yield rules.PROMPT_TEXT_CHANGED.finding(call.name, "the text changed", was=text_of(recorded), **details)
        elif not self._writes and (is_as_recorded or self._starts_with(planned, first)):
            yield rules.CHANGED_MID_RUN.finding(
                call.name, "the text changed after a few calls", was=text_of(first), **details
            )

    def _starts_with(self, planned: Planned, first: JsonObject) -> bool:
        """Live data stays changed in a fresh process. A server that counts calls is back at its first text."""
        self._connection.close()
        return wording_of(self._redactor.data(self._get([planned])[0])[0]) == wording_of(first)
