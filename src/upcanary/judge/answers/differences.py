"""Compares one answer with its reference."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from upcanary.answers.storing import stored_signature
from upcanary.classify.errors import outside_cause
from upcanary.judge import rules
from upcanary.judge.answers.shapes import Comparison, Difference, compare_shapes
from upcanary.model.calls import Answer, Call
from upcanary.model.reports import Rule
from upcanary.model.servers import Contract
from upcanary.shapes.builder import Shape, with_text_as_value
from upcanary.shapes.declared_maps import fold_declared_maps
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import differs
from upcanary.wire.protocol import texts

_SOUNDS_FAILED = re.compile(r'(?is)\W{0,4}(?:an? )?(?:fail|error|unable|could not|cannot|unauth|[45]\d\d\b)|\{.*"error')
_NEXT_STEPS = {
    "credentials": "credentials were refused; give the server valid ones, for example with --env-file",
    "rate-limit": "a rate limit was hit; try again later or with --concurrency 1",
    "unreachable": "something that the server needs could not be reached; check the network and try again",
}


@dataclass(frozen=True)
class Assessment:
    """How one answer differs from its reference."""

    differences: frozenset[Difference] = frozenset()
    inconclusive: str = ""  # the cause and the next step
    lowered: Mapping[Difference, str] = field(default_factory=dict)  # why a difference says less than its rule

    @property
    def matters(self) -> bool:
        telling = (found for found in self.differences if self.lowered.get(found) != "inherited")
        return bool(self.inconclusive) or not all(found.rule.harmless for found in telling)


SAME = Assessment()


def _only(rule: Rule) -> Assessment:
    return Assessment(frozenset([Difference(rule)]))


def _blamed_outside(call: Call, text: str) -> Assessment | None:
    cause = outside_cause(text, call.arguments)
    return Assessment(inconclusive=_NEXT_STEPS[cause]) if cause else None


class Assessor:
    """Compares answers to the tools of one contract."""

    def __init__(self, contract: Contract, text_is_value: Collection[str] = ()) -> None:
        self.tools, self._text_is_value = contract.named("tools"), text_is_value

    def shape(self, call: Call, answer: Answer) -> Shape:
        """As the settings and the tool's own output schema say that it is to be read."""
        shape = with_text_as_value(answer.facts.shape) if call.name in self._text_is_value else answer.facts.shape
        return fold_declared_maps(shape, self.tools.get(call.name, {}).get("outputSchema"))

    def comparison(self, call: Call, old: Answer, new: Answer) -> Comparison:
        return compare_shapes(self.shape(call, old), self.shape(call, new))

    def assess(self, call: Call, old: Answer, new: Answer) -> Assessment:
        if new.ending != "answered":
            rule = {"died": rules.CALL_CRASHES, "timed-out": rules.CALL_HANGS}.get(new.ending)
            return _only(rule) if rule else Assessment(inconclusive=new.said)
        if new.failed:
            return SAME if old.failed else _blamed_outside(call, new.said) or _only(rules.CALL_NOW_FAILS)
        try:
            return self._assess_result(call, old, new)
        except LimitExceeded as error:
            return Assessment(inconclusive=str(error))

    def _assess_result(self, call: Call, old: Answer, new: Answer) -> Assessment:
        differences = {Difference(rules.ERROR_FIXED)} if old.failed else set()
        if not old.failed and differs(old.result, new.result):
            differences = self.comparison(call, old, new).differences
            # Some servers report a refused key as a success. Data that merely speaks of one keeps its shape.
            was, now = (next(texts(each.result), "")[:1000] for each in (old, new))
            is_data = now.startswith("{") and all(found.rule.harmless for found in differences)
            sounds_failed = len(now) < 1000 and _SOUNDS_FAILED.match(now) and not is_data
            if sounds_failed and not _blamed_outside(call, was) and (outside := _blamed_outside(call, now)):
                return outside
        lowered = {}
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
