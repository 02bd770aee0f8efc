"""Exhibits of answers: a call, with what each release returned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from upcanary.answers.abridging import abridged
from upcanary.check.evidence.writing import Source, Writer, fitted, value_lines
from upcanary.classify.calls import Classes
from upcanary.judge import rules
from upcanary.judge.answers.differences import SAME, Assessor
from upcanary.judge.answers.messages import declared_words
from upcanary.judge.answers.results import Result, results_of
from upcanary.model.calls import Answer
from upcanary.model.evidence import Exhibit
from upcanary.model.reports import Finding, Rule
from upcanary.model.runs import Pair
from upcanary.redaction.redactor import MASK
from upcanary.shapes.builder import shape_lines
from upcanary.shapes.concealment import DataSteps
from upcanary.store.settings import Settings
from upcanary.support import codec
from upcanary.support.display import size
from upcanary.support.grouping import grouped
from upcanary.support.words import count, shortened

_LOOKED_AT = 200  # of the calls to a subject that does not fail
_ERROR_WIDTH = 2000
_LINES_BESIDE_AN_ERROR = 30
_ENDINGS = {"died": "The server died.", "timed-out": "No answer came in time.", "unreached": "It was not reached."}
_NO_VALUES = "The suite keeps no values, so the shapes are compared. With --baseline, the old answer is shown too."
_RECORDED = "The old answer is a recording, so values may differ because the data has changed since."
# A finding may have another rule than the difference behind it.
_BEHIND = {
    rules.RESOURCE_REMOVED: {rules.CALL_NOW_FAILS},
    rules.ARGUMENT_IGNORED: {
        rules.ANSWER_CHANGED,
        rules.ANSWER_DATA_LOST,
        rules.ANSWER_EMPTIED,
        rules.ANSWER_CUT_SHORT,
        rules.ANSWER_GREW,
    },
    rules.VARIES_WITH_DATA: {rules.RESPONSE_FIELD_LOST, rules.RESPONSE_FIELD_RETYPED},
}


def _rules_of(result: Result) -> set[Rule]:
    found = {each.rule for each in result.assessment.differences} | ({result.excuse} if result.excuse else set())
    found |= {rule for rule, behind in _BEHIND.items() if behind & found}
    others = ((rules.CALL_INCONCLUSIVE, result.assessment.inconclusive), (rules.FLAKY_CALL, result.is_flaky))
    return found | {rule for rule, holds in others if holds}


def failure_of(answer: Answer, writer: Writer) -> str:
    """The words of an answer that is no success, without secrets."""
    if not answer.failed and answer.ending == "answered":
        return ""
    said = answer.said if len(answer.said) <= _ERROR_WIDTH or answer.ending == "died" else ""
    said = writer.clean(said or shortened(answer.said, _ERROR_WIDTH))[-_ERROR_WIDTH:]
    return "\n".join(filter(None, (_ENDINGS.get(answer.ending), said))) or "An error."


def _as_error(said: str) -> list[str]:
    return ["an error:", *(f"| {line}" for line in said.split("\n"))]


def _start_of(lines: list[str]) -> list[str]:
    rest = len(lines) - _LINES_BESIDE_AN_ERROR
    return lines[:_LINES_BESIDE_AN_ERROR] + [f"… ({count(rest, 'more line')})"] * (rest > 0)


def _body(answer: Answer) -> Any:
    body = answer.body or {}
    return body["result"] if "result" in body else {"error": body.get("error")}


@dataclass(frozen=True)
class _Maker:
    """Makes the exhibits of one comparison."""

    compared: Pair
    assessor: Assessor
    classes: Classes
    writer: Writer
    is_new_revision: bool  # of the protocol, which the candidate alone was found to offer

    def results(self, keys: Sequence[bytes]) -> list[Result]:
        old, new, noise = self.compared.old, self.compared.new, self.compared.noise
        return results_of(self.assessor, old, replace(new, answers={key: new.answers[key] for key in keys}), noise)

    def damaged(self, keys: Sequence[bytes]) -> Iterator[Exhibit]:
        before, after = self.compared.old.answers, self.compared.noise.old_again
        for key in keys:
            if after and key in before and key in after.answers and after.answers[key].answer.failed:
                result = Result(before[key].call, before[key], after.answers[key].answer, SAME)
                exhibit = self.exhibit(result, [rules.OLD_RELEASE_DAMAGED.id])
                yield replace(exhibit, new=replace(exhibit.new, title="old, after the new one ran"))

    def _outlines(self, result: Result, sides: Sequence[Answer]) -> list[str]:
        shapes = [self.assessor.shape(result.call, each) for each in sides]
        private = DataSteps(shapes, declared_words(self.assessor.tools.get(result.call.name, {})))
        return [self.writer.text(shape_lines(private.shape(each))) for each in shapes]

    def exhibit(self, result: Result, shown_rules: Sequence[str]) -> Exhibit:
        writer, is_live, sides = self.writer, result.reference.is_live, (result.reference.answer, result.answer)
        call = writer.call(result.call, may_write=self.classes.is_write(result.call))
        errors, bodies = [failure_of(each, writer) for each in sides], list(map(_body, sides))
        has_values = sides[0].body is not None or sides[0].ending != "answered"
        outlines = self._outlines(result, sides) if shown_rules or not has_values else ["", ""]
        sizes, remarks = [len(codec.dumps(each)) for each in bodies], [] if is_live else [_RECORDED]
        remarks += [f"This call used protocol revision {call.revision}."] * self.is_new_revision
        if sides[0].is_abridged or writer.is_too_large(max(sizes), is_telling=bool(shown_rules)):
            bodies, was = list(map(abridged, bodies)), "" if sides[0].is_abridged else f"{size(sizes[0])}, now "
            remarks.append(f"The answers are large ({was}{size(sizes[1])}), so lists and texts are cut to their start.")
        # A recording has nothing in the place of a secret, and a mask on one side would be a difference.
        mask = MASK if is_live else ""
        lines = [
            error.split("\n") if each.ending != "answered" else value_lines(writer.clean(body, mask))
            for each, body, error in zip(sides, bodies, errors, strict=True)
        ]
        if has_values and bool(errors[0]) != bool(errors[1]):  # they have nothing in common
            lines = [_as_error(error) if error else _start_of(each) for each, error in zip(lines, errors, strict=True)]
        if not has_values:
            whole = ["", "The new answer:", *lines[1]] if not errors[1] else []
            lines = [(error or outline).split("\n") for error, outline in zip(errors, outlines, strict=True)]
            lines, remarks = [lines[0], lines[1] + whole], [_NO_VALUES]
        what = "old" if is_live else "recorded" if has_values else "frozen"
        old = writer.old(lines[0], what, outline=outlines[0], error=errors[0])
        new = writer.new(lines[1], outline=outlines[1], error=errors[1])
        return fitted(Exhibit("answer", "answers", old, new, call, shown_rules, remarks))


def _exhibits(calls: Sequence[tuple[_Maker, list[bytes]]], findings: Sequence[Finding]) -> Iterator[Exhibit]:
    """One call for each way to differ, the worst first. One call will do for a note, or as a sample."""
    order = list(dict.fromkeys(found.rule for found in findings))
    is_failing, are_notes = any(found.failing for found in findings), all(found.level == "note" for found in findings)

    def compared(most: int | None) -> list[tuple[_Maker, Result]]:
        return [(maker, each) for maker, keys in calls for each in maker.results(keys[:most])]

    def shown(result: Result) -> list[Rule]:
        own = _rules_of(result) | ({rules.TOO_SLOW} if result is slowest else set())
        return [rule for rule in order if rule in own]

    def rank(result: Result) -> tuple[Any, ...]:
        worst = min(map(order.index, shown(result)), default=len(order))
        return worst, len(result.call.borrowed), len(result.call.key), result.call.key

    if rules.OLD_RELEASE_DAMAGED in order:
        yield from calls[0][0].damaged(calls[0][1])
    results = compared(1)
    if findings and not (are_notes and any(_rules_of(each).intersection(order) for _, each in results)):
        results = compared(None if is_failing else _LOOKED_AT)
    slowest = max((each for _, each in results), key=lambda each: each.answer.ms, default=None)
    results.sort(key=lambda pair: rank(pair[1]))
    telling = [pair for pair in results if shown(pair[1])] or results[:1]
    ways = grouped(telling, lambda pair: (pair[1].assessment.differences, pair[1].answer.said[:40])).values()
    # The same call in another revision of the protocol is no second example.
    seconds = (islice((each for each in alike if each[1].call.key != alike[0][1].call.key), 1) for alike in ways)
    for maker, result in chain((alike[0] for alike in ways), *seconds):
        yield maker.exhibit(result, [rule.id for rule in shown(result)])


def answer_exhibits(
    comparisons: Sequence[Pair], settings: Settings, writer: Writer, newer_revision: Pair | None
) -> dict[str, Source]:
    calls: dict[str, list[tuple[_Maker, list[bytes]]]] = {}
    for compared in comparisons:
        tools, answers = compared.old.tools, compared.new.answers
        assessor, classes = Assessor(tools, settings.text_is_value), Classes(tools, settings.classes)
        maker = _Maker(compared, assessor, classes, writer, compared is newer_revision)
        for name, own in grouped(answers.items(), lambda item: item[1].call.name).items():
            calls.setdefault(name, []).append((maker, [key for key, _ in own]))
    return {name: partial(_exhibits, own) for name, own in calls.items()}
