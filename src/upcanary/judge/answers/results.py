"""Pairs each answer of the candidate with its reference, and takes out what the old release does too."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from operator import eq

from upcanary.answers.contents import values_of
from upcanary.answers.emptiness import is_empty
from upcanary.judge import rules
from upcanary.judge.answers.differences import SAME, Assessment, Assessor, only
from upcanary.judge.answers.own_writes import explaining_write
from upcanary.judge.answers.shapes import Difference
from upcanary.judge.answers.values import ValueRules
from upcanary.model.calls import Answer, Asked, Call, Outcome, Touch
from upcanary.model.reports import Rule
from upcanary.model.runs import Noise, Run

_ONLY_FOR_READS = (rules.ANSWER_EMPTIED, rules.ANSWER_CUT_SHORT)


@dataclass(slots=True)
class Result:
    """The last word on one call."""

    call: Call
    reference: Outcome
    answer: Answer
    assessment: Assessment
    is_flaky: bool = False
    is_steady: bool = False  # the old release gave the same values each time
    is_read: bool = True
    old_asked: Asked = "no"  # the old release put a question to the user
    asks: bool = False  # the candidate asked for any input, at any try
    # Why a call that once worked says nothing today, as the rule that reports it.
    excuse: Rule | None = None
    write: str = ""  # the user's own write that explains it

    @property
    def needs_a_person(self) -> bool:
        return self.reference.answer.asked_for_input and self.answer.asked_for_input and self.assessment.matters

    @property
    def covers(self) -> bool:
        return not (self.reference.answer.failed or self.assessment.inconclusive or self.excuse)

    @property
    def had_data(self) -> bool:
        """A suite does not keep what would tell."""
        old = self.reference.answer
        return old.body is None or self.call.method == "prompts/get" or not old.read_by(is_empty)


def reference_of(key: bytes, old: Run, noise: Noise) -> Outcome | None:
    """The live old release's successes, or else the recording."""
    seen, recorded = old.answers.get(key), noise.recording.answers.get(key) if noise.recording else None
    if seen is None or not seen.is_live:
        return seen or recorded
    worked = [answer for answer in seen.tries if not answer.failed]
    if not worked:
        return recorded or seen
    return Outcome(seen.call, worked, "failed-too" if seen.answer.failed else "", is_live=True)


def _without_noise(result: Result, assessor: Assessor, again: Sequence[Answer]) -> Assessment:
    """What the old release shows at some of its tries is noise. What it shows only after the candidate is damage."""
    reference, assessment = result.reference, result.assessment
    if assessment.inconclusive:
        # A refused login or connection is the candidate's own, unless the network is down for the old release too.
        is_down = not again or again[-1].error in ("rate-limit", "unreachable")
        is_own = result.answer.error in ("credentials", "authorisation", "unreachable") and not is_down
        return only(rules.CALL_NOW_FAILS, "damage" if again[-1].failed else "") if is_own else assessment
    earlier, later = (
        [assessor.assess(reference, each).differences for each in tries] for tries in (reference.tries[:-1], again)
    )
    shown_before = frozenset[Difference]().union(*earlier)
    lasting = frozenset.intersection(*later) - shown_before if later else frozenset()
    damage = {
        each: "damage" for each in lasting if each.rule.answerless or (each.rule.by_group and each.rule.may_be_data)
    }
    damage |= {each: "emptied-too" for each in lasting if each.rule is rules.ANSWER_EMPTIED}
    noise = shown_before.union(*later) - damage.keys() - assessment.lowered.keys()
    return Assessment(assessment.differences - noise, "", {**damage, **assessment.lowered})


def _assessed(assessor: Assessor, reference: Outcome, answer: Answer) -> Assessment:
    """A suite's answer may follow a recording of the same call. Where that one was emptier, the data has moved."""
    assessment, recorded = assessor.assess(reference, answer), reference.tries[0]
    if reference.is_live or recorded is reference.answer or not assessment.differences:
        return assessment
    shown = assessor.assess(reference, recorded).differences
    if not (recorded.result and not recorded.is_abridged and is_empty(recorded.result)):
        shown = frozenset(each for each in shown if each.rule in (rules.RESULTS_WENT_EMPTY, rules.VARIES_WITH_DATA))
    return replace(assessment, differences=assessment.differences - shown)


