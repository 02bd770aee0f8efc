"""Turns the differences of many calls into one finding for each rule, subject and change."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from upcanary.answers.contents import values_in
from upcanary.answers.emptiness import is_empty
from upcanary.classify.error_kinds import error_kind
from upcanary.judge import rules
from upcanary.judge.answers.collapses import ignored_arguments
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.messages import declared_words, message_of, without_borrowed
from upcanary.judge.answers.questions import dropped_questions
from upcanary.judge.answers.results import Result
from upcanary.judge.answers.shapes import Difference, shown_path
from upcanary.judge.policy import Policy
from upcanary.model.reports import Finding, Level, Rule
from upcanary.schemas.renames import has_the_same_words, is_respelled, sure_renames
from upcanary.schemas.vocabulary import group_of, vocabulary_of
from upcanary.shapes.concealment import DataSteps, ShapePath, concealed
from upcanary.support import codec, limits
from upcanary.support.grouping import grouped
from upcanary.support.json_text import find_json
from upcanary.support.words import matches, shortened
from upcanary.wire.protocol import texts

# Why a finding says less, or more, than its rule: its level, and the end of its message.
_QUALIFIED: dict[str, tuple[Level, str]] = {
    "incomplete": ("warning", "; the recording was not kept whole, so the old version may have done so too"),
    "unsure": ("warning", "; the suite does not say whether those words were there before, so freeze it again"),
    "failed-too": ("warning", "; the old version has failed on it too"),
    "carried": ("warning", "; it was frozen from an earlier release, so record it again"),
    "emptied-too": ("warning", "; the old release has no data either since the candidate ran, so look at your data"),
    "undefined": ("warning", "; the protocol does not define it, so most clients drop it"),
    "elsewhere": ("warning", "; other probes of this write still get it"),
    "new-option": ("warning", "; one of the tool's new parameters may bring it back"),
    "stub-page": ("warning", "; the JSON was the stub's, in place of a real page"),
    "unused": ("warning", "; none of your own calls shows it"),
    "damage": ("breaking", "; the old release does the same since the candidate ran, so look at your data"),
}
_RENAME_SAMPLES = 5
_ON_FIELDS = (
    rules.RESPONSE_FIELD_LOST,
    rules.RESPONSE_FIELD_RETYPED,
    rules.RESPONSE_FIELD_ADDED,
    rules.RESULTS_WENT_EMPTY,
    rules.VARIES_WITH_DATA,
)


class _Sign(NamedTuple):
    """One call's part in a finding."""

    rule: Rule
    result: Result
    difference: Difference
    qualifier: str = ""


def _block_index(result: Any, path: ShapePath) -> int:
    """Blocks of one kind share a shape, so name the first that holds what the path goes into."""
    blocks = result.get(path[0][1:]) if isinstance(result, dict) and len(path) > 1 else None
    listed = (
        [(n, block) for n, block in enumerate(blocks) if isinstance(block, dict)] if isinstance(blocks, list) else []
    )
    alike = [(n, block) for n, block in listed if path[1] in ("[]", f"[type={block.get('type')}]")]
    with_json = (n for n, block in alike if len(alike) > 1 and len(path) > 3 and find_json(str(block.get("text"))))
    return next(with_json, alike[0][0] if alike else 0)


def _error_of(result: Result) -> str:
    """What tells one way of failing from another. Only the last of a dead server's words are its own."""
    answer = result.answer
    said = {"answered": answer.said, "died": answer.said.rpartition("\n")[2]}.get(answer.ending, "")
    return error_kind(said, result.call.params)


