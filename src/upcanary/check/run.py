"""Runs a check, from its definition to its report."""

import json
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from upcanary.check.base_revision import Suites, changed_settings, suites_to_replay
from upcanary.check.baselines import ways_to_the_old, with_first_baseline
from upcanary.check.definition import Check, OldEntry
from upcanary.check.evidence import evidence_of
from upcanary.check.left_behind import data_left_behind
from upcanary.check.named_tools import with_mentions
from upcanary.check.plan import plan_calls
from upcanary.check.reference import choose_corpus, is_only_release, recordings_for
from upcanary.check.stages import Stages
from upcanary.check.worked_notes import note_what_worked
from upcanary.install.installer import install
from upcanary.install.naming import origin_of, spec_in
from upcanary.install.package_metadata import is_own_code, project_version, release_notes_of
from upcanary.judge.upgrade import CheckRuns, judge
from upcanary.lock.approved_entries import unapproved
from upcanary.model.releases import Release, Source
from upcanary.model.reports import Command, Finding, Remark, Report, Summary
from upcanary.model.servers import Origin
from upcanary.redaction.redactor import Redactor
from upcanary.redaction.timed_patterns import SlowPattern
from upcanary.report import render
from upcanary.report.redacting import redacted
from upcanary.report.verdict_log import logged
from upcanary.servers.selection import Server
from upcanary.store import layout
from upcanary.store.evidence import write_last_check
from upcanary.store.recordings import NoCorpus, Recordings
from upcanary.store.suites import Suite
from upcanary.support.errors import Incomplete, Problem

_WITH_ITSELF = Remark("Only the candidate was ever recorded, so it was compared with itself.")


def run_check(check: Check) -> Report:
    """A check that cannot be made gives a report that says why."""
    started, server = time.monotonic(), check.server
    blank = Report(check.command, server.name, config=server.config)
    if check.mode != "skip" and (refusal := _refusal(check)):
        return logged(server.recordings_store, replace(blank, findings=(refusal,)))
    remarks = changed_settings(server, check.base_ref)
    if check.why_skipped:
        return replace(blank, skipped=True, remarks=tuple(map(Remark, (check.why_skipped, *remarks))))
    try:
        suites = suites_to_replay(server, check.base_ref) if check.base_ref and not check.options.release else Suites()
        with check.onlooker.watching(server.name), ExitStack() as stack:
            runs = _run_corpus(check, suites.base, stack)
            runs = replace(runs, findings=(*runs.findings, *data_left_behind(check, runs, stack)))
            runs = with_mentions(check, runs)
            own_suite = _run_corpus(check, None, stack, runs) if suites.has_own_too else None
            report = judge(runs, check.policy, own_suite)
    except Problem as problem:
        return _ended(check, replace(blank, remarks=tuple(map(Remark, remarks))), problem)
    report = replace(
        report,
        command=check.command,
        config=server.config,
        remarks=(*report.remarks, *map(Remark, (*suites.remarks, *remarks))),
        only_started=check.only_starts,
        is_in_use=check.is_in_use and isinstance(check.old, OldEntry),
    )
    if check.keeps_evidence:
        if report.exit_code == 1:
            from upcanary.check.dependency_search import with_its_dependency

            report = with_its_dependency(check, runs, report, run_check)
        note_what_worked(check, runs, report)
    report = replace(report, seconds=time.monotonic() - started)
    return _kept(check, report, runs)


def _run_corpus(check: Check, suite: Suite | None, stack: ExitStack, of_the_base: CheckRuns | None = None) -> CheckRuns:
    """With the store's recordings, and with `suite` in place of the store's own."""
    with recordings_for(check, suite) as recordings:
        new = candidate_release(check, recordings, stack)
        corpus = choose_corpus(check, recordings, new)
        ways: Iterable[Source | Problem] = ways_to_the_old(check, corpus, stack)
        if of_the_base and of_the_base.pair.old.version != of_the_base.pair.new.version == corpus.version:
            ways = [new.source]  # calls that were recorded on the new release may mean nothing to the old one
        runs = with_first_baseline(check, ways, stack, Stages(check, new, plan_calls(check, corpus)).run)

    is_chosen = check.options.release or runs.is_upgrade or check.only_starts or not recordings.releases
    with_itself = [] if is_chosen or not is_only_release(recordings, runs.pair.new) else [_WITH_ITSELF]
    own_version = recordings.suite.version if recordings.suite and not suite else None
    if is_own_code(new.source):
        runs = replace(runs, own_versions=(project_version(runs.old) if runs.old else "", project_version(new.source)))
    runs = replace(runs, release_notes=release_notes_of(new))
    return replace(runs, suite_version=own_version, remarks=(*with_itself, *map(Remark, new.remarks), *runs.remarks))


