"""Picks, from all that a check saw, the little that `show` needs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from upcanary.check.evidence.answers import answer_exhibits
from upcanary.check.evidence.definitions import definition_exhibits
from upcanary.check.evidence.writing import Writer
from upcanary.install.installed import installed_package
from upcanary.judge.upgrade import CheckRuns
from upcanary.model.evidence import Evidence, Exhibit, Start
from upcanary.model.reports import Finding, Report
from upcanary.model.servers import Target
from upcanary.redaction.personal import without_personal_data
from upcanary.redaction.redactor import Redactor
from upcanary.store.settings import Settings
from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.grouping import grouped

_MOST_SUBJECTS = 500
_MOST_OF_A_KIND = 5  # for one subject
_NOT_THE_SERVERS = ("npm_config_", "uv_", "pip_", "pipx_", "claude_project_dir")  # of launchers and clients


def _bounded(exhibits: Iterator[Exhibit], findings: Sequence[Finding]) -> Iterator[Exhibit]:
    try:
        yield from islice(exhibits, _MOST_OF_A_KIND if any(found.level != "note" for found in findings) else 2)
    except (LimitExceeded, RecursionError):  # texts within texts can nest without end
        return


def _worst_first(calls: list[Exhibit], definitions: list[Exhibit], findings: Sequence[Finding]) -> list[Exhibit]:
    """The definitions stand for the findings that no call shows."""
    order = list(dict.fromkeys(found.rule.id for found in findings))
    shown = {rule for each in calls for rule in each.rules}
    others = list(dict.fromkeys(found.rule.id for found in findings if found.rule.id not in shown))
    exhibits = [*calls, *(replace(each, rules=others) for each in definitions)]
    return sorted(
        exhibits, key=lambda each: min((order.index(r) for r in each.rules if r in order), default=len(order))
    )


def evidence_of(report: Report, runs: CheckRuns, candidate: Target, settings: Settings) -> Evidence:
    """The subjects of the worst findings get the room first."""
    targets = [candidate, runs.old.target] if runs.old else [candidate]
    writer = Writer([Redactor(each, settings.patterns) for each in targets], report.reference, report.candidate)
    pairs = [runs.pair, runs.newer_revision, runs.sandboxed and runs.sandboxed.answers.pair]
    calls = answer_exhibits([pair for pair in pairs if pair], settings, writer, runs.newer_revision)
    definitions = definition_exhibits(report.name, runs.pair, writer)
    effects = {}
    if runs.sandboxed:
        from upcanary.check.evidence.effects import effect_exhibits

        effects = effect_exhibits(report.name, runs.sandboxed.runs, writer)
    findings = grouped(report.findings, lambda found: found.subject)
    places = {subject: place for place, subject in enumerate(findings)}
    names = {name: without_personal_data(name) for name in sorted({*calls, *effects, *definitions})}
    start = _start_of(candidate, settings)
    exhibits, room = dict[str, list[Exhibit]](), limits.EVIDENCE_BYTES
    for name in sorted(names, key=lambda name: places.get(names[name], len(places)))[:_MOST_SUBJECTS]:
        own = sorted(findings.get(names[name], []), key=lambda found: not found.failing)
        writer.is_failing = any(found.failing for found in own)
        found = [list(_bounded(each[name](own), own)) if name in each else [] for each in (calls, effects, definitions)]
        kept = _worst_first([*chain(*found[:2])], found[2], own)
        if (room := room - len(repr(kept))) < 0:
            return Evidence(exhibits, start, is_partial=True)
        exhibits[writer.text(name)] = kept
    return Evidence(exhibits, start, len(names) > _MOST_SUBJECTS)


def _start_of(target: Target, settings: Settings) -> Start:
    variables = sorted(name for name in target.env if not name.lower().startswith(_NOT_THE_SERVERS))
    start = Start(target.cwd or os.getcwd(), variables, sorted(target.headers), target.transport)
    if not ((package := installed_package(target)) and package.is_published and package.program):
        return start
    is_npm, name, version = package.ecosystem == "npm", package.name, package.version
    launcher = ("npx", "-y", "-p", f"{name}@{version}") if is_npm else ("uvx", "--from", f"{name}=={version}")
    command = (*launcher, *package.program, *package.arguments)
    return replace(start, published=Redactor(replace(target, command=command), settings.patterns).shown_target())
