"""`outdated`: for each configured server, the version in use, the latest, and the verdict on that upgrade."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace

from upcanary.check.definition import Check, OldEntry, in_its_mode, make_check, mode_of, target_in_mode
from upcanary.check.kept_verdicts import leave_for_accept, verdict_file
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import run_check
from upcanary.commands.selecting import selection_of
from upcanary.install.naming import origin_of
from upcanary.install.specs import find_spec, normal_name, spec_of
from upcanary.install.standing import own_day, versions_of
from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.lock.approved_entries import is_refused
from upcanary.model.releases import Source
from upcanary.model.reports import Remark, Report, Standing, Summary
from upcanary.redaction.redactor import Redactor
from upcanary.redaction.timed_patterns import SlowPattern
from upcanary.report.redacting import redacted
from upcanary.servers.selection import Server, select, summary_of_all
from upcanary.store.verdict_cache import keep_verdict, read_verdict
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError
from upcanary.support.threads import for_each

_Row = tuple[Standing, Report | None]


def _unchecked(server: Server, problem: str) -> Report:
    report = Report("outdated", server.name, config=server.config, problem=problem)
    try:
        return redacted(report, Redactor(server.target(), server.patterns))
    except SlowPattern as slow:
        return replace(report, problem=str(slow))
    except Problem:  # no placeholder was expanded, so none can show
        return report


def _look_up(server: Server, options: Options) -> _Row:
    """Its row, and a report if the registry cannot be asked, or must not be."""
    assert server.entry
    row, written = Standing(server.name, "unknown"), find_spec(server.entry.declared.command)
    if server.entry.declared.url:
        return replace(row, state="remote"), None
    row = replace(row, in_use=written.version if written else "")
    try:
        target = replace(server, makes_up_variables=True).target()  # versions need no secret
        if not (spec := find_spec(target.command)):
            return replace(row, state="local", in_use=origin_of(target).version), None
        if spec.ecosystem == "docker" or spec.is_git:
            return replace(row, state="git" if spec.is_git else "image"), None
        row = replace(row, package=f"{spec.ecosystem}:{normal_name(spec.ecosystem, spec.package)}")
        if mode_of(server, options) == "skip":
            return replace(row, state="skipped"), None
        if is_refused(server):
            approve = f"Review it, then approve it: upcanary pin --name {shlex.quote(server.name)}"
            return replace(row, state="unapproved"), _unchecked(server, f"The lock lacks this entry. {approve}")
        row = replace(row, floats_as=(spec.version or "latest") if spec.floating else "")
        in_use, latest, is_behind, published = versions_of(target, spec)
    except (Problem, OSError) as problem:
        return row, _unchecked(server, str(problem))
    row = replace(row, in_use=in_use, latest=latest, published=published)
    return replace(row, state="behind" if is_behind else "current" if in_use == latest else "ahead"), None


def _check(server: Server, row: Standing, options: Options, onlooker: Onlooker) -> Check:
    server = in_its_mode(server, options)
    pinned = target_in_mode(server)
    spec = spec_of(pinned.command)
    # A config is as old as its checkout, and an old release often no longer works with today's dependencies.
    old = OldEntry(own_day(pinned, spec, row.in_use) or os.stat(server.config).st_mtime)
    new = Source(replace(pinned, command=spec.with_version(row.latest)), afresh=True)
    return make_check(server, options, onlooker, old=old, new=new, command="outdated", is_untried=True, explores=True)


def _verdict(check: Check, row: Standing, console: Console) -> Report:
    server, obstacle = check.server, why_no_sandbox(check.candidate.target)
    if obstacle and not check.goes_live:
        remedy = "" if check.mode == "offline" else "\nTo start it live, with its real secrets, add --run."
        raise UsageError(f"Nothing was started. {obstacle}{remedy}")
    path = verdict_file(check, row.in_use, row.floats_as, bool(obstacle))
    if report := read_verdict(path):
        leave_for_accept(server.recordings_store, report)
        return replace(report, remarks=(*report.remarks, Remark("This verdict was kept from an earlier run.")))
    console.say(f"Checking {server.name} {row.in_use} → {row.latest}")
    report = run_check(check)
    has_every_stage = obstacle or check.mode == "contract" or report.coverage.tools_with_effects is not None
    if has_every_stage and not (report.problem or report.coverage.inconclusive):
        keep_verdict(path, report)
    return report


def outdated(names: Sequence[str], options: Options, onlooker: Onlooker, console: Console) -> Summary:
    """Only the sandbox runs, unless `options` say otherwise."""
    if options.offline and options.min_coverage is None:  # the setting is meant for a check with answers
        options = replace(options, min_coverage=0)
    servers, broken = select(selection_of(options, names))
    rows, reports = [], []
    looked_up = for_each(servers, lambda server: _look_up(server, options), onlooker.stop)
    # One at a time, since each check runs three sandboxes whose calls have a time limit.
    for server, (row, report) in zip(servers, looked_up, strict=True):
        if row.state == "behind":
            row = replace(row, is_sandbox_only=options.offline or mode_of(server, options) == "offline")
            try:
                report = _verdict(_check(server, row, options, onlooker), row, console)
            except (Problem, OSError) as problem:
                report = _unchecked(server, str(problem))
            report = replace(report, reference=row.in_use, candidate=row.latest, is_unverifiable=False)
        rows.append(row)
        reports += [report] if report else []
    return replace(summary_of_all("outdated", reports, broken), standings=tuple(sorted(rows, key=lambda row: row.name)))
