"""Pairs each answer of the candidate with its reference, and takes out what the old release does too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from upcanary.judge.answers.differences import SAME, Assessment, Assessor
from upcanary.model.calls import Answer, Call, Observed
from upcanary.model.observations import Noise, Observation


@dataclass(slots=True)
class Result:
    """The last word on one call."""

    call: Call
    reference: Observed
    answer: Answer
    assessment: Assessment
    is_flaky: bool = False
    is_stale: bool = False  # it worked when it was recorded, and fails on both releases today

    @property
    def needs_a_person(self) -> bool:
        return self.reference.answer.asked_for_input and self.answer.asked_for_input and self.assessment.matters

    @property
    def was_compared(self) -> bool:
        return not (self.reference.answer.failed or self.assessment.inconclusive or self.is_stale)


def reference_of(key: bytes, old: Observation, noise: Noise) -> Observed | None:
    """The baseline's newest success, or else the recording."""
    live, recorded = old.answers.get(key), noise.recording.answers.get(key) if noise.recording else None
    if live is None or recorded is None:
        return live or recorded
    worked = [answer for answer in live.tries if not answer.failed]
    return Observed(live.call, worked, "failed-too" if live.answer.failed else "") if worked else recorded


def _result(
    assessor: Assessor, seen: Observed, reference: Observed, old: Observed | None, again: Observed | None
) -> Result:
    call, answer, first = seen.call, seen.answer, seen.tries[0]
    result = Result(call, reference, answer, assessor.assess(call, reference.answer, answer))
    assessment = result.assessment
    if not assessment.matters:
        is_retried = first is not answer and first.ending == "answered"
        result.is_flaky = is_retried and assessor.assess(call, reference.answer, first).matters
    elif old and old is not reference and all(each.failed for each in old.tries):
        if old.answer.ending == answer.ending and answer.failed and not assessment.inconclusive:
            result.assessment, result.is_stale = SAME, True
    elif old:
        # What the old release shows at some of its tries is noise. What it shows only after the candidate is damage.
        later = [assessor.assess(call, reference.answer, each).differences for each in (again.tries if again else ())]
        earlier = [assessor.assess(call, reference.answer, each).differences for each in reference.tries[:-1]]
        damage = frozenset.intersection(*later) if later else frozenset()
        noise = {found for each in (*earlier, *later) for found in each if found not in assessment.lowered} - damage
        result.assessment = replace(assessment, differences=assessment.differences - noise)
    return result


def results_of(assessor: Assessor, old: Observation, new: Observation, noise: Noise) -> Iterator[Result]:
    again = noise.old_again.answers if noise.old_again else {}
    for key, seen in new.answers.items():
        if reference := reference_of(key, old, noise):
            yield _result(assessor, seen, reference, old.answers.get(key), again.get(key))
