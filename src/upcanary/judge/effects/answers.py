"""Judges the sandbox's answers by the rules on live ones.

What the sandbox itself may have caused is left out: a stop on the stub's answer, and the refusal of a made-up value.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from upcanary.answers.created_ids import values_given
from upcanary.judge import rules
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.findings import AnswerFindings
from upcanary.judge.answers.messages import without_borrowed
from upcanary.judge.answers.results import Result, results_of
from upcanary.judge.effects.given import hosts_in
from upcanary.judge.effects.rules import STOPS_IN_SANDBOX
from upcanary.judge.effects.state import State
from upcanary.judge.effects.stops import REFUSES, finds_nothing_to_do, is_a_crash, names_an_argument, reason_to_decline
from upcanary.judge.effects.trios import Trio, asks_for_more, trios_of
from upcanary.judge.policy import Policy
from upcanary.model.calls import OUTSIDE_CAUSES, Call, Outcome
from upcanary.model.effects import SandboxRun
from upcanary.model.reports import Finding
from upcanary.model.runs import Pair
from upcanary.support.grouping import grouped
from upcanary.support.json_values import member

_RESHAPED = (rules.RESPONSE_FIELD_LOST, rules.RESPONSE_FIELD_RETYPED, rules.JSON_BECAME_PROSE)


def _fetches_a_page(trio: Trio) -> bool:
    """Whether the call's own arguments name the host that it asked. A real page is seldom JSON, as the stub's is."""
    named = hosts_in(value for value in values_given(trio.trial.call) if "//" in value)
    return any(request.host in named for request in trio.old.effects.requests)


class AnswersVerdict:
    """Its findings have yet to be settled and redacted."""

    def __init__(self, runs: Sequence[SandboxRun], contracts: Pair, policy: Policy) -> None:
        """`runs` are those of the old release, of it again, and of the candidate."""
        trios, self._tools = list(trios_of(runs)), contracts.old.tools
        self._policy, self._assessor = replace(policy, max_ms=None), Assessor(self._tools, policy.text_is_value)
        self._may_lack_something = runs[2].install_is_unknown or asks_for_more(runs[0], runs[2])
        self._state, self._refused = State(trios), list[Trio]()
        comparable = list(self._comparable(trios))
        self._recorded_writes = {
            trio.trial.call.name for trio in trios if not (trio.trial.call.is_probe or trio.trial.is_read)
        }

        writes = {trio.trial.call.key for trio in comparable if trio.has_written} | self._state.uneven_reads
        old = {trio.trial.call.key: Outcome(trio.trial.call, trio.old_answers, is_live=True) for trio in comparable}
        new = {trio.trial.call.key: Outcome(trio.trial.call, [trio.new_answer], is_live=True) for trio in comparable}
        self.pair = Pair(
            replace(contracts.old, answers=old),
            replace(contracts.new, answers=new),
            replace(contracts.noise, writes=writes),
        )
        results = results_of(self._assessor, self.pair.old, self.pair.new, self.pair.noise)
        self._results = [result for result in results if not (result.assessment.inconclusive or result.needs_a_person)]
        probed_writes = {
            trio.trial.call.key for trio in comparable if trio.trial.call.is_probe and not trio.trial.is_read
        }
        for name, own in grouped(self._results, lambda result: result.call.name).items():
            self._doubt_lost_fields(name, [result for result in own if result.call.key in probed_writes])
        pages = {trio.trial.call.key for trio in comparable if _fetches_a_page(trio)}
        for result in (result for result in self._results if result.call.key in pages):
            in_prose = {
                found: "stub-page" for found in result.assessment.differences if found.rule is rules.JSON_BECAME_PROSE
            }
            result.assessment = replace(result.assessment, lowered={**in_prose, **result.assessment.lowered})

    def _comparable(self, trios: Sequence[Trio]) -> Iterator[Trio]:
        # A release may return an error when its question to the user is declined, as every question is here.
        yield from (trio for trio in trios if not trio.worked_before and trio.old.answer.asked_the_user != "no")
        for own in grouped((trio for trio in trios if trio.worked_before), lambda trio: trio.trial.call.name).values():
            for trio in (trio for trio in own if trio.works_now and trio.got_the_same):
                if trio.trial.call.is_probe and reason_to_decline(trio.old.answer, trio.new_answer):
                    self._refused.append(trio)
                else:
                    yield trio
            failed = [trio for trio in own if not trio.works_now and trio.new.answer.ending != "unreached"]
            for trio in (trio for trio in failed if not trio.new.used_the_network):
                if self._is_a_break(trio, fails_always=len(failed) == len(own)):
                    yield trio
                else:
                    self._refused.append(trio)

    def _is_a_break(self, trio: Trio, *, fails_always: bool) -> bool:
        """Whether a new error is more than a stricter look at a made-up value, or at the made-up secret."""
        answer, call = trio.new.answer, trio.trial.call
        if self._may_lack_something or answer.error in OUTSIDE_CAUSES:
            return False
        if is_a_crash(answer) or not (call.is_probe or trio.new.trial.is_made_up):
            return True
        is_refusal = trio.new.trial.is_made_up and names_an_argument(answer.said, call, self._tools.get(call.name, {}))
        return fails_always and not (is_refusal or finds_nothing_to_do(answer))

    def _doubt_lost_fields(self, tool: str, results: Sequence[Result]) -> None:
        """A write reports what it did, so its fields follow from the work that a probe happened to ask for."""
        losses = [
            (result, found)
            for result in results
            for found in result.assessment.differences
            if found.rule is rules.RESPONSE_FIELD_LOST
        ]
        if not losses:
            return
        answered = (result for result in results if result.covers and not result.answer.failed)
        held = {each for result in answered for each in self._assessor.comparison(result.reference, result.answer).held}
        old, new = (
            member(member(side.tools.get(tool, {}), "inputSchema"), "properties")
            for side in (self.pair.old, self.pair.new)
        )
        for result, found in losses:
            doubt = "elsewhere" if (found.rule, found.path) in held else "new-option" if new.keys() - old.keys() else ""
            if doubt:
                result.assessment = replace(result.assessment, lowered={found: doubt, **result.assessment.lowered})

    @property
    def compared(self) -> list[Call]:
        """The calls to which the old release gave data."""
        return [result.call for result in self._results if result.covers and result.had_data]

    def findings(self, sent_live: Collection[bytes]) -> Iterator[Finding]:
        """A call that also went live is judged there."""
        unlisted = self.pair.old.contract.named("resources").keys() - self.pair.new.contract.named("resources").keys()
        results = (result for result in self._results if result.call.key not in sent_live)
        findings = list(AnswerFindings(self._assessor, self._policy, unlisted, "").of(results))
        for found in findings:  # what the user wrote stays out of a report
            yield found.but(example="", now="") if found.subject in self._recorded_writes else found
        yield from self._state.findings({found.subject for found in findings if found.rule in _RESHAPED})
        refused = (trio for trio in self._refused if trio.trial.call.key not in sent_live)
        for subject, own in grouped(refused, lambda trio: trio.trial.call.subject).items():
            call, answer = own[0].trial.call, own[0].new.answer
            message = REFUSES if call.is_probe else "returns an error in the sandbox"
            said = answer.said or reason_to_decline(own[0].old.answer, answer)
            said = without_borrowed(said, call) if call.is_probe else ""
            yield STOPS_IN_SANDBOX.finding(subject, message, state=['"refuses"'], now=said)