def _with_values(result: Result, values: ValueRules, tries: Sequence[Answer]) -> Assessment:
    """Adds lost data or other values, unless another difference tells it already."""
    call, answer, assessment = result.call, result.answer, result.assessment
    if not result.is_read and assessment is not SAME:
        kept = frozenset(found for found in assessment.differences if found.rule not in _ONLY_FOR_READS)
        assessment = replace(assessment, differences=kept)
    told = {found.rule for found in assessment.differences if assessment.lowered.get(found) != "inherited"}
    if assessment.inconclusive or any(rule.level == "breaking" for rule in told):
        return assessment
    if not values.apply_to(call, tries, answer):
        return assessment
    if values.has_lost_data(call, tries, answer):
        rule = rules.ANSWER_DATA_LOST
    elif not assessment.matters and values.has_changed(tries, answer, has_new_fields=bool(told)):
        rule = rules.ANSWER_CHANGED
    else:
        return assessment
    return replace(assessment, differences=assessment.differences | {Difference(rule)})


def _result(
    assessor: Assessor, values: ValueRules, seen: Outcome, reference: Outcome, old: Outcome | None, noise: Noise
) -> Result:
    answer, first = seen.answer, seen.tries[0]
    result = Result(seen.call, reference, answer, _assessed(assessor, reference, answer))
    result.is_read = seen.call.key not in noise.writes
    if not result.assessment.matters and first is not answer and first.ending == "answered":
        result.is_flaky = _assessed(assessor, reference, first).matters
    result.asks = any(attempt.asked_for_input for attempt in seen.tries)
    if old is None or not old.is_live:
        return result
    if not noise.is_same_release and (asked := {attempt.asked_the_user for attempt in old.tries} - {"no"}):
        result.old_asked = "yes" if "yes" in asked else "maybe"
    if all(each.failed for each in old.tries):
        fails_alike = answer.failed and (old.answer.ending == answer.ending or noise.is_same_release)
        if fails_alike and result.assessment.differences:
            result.assessment = SAME
            result.excuse = rules.FAILS_ON_THIS_RELEASE if noise.is_same_release else rules.STALE_DATA
        return result
    later = noise.old_again.answers.get(seen.call.key) if noise.old_again else None
    again = later.tries if later else ()
    if noise.is_same_release:
        result.excuse = rules.FAILS_ON_THIS_RELEASE if answer.failed and result.assessment.differences else None
        result.assessment = Assessment(inconclusive=result.assessment.inconclusive)
    elif len(tries := [*reference.tries, *again]) > 1:
        worked = not any(each.failed for each in tries)
        result.is_steady = worked and all(_hold_the_same(tries[0], each) for each in tries[1:])
        if result.assessment is not SAME:
            result.assessment = _without_noise(result, assessor, again)
        result.assessment = _with_values(result, values, tries)
        if not result.assessment.matters and _has_lost_its_data(assessor, reference, noise):
            result.excuse = rules.STALE_DATA
    return result


def _has_lost_its_data(assessor: Assessor, baseline: Outcome, noise: Noise) -> bool:
    """Two empty answers agree whatever the upgrade did to the rows that the recording had."""
    recorded = noise.recording.answers.get(baseline.call.key) if noise.recording else None
    now = baseline.answer
    if (
        recorded is None
        or recorded.answer.failed
        or now.read_beside(recorded.answer, eq, eq)
        or not now.read_by(is_empty)
    ):
        return False
    if recorded.answer.result is not None:
        return not is_empty(recorded.answer.result)
    return Assessment(frozenset(assessor.comparison(recorded, now).differences)).matters


def _hold_the_same(one: Answer, other: Answer) -> bool:
    return (
        one.body is other.body or one.read_beside(other, eq, eq) or one.read_by(values_of) == other.read_by(values_of)
    )


def _explain(result: Result, touches: Sequence[Touch], still_there: Collection[str]) -> None:
    differences = result.assessment.differences
    failing = [each for each in differences if each.rule.level == "breaking" and each not in result.assessment.lowered]
    grown = {each.path[:-1] for each in differences if each.rule is rules.RESPONSE_FIELD_ADDED}
    writes = [explaining_write(result.call, result.answer, each, grown, touches, still_there) for each in failing]
    if writes and all(writes):
        result.assessment, result.excuse, result.write = SAME, rules.CHANGED_BY_OWN_WRITE, min(writes)


def results_of(assessor: Assessor, old: Run, new: Run, noise: Noise) -> list[Result]:
    values = ValueRules(noise, old, new)
    results = [
        _result(assessor, values, seen, reference, old.answers.get(key), noise)
        for key, seen in new.answers.items()
        if (reference := reference_of(key, old, noise))
    ]
    doubtful = (each for each in results if each.assessment.matters and not each.reference.is_live)
    touches = ((each, [*noise.touches.get(each.call.key, ()), *each.reference.touches]) for each in doubtful)
    if touched := [(result, own) for result, own in touches if own]:
        with_data = (each.call for each in results if not each.answer.failed and not each.answer.read_by(is_empty))
        still_there = {str(value) for call in with_data for value in call.arguments.values()}
        for result, own in touched:
            _explain(result, own, still_there)
    return results
