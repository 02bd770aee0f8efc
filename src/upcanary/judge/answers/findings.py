"""Turns the differences of many calls into one finding for each rule, subject and path."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from upcanary.judge import rules
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.results import Result
from upcanary.judge.answers.shapes import Difference, shown_path
from upcanary.judge.policy import Policy
from upcanary.model.reports import Finding, Level, Rule
from upcanary.schemas.vocabulary import group_of, vocabulary_of
from upcanary.shapes.concealment import ShapePath, concealed
from upcanary.support import codec, limits
from upcanary.support.json_text import find_json
from upcanary.support.words import count, first_of, shortened
from upcanary.wire.protocol import texts

_LOWERED: dict[str, tuple[Level, str]] = {
    "inherited": ("note", ", as in the old version"),
    "incomplete": ("warning", "; the recording was not kept whole, so the old version may have done so too"),
    "failed-too": ("warning", "; the old version has failed on it too"),
    "carried": ("warning", "; its shape was frozen from an earlier release, so record it again"),
}


@dataclass
class _Evidence:
    """The calls and the differences behind one finding."""

    results: dict[bytes, Result] = field(default_factory=dict)
    differences: set[Difference] = field(default_factory=set)


def _block_index(result: Result, path: ShapePath) -> int:
    """Blocks of one kind share a shape, so name the first that holds what the path goes into."""
    answer = result.answer.result
    blocks = answer.get(path[0][1:]) if isinstance(answer, dict) and len(path) > 1 else None
    listed = (
        [(n, block) for n, block in enumerate(blocks) if isinstance(block, dict)] if isinstance(blocks, list) else []
    )
    alike = [(n, block) for n, block in listed if path[1] in ("[]", f"[type={block.get('type')}]")]
    with_json = (n for n, block in alike if len(path) > 3 and find_json(str(block.get("text"))))
    return next(with_json, alike[0][0] if alike else 0)


@dataclass(frozen=True)
class AnswerFindings:
    assessor: Assessor
    policy: Policy
    unlisted: Collection[str]  # the resources that were listed and no longer are
    hint: str  # for what changed data could explain

    def of(self, results: Iterable[Result]) -> Iterator[Finding]:
        by_name: dict[str, list[Result]] = {}
        for result in results:
            by_name.setdefault(result.call.name, []).append(result)
        for name, own in by_name.items():
            found: dict[tuple[Rule, str, str], _Evidence] = {}
            indexes: dict[tuple[bytes, ShapePath], int] = {}
            for rule, lowered, result, difference in self._differences(name, own):
                if (block := (result.call.key, difference.path[:4])) not in indexes:
                    indexes[block] = _block_index(result, difference.path)
                evidence = found.setdefault((rule, lowered, shown_path(difference.path, indexes[block])), _Evidence())
                evidence.results[result.call.key] = result
                evidence.differences.add(difference)
            worked = sum(not result.reference.answer.failed for result in own)
            for (rule, lowered, path), evidence in found.items():
                finding = replace(self._finding(rule, name, evidence, worked), path=path)
                yield finding.lowered(*_LOWERED[lowered]) if lowered else finding

    def _differences(self, name: str, results: list[Result]) -> Iterator[tuple[Rule, str, Result, Difference]]:
        """Each with its rule, and with the reason why its level is lower than the rule's, if it is."""
        vocabulary = vocabulary_of(self.assessor.tools.get(name, {}).get("inputSchema"))

        @cache
        def held_by_group() -> dict[Any, set[tuple[Rule, ShapePath]]]:
            held = defaultdict[Any, set[tuple[Rule, ShapePath]]](set)
            for other in (other for other in results if other.was_compared and not other.answer.failed):
                comparison = self.assessor.comparison(other.call, other.reference.answer, other.answer)
                held[group_of(other.call.arguments, vocabulary)] |= comparison.held
            return held

        for result in results:
            call, assessment, doubt = result.call, result.assessment, result.reference.doubt
            is_slow = self.policy.max_ms is not None and result.answer.ms > self.policy.max_ms
            for rule, applies in (
                (rules.CALL_INCONCLUSIVE, assessment.inconclusive),
                (rules.FLAKY_CALL, result.is_flaky),
                (rules.TOO_SLOW, is_slow),
                (rules.STALE_DATA, result.is_stale),
            ):
                if applies:
                    yield rule, "", result, Difference(rule, now=applies if isinstance(applies, str) else "")
            for found in assessment.differences:
                rule = found.rule
                if rule.by_group and (rule, found.path) in held_by_group()[group_of(call.arguments, vocabulary)]:
                    if rule.level != "breaking":
                        continue
                    rule = rules.VARIES_WITH_DATA
                elif rule is rules.CALL_NOW_FAILS and call.method == "resources/read" and name in self.unlisted:
                    rule = rules.RESOURCE_REMOVED
                is_weak = rule.level == "breaking" and (doubt == "failed-too" or rule.by_group)
                lowered = assessment.lowered.get(found) or (doubt if is_weak else "")
                yield rule, lowered if rule.level == "breaking" or lowered == "inherited" else "", result, found

    def _finding(self, rule: Rule, name: str, evidence: _Evidence, worked: int) -> Finding:
        results = sorted(evidence.results.values(), key=lambda result: (len(result.call.key), result.call.key))
        first, differences = results[0], sorted(evidence.differences, key=lambda each: (each.path, each.was, each.now))
        state: list[Any] = sorted({(found.was, found.now) for found in differences})
        if rule.answerless or rule is rules.TOO_SLOW:
            state = sorted(self.policy.portable(codec.dumps(each.call.params, sort=True)).decode() for each in results)
        # A suite may have only the hash of a field's name, and must give the same fingerprint as a trace.
        paths = sorted({tuple(map(concealed, found.path)) for found in differences})
        said = first.answer.said or "\n".join(texts(first.answer.result))
        is_quoted = (rule.answerless or rule.quotes == "error") and first.answer.ending != "unreached"
        return rule.finding(
            name,
            _message(rule, differences, len(results), worked, first),
            state=[paths, state],
            calls=len(results),
            example=codec.readable(first.call.arguments) if first.call.arguments else "",
            now=shortened(said, limits.STORED_RESPONSE_BYTES) if is_quoted else "",
            hint=self.hint if rule.may_be_data else "",
        )


def _message(rule: Rule, differences: list[Difference], hit: int, worked: int, first: Result) -> str:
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
