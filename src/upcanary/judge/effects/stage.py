"""Makes a report of the sandbox's runs, alone or together with the live stage's."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from upcanary.classify.calls import Classes
from upcanary.judge import rules
from upcanary.judge.effects.explained import beyond_the_contract
from upcanary.judge.effects.verdict import NEEDS_TCP, NO_START, EffectsVerdict, judge_effects
from upcanary.judge.policy import Policy, settle
from upcanary.judge.upgrade import CONTRACT_ONLY, judge
from upcanary.model.calls import Skip
from upcanary.model.effects import SandboxRun
from upcanary.model.reports import LEVELS, Coverage, Finding, Report, ToolCoverage, Unreached
from upcanary.model.runs import Noise, Run, Usage
from upcanary.support.grouping import grouped
from upcanary.support.words import listed, toml_key

_NO_EFFECT = Skip("it sent and wrote nothing in the sandbox", "left-over")
_TOO_MUCH = "did more in the sandbox than could be compared."
_ONLY_HERE = (
    "The candidate asked the network for something and did not start, which the stub's answer may have caused. "
    "Check it live, or give the stub an answer for that route in config.toml."
)


@dataclass(frozen=True)
class Sandboxed:
    """The sandbox stage of one check. `old` and `new` hold the contracts, and `recording` the calls that were sent."""

    old: Run
    new: Run
    recording: Run
    runs: Sequence[SandboxRun]  # of the old release, of it again, and of the candidate
    effects: EffectsVerdict
    policy: Policy

    @classmethod
    def judged(cls, old: Run, new: Run, recording: Run, runs: Sequence[SandboxRun], policy: Policy) -> "Sandboxed":
        return cls(
            old, new, recording, runs, judge_effects(policy.server, runs[0], runs[1], runs[2], policy.portable), policy
        )

    @property
    def problem(self) -> str:
        """Why its comparison is incomplete."""
        if run := next((each for each in self.runs if each.is_overrun), None):
            return f"The {'candidate' if run is self.runs[2] else 'old release'} {_TOO_MUCH} {run.problem}".strip()
        return self.effects.problem

    @property
    def hides_effects(self) -> bool:
        """Whether the candidate alone did too much to be seen, which must never pass."""
        return self.runs[2].is_overrun and not self.runs[0].is_overrun

    def alone(self) -> Report:
        """With no live stage, a candidate that does not start cannot be said to fail only here."""
        usage, candidate = self.recording.usage or Usage(), self.runs[2]
        unsent = Counter((each.call.subject, _NO_EFFECT) for each in self.recording.answers.values())
        recording = replace(self.recording, answers={}, usage=replace(usage, skipped=usage.skipped + unsent))
        has_asked = bool(candidate.start.requests or candidate.start.hosts)
        has_died = candidate.offer is None and not has_asked
        new = replace(self.new, failed_to_start=True, problem=candidate.problem) if has_died else self.new
        report = self.added_to(judge(self.old, new, Noise(recording), self.policy), ())
        is_told = any(found.rule is rules.START_FAILS for found in report.findings)
        findings = tuple(found for found in report.findings if not (is_told and found.message == NO_START))
        is_unseen = not self.effects.covered and NEEDS_TCP in self.effects.not_covered.values()
        problems = (
            _ONLY_HERE * (candidate.offer is None and has_asked),
            f"Nothing could be compared in the sandbox: {NEEDS_TCP}." * is_unseen,
        )
        return replace(report, findings=findings, problem=report.problem or next(filter(None, problems), ""))

    def added_to(self, report: Report, answered: Container[bytes]) -> Report:
        """`answered` has the keys of the calls that the live stage sent."""
        calls = {outcome.trial.call.key: outcome.trial.call for outcome in self.runs[2].outcomes}
        compared = [calls[key] for key in self.effects.compared & calls.keys() if key not in answered]
        probes = Counter(call.subject for call in compared if call.is_probe)
        unsent = Counter(call.subject for call in compared if not call.is_probe)
        findings, moved = [], Counter[str]()
        for found in report.findings:
            if found.rule is rules.CALL_SKIPPED and (number := min(found.calls, (unsent - moved)[found.subject])):
                moved[found.subject] += number
                findings += [replace(found, calls=found.calls - number)] * (number < found.calls)
            else:
                findings.append(found)
        own = settle(beyond_the_contract(self._findings(), report.findings), self.policy)
        return replace(
            report,
            findings=tuple(sorted((*own, *findings), key=lambda found: LEVELS.index(found.level))),
            coverage=self._coverage(report.coverage, moved, probes),
            remarks=(
                *(each for each in report.remarks if not (each == CONTRACT_ONLY and self.effects.covered)),
                *self._unfinished_writes(),
            ),
        )

    def _unfinished_writes(self) -> Iterator[str]:
        classes = Classes(self.old.tools, {})
        if names := sorted(name for name in self.effects.stopped if classes.of_tool(name).effect != "read"):
            yield (
                f"Only the reads of these were compared, since they stop at the stub's answer: {listed(names, 5)}. To "
                f"see their writes, give that route an answer under [[servers.{toml_key(self.policy.server)}.stub]]."
            )

    def _findings(self) -> Iterator[Finding]:
        used = {each.call.subject for each in self.recording.answers.values()}
        for found in (*self.effects.findings, *self._reads_that_now_write()):
            is_unused = self.policy.only_used and found.level == "breaking" and found.subject not in used
            yield found.lowered("warning", "; none of your own calls shows it") if is_unused else found

    def _reads_that_now_write(self) -> Iterator[Finding]:
        classes = Classes(self.old.tools, {})
        writes = (seen for seen in self.effects.writes if seen.is_new_and_certain)
        of_reads = (seen for seen in writes if not classes.is_write(seen.trial.call))
        for subject, alike in grouped(of_reads, lambda seen: seen.trial.call.subject).items():
            request = min(seen.request for seen in alike)
            calls = len({seen.trial.call.key for seen in alike if seen.trial.source == "recorded"})
            yield rules.READ_BECAME_WRITE.finding(subject, f"this read now sends {request}", state=request, calls=calls)

    def _coverage(self, live: Coverage, moved: Counter[str], probes: Counter[str]) -> Coverage:
        """A recorded call whose effects were compared is no longer skipped."""
        unchecked = tuple(name for name in live.tools_unchecked if name not in self.effects.covered)
        subjects = {name: ToolCoverage(name, 0, 0) for name in probes} | {each.name: each for each in live.subjects}
        added, why = moved + probes, self.effects.not_covered
        return replace(
            live,
            distinct=live.distinct + probes.total(),
            generated=live.generated + probes.total(),
            replayed=live.replayed + added.total(),
            compared=live.compared + added.total(),
            recorded_compared=live.recorded_compared + moved.total(),
            skipped=live.skipped - moved.total(),
            tools_replayed=live.tools_listed - len(unchecked),
            tools_unchecked=unchecked,
            tools_with_effects=len(self.effects.covered),
            not_covered=tuple(Unreached(name, (), why[name]) for name in unchecked if name in why),
            subjects=tuple(
                replace(each, distinct=each.distinct + probes[name], replayed=each.replayed + added[name])
                for name, each in sorted(subjects.items())
            ),
        )
