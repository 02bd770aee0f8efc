"""Checks one named server: finds its corpus and its settings, runs the experiment, and keeps the report."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from upcanary.experiment.baselines import BaselineFinder
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.reference import choose_corpus, is_only_release
from upcanary.experiment.servers import Server, store_of, unapproved
from upcanary.experiment.upgrade import Checked, Experiment
from upcanary.judge.policy import FAILING, FAILING_WHEN_STRICT, Policy
from upcanary.launch.launcher import PlainLauncher
from upcanary.model.observations import Corpus, Observation
from upcanary.model.reports import Report, Summary
from upcanary.model.servers import Approval, Opening, Target
from upcanary.observe.procedure import Procedure
from upcanary.observe.server import observe
from upcanary.redaction.redactor import Redactor
from upcanary.report import render
from upcanary.store import layout
from upcanary.store.portable import Anchors
from upcanary.store.recordings import NoCorpus, open_recordings
from upcanary.store.settings import read_settings
from upcanary.support import files
from upcanary.support.errors import Incomplete, Problem


def experiment_for(
    name: str, store: Path, corpus: Corpus, target: Target, options: ReplayOptions, approval: Approval | None = None
) -> Experiment:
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
    return Experiment(corpus, target, options, settings, policy)


def _verify(
    server: Server, store: Path, options: ReplayOptions, approval: Approval | None, find_baseline: BaselineFinder
) -> Checked:
    with open_recordings(store, server.name, suite_only=options.suite_only) as recordings:
        target = server.target()
        baseline = find_baseline(server, target)

        def look(opening: Opening) -> Observation:
            procedure = Procedure(
                openings=[opening], timeout=options.timeout, patterns=server.patterns, stop=options.stop
            )
            return observe(PlainLauncher(target), [], procedure)

        corpus = choose_corpus(recordings, options.release, Redactor(target, server.patterns).shown_target(), look)
        checked = experiment_for(server.name, store, corpus, target, options, approval).run(baseline)
        if checked.candidate and not options.release and is_only_release(recordings, checked.candidate):
            remark = "Only the candidate was ever recorded, so it was compared with itself."
            return replace(checked, report=replace(checked.report, remarks=(remark, *checked.report.remarks)))
        return checked


def verify_server(
    server: Server,
    store: Path,
    options: ReplayOptions,
    lock: Mapping[str, Approval] | None,
    find_baseline: BaselineFinder,
) -> Checked:
    started, blank = time.monotonic(), Report("replay", server.name, config=server.config)
    if refusal := unapproved(server, lock):
        return Checked(replace(blank, findings=(refusal,)))
    store = store_of(server.entry, store)
    try:
        checked = _verify(server, store, options, (lock or {}).get(server.name), find_baseline)
    except Problem as problem:
        # Among many servers, one that has a corpus and cannot be checked must not pass as one without.
        is_unchecked = options.covers_every_server and not isinstance(problem, NoCorpus)
        return Checked(blank.ended_by(Incomplete(problem) if is_unchecked else problem))
    report = replace(checked.report, config=server.config, seconds=time.monotonic() - started)
    with suppress(OSError):  # a read-only checkout still gets its verdict
        layout.make_private(layout.traces_folder(store, server.name))
        text = render(Summary((report,)), "json").encode()
        files.replace(layout.last_report_file(store, server.name), text, 0o600, durable=False)
    return replace(checked, report=report)
