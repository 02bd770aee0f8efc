"""Compares one answer with its reference."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from upcanary.answers.emptiness import is_empty
from upcanary.answers.storing import stored_signature
from upcanary.judge import rules
from upcanary.judge.answers.collapses import value_changes
from upcanary.judge.answers.shapes import Comparison, Difference, compare_shapes
from upcanary.model.calls import Answer, Call, ErrorClass, Outcome
from upcanary.model.reports import Rule
from upcanary.shapes.builder import Shape, shape_of, steps, with_text_as_value
from upcanary.shapes.concealment import types_of
from upcanary.shapes.declared_maps import fold_declared_maps
from upcanary.shapes.own_documents import forms_named_in
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, differs
from upcanary.support.words import word_set
from upcanary.wire.protocol import texts

_NEXT_STEPS: dict[ErrorClass | None, str] = {
    "credentials": "credentials were refused; give the server valid ones, for example with --env-file",
    "authorisation": "the server asks you to connect an account; do that in your client, and try again",
    "rate-limit": "a rate limit was hit; try again later or with --concurrency 1",
    "unreachable": "something that the server needs could not be reached; check the network and try again",
}
# `toolResult` is the content of revision 2024-10-07.
_RESULT_FIELDS = word_set(
    ".content .structuredContent .contents .messages .description .isError ._meta .toolResult .task"
)
_RESOURCE_FIELDS = (".uri", ".mimeType", ".text", ".blob", "._meta")
_BLOCK_FIELDS = {"text": ".text", "image": ".data", "audio": ".data", "resource": ".resource", "resource_link": ".uri"}


@dataclass(frozen=True)
class Assessment:
    """How one answer differs from its reference."""

    differences: frozenset[Difference] = frozenset()
    inconclusive: str = ""  # the cause and the next step
    lowered: Mapping[Difference, str] = field(default_factory=dict)  # why a difference says less than its rule

    @property
    def matters(self) -> bool:
        if not self.differences:
            return bool(self.inconclusive)
        telling = (found for found in self.differences if self.lowered.get(found) != "inherited")
        return bool(self.inconclusive) or not all(found.rule.harmless for found in telling)


SAME = Assessment()


def only(rule: Rule, lowered: str = "") -> Assessment:
    return Assessment(frozenset([Difference(rule)]), "", {Difference(rule): lowered} if lowered else {})


def _undefined_blocks(shape: Shape) -> set[str]:
    blocks = shape.get(".content", {})
    needs = {step: _BLOCK_FIELDS.get(step.removeprefix("[type=").removesuffix("]"), "") for step in steps(blocks, "[")}
    return {step for step, key in needs.items() if not types_of(blocks[step].get(key, {})) & {"string", "object"}}


def _is_undefined_field(found: Difference) -> bool:
    """Whether a result or a block has lost a field that was never the protocol's."""
    if found.rule is not rules.RESPONSE_FIELD_LOST:
        return False
    if len(found.path) == 1:
        return found.path[0] not in _RESULT_FIELDS
    is_in_contents = found.path[:1] == (".contents",) and len(found.path) == 3
    is_embedded = found.path[:1] == (".content",) and found.path[2:-1] == (".resource",)
    return (is_in_contents or is_embedded) and found.path[-1] not in _RESOURCE_FIELDS


def _may_differ(one: Any, other: Any) -> bool:
    """The first test is quick, and takes only a NaN for a change. The second tells 1 from true."""
    return one != other or differs(one, other)


class Assessor:
    """Compares answers to these tools."""

    def __init__(self, tools: Mapping[str, JsonObject], text_is_value: Collection[str] = ()) -> None:
        self.tools, self._text_is_value = tools, text_is_value

    def shape(self, call: Call, answer: Answer) -> Shape:
        """As the settings and the tool's own output schema say that it is to be read."""
        shape = with_text_as_value(answer.facts.shape) if call.name in self._text_is_value else answer.facts.shape
        return fold_declared_maps(shape, self.tools.get(call.name, {}).get("outputSchema"))

    def reads_as_json(self, call: Call, answer: Answer) -> bool:
        """A quick look that is sure only when it says yes."""
        is_json = next(texts(answer.result), "").lstrip().startswith(('{"', '[{"', '{\n  "', "[\n  {\n"))
        return is_json and call.name not in self._text_is_value and "<json>" not in forms_named_in(call.arguments)

    def comparison(self, reference: Outcome, new: Answer) -> Comparison:
        call = reference.call
        return compare_shapes(self.shape(call, reference.answer), self.shape(call, new), same_data=reference.is_live)

    def assess(self, reference: Outcome, new: Answer) -> Assessment:
        if new.ending != "answered":
            rule = {"died": rules.CALL_CRASHES, "timed-out": rules.CALL_HANGS}.get(new.ending)
            return only(rule) if rule else Assessment(inconclusive=new.said)
        if new.failed:
            return SAME if reference.answer.failed else self._assess_error(reference.call, reference.answer, new)
        try:
            return self._assess_result(reference, new)
        except LimitExceeded as error:
            return Assessment(inconclusive=str(error))

    def _assess_error(self, call: Call, old: Answer, new: Answer) -> Assessment:
        if new.error in _NEXT_STEPS:
            return Assessment(inconclusive=_NEXT_STEPS[new.error])
        is_in_words = type(new.result) is dict and new.result.get("isError") is not True
        if is_in_words and call.name in self._text_is_value:
            return SAME
        if is_in_words and old.facts.may_be_an_error and not next(texts(new.result), "").lstrip().startswith("Error:"):
            differences = compare_shapes(old.facts.shape, shape_of(new.result, call.params)).differences
            return only(rules.CALL_NOW_FAILS, "" if Assessment(frozenset(differences)).matters else "unsure")
        return only(rules.CALL_NOW_FAILS)

    def _assess_result(self, reference: Outcome, new: Answer) -> Assessment:
        old, differences = reference.answer, set[Difference]()
        if old.failed:
            differences |= set() if new.read_by(is_empty) else {Difference(rules.ERROR_FIXED)}
        elif new.body is not old.body and new.read_beside(old, _may_differ, _may_differ):
            differences = self._changes(reference, new)
        lowered = {each: "undefined" for each in differences if _is_undefined_field(each)}
        for signature, violation in new.facts.violations.items():
            rule = rules.OUTPUT_SCHEMA_VIOLATED if violation.is_certain else rules.SCHEMA_UNCLASSIFIED
            differences.add(found := Difference(rule, violation.path, "", violation.message))
            if old.facts.may_lack_violations and violation.depends_on_values:
                lowered[found] = "incomplete"
            elif signature in old.facts.violations or stored_signature(signature) in old.facts.violations:
                lowered[found] = "inherited"
            elif old.failed:
                lowered[found] = "failed-too"
        return Assessment(frozenset(differences), "", lowered) if differences else SAME

    def _changes(self, reference: Outcome, new: Answer) -> set[Difference]:
        call, old = reference.call, reference.answer
        found = set(self.comparison(reference, new).differences)
        if call.method == "tools/call" and _undefined_blocks(new.facts.shape) - _undefined_blocks(old.facts.shape):
            return {Difference(rules.CONTENT_BLOCK_UNDEFINED, (".content",))}
        if not reference.is_live or call.method == "prompts/get":
            return found
        values = value_changes(call, reference.tries, new)
        if Difference(rules.ANSWER_EMPTIED) in values:  # which says it all
            return values | {each for each in found if each.rule.level == "breaking"}
        return found | values
