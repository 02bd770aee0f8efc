"""The verdict on an upgrade, from two observations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from upcanary.classify.calls import prepares_a_session
from upcanary.judge import rules
from upcanary.judge.answers.coverage import coverage_of, skip_findings
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.findings import AnswerFindings
from upcanary.judge.answers.results import Result, results_of
from upcanary.judge.contract.drift import needed_approvals
from upcanary.judge.contract.mid_run import mid_run_findings
from upcanary.judge.contract.offers import OfferChanges
from upcanary.judge.contract.server import failed_listings, is_blameless, server_findings
from upcanary.judge.policy import Policy, settle
from upcanary.model.calls import Skip, StoredCall
from upcanary.model.reports import LEVELS, Finding, Report
from upcanary.model.runs import Noise, Run, Usage
from upcanary.model.servers import NOUNS
from upcanary.support.words import shortened
from upcanary.wire.protocol import LIST_METHODS

CONTRACT_ONLY = "Judged on the contract only: no call could be replayed."
_DECLINED = Skip("it asks for input, which replay declines")


def judge(old: Run, new: Run, noise: Noise | None = None, policy: Policy | None = None) -> Report:
    """Compares the candidate, `new`, with its reference. The report may quote secrets until it is `redacted`."""
    noise, policy = noise or Noise(), policy or Policy()
    name, recording = policy.server, noise.recording or old
    usage, assessor = recording.usage or _usage_of(recording), Assessor(old.tools, policy.text_is_value)
    results, skipped = [], usage.skipped + Counter(_skips(old, new))
    for result in results_of(assessor, old, new, noise):
        if result.needs_a_person:
            skipped[result.call.subject, _DECLINED] += 1
        else:
            results.append(result)

    findings = list(server_findings(name, old, new, noise))
    problems = []
    is_listed = bool(new.offers) and new.offers[0].refusal is None
    if is_listed:
        unlisted = old.contract.named("resources").keys() - new.contract.named("resources").keys()
        findings += AnswerFindings(assessor, policy, unlisted, _data_hint(noise, skipped)).of(results)
        unreadable = {found.subject for found in findings if found.rule is rules.RESOURCE_REMOVED}
        changes = OfferChanges(name, old, new, usage)
        findings += changes.findings(unreadable, recording.volatile)
        lost_prompts = old.contract.named("prompts").keys() - new.contract.named("prompts").keys()
        findings += skip_findings(skipped, changes.misfits, assessor.tools.keys() - new.tools.keys() | lost_prompts)
        problems = changes.problems
        findings += mid_run_findings(old, new, recording)
        findings += needed_approvals(name, policy.approval, new.contract) if policy.approval else ()

    has_listing = is_listed and "tools" not in new.offers[0].listing_errors
    tools = set(new.tools if has_listing else assessor.tools)
    coverage = coverage_of(usage, results, skipped.total(), tools, assessor)
    settled = settle(findings, policy)
    return Report(
        "replay",
        name,
        target=new.target,
        reference=old.version,
        candidate=new.version,
        release=recording.source and f"{recording.source}, recorded from {recording.target}",
        baseline=_dated(old) if noise.recording else "",
        findings=settled,
        coverage=coverage,
        remarks=(*recording.remarks, *(_remarks(old, new, results, bool(noise.recording)) if is_listed else ())),
        problem=next(iter([*_problems(old, new, noise, results, settled), *problems]), ""),
    )


def _skips(old: Run, new: Run) -> Iterator[tuple[str, Skip]]:
    """What a baseline that is newer than the recording keeps from being sent is not the candidate's doing."""
    for key, (call, skip) in new.skipped.items():
        is_known = skip.kind in ("now-writes", "forbidden") and old.skipped.get(key, (call, None))[1] == skip
        yield call.subject, replace(skip, kind="left-over") if is_known else skip


def _dated(old: Run) -> str:
    limit = old.origin.date_limit
    return f"{old.target} (dependencies as of {limit.partition('T')[0]})" if limit else old.target


def _usage_of(old: Run) -> Usage:
    usage = Usage(lambda: ((each.call, None) for each in old.answers.values() if not each.answer.failed))
    for observed in old.answers.values():
        usage.count(StoredCall.of(observed))
    return usage


def _data_hint(noise: Noise, skipped: Iterable[tuple[str, Skip]]) -> str:
    hint = "" if noise.recording else "if the data has changed since the recording, --baseline 'OLD COMMAND' shows it"
    setup = sorted({name for name, skip in skipped if skip.kind == "write" and prepares_a_session(name)})
    advice = f"it may need {', '.join(setup[:3])} first, which is not replayed; on a dev instance, --include sends it"
    return ". Or ".join(filter(None, (hint, advice if setup else "")))


def _remarks(old: Run, new: Run, results: list[Result], old_is_live: bool) -> Iterator[str]:
    listings = new.contract.listings
    if unknown := [f"{NOUNS[kind]}s" for kind in listings if listings[kind] and kind not in old.contract.listings]:
        yield f"Your client never listed the {' or '.join(unknown)}, so their definitions were not compared."
    if not results:
        yield CONTRACT_ONLY
    if not old_is_live and old.target == new.target and any(result.assessment.matters for result in results):
        yield "The command is the recorded one, so look at its data and its dependencies too."


def _problems(old: Run, new: Run, noise: Noise, results: list[Result], findings: Sequence[Finding]) -> Iterator[str]:
    """Why there can be no verdict, unless something fails."""
    if new.problem and not any(found.rule is rules.START_FAILS and found.failing for found in findings):
        yield new.problem
    for kind, error in (each for offer in new.offers for each in failed_listings(old.contract, offer).items()):
        if is_blameless(error, noise):
            yield f"{LIST_METHODS[kind]} failed for a cause outside the server: {shortened(error, 300)}"
    if not results and any(found.rule is rules.HANDSHAKE_REFUSED and not found.failing for found in findings):
        yield "The server refuses your client, so no call could be replayed."
    tried = [result for result in results if not result.reference.answer.failed]
    if tried and all(result.excuse is rules.STALE_DATA and result.answer.failed for result in tried):
        yield (
            "Not one call that once worked could be compared: the baseline fails them too.\n"
            "Point both versions at data like the recorded data (--env-file), or record again."
        )


def with_new_revision(report: Report, other: Report, revision: str) -> Report:
    """Adds what fails only in `other`, the same check over a revision that the candidate newly offers."""
    known = {(found.rule, found.subject, found.path) for found in report.findings}
    own = [
        replace(found, message=f"{found.message}, over revision {revision}, to which current clients switch")
        for found in other.findings
        if (found.failing or found.accepted) and (found.rule, found.subject, found.path) not in known
    ]
    remark = f"The candidate offers revision {revision}, so it was checked over that too."
    findings = sorted((*report.findings, *own), key=lambda found: LEVELS.index(found.level))
    return replace(report, findings=tuple(findings), remarks=(*report.remarks, remark))
