"""Checks one named server: finds its corpus and its settings, runs the experiment, and keeps the report."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from upcanary.check.base_revision import against_the_base, changed_settings
from upcanary.check.baselines import BaselineFinder, NoBaseline
from upcanary.check.evidence import evidence_of
from upcanary.check.modes import modes_on_offer, why_skipped
from upcanary.check.options import ReplayOptions
from upcanary.check.reference import choose_corpus, is_only_release
from upcanary.check.rehearsal import Rehearsal
from upcanary.check.stages import Stages, first_look
from upcanary.check.upgrade import Checked
from upcanary.install.naming import origin_of, spec_in
from upcanary.judge.policy import FAILING, FAILING_WHEN_STRICT, Policy
from upcanary.launch.isolation import views_work
from upcanary.launch.launcher import Launch
from upcanary.lock.approved_entries import unapproved
from upcanary.model.reports import Report, Summary
from upcanary.model.runs import Corpus, Run
from upcanary.model.servers import Approval, Opening, Origin, Target
from upcanary.observe.procedure import Procedure
from upcanary.observe.server import observe
from upcanary.redaction.redactor import Redactor
from upcanary.report import render
from upcanary.report.verdict_log import logged
from upcanary.servers.selection import Server
from upcanary.store import layout
from upcanary.store.evidence import write_last_check
from upcanary.store.portable import Anchors
from upcanary.store.recordings import NoCorpus, Recordings, open_recordings
from upcanary.store.settings import read_settings
from upcanary.store.suites import Suite
from upcanary.support.errors import Incomplete, Problem, UnsetVariable, UsageError
from upcanary.wire.connection import OWN_OPENING

_Result = TypeVar("_Result")
# `verify_server` or `rehearse_server`.
Job = Callable[[Server, ReplayOptions, Mapping[str, Approval] | None, BaselineFinder], _Result]


def stages_for(
    name: str,
    store: Path,
    corpus: Corpus,
    target: Target,
    launch: Launch,
    options: ReplayOptions,
    approval: Approval | None = None,
) -> Stages:
    settings = read_settings(store, name)
    policy = Policy(
        name,
        FAILING_WHEN_STRICT if options.strict else FAILING,
        settings.levels,
        settings.accepted,
        options.only_used,
        options.max_ms,
        settings.text_is_value,
        approval,
        Anchors(store).contracted,
    )
    return Stages(corpus, target, store, launch, options, settings, policy)


def _was_checked_last(last_report: Path, target: str, origin: Origin) -> bool:
    """An install keeps its command when it is upgraded, so its version counts too."""
    try:
        report = json.loads(last_report.read_bytes())
        return report["target"] == target and origin.version in ("", report["candidate"])
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _ask_before_risking_data(
    server: Server, store: Path, target: str, origin: Origin, recordings: Recordings, options: ReplayOptions
) -> None:
    """Without a view, a new release could migrate the data of an entry in daily use."""
    if not (options.confirm and server.entry and server.entry.declared.command) or options.sandbox == "alone":
        return
    spec = spec_in(target)
    has_run = any(release.is_started_as(target, {}, origin) for release in recordings.releases)
    has_run = has_run or _was_checked_last(layout.last_report_file(store, server.name), target, origin)
    if (not has_run or (spec and spec.floating)) and (why := views_work()):
        question = f"{why} So {target} may change its data, other than the files that its entry names. Start it?"
        if not options.confirm(question):
            raise UsageError("The new release was not started.")


@contextmanager
def recordings_for(store: Path, name: str, options: ReplayOptions, suite: Suite | None = None) -> Iterator[Recordings]:
    """Where they are optional there may be none. If there is then no baseline either, both are said to be missing."""
    with ExitStack() as stack:
        recordings, absence = Recordings([], None), ""
        try:
            if options.recordings != "unused":
                recordings = stack.enter_context(
                    open_recordings(store, name, suite_only=options.suite_only, suite=suite)
                )
        except NoCorpus as missing:
            if options.recordings == "needed" or options.release:
                raise
            absence = str(missing)
        try:
            yield recordings
        except NoBaseline as reason:
            raise NoCorpus("\n".join(filter(None, (absence, str(reason))))) from None


def _prepared(
    server: Server, target: Target, recordings: Recordings, options: ReplayOptions, approval: Approval | None
) -> Stages:
    store, shown, origin = server.recordings_store, Redactor(target, server.patterns).shown_target(), origin_of(target)
    _ask_before_risking_data(server, store, shown, origin, recordings, options)

    def look(opening: Opening) -> Run:
        procedure = Procedure(openings=[opening], timeout=options.timeout, patterns=server.patterns, stop=options.stop)
        with first_look(server.launch, store, read_settings(store, server.name), options, target)(target) as launcher:
            return replace(observe(launcher, [], procedure), origin=origin)

    if recordings.releases or recordings.suite:
        corpus = choose_corpus(recordings, options.release, shown, origin, look)
    else:
        corpus, options = Corpus.blank(OWN_OPENING), replace(options, probes=True)
    return stages_for(server.name, store, corpus, target, server.launch, options, approval)


def _verify(
    server: Server, options: ReplayOptions, approval: Approval | None, suite: Suite | None, find: BaselineFinder
) -> Checked:
    watched = options.watch(server.name) if options.watch else nullcontext(options.progress)
    with watched as progress, recordings_for(server.recordings_store, server.name, options, suite) as recordings:
        options = replace(options, progress=progress)
        checked = _prepared(server, server.target(), recordings, options, approval).run(find)
        is_chosen = options.release or checked.is_upgrade or not recordings.releases
        if checked.candidate and not is_chosen and is_only_release(recordings, checked.candidate):
            remark = "Only the candidate was ever recorded, so it was compared with itself."
            return replace(checked, report=replace(checked.report, remarks=(remark, *checked.report.remarks)))
        return checked


def rehearse_server(
    server: Server, options: ReplayOptions, lock: Mapping[str, Approval] | None, find_baseline: BaselineFinder
) -> Rehearsal:
    if why := why_skipped(options):
        return Rehearsal(server.name, remarks=(why,))
    try:
        if refusal := unapproved(server, lock):
            raise UsageError(refusal.message)
        with recordings_for(server.recordings_store, server.name, options) as recordings:
            return _prepared(server, server.target(), recordings, options, None).rehearse(find_baseline)
    except Problem as problem:
        return Rehearsal(server.name, problem=str(problem), exit_code=problem.exit_code)


def verify_server(
    server: Server, options: ReplayOptions, lock: Mapping[str, Approval] | None, find_baseline: BaselineFinder
) -> Checked:
    store = server.recordings_store
    started, blank = time.monotonic(), Report("replay", server.name, config=server.config)
    if options.mode != "skip" and (refusal := unapproved(server, lock)):
        return Checked(logged(store, replace(blank, findings=(refusal,))))
    blank = replace(blank, remarks=changed_settings(server, options.base_ref))
    if why := why_skipped(options):
        return Checked(replace(blank, skipped=True, remarks=(why, *blank.remarks)))
    try:
        if options.min_coverage is None:
            options = replace(options, min_coverage=read_settings(store, server.name).min_coverage)
        approval = (lock or {}).get(server.name)
        if approval and approval.package:
            from upcanary.lock.approved_bytes import check_bytes

            if refusal := check_bytes(server.name, server.target(), approval.package)[0]:
                return Checked(logged(store, replace(blank, findings=(refusal,))))
        check = partial(_verify, server, options, approval)
        checked = against_the_base(server, options, find_baseline, check)
    except Problem as problem:
        if isinstance(problem, UnsetVariable) and options.mode == "live":
            problem = UsageError(f"{problem}\n{modes_on_offer(server.name)}")
        # Among many servers, one that has a corpus and cannot be checked must not pass as one without.
        is_unchecked = options.covers_every_server and not isinstance(problem, NoCorpus)
        ended = blank.ended_by(Incomplete(problem) if is_unchecked else problem)
        return Checked(logged(store, ended) if options.is_last_check else ended)
    remarks = (*checked.report.remarks, *blank.remarks)
    report = replace(checked.report, config=server.config, remarks=remarks, seconds=time.monotonic() - started)
    if not options.is_last_check:
        return replace(checked, report=report)
    rendered = render(Summary((report,)), "json").encode()
    with suppress(OSError):  # a read-only checkout still gets its verdict
        settings = replace(read_settings(store, server.name), patterns=server.patterns)
        evidence = evidence_of(checked, server.target(), settings)
        write_last_check(store, server.name, rendered, evidence)
    return replace(checked, report=logged(store, report, kept=rendered))
