"""`replay`: the verdict on a candidate."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.experiment.baselines import BaselineFinder
from upcanary.experiment.connection import Connections
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.reference import is_candidate
from upcanary.experiment.servers import (
    Selection,
    Server,
    for_each,
    select,
    store_of,
    summary_of_all,
    unapproved,
    version_of,
)
from upcanary.experiment.trial import Progress, Trial
from upcanary.judge import rules
from upcanary.judge.contract.approval import ApprovalCheck
from upcanary.judge.verdict import FAILING, FAILING_WHEN_STRICT, settle
from upcanary.model.calls import Corpus
from upcanary.model.reports import Finding, Report, Summary
from upcanary.model.servers import APPROVED_KINDS, Approval, Contract, Target
from upcanary.redaction.redactor import Redactor
from upcanary.report import render
from upcanary.schemas.hashes import split
from upcanary.store import layout
from upcanary.store.lock import read_lock
from upcanary.store.portable import Anchors
from upcanary.store.recordings import NoCorpus, open_recordings
from upcanary.store.settings import Settings, read_settings
from upcanary.support import files
from upcanary.support.errors import Problem

_OWN_OPTIONS = ("--strict", "--baseline", "--baseline-ref", "--only-used", "--all-calls", "--max-ms", "--suite-only")


@dataclass(frozen=True)
class Verification:
    report: Report
    trial: Trial | None = None


def _lock_findings(name: str, approval: Approval, live: Contract) -> Iterator[Finding]:
    approval_check = ApprovalCheck(approval)
    for kind in APPROVED_KINDS:
        for subject, item in live.named(kind).items():
            if reason := approval_check.definition_drift(kind, item):
                yield rules.DIFFERS_FROM_LOCK.finding(
                    subject, f"needs a new approval: {reason}", state=split(kind, item)
                )
    if live.instructions is not None and approval_check.instructions_drift(live.instructions):
        yield rules.DIFFERS_FROM_LOCK.finding(
            name, "needs a new approval: its instructions changed", state=live.instructions
        )


def _misplaced_options(target: Target) -> Iterator[str]:
    for option in (word for word in target.command if word in _OWN_OPTIONS and not target.config):
        yield f"{option} stands after --, so it went to the server. Put upcanary's own options before --."


def judge_corpus(trial: Trial, approval: Approval | None = None) -> Report:
    trial.run()
    options, settings, corpus, redactor = trial.options, trial.settings, trial.corpus, trial.candidate.redactor
    findings = settle(
        [*trial.findings, *(_lock_findings(trial.name, approval, trial.live) if approval else ())],
        trial.name,
        failing=FAILING_WHEN_STRICT if options.strict else FAILING,
        levels=settings.levels,
        accepted=settings.accepted,
        only_used=options.only_used,
    )
    refused = any(found.rule == rules.HANDSHAKE_REFUSED for found in findings) and not trial.results
    is_incomplete = trial.problem or trial.coverage.inconclusive or refused
    return Report(
        "replay",
        trial.name,
        1 if any(found.failing for found in findings) else 3 if is_incomplete else 0,
        target=redactor.shown_target(),
        reference=version_of(corpus.contract.server, corpus.target),
        candidate=version_of(trial.live.server, redactor.shown_target()),
        release=f"{corpus.source}, recorded from {corpus.target}",
        findings=findings,
        coverage=trial.coverage,
        remarks=(*corpus.remarks, *trial.remarks, *_misplaced_options(trial.candidate.target)),
        problem=redactor.shown(trial.problem),
    )


def new_trial(
    name: str, store: Path, corpus: Corpus, candidate: Connections, options: ReplayOptions, settings: Settings
) -> Trial:
    return Trial(name, corpus, candidate, options, settings, Anchors(store).contracted)


def _verify(
    server: Server,
    store: Path,
    options: ReplayOptions,
    approval: Approval | None,
    find_baseline: BaselineFinder,
    progress: Progress | None,
) -> Verification:
    settings = read_settings(store, server.name)
    with open_recordings(store, server.name, suite_only=options.suite_only) as recordings:
        target = server.target()
        baseline = find_baseline(server, target)
        with Connections(target, options.timeout, Redactor(target, settings.patterns)) as candidate:
            corpus = recordings.reference(
                options.release, lambda release: is_candidate(release, candidate, recordings.releases)
            )
            trial = new_trial(server.name, store, corpus, candidate, options, settings)
            trial.progress = progress
            if isinstance(baseline, str):
                trial.remarks.append(f"No baseline was used. {baseline}")
            else:
                trial.baseline = baseline
            return Verification(judge_corpus(trial, approval), trial)


def verify_server(
    server: Server,
    store: Path,
    options: ReplayOptions,
    lock: Mapping[str, Approval] | None,
    find_baseline: BaselineFinder,
    progress: Progress | None = None,
) -> Verification:
    started = time.monotonic()
    if refusal := unapproved(server, lock):
        return Verification(Report("replay", server.name, 1, config=server.config, findings=(refusal,)))
    store = store_of(server.entry, store)
    try:
        verified = _verify(server, store, options, (lock or {}).get(server.name), find_baseline, progress)
    except NoCorpus as nothing:
        return Verification(Report("replay", server.name, 2, config=server.config, problem=str(nothing)))
    except Problem as problem:
        # Among many servers, one that has a corpus and cannot be checked must not pass as one without.
        exit_code = 3 if options.covers_every_server else problem.exit_code
        return Verification(Report("replay", server.name, exit_code, config=server.config, problem=str(problem)))
    report = replace(verified.report, config=server.config, seconds=time.monotonic() - started)
    with suppress(OSError):  # a read-only checkout still gets its verdict
        layout.make_private(layout.traces_folder(store, server.name))
        text = render(Summary((report,)), "json").encode()
        files.replace(layout.last_report_file(store, server.name), text, 0o600, durable=False)
    return replace(verified, report=report)


def replay(
    selection: Selection, options: ReplayOptions, find_baseline: BaselineFinder, progress: Progress | None
) -> Summary:
    servers, broken = select(selection)
    lock = read_lock(selection.store, selection.name and servers[0].name)
    if selection.name:
        return Summary((verify_server(servers[0], selection.store, options, lock, find_baseline, progress).report,))
    options = replace(options, covers_every_server=True)
    reports = for_each(
        servers, lambda server: verify_server(server, selection.store, options, lock, find_baseline).report
    )
    return summary_of_all("replay", reports, broken)
