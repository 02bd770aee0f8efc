"""Turns the differences of many calls into one finding for each rule, subject and path."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from upcanary.answers.abridging import abridged
from upcanary.classify.errors import error_text, is_error
from upcanary.judge import rules
from upcanary.judge.answers.differences import AnswerJudge, Assessment
from upcanary.judge.answers.shapes import Difference, shown_path
from upcanary.model.calls import Call, Outcome
from upcanary.model.reports import Finding, Level, Rule
from upcanary.model.servers import Contract
from upcanary.redaction.redactor import MASK, Redactor
from upcanary.schemas.vocabulary import group_of, vocabulary_of
from upcanary.shapes.concealment import ShapePath, concealed
from upcanary.support import codec
from upcanary.support.json_text import find_json
from upcanary.support.words import count, first_of
from upcanary.wire.protocol import delivery_failure

NO_ANSWER_RULES = (rules.CALL_NOW_FAILS, rules.CALL_CRASHES, rules.CALL_HANGS)
_BREAKING_SHAPE_RULES = (rules.RESPONSE_FIELD_LOST, rules.RESPONSE_FIELD_RETYPED, rules.JSON_BECAME_PROSE)
_GROUP_RULES = (*_BREAKING_SHAPE_RULES, rules.TEXT_LABELS_LOST)
_LOWERED: dict[str, tuple[Level, str]] = {
    "inherited": ("note", ", as in the old version"),
    "failed-before": ("warning", "; the old version has failed on it too"),
    "carried": ("warning", "; its shape was frozen from an earlier release, so record it again"),
}
_QUOTING_RULES = (*NO_ANSWER_RULES, rules.RESOURCE_REMOVED, rules.CALL_INCONCLUSIVE, rules.JSON_BECAME_PROSE)
_STALE_DATA_COULD_EXPLAIN = (
    rules.CALL_NOW_FAILS,
    rules.RESOURCE_REMOVED,
    rules.VARIES_WITH_DATA,
    *_BREAKING_SHAPE_RULES,
)


@dataclass(slots=True)
class Replayed:
    """The last word on one call."""

    call: Call
    outcome: Outcome
    assessment: Assessment
    flaky: bool = False
    stale: frozenset[Difference] = frozenset()  # what the baseline does too
    too_slow: bool = False

    @property
    def needs_a_person(self) -> bool:
        return self.call.interactive and self.outcome.declined and self.assessment.matters

    @property
    def was_compared(self) -> bool:
        gone = any(found.rule in (*NO_ANSWER_RULES, rules.JSON_BECAME_PROSE) for found in self.stale)
        return not (self.call.failed or self.assessment.inconclusive or gone)


@dataclass
class _Case:
    results: dict[int, Replayed] = field(default_factory=dict)
    differences: set[Difference] = field(default_factory=set)


def _identity(call: Call) -> bytes:
    return codec.dumps(call.params, sort=True)


def _block_index(result: Replayed, path: ShapePath) -> int:
    """Blocks of one kind share a shape, so name the first that holds what the path goes into."""
    answer = result.outcome.response.get("result")
    blocks = answer.get(path[0][1:]) if isinstance(answer, dict) and len(path) > 1 else None
    listed = (
        [(n, block) for n, block in enumerate(blocks) if isinstance(block, dict)] if isinstance(blocks, list) else []
    )
    alike = [(n, block) for n, block in listed if path[1] in ("[]", f"[type={block.get('type')}]")]
    with_json = (n for n, block in alike if len(path) > 3 and find_json(str(block.get("text"))))
    return next(with_json, alike[0][0] if alike else 0)


class CallFindings:
    def __init__(
        self,
        results: Sequence[Replayed],
        judge: AnswerJudge,
        contracts: tuple[Contract, Contract],
        *,
        hint: str,
        redactor: Redactor,
        portable: Callable[[bytes], bytes],
    ) -> None:
        """`hint` is for what stale data could explain. `portable` makes fingerprints equal in every checkout."""
        self._judge, self._hint, self._portable = judge, hint, portable
        self._redactor, self._shown = redactor, redactor.shown
        old, new = contracts
        self._tools = old.named("tools") or new.named("tools")
        self._unlisted = old.named("resources").keys() - new.named("resources").keys()
        self._by_subject: dict[str, list[Replayed]] = {}
        for result in results:
            self._by_subject.setdefault(result.call.name, []).append(result)

    def __iter__(self) -> Iterator[Finding]:
        for subject, results in self._by_subject.items():
            cases: dict[tuple[Rule, str, str], _Case] = {}
            indexes: dict[tuple[int, ShapePath], int] = {}
            for rule, note, result, difference in self._observations(subject, results):
                if (block := (id(result), difference.path[:4])) not in indexes:
                    indexes[block] = _block_index(result, difference.path)
                path = shown_path(difference.path, indexes[block])
                case = cases.setdefault((rule, note, path), _Case())
                case.results[id(result)] = result
                case.differences.add(difference)
            for (rule, note, path), case in cases.items():
                yield self._finding(rule, note, subject, self._shown(path), case, results)

    def _observations(self, subject: str, results: list[Replayed]) -> Iterator[tuple[Rule, str, Replayed, Difference]]:
        """Each with its rule, and with a note on why its level is lower than the rule's, if it is."""

        @cache
        def group_evidence() -> Callable[[Call], set[tuple[Rule, ShapePath]]]:
            vocabulary = vocabulary_of(self._tools.get(subject, {}).get("inputSchema"))
            held: dict[Any, set[tuple[Rule, ShapePath]]] = {}
            for other in results:
                evidence = held.setdefault(group_of(other.call.arguments, vocabulary), set())
                if other.was_compared and not is_error(other.outcome.response):
                    evidence |= self._judge.comparison(other.call, other.outcome).held
            return lambda call: held[group_of(call.arguments, vocabulary)]

        for result in results:
            call, assessment = result.call, result.assessment
            if assessment.inconclusive:
                yield (
                    rules.CALL_INCONCLUSIVE,
                    "",
                    result,
                    Difference(rules.CALL_INCONCLUSIVE, now=assessment.inconclusive),
                )
            for rule, applies in (
                (rules.FLAKY_CALL, result.flaky),
                (rules.TOO_SLOW, result.too_slow),
                (rules.STALE_DATA, result.stale),
            ):
                if applies:
                    yield rule, "", result, Difference(rule)
            for found in assessment.inherited:
                yield found.rule, "inherited", result, found
            for found in assessment.differences - result.stale:
                rule = found.rule
                if rule in _GROUP_RULES and (rule, found.path) in group_evidence()(call):
                    if rule == rules.TEXT_LABELS_LOST:
                        continue
                    rule = rules.VARIES_WITH_DATA
                elif rule == rules.CALL_NOW_FAILS and call.method == "resources/read" and subject in self._unlisted:
                    rule = rules.RESOURCE_REMOVED
                doubtful = call.failed_since or (call.failed and rule == rules.OUTPUT_SCHEMA_VIOLATED)
                note = "failed-before" if doubtful else "carried" if call.carried and rule in _GROUP_RULES else ""
                yield rule, note if rule.level == "breaking" else "", result, found

    def _finding(
        self, rule: Rule, note: str, subject: str, path: str, case: _Case, everyone: list[Replayed]
    ) -> Finding:
        results = sorted(case.results.values(), key=lambda r: (len(key := _identity(r.call)), key))
        first, differences = results[0], sorted(case.differences, key=lambda d: (d.path, d.was, d.now))
        details: dict[str, Any] = {"calls": len(results)}
        if first.call.arguments and not first.call.outline:
            details["example"] = codec.brief(self._redactor.data(first.call.arguments, mask=MASK)[0])
        if rule in (*NO_ANSWER_RULES, rules.RESOURCE_REMOVED, rules.TOO_SLOW):
            details["state"] = sorted(self._portable(_identity(result.call)).decode() for result in results)
        else:
            details["state"] = sorted({(found.was, found.now) for found in differences})
        if rule in _QUOTING_RULES or (rule == rules.STALE_DATA and not first.was_compared):
            details["now"] = self._evidence(first, rule)
        if rule in _STALE_DATA_COULD_EXPLAIN:
            details["hint"] = self._hint
        message = _message(rule, differences, len(results), sum(not r.call.failed for r in everyone), first)
        if note:
            details["level"], reason = _LOWERED[note]
            message += reason
        # A suite may have only the hash of a field's name, and must give the same fingerprint as a trace.
        details["state"] = [sorted({tuple(map(concealed, found.path)) for found in differences}), details["state"]]
        return replace(rule.finding(subject, self._shown(message), **details), path=path)

    def _evidence(self, result: Replayed, rule: Rule) -> str:
        outcome = result.outcome
        if outcome.ending != "answered" or delivery_failure(outcome.response):
            return "" if rule == rules.CALL_INCONCLUSIVE else self._shown(outcome.detail)
        small = abridged(outcome.response, len(codec.dumps(outcome.response)))
        return codec.brief(error_text(self._redactor.data(small, mask=MASK)[0]), 300)


