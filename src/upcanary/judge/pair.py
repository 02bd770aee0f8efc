"""Compares the candidate's run with its reference, together with what the sandbox saw."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from upcanary.classify.calls import prepares_a_session
from upcanary.classify.error_kinds import error_kind
from upcanary.judge import rules
from upcanary.judge.answers.coverage import SandboxCoverage, coverage_of, skip_findings
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.findings import AnswerFindings
from upcanary.judge.answers.messages import without_borrowed
from upcanary.judge.answers.results import Result, results_of
from upcanary.judge.contract.drift import needed_approvals
from upcanary.judge.contract.mid_run import mid_run_findings
from upcanary.judge.contract.offers import OfferChanges
from upcanary.judge.contract.server import failed_listings, is_blameless, server_findings
from upcanary.judge.effects.stage import Sandboxed
from upcanary.judge.policy import Policy, settle
from upcanary.model.calls import Outcome, Skip, StoredCall
from upcanary.model.reports import Coverage, Finding
from upcanary.model.runs import Noise, Pair, Run, Usage
from upcanary.model.servers import NOUNS
from upcanary.support.grouping import grouped
from upcanary.support.words import count, shortened
from upcanary.wire.protocol import LIST_METHODS

_DECLINED = Skip("it asks for input, which replay declines")


class PairVerdict:
    """The findings, the coverage and the problems of one pair. They may quote secrets."""

    def __init__(self, pair: Pair, policy: Policy, sandboxed: "Sandboxed | None" = None) -> None:
        self.pair, self._policy = pair, policy
        old, new, noise = pair.old, pair.new, pair.noise
        self.recording = noise.recording or old
        self._usage = self.recording.usage or _usage_of(self.recording)
        self._assessor = Assessor(old.tools, policy.text_is_value)
        self._is_listed = bool(new.offers) and new.offers[0].refusal is None

        self._results: list[Result] = []
        self._skipped = self._usage.skipped + Counter(_skips(old, new))
        for result in results_of(self._assessor, old, new, noise):
            if result.needs_a_person:
                self._skipped[result.call.subject, _DECLINED] += 1
            else:
                self._results.append(result)
        self._data_hint = _data_hint(noise, self._skipped)
        self._sandbox = self._take_from_skipped(sandboxed) if sandboxed else SandboxCoverage()

        self._failed_probes = self._usage.failed_probes or (sandboxed.failed_probes() if sandboxed else [])
        self._schema_problems: list[str] = []
        findings = list(server_findings(policy.server, old, new, noise))
        if self._is_listed:
            findings += self._findings_of_a_listed_server()
        if sandboxed:
            findings += sandboxed.findings(policy, findings[:], {result.call.key for result in self._results})
        off = set(filter(policy.turns_off, {*old.tools, *new.tools} - {policy.server}))
        findings = [_turned_off(found) if found.subject in off else found for found in findings]
        self.findings = settle(findings, policy)

    def _take_from_skipped(self, sandboxed: "Sandboxed") -> SandboxCoverage:
        """A recorded call that the sandbox compared no longer counts as skipped."""
        compared = [call for call in sandboxed.compared_calls if call.key not in self.pair.new.answers]
        waiting, recorded = Counter(call.subject for call in compared if not call.is_probe), Counter[str]()
        for subject, skip in sorted(self._skipped, key=lambda key: (key[0], key[1].reason)):
            if skip.kind not in ("forbidden", "now-writes", "gone"):
                number = min(self._skipped[subject, skip], waiting[subject] - recorded[subject])
                recorded[subject] += number
                self._skipped[subject, skip] -= number
        self._skipped = +self._skipped
        probes = Counter(call.subject for call in compared if call.is_probe)
        return SandboxCoverage(
            +recorded, probes, sandboxed.covered, len(sandboxed.effects.covered), sandboxed.effects.not_covered
        )

    def _findings_of_a_listed_server(self) -> list[Finding]:
        old, new, policy = self.pair.old, self.pair.new, self._policy
        unlisted = old.contract.named("resources").keys() - new.contract.named("resources").keys()
        findings = list(AnswerFindings(self._assessor, policy, unlisted, self._data_hint).of(self._results))
        unreadable = {found.subject for found in findings if found.rule is rules.RESOURCE_REMOVED}
        changes = OfferChanges(policy.server, old, new, self._usage)
        findings += changes.findings(unreadable, self.recording.volatile)
        self._schema_problems = changes.problems
        lost_prompts = old.contract.named("prompts").keys() - new.contract.named("prompts").keys()
        gone = (self._assessor.tools.keys() - new.tools.keys()) | lost_prompts
        findings += skip_findings(self._skipped, changes.misfits, gone)
        findings += mid_run_findings(old, new, self.recording)
        if policy.approval:
            findings += needed_approvals(policy.server, policy.approval, new.contract)
        return findings

    @cached_property
    def coverage(self) -> Coverage:
        new = self.pair.new
        has_listing = self._is_listed and "tools" not in new.offers[0].listing_errors
        tools = set(new.tools if has_listing else self._assessor.tools)
        return coverage_of(self._usage, self._results, self._skipped.total(), self._sandbox, tools, self._assessor)

    def remarks(self) -> Iterator[str]:
        old, new = self.pair.old, self.pair.new
        yield from self.recording.remarks
        if not self._is_listed:
            return
        listings = new.contract.listings
        if unknown := [f"{NOUNS[kind]}s" for kind in listings if listings[kind] and kind not in old.contract.listings]:
            yield f"Your client never listed the {' or '.join(unknown)}, so their definitions were not compared."
        if not (self._results or self._sandbox.tools or old is new):
            yield "Judged on the contract only: no call could be replayed."
        if self._failed_probes and not any(each.covers and each.call.method == "tools/call" for each in self._results):
            yield _commonest_error(self._failed_probes)
        for kind in sorted(new.offers[0].listing_errors.keys() & old.offers[0].listing_errors.keys() - {"tools"}):
            if kind != "resourceTemplates":  # which many servers offer and lack
                yield f"Neither release could list its {NOUNS[kind]}s, so those were not compared."
        differs = any(result.assessment.matters for result in self._results)
        if differs and not self.pair.noise.recording and old.target == new.target:
            yield "The command is the recorded one, so look at its data and its dependencies too."

    def problems(self) -> Iterator[str]:
        """Why there can be no verdict, unless something fails."""
        old, new, noise, results, findings = self.pair.old, self.pair.new, self.pair.noise, self._results, self.findings
        if new.problem and not any(found.rule is rules.START_FAILS and found.failing for found in findings):
            yield new.problem
        for kind, error in (each for offer in new.offers for each in failed_listings(old.contract, offer).items()):
            if is_blameless(error, noise):
                yield f"{LIST_METHODS[kind]} failed for a cause outside the server: {shortened(error, 300)}"
        if self._is_listed and (problem := _nothing_listed(old, new)):
            yield problem
        if not results and any(found.rule is rules.HANDSHAKE_REFUSED and not found.failing for found in findings):
            yield "The server refuses your client, so no call could be replayed."
        tried = [result for result in results if not result.reference.answer.failed]
        if tried and all(result.excuse is rules.STALE_DATA and result.answer.failed for result in tried):
            yield (
                "Not one call that once worked could be compared: the baseline fails them too.\n"
                "Point both versions at data like the recorded data (--env-file), or record again."
            )
        yield from self._schema_problems


def _turned_off(found: Finding) -> Finding:
    return found.lowered("note", "; its entry turns it off").but(breaks=found.breaks or found.level == "breaking")


def _nothing_listed(old: Run, new: Run) -> str:
    """Why there is no contract to compare. A listing that only the candidate fails has a finding."""
    if old.tools:
        return ""
    others = any(items for run in (old, new) for items in run.contract.listings.values())
    for side, run in (("old release", old), ("candidate", new)):
        error = run.offers[0].listing_errors.get("tools")
        if error and not (others and "not found" in error.lower()):  # some offer tools, and only have resources
            return f"The {side} could not list its tools, so none was compared: {shortened(error, 300)}"
    if others or old.answers:
        return ""
    return "Neither release lists a tool, a prompt or a resource, so there was nothing to compare."


def _commonest_error(failures: Sequence[Outcome]) -> str:
    kinds = grouped(failures, lambda each: error_kind(each.answer.said, each.call.params))
    alike = max(kinds.values(), key=len)
    said = " ".join(without_borrowed(alike[0].answer.said, alike[0].call).split())
    share = f"{len(alike):,} of {count(len(failures), 'tool')}"
    return f"No probe of a tool worked on the old release. The commonest error, of {share}: {shortened(said, 300)}"


def _skips(old: Run, new: Run) -> Iterator[tuple[str, Skip]]:
    """What a baseline that is newer than the recording keeps from being sent is not the candidate's doing."""
    for key, (call, skip) in new.skipped.items():
        is_known = skip.kind in ("now-writes", "forbidden") and old.skipped.get(key, (call, None))[1] == skip
        yield call.subject, replace(skip, kind="left-over") if is_known else skip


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
