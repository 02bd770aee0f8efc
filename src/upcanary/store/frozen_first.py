"""Lets a suite keep its say over a recording of the same call, since code can change under one command and version."""

from dataclasses import replace

from upcanary.judge import rules
from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import Outcome
from upcanary.shapes.builder import Shape, steps
from upcanary.shapes.concealment import map_mark, revealed, types_of


def _filled_in(frozen: Shape, traced: Shape) -> Shape:
    """With the further fields of the recording, and what it has where the suite saw only null or an empty list."""
    if not types_of(frozen):
        return frozen | traced if "null" in frozen else frozen
    frozen = revealed(frozen, traced)
    more = steps(traced, ".") if "object" in frozen and "*" not in frozen and not map_mark(frozen) else []
    more += steps(traced, "[") if "array" in frozen and not steps(frozen, "[") else []
    known = {step: _filled_in(child, traced.get(step, {})) for step, child in frozen.items()}
    return {step: traced[step] for step in more} | known


def reference_from(frozen: Outcome, traced: Outcome, assessor: Assessor) -> Outcome:
    """The recording if it shows all that the suite does. Otherwise the suite's answer, as the try after it."""
    if frozen.call.is_blanked or frozen.doubt == "carried":
        return traced
    assessment, facts = assessor.assess(frozen, traced.answer), frozen.answer.facts
    departs = any(
        each.rule is not rules.RESPONSE_FIELD_ADDED for each in assessment.differences - {*assessment.lowered}
    )
    if not departs and {*traced.answer.facts.signals} <= {*facts.signals}:
        return traced
    shape = _filled_in(facts.shape, assessor.shape(traced.call, traced.answer))
    answer = replace(frozen.answer, facts=replace(facts, shape=shape))
    return Outcome(traced.call, [traced.answer, answer], traced.doubt or frozen.doubt, touches=frozen.touches)