def _refusal(check: Check) -> Finding | None:
    """Why the lock forbids a start: the entry is not approved, or its version has other bytes now."""
    approval = (check.lock or {}).get(check.server.name)
    if (refusal := unapproved(check.server, check.lock)) or check.why_skipped or not (approval and approval.package):
        return refusal
    from upcanary.lock.approved_bytes import check_bytes

    try:
        return check_bytes(check.server.name, check.candidate.target, approval.package)[0]
    except Problem:  # its placeholders do not expand, which the check reports
        return None


def candidate_release(check: Check, recordings: Recordings, stack: ExitStack) -> Release:
    try:
        return replace(install(check.candidate, stack), is_new_here=_is_new_here(check, recordings))
    except Problem as problem:
        raise Incomplete(f"The candidate could not be installed. {problem}") from None


def _is_new_here(check: Check, recordings: Recordings) -> bool:
    """Whether a configured entry has never started the candidate. That matters only if someone can be asked."""
    server = check.server
    if not (check.onlooker.can_ask and server.entry and server.entry.declared.command):
        return False
    target, origin = Redactor(check.candidate.target, server.patterns).shown_target(), origin_of(check.candidate.target)
    if (spec := spec_in(target)) and spec.floating:
        return True
    if any(release.is_started_as(target, {}, origin) for release in recordings.releases):
        return False
    return not _was_checked_last(layout.last_report_file(server.recordings_store, server.name), target, origin)


def _was_checked_last(last_report: Path, target: str, origin: Origin) -> bool:
    """An install keeps its command when it is upgraded, so its version counts too."""
    try:
        report = json.loads(last_report.read_bytes())
        return (report["command"], report["target"]) == ("replay", target) and origin.version in (
            "",
            report["candidate"],
        )
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _ended(check: Check, blank: Report, problem: Problem) -> Report:
    # Among many servers, one that has a corpus and cannot be checked must not pass as one without.
    is_unchecked = check.is_one_of_many and not isinstance(problem, NoCorpus)
    report = blank.ended_by(Incomplete(problem) if is_unchecked else problem)
    try:
        report = replace(report, problem=check.shown(report.problem, check.candidate))
    except SlowPattern as slow:
        report = replace(report, problem=str(slow))
    except Problem:
        pass  # no placeholder was expanded, so none can show
    return logged(check.server.recordings_store, report) if check.keeps_evidence else report


def _kept(check: Check, report: Report, runs: CheckRuns) -> Report:
    """Takes the secrets out, and leaves the report with its evidence for `show` and `accept`."""
    store, targets = check.server.recordings_store, [check.candidate.target]
    if runs.old and (runs.old.is_asked_for or runs.old.target.env != targets[0].env):
        targets.append(runs.old.target)
    for target in targets:
        report = redacted(report, Redactor(target, check.server.patterns))
    if not check.keeps_evidence:
        return report
    rendered = render(Summary((report,)), "json").encode()
    with suppress(OSError):  # a read-only checkout still gets its verdict
        settings = replace(check.settings, patterns=check.server.patterns)
        write_last_check(store, report.name, rendered, evidence_of(report, runs, check.candidate.target, settings))
    return logged(store, report, kept=rendered)


def unchecked(command: Command, server: Server, problem: str) -> Report:
    """The report on a server for which no check could be defined."""
    report = Report(command, server.name, config=server.config, problem=problem)
    try:
        return redacted(report, Redactor(server.target(), server.patterns))
    except SlowPattern as slow:
        return replace(report, problem=str(slow))
    except Problem:  # no placeholder was expanded, so none can show
        return report