@dataclass(frozen=True)
class AnswerFindings:
    assessor: Assessor
    policy: Policy
    unlisted: Collection[str]  # the resources that were listed and no longer are
    hint: str  # for what changed data could explain

    def of(self, results: Iterable[Result]) -> Iterator[Finding]:
        results = list(results)
        yield from dropped_questions(self.policy.server, results)
        for name, own in grouped(results, lambda result: result.call.name).items():
            signs, indexes = list(self._signs(name, own)), dict[tuple[bytes, ShapePath], int]()
            worked = sum(not result.reference.answer.failed for result in own)

            def place(sign: _Sign, indexes: dict[tuple[bytes, ShapePath], int] = indexes) -> tuple[Rule, str, str]:
                if (block := (sign.result.call.key, sign.difference.path[:4])) not in indexes:
                    indexes[block] = _block_index(sign.result.answer.result, sign.difference.path)
                return sign.rule, sign.qualifier, shown_path(sign.difference.path, indexes[block])

            found, private = [], self._data_steps(name, signs)
            for (rule, _, spelled), alike in grouped(signs, place).items():
                former = rule.fingerprint(name, "", self._former_state(alike))
                steps = alike[0].difference.path
                block = indexes[alike[0].result.call.key, steps[:4]]
                public = private.path(steps, is_to_field=rule in _ON_FIELDS)
                path = spelled if public == steps else shown_path(public, block)
                if path != spelled and self._is_accepted_only_as(spelled, path):
                    path = spelled
                for error, same in grouped(
                    alike, lambda sign: _error_of(sign.result) if sign.rule.answerless else ""
                ).items():
                    finding = self._finding(name, same, error, worked, private)
                    found.append(finding.but(path=path, former_fingerprint=former))
            yield from _with_renames(found, own)

    def _data_steps(self, name: str, signs: list[_Sign]) -> DataSteps:
        telling = (sign for sign in signs if sign.difference.path)
        results = {sign.result.call.key: sign.result for sign in telling}.values()
        shapes = (
            self.assessor.shape(each.call, side) for each in results for side in (each.reference.answer, each.answer)
        )
        return DataSteps(shapes, declared_words(self.assessor.tools.get(name, {})))

    def _is_accepted_only_as(self, spelled: str, concealed_path: str) -> bool:
        """An acceptance written by hand may name a key that is data, and must go on matching."""
        patterns = (entry.path for entry in self.policy.accepted if not entry.fingerprint)
        return any(matches(pattern, spelled) and not matches(pattern, concealed_path) for pattern in patterns)

    def _signs(self, name: str, results: list[Result]) -> Iterator[_Sign]:
        vocabulary = vocabulary_of(self.assessor.tools.get(name, {}).get("inputSchema"))

        @cache
        def held_by_group() -> dict[Any, set[tuple[Rule, ShapePath]]]:
            held = defaultdict[Any, set[tuple[Rule, ShapePath]]](set)
            for other in (other for other in results if other.covers and not other.answer.failed):
                comparison = self.assessor.comparison(other.reference, other.answer)
                held[group_of(other.call.arguments, vocabulary)] |= comparison.held
            return held

        blind = _ignored_arguments(results)
        yield from blind
        said_already = {sign.result.call.key for sign in blind}
        for result in results:
            call, assessment, reference = result.call, result.assessment, result.reference
            is_slow = self.policy.max_ms is not None and result.answer.ms > self.policy.max_ms
            for rule in (assessment.inconclusive and rules.CALL_INCONCLUSIVE, result.excuse):
                if rule:
                    yield _Sign(rule, result, Difference(rule, now=assessment.inconclusive or result.write))
            for rule in (
                rule for rule, holds in ((rules.FLAKY_CALL, result.is_flaky), (rules.TOO_SLOW, is_slow)) if holds
            ):
                yield _Sign(rule, result, Difference(rule))
            for found in assessment.differences:
                rule = found.rule
                if rule in (rules.ANSWER_CHANGED, rules.ANSWER_DATA_LOST) and call.key in said_already:
                    continue
                # On the same data, with the old release steady, one call is evidence enough.
                is_doubted = rule.by_group and not (result.is_steady and rule.level == "breaking")
                if is_doubted and (rule, found.path) in held_by_group()[group_of(call.arguments, vocabulary)]:
                    if rule.level != "breaking":
                        continue
                    rule = rules.VARIES_WITH_DATA
                elif rule is rules.CALL_NOW_FAILS and call.method == "resources/read" and name in self.unlisted:
                    rule = rules.RESOURCE_REMOVED
                qualifier = assessment.lowered.get(found) or reference.doubt
                yield _Sign(
                    rule, result, found, qualifier if rule.level == "breaking" or qualifier == "inherited" else ""
                )

    def _former_state(self, signs: list[_Sign]) -> Any:
        """It took in every call and every type, so one more recording made it another change."""
        if signs[0].rule.answerless or signs[0].rule is rules.TOO_SLOW:
            calls = {sign.result.call.key: codec.dumps(sign.result.call.params, sort=True) for sign in signs}
            return [_paths(signs), sorted(self.policy.portable(params).decode() for params in calls.values())]
        return [_paths(signs), sorted({(sign.difference.was, sign.difference.now) for sign in signs})]

    def _finding(self, name: str, signs: list[_Sign], error: str, worked: int, private: DataSteps) -> Finding:
        rule, qualifier = signs[0].rule, signs[0].qualifier
        first = min((sign.result for sign in signs), key=lambda result: (len(result.call.key), result.call.key))
        differences = sorted({sign.difference for sign in signs}, key=lambda each: (each.path, each.was, each.now))
        calls, now = len({sign.result.call.key for sign in signs}), ""
        if rule is rules.POISONING_SIGNAL:
            now = "\n".join(each.now for each in differences[:5])
        elif (rule.answerless or rule.quotes == "error") and not (rule.label and first.answer.ending == "unreached"):
            # Prose in place of JSON may be an error in words, but it may also list what the keys were.
            is_quotable = first.answer.failed or (rule is rules.JSON_BECAME_PROSE and not private.has_data)
            said = "\n".join(texts(first.answer.result)) if is_quotable or is_empty(first.answer.result) else ""
            now = shortened(first.answer.said or said, limits.STORED_RESPONSE_BYTES)
        are_probes = all(sign.result.call.is_probe for sign in signs)
        finding = rule.finding(
            name,
            message_of(rule, differences, calls, worked, "probe" if are_probes else "recorded call", private),
            state=[_paths(signs), error or sorted({each.now for each in differences})],
            calls=calls,
            example=codec.readable(without_borrowed(first.call.arguments, first.call)) if first.call.arguments else "",
            now=without_borrowed(now, first.call),
            hint=self.hint if rule.may_be_data and not first.reference.is_live else "",
        )
        if are_probes and self.policy.only_used and rule.level == "breaking" and not qualifier:
            finding, qualifier = finding.but(breaks=True), "unused"
        if qualifier == "inherited":
            return finding.inherited(", as in the old version")
        return finding.lowered(*_QUALIFIED[qualifier]) if qualifier else finding


