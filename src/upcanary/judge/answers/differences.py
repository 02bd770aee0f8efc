"""Judges one answer against its recording."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from upcanary.classify.errors import error_text, is_error, outside_cause
from upcanary.judge import prompts, rules
from upcanary.judge.answers.shapes import Comparison, Difference, compare_shapes
from upcanary.model.calls import Call, Outcome
from upcanary.model.reports import Rule
from upcanary.model.servers import Contract
from upcanary.shapes.builder import Shape, shape_of, with_text_as_value
from upcanary.shapes.concealment import without_data
from upcanary.shapes.declared_maps import fold_declared_maps
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject
from upcanary.wire.protocol import delivery_failure, texts

if TYPE_CHECKING:
    from upcanary.schemas.validation import Checker

HARMLESS = (rules.RESPONSE_FIELD_ADDED, rules.ERROR_FIXED)

_SOUNDS_FAILED = re.compile(r'(?is)\W{0,4}(?:an? )?(?:fail|error|unable|could not|cannot|unauth|[45]\d\d\b)|\{.*"error')
_NO_STRUCTURE = "structuredContent is missing"
_NEXT_STEPS = {
    "credentials": "credentials were refused; give the server valid ones, for example with --env-file",
    "rate-limit": "a rate limit was hit; try again later or with --concurrency 1",
    "unreachable": "something that the server needs could not be reached; check the network and try again",
}


@dataclass(frozen=True)
class Assessment:
    differences: frozenset[Difference] = frozenset()
    inconclusive: str = ""  # the cause and the next step
    inherited: frozenset[Difference] = frozenset()  # flaws that the recording has too

    @property
    def matters(self) -> bool:
        return bool(self.inconclusive) or any(found.rule not in HARMLESS for found in self.differences)


SAME = Assessment()


def _only(rule: Rule) -> Assessment:
    return Assessment(frozenset([Difference(rule)]))


class _OutputSchemas:
    def __init__(self, contract: Contract) -> None:
        tools = contract.named("tools")
        self.schemas = {
            name: tool["outputSchema"] for name, tool in tools.items() if tool.get("outputSchema") is not None
        }
        self._checkers: dict[str, Checker] = {}

    def violations(self, call: Call, result: JsonObject) -> dict[str, Difference]:
        """By signature."""
        if call.method != "tools/call" or call.name not in self.schemas:
            return {}
        if "structuredContent" not in result:
            return {"missing": Difference(rules.OUTPUT_SCHEMA_VIOLATED, (".structuredContent",), "", _NO_STRUCTURE)}
        if call.name not in self._checkers:
            from upcanary.schemas.validation import Checker

            self._checkers[call.name] = Checker(self.schemas[call.name])
        checker = self._checkers[call.name]
        if checker.problem:
            problem = f"the output schema cannot be used: {checker.problem}"
            # A pattern that this validator cannot compile may be fine for a client's own.
            rule = rules.SCHEMA_UNCLASSIFIED if "regex" in checker.problem else rules.OUTPUT_SCHEMA_VIOLATED
            return {"unusable": Difference(rule, (".outputSchema",), "", problem)}
        return {
            found.signature: Difference(
                rules.OUTPUT_SCHEMA_VIOLATED, (".structuredContent", "." + found.path), "", found.message
            )
            for found in checker.violations(result["structuredContent"])
        }


class AnswerJudge:
    def __init__(self, old: Contract, new: Contract, text_is_value: Collection[str]) -> None:
        self._old, self._new = _OutputSchemas(old), _OutputSchemas(new)
        self._text_is_value = text_is_value

    def shape(self, call: Call, result: Any) -> Shape:
        shape = shape_of(result, call.params)
        shape = with_text_as_value(shape) if call.name in self._text_is_value else shape
        return fold_declared_maps(shape, self._old.schemas.get(call.name))

    def recorded_shape(self, call: Call) -> Shape:
        if call.response is None:
            return call.derived["shape"] if call.derived else {}
        return self.shape(call, call.response.get("result"))

    def _recorded_violations(self, call: Call) -> Collection[str]:
        if call.response is None:
            return call.derived.get("violations", ()) if call.derived else ()
        return () if call.failed else self._old.violations(call, call.response["result"]).keys()

    def derived(self, call: Call) -> JsonObject:
        """All that a later replay needs of a successful call's answer, and none of its values."""
        if call.response is None:
            return call.derived or {}
        result = call.response["result"]
        derived: JsonObject = {"shape": without_data(self.recorded_shape(call))}
        with suppress(LimitExceeded):  # replay will say so of this tool, and the others can still be frozen
            derived["violations"] = sorted(self._recorded_violations(call))
        if call.method == "prompts/get":
            derived |= {"wording": prompts.wording_of(result), "signals": prompts.signal_labels(result)}
        return {key: value for key, value in derived.items() if value}

    def comparison(self, call: Call, outcome: Outcome) -> Comparison:
        return compare_shapes(self.recorded_shape(call), self.shape(call, outcome.response["result"]))

    def assess(self, call: Call, outcome: Outcome) -> Assessment:
        if outcome.ending != "answered":
            rule = {"died": rules.CALL_CRASHES, "timed-out": rules.CALL_HANGS}.get(outcome.ending)
            return _only(rule) if rule else Assessment(inconclusive=outcome.detail)
        response = outcome.response
        result = response.get("result")
        unchanged = call.response and result and codec.dumps(result) == codec.dumps(call.response.get("result"))
        if unchanged and (call.failed or call.name not in self._new.schemas):
            return SAME
        if delivery_failure(response):
            return Assessment(inconclusive=str(response["error"].get("message")))
        if is_error(response):
            return SAME if call.failed else _blamed_outside(call, error_text(response)) or _only(rules.CALL_NOW_FAILS)
        try:
            return self._assess_result(call, outcome, bool(unchanged))
        except LimitExceeded as error:
            return Assessment(inconclusive=str(error))

    def _assess_result(self, call: Call, outcome: Outcome, unchanged: bool) -> Assessment:
        result = outcome.response["result"]
        differences: set[Difference] = set()
        if call.failed:
            differences.add(Difference(rules.ERROR_FIXED))
        elif not unchanged:
            text = next(texts(result), "")
            if len(text) < 1000 and _SOUNDS_FAILED.match(text) and (outside := self._soft_failure(call, outcome, text)):
                return outside
            differences = self.comparison(call, outcome).differences
        violations = self._new.violations(call, result)
        had = self._recorded_violations(call) if violations else ()
        differences.update(found for signature, found in violations.items() if signature not in had)
        inherited = frozenset(found for signature, found in violations.items() if signature in had)
        return Assessment(frozenset(differences), "", inherited) if differences or inherited else SAME

    def _soft_failure(self, call: Call, outcome: Outcome, text: str) -> Assessment | None:
        """Some servers report a refused key as a success. Data that merely speaks of one keeps its shape."""
        if text.startswith("{") and not Assessment(frozenset(self.comparison(call, outcome).differences)).matters:
            return None
        was = next(texts((call.response or {}).get("result")), "")
        return None if _blamed_outside(call, was[:1000]) else _blamed_outside(call, text)


def _blamed_outside(call: Call, text: str) -> Assessment | None:
    cause = outside_cause(text, call.arguments)
    return Assessment(inconclusive=_NEXT_STEPS[cause]) if cause else None