def _message(rule: Rule, differences: list[Difference], hit: int, worked: int, first: Replayed) -> str:
    found = differences[0]
    calls = f"{hit:,} of {count(max(hit, worked), 'recorded call')}"
    match rule:
        case rules.CALL_NOW_FAILS:
            return f"{calls} worked and now return{'s' * (hit == 1)} an error"
        case rules.RESOURCE_REMOVED:
            return "the resource is no longer listed, and reading it fails"
        case rules.CALL_CRASHES:
            return f"the server dies on {calls}"
        case rules.CALL_HANGS:
            return f"the server does not answer {calls}"
        case rules.TOO_SLOW:
            return f"{calls} took longer than --max-ms"
        case rules.RESPONSE_FIELD_LOST:
            return "the field is gone"
        case rules.RESPONSE_FIELD_RETYPED | rules.RESULTS_WENT_EMPTY:
            return f"was {found.was}, is now {found.now}"
        case rules.JSON_BECAME_PROSE:
            return "the text was JSON and is now prose"
        case rules.VARIES_WITH_DATA if found.now:
            return f"{found.was} became {found.now} in {calls}, which may be the data"
        case rules.VARIES_WITH_DATA:
            return f"the field is missing in {calls}, which may be the data"
        case rules.CONTENT_KIND_LOST:
            return f"no block with {found.was} any more"
        case rules.TEXT_LABELS_LOST:
            labels = sorted({each.path[-1][1:] for each in differences})
            named = "" if labels[0].startswith("#") else f": {', '.join(labels)}"
            return f"{count(len(labels), 'labelled line')} gone{named}"
        case rules.OUTPUT_SCHEMA_VIOLATED | rules.SCHEMA_UNCLASSIFIED:
            return first_of(list(dict.fromkeys(each.now for each in differences)))
        case rules.RESPONSE_FIELD_ADDED:
            return "a new field"
        case rules.ERROR_FIXED:
            return "a call that failed now works"
        case rules.FLAKY_CALL:
            return "differed once, and matched its recording when run again"
        case rules.STALE_DATA:
            return "the baseline does not match the recording either, so the data has changed"
    return first.assessment.inconclusive