def _paths(signs: list[_Sign]) -> list[ShapePath]:
    """A suite may have only the hash of a field's name, and must give the same fingerprint as a trace."""
    return sorted({tuple(map(concealed, sign.difference.path)) for sign in signs})


def _ignored_arguments(results: list[Result]) -> list[_Sign]:
    steady = [each for each in results if each.is_steady and each.is_read and not each.answer.failed]
    if not any(each.assessment.differences for each in steady) or all(each.answer.read_by(is_empty) for each in steady):
        return []
    return [
        _Sign(rules.ARGUMENT_IGNORED, result, Difference(rules.ARGUMENT_IGNORED, (f".{name}",)))
        for name, keys in ignored_arguments([(each.call, each.reference.answer, each.answer) for each in steady])
        for result in steady
        if result.call.key in keys
    ]


def _values_under(key: str, value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and key in value:
        yield value[key]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from _values_under(key, item)


def _with_renames(findings: list[Finding], results: Sequence[Result]) -> Iterator[Finding]:
    """A field that is lost, and one in the same object with a like name or with its values, are one change."""

    @cache
    def held(key: str, is_new: bool) -> list[Any]:
        answers = (result.answer if is_new else result.reference.answer for result in samples)
        return [value for answer in answers for value in _values_under(key, values_in(answer.result))]

    def has_its_values(old: str, new: str) -> bool:
        is_telling = any(value not in (None, True, False, "", [], {}) for value in held(old, False))
        return is_telling and held(old, False) == held(new, True)

    differing = (result for result in results if result.assessment.differences and not result.answer.failed)
    samples = list(islice((result for result in differing if result.reference.answer.result), _RENAME_SAMPLES))
    fields = (found for found in findings if found.rule in (rules.RESPONSE_FIELD_LOST, rules.RESPONSE_FIELD_ADDED))
    successors = {}
    for siblings in grouped(fields, lambda found: found.path.rpartition(".")[0]).values():
        lost, added = (
            {found.path.rpartition(".")[2]: found for found in siblings if found.rule is rule}
            for rule in (rules.RESPONSE_FIELD_LOST, rules.RESPONSE_FIELD_ADDED)
        )
        for old, new in sure_renames(lost, added, is_respelled, has_its_values, has_the_same_words).items():
            successors[lost[old]], successors[added[new]] = new, ""
    for found in findings:
        if not successors or found not in successors:
            yield found
        elif successors[found]:
            yield found.but(message=f"{found.message}; renamed to {successors[found]}?")
