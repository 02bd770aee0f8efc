"""The verdict on an upgrade, from all the runs of a check."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TYPE_CHECKING

from upcanary.judge import rules
from upcanary.judge.effects.rules import ARGUMENT_DROPPED
from upcanary.judge.pair import PairVerdict
from upcanary.judge.policy import Policy, settle
from upcanary.model.releases import Source
from upcanary.model.reports import LEVELS, Coverage, Finding, Remark, Report, Rule
from upcanary.model.runs import Pair, Run
from upcanary.support.words import count, listed
from upcanary.wire.protocol import MODERN_REVISION

if TYPE_CHECKING:
    from upcanary.judge.effects.stage import Sandboxed

# These are about a limit or an approval of the user's, and not about a difference between two releases.
_HOLD_ANYWAY = (rules.TOO_SLOW, rules.DIFFERS_FROM_LOCK)
# Seen from the newer release, each of these may be something that it added. The others say that a thing does not work.
_MAY_BE_ADDED = (
    *(rules.TOOL_REMOVED, rules.PROMPT_REMOVED, rules.RESOURCE_REMOVED, rules.INPUT_NARROWED, rules.ARGUMENTS_REJECTED),
    *(rules.RESPONSE_FIELD_LOST, rules.RESPONSE_FIELD_RETYPED, rules.JSON_BECAME_PROSE, rules.TEXT_FORMAT_CHANGED),
    *(rules.ANSWER_DATA_LOST, rules.ANSWER_CUT_SHORT, rules.ARGUMENT_IGNORED, ARGUMENT_DROPPED),
)
_SHOWN_MOVES = 5
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class CheckRuns:
    """All that was run for one corpus."""

    pair: Pair  # the live runs or, if there were none, the contracts as the sandbox saw them
    is_live: bool = True
    sandboxed: "Sandboxed | None" = None
    newer_revision: Pair | None = None  # the same calls, over a revision that the candidate newly offers
    old: Source | None = None  # if the old release ran
    is_upgrade: bool = False  # it did, and it is other code than the candidate
    moved: Sequence[str] = ()  # the dependencies that differ between two installs of one version
    suite_version: str | None = None  # if the calls are those of the store's suite
    findings: Sequence[Finding] = ()  # about the move itself, which no run shows
    named_in: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # for each removed tool, in the user's files
    release_notes: str = ""
    own_versions: tuple[str, str] | None = None  # of a project's code, from its manifests; each may be ""
    live_calls: int = 0
    network_calls: int = 0
    remarks: Sequence[Remark] = ()
    problem: str = ""
    lacks_consent: str = ""  # what was left undone for want of it


def judge(runs: CheckRuns, policy: Policy, own_suite: CheckRuns | None = None) -> Report:
    """The report may quote secrets until it is `redacted`.

    With `own_suite`, `runs` are those of the base's suite, so that no edit to a suite hides a break. The minimum
    coverage is asked of the suite that will be merged, since otherwise no new freeze could mend a stale one.
    """
    verdict = PairVerdict(runs.pair, policy, runs.sandboxed)
    findings, problem, coverage = _findings(runs, verdict, policy), _problem(runs, verdict), verdict.coverage
    if own_suite:
        own = PairVerdict(own_suite.pair, policy, own_suite.sandboxed)
        known = {_place(found) for found in findings if found.failing}
        own_findings, own_problem = _findings(own_suite, own, policy), _problem(own_suite, own)
        findings += (found for found in own_findings if found.failing and _place(found) not in known)
        findings += () if own_problem else _too_little(own_findings, own.coverage, policy)
        if own.coverage.inconclusive:
            own_problem = own_problem or "Calls of the new suite were inconclusive."
        is_all_stale = coverage.stale > 0 and not coverage.compared and not coverage.inconclusive
        problem = own_problem if is_all_stale else problem or own_problem
    elif not problem:
        findings += _excused_for_a_stale_suite(_too_little(findings, coverage, policy), runs, policy)

    old, new, recording = runs.pair.old, runs.pair.new, verdict.recording
    versions = old.version, new.version
    # A server that gives no version of its own reports that of its SDK, which is the same on both sides.
    if old.version == new.version and runs.own_versions and all(runs.own_versions):
        versions = runs.own_versions
    report = Report(
        "replay",
        policy.server,
        target=new.target,
        reference=versions[0],
        candidate=versions[1],
        release_notes=runs.release_notes,
        is_own_code=runs.own_versions is not None,
        release=recording.source and f"{recording.source}, recorded from {recording.target}",
        baseline=_dated(old) if runs.pair.noise.recording else "",
        findings=tuple(sorted(findings, key=lambda found: LEVELS.index(found.level))),
        coverage=replace(
            coverage,
            live_calls=sum(each.live_calls for each in (runs, own_suite) if each),
            network_calls=sum(each.network_calls for each in (runs, own_suite) if each),
        ),
        problem=problem,
        lacks_consent=bool(runs.lacks_consent),
        run=new,
    )
    remarks = (*map(Remark, _remarks(runs, verdict, policy)), *runs.remarks)
    return replace(report, remarks=tuple(remark for remark in dict.fromkeys(remarks) if _explains(remark, report)))


def _place(found: Finding) -> tuple[Rule, str, str]:
    return found.rule, found.subject, found.path


def _findings(runs: CheckRuns, verdict: PairVerdict, policy: Policy) -> list[Finding]:
    findings = [
        found.but(named_in=runs.named_in.get(found.subject, ())) if found.rule is rules.TOOL_REMOVED else found
        for found in (*verdict.findings, *settle(runs.findings, policy))
    ]
    if runs.newer_revision:
        known, suffix = (
            set(map(_place, findings)),
            f", over revision {MODERN_REVISION}, to which current clients switch",
        )
        for found in PairVerdict(runs.newer_revision, policy).findings:
            if (found.failing or found.accepted) and _place(found) not in known:
                findings.append(found.but(message=found.message + suffix))
        findings.sort(key=lambda found: LEVELS.index(found.level))
    if policy.goes_back_from and policy.goes_back_from == runs.pair.old.version:
        findings = sorted(map(_when_going_back, findings), key=lambda found: LEVELS.index(found.level))
    if runs.moved and findings and findings[0].failing:
        findings[0] = findings[0].but(hint=_moves(runs))
    if policy.is_unchanged and runs.old and not runs.is_upgrade:  # so the change has broken nothing
        return [
            found.inherited("; the base runs the same code", "warning").but(failing=False)
            if found.failing and found.rule not in _HOLD_ANYWAY
            else found
            for found in findings
        ]
    return findings


def _when_going_back(found: Finding) -> Finding:
    if not (found.failing and found.rule in _MAY_BE_ADDED):
        return found
    return found.lowered("warning", "; you give that up by going back").but(failing=False)


def _moves(runs: CheckRuns) -> str:
    return f"its dependencies moved: {listed(runs.moved, _SHOWN_MOVES)}"


def _problem(runs: CheckRuns, verdict: PairVerdict) -> str:
    if runs.lacks_consent:
        return "\n".join([runs.lacks_consent, *islice(verdict.problems(), 1), *filter(None, [runs.problem])])
    of_the_sandbox = runs.sandboxed.problems_alone() if runs.sandboxed and not runs.is_live else ()
    return next(chain(verdict.problems(), of_the_sandbox), runs.problem)


def _remarks(runs: CheckRuns, verdict: PairVerdict, policy: Policy) -> Iterator[str]:
    yield from verdict.remarks()
    if runs.newer_revision:
        yield f"The candidate offers revision {MODERN_REVISION}, so it was checked over that too."
    if runs.moved:
        yield f"The version is the same, and {_moves(runs)}."
    if runs.sandboxed:
        yield from runs.sandboxed.remarks(policy.server)


def _explains(remark: Remark, report: Report) -> bool:
    if remark.kind == "environment-hint":
        return bool(report.exit_code or report.coverage.stale)
    return bool(report.problem) if remark.kind == "offline-hint" else True


def _dated(old: Run) -> str:
    limit = old.origin.date_limit
    return f"{old.target} (dependencies as of {limit.partition('T')[0]})" if limit else old.target


def _too_little(findings: Sequence[Finding], seen: Coverage, policy: Policy) -> list[Finding]:
    """No setting accepts or lowers this. A check that broke off, or a failed start, has its own cause to show."""
    least = policy.min_coverage
    if not least or seen.inconclusive or any(found.rule is rules.START_FAILS for found in findings):
        return []
    if recorded := seen.distinct - seen.generated:
        done, total, noun = seen.recorded_compared, recorded, "recorded call"
    else:
        done, total, noun = seen.tools_replayed, seen.tools_listed, "tool"
    if done + _ROUNDING >= least * max(total, 1):
        return []
    share = 100 * done // max(total, 1)
    message = f"compared {done:,} of {count(total, noun)} ({share}%), and the minimum is {100 * least:g}%"
    return [rules.COVERAGE_TOO_LOW.finding(policy.server, message, failing=True)]


def _excused_for_a_stale_suite(shortfall: list[Finding], runs: CheckRuns, policy: Policy) -> list[Finding]:
    """A break that was accepted costs coverage only after its merge, which is no fault of the next change."""
    if not policy.is_unchanged or runs.suite_version in (None, runs.pair.new.version):
        return shortfall
    why = f"; the suite is of {runs.suite_version}, so freeze again before the next bump"
    return [found.lowered("warning", why).but(failing=False) for found in shortfall]
