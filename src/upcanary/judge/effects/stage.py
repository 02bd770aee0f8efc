"""What the sandbox's three runs say about an upgrade."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from upcanary.classify.calls import Classes
from upcanary.judge import rules
from upcanary.judge.contract.mid_run import mid_run_findings
from upcanary.judge.effects.answers import AnswersVerdict
from upcanary.judge.effects.explained import beyond_the_contract
from upcanary.judge.effects.rules import EFFECT_LOST, STATE_DIFFERS, STOPS_IN_SANDBOX
from upcanary.judge.effects.trios import asks_for_more
from upcanary.judge.effects.verdict import NEEDS_TCP, UNREAD, EffectsVerdict
from upcanary.judge.policy import Policy
from upcanary.model.calls import Call, Outcome
from upcanary.model.effects import MOST_BODY_BYTES, SandboxRun
from upcanary.model.reports import Finding
from upcanary.model.runs import Noise, Pair, Run
from upcanary.support.amounts import in_mib
from upcanary.support.grouping import grouped
from upcanary.support.words import listed, toml_key

_TOO_MUCH = "did more in the sandbox than could be compared."
_ONLY_HERE = (
    "The candidate asked the network for something new and did not start, which the stub's answer may have caused. "
    "Check it live, or give the stub an answer for that route in config.toml."
)


@dataclass(frozen=True)
class Sandboxed:
    """The sandbox stage of one check. `old` and `new` hold the contracts."""

    old: Run
    new: Run
    runs: Sequence[SandboxRun]  # of the old release, of it again, and of the candidate
    effects: EffectsVerdict
    answers: AnswersVerdict
    is_same_code: bool = False  # so that whatever differs is the server's own chance

    @property
    def problem(self) -> str:
        """Why its comparison is incomplete."""
        if run := next((each for each in self.runs if each.is_overrun), None):
            return f"The {'candidate' if run is self.runs[2] else 'old release'} {_TOO_MUCH} {run.problem}".strip()
        return self.effects.problem

    @property
    def has_control(self) -> bool:
        """Whether the old release started, without which nothing was compared."""
        return all(run.offer for run in self.runs[:2])

    @property
    def has_judged(self) -> bool:
        """Whether the candidate got every call, and all its traffic was read."""
        return self.has_control and bool(self.runs[2].offer) and not (self.problem or self.effects.is_unread)

    @property
    def install_is_unknown(self) -> bool:
        return self.runs[2].install_is_unknown

    @property
    def hides_effects(self) -> bool:
        """Whether the candidate alone did too much to be seen, which must never pass."""
        return self.runs[2].is_overrun and not self.runs[0].is_overrun

    @property
    def _stopped_at_the_stub(self) -> bool:
        old, candidate = self.runs[0], self.runs[2]
        return candidate.offer is None and (asks_for_more(old, candidate) or self.install_is_unknown)

    def contracts(self, recording: Run) -> Pair:
        """With no live stage, a candidate that dies unprovoked cannot be said to fail only here."""
        has_died = self.runs[2].offer is None and not self._stopped_at_the_stub
        new = replace(self.new, failed_to_start=True, problem=self.runs[2].problem) if has_died else self.new
        return Pair(self.old, new, Noise(recording))

    def problems_alone(self) -> Iterator[str]:
        """Why it gives no verdict without a live stage."""
        if self._stopped_at_the_stub:
            yield _ONLY_HERE
        if self.effects.needs_tcp and not self.covered:
            yield f"Nothing could be compared in the sandbox: {NEEDS_TCP}."

    @cached_property
    def compared_calls(self) -> list[Call]:
        """Those whose effects or answers were compared."""
        unheard = {tool for tool, why in self.effects.not_covered.items() if why in (NEEDS_TCP, UNREAD)}
        answered = {call.key for call in self.answers.compared if call.name not in unheard}
        calls = {outcome.trial.call.key: outcome.trial.call for outcome in self.runs[2].outcomes}
        return [call for key, call in calls.items() if key in self.effects.compared or key in answered]

    @property
    def covered(self) -> set[str]:
        return {call.name for call in self.compared_calls if call.method == "tools/call"}

    def failed_probes(self) -> list[Outcome]:
        """The old release's last error for each tool, if no probe of any worked."""
        probes = [each for each in self.runs[0].outcomes if each.trial.call.is_probe]
        if self.covered or not all(each.answer.failed for each in probes):
            return []
        return list({each.trial.call.name: Outcome(each.trial.call, [each.answer]) for each in probes}.values())

    def findings(self, policy: Policy, others: Sequence[Finding], sent_live: Collection[bytes]) -> Iterator[Finding]:
        """Without those that `others`, the findings on contracts and answers, tell already."""
        if self.is_same_code:
            return
        used = {outcome.trial.call.subject for outcome in self.runs[0].outcomes if not outcome.trial.call.is_probe}
        fails_to_start = self.runs[2].offer is None and any(found.rule is rules.START_FAILS for found in others)
        was_stopped = self.hides_effects and self.runs[2].problem  # so what it left undone is no break
        told = {found.fingerprint for found in others}
        yield from (found for found in mid_run_findings(self.old, self.new, self.old) if found.fingerprint not in told)
        of_effects = [*self.effects.findings, *self._reads_that_now_write()]
        for found in beyond_the_contract(
            _told_once(of_effects, list(self.answers.findings(sent_live)), others), others
        ):
            if fails_to_start and found.rule is STOPS_IN_SANDBOX:
                continue
            if found.level == "breaking" and was_stopped:
                continue
            is_unused = policy.only_used and found.level == "breaking" and found.subject not in used
            yield found.lowered("warning", "; none of your own calls shows it") if is_unused else found

    def _reads_that_now_write(self) -> Iterator[Finding]:
        classes = Classes(self.old.tools, {})
        writes = (seen for seen in self.effects.writes if seen.is_new_and_certain)
        of_reads = (seen for seen in writes if not classes.is_write(seen.trial.call))
        for subject, alike in grouped(of_reads, lambda seen: seen.trial.call.subject).items():
            request = min(seen.request for seen in alike)
            calls = len({seen.trial.call.key for seen in alike if seen.trial.source == "recorded"})
            yield rules.READ_BECAME_WRITE.finding(subject, f"this read now sends {request}", state=request, calls=calls)

    def remarks(self, server: str) -> Iterator[str]:
        classes, candidate = Classes(self.old.tools, {}), self.runs[2]
        if names := sorted(name for name in self.effects.stopped if classes.of_tool(name).effect != "read"):
            yield (
                f"Only the reads of these were compared, since they stop at the stub's answer: {listed(names, 5)}. To "
                f"see their writes, give that route an answer under [[servers.{toml_key(server)}.stub]]."
            )
        yield from dict.fromkeys(spot for run in self.runs for spot in run.blind_spots)
        places = [("the install", candidate.install), ("the start", candidate.start), ("the end", candidate.end)]
        places += ((outcome.trial.call.subject, outcome.effects) for outcome in candidate.outcomes)
        cut = {name for name, effects in places for sent in effects.requests if len(sent.body) >= MOST_BODY_BYTES}
        if cut:
            yield f"Only the first {in_mib(MOST_BODY_BYTES)} of a request was compared for {listed(sorted(cut), 5)}."


def _told_once(of_effects: list[Finding], of_answers: list[Finding], others: Sequence[Finding]) -> list[Finding]:
    """A call that fails shows in its effects and in its answer, and perhaps live and in the contract too."""
    told = {(found.rule, found.subject, found.path) for found in (*others, *of_effects)}
    explained = {found.subject for found in (*others, *of_effects) if found.rule in (EFFECT_LOST, rules.INPUT_NARROWED)}
    lost = {found.subject for found in of_effects if found.rule is EFFECT_LOST}
    of_answers = [
        found
        for found in of_answers
        if (found.rule, found.subject, found.path) not in told
        and not (found.rule is rules.CALL_NOW_FAILS and found.subject in explained)
        and not (found.rule is STATE_DIFFERS and found.subject in lost)
    ]
    failing = {found.subject for found in (*others, *of_answers) if found.rule.answerless and found.level == "breaking"}
    return [
        found
        for found in (*of_effects, *of_answers)
        if not (found.rule is STOPS_IN_SANDBOX and found.subject in failing)
    ]
