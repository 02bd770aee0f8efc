"""`outdated`: for each configured server, the version in use, the latest, and the verdict on that upgrade."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from upcanary.check.kept_verdicts import verdict_file
from upcanary.check.modes import in_its_mode
from upcanary.check.options import ReplayOptions
from upcanary.commands.bump import try_version
from upcanary.install.fetching import fetched
from upcanary.install.naming import origin_of
from upcanary.install.specs import find_spec, normal_name, spec_of
from upcanary.install.standing import own_day, versions_of
from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.lock.approved_entries import unapproved
from upcanary.model.reports import Report, Standing, Summary
from upcanary.model.servers import Approval
from upcanary.redaction.redactor import Redactor
from upcanary.report.redacting import redacted
from upcanary.servers.selection import Selection, Server, read_locks, select, summary_of_all
from upcanary.store.settings import read_settings
from upcanary.store.verdict_cache import keep_verdict, read_verdict
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError
from upcanary.support.threads import for_each

_Lock = Mapping[str, Approval] | None
_Row = tuple[Standing, Report | None]


def _unchecked(server: Server, problem: str) -> Report:
    report = Report("outdated", server.name, config=server.config, problem=problem)
    try:
        return redacted(report, Redactor(server.target(), server.patterns))
    except Problem:  # no placeholder was expanded, so none can show
        return report


def _look_up(selection: Selection, server: Server, lock: _Lock) -> _Row:
    """Its row, and a report if the registry cannot be asked, or must not be."""
    assert server.entry
    row, written = Standing(server.name, "unknown"), find_spec(server.entry.declared.command)
    if server.entry.declared.url:
        return replace(row, state="remote"), None
    row = replace(row, in_use=written.version if written else "")
    try:
        target = replace(selection, is_offline=True).target_of(server.entry)  # versions need no secret
        if not (spec := find_spec(target.command)):
            return replace(row, state="local", in_use=origin_of(target).version), None
        if spec.ecosystem == "docker" or spec.is_git:
            return replace(row, state="git" if spec.is_git else "image"), None
        row = replace(row, package=f"{spec.ecosystem}:{normal_name(spec.ecosystem, spec.package)}")
        if read_settings(server.recordings_store, server.name).mode == "skip":
            return replace(row, state="skipped"), None
        # npm and uv are asked with the entry's variables, and those can make them run any code.
        if unapproved(server, lock):
            approve = f"Review it, then approve it: upcanary pin --name {shlex.quote(server.name)}"
            return replace(row, state="unapproved"), _unchecked(server, f"The lock lacks this entry. {approve}")
        row = replace(row, floats_as=(spec.version or "latest") * spec.floating)
        in_use, latest, is_behind, published = versions_of(target, spec)
    except (Problem, OSError) as problem:
        return row, _unchecked(server, str(problem))
    row = replace(row, in_use=in_use, latest=latest, published=published)
    return replace(row, state="behind" if is_behind else "current" if in_use == latest else "ahead"), None


def _verdict(
    selection: Selection, server: Server, row: Standing, lock: _Lock, options: ReplayOptions, console: Console
) -> Report:
    assert server.entry
    pinned = server.target()
    spec = spec_of(pinned.command)
    candidate = replace(pinned, command=spec.with_version(row.latest))
    obstacle = why_no_sandbox(candidate)
    if obstacle and options.sandbox == "alone":
        remedy = "\nTo start it live, with its real secrets, add --run." * (options.mode != "offline")
        raise UsageError(f"Nothing was started. {obstacle}{remedy}")
    circumstances = (row.in_use, row.floats_as, bool(obstacle))
    path = verdict_file(server, candidate, (lock or {}).get(server.name), options, *circumstances)
    if report := read_verdict(path):
        report = replace(report, remarks=(*report.remarks, "This verdict was kept from an earlier run."))
    else:
        console.say(f"Checking {server.name} {row.in_use} → {row.latest}")
        if not obstacle:
            with suppress(Problem):  # the check says why
                fetched(replace(candidate, shell=selection.shell), afresh=True)
        # A config is as old as its checkout, and an old release often no longer works with today's dependencies.
        day = own_day(pinned, spec, row.in_use)
        by_name = replace(selection, names=[server.entry.name])
        report = try_version(by_name, row.latest, replace(options, mode=None), day).checked.report
        has_every_stage = obstacle or options.mode == "contract" or report.coverage.tools_with_effects is not None
        if has_every_stage and not (report.problem or report.coverage.inconclusive):
            keep_verdict(path, report)
    return replace(report, command="outdated", config=server.config, is_unverifiable=False)


def outdated(selection: Selection, options: ReplayOptions, console: Console) -> Summary:
    servers, broken = select(selection)
    locks = read_locks(selection, servers)
    rows, reports = [], []
    looked_up = for_each(servers, lambda server: _look_up(selection, server, locks[server.lock_store]), options.stop)
    # One at a time, since each check runs three sandboxes whose calls have a time limit.
    for server, (row, report) in zip(servers, looked_up, strict=True):
        if row.state == "behind":
            chosen, server, own = in_its_mode(selection, server, options)
            try:
                report = _verdict(chosen, server, row, locks[server.lock_store], own, console)
            except (Problem, OSError) as problem:
                report = _unchecked(server, str(problem))
            report = replace(report, reference=row.in_use, candidate=row.latest)
            row = replace(row, is_sandbox_only=own.sandbox == "alone")
        rows.append(row)
        reports += [report] if report else []
    return replace(summary_of_all("outdated", reports, broken), standings=tuple(sorted(rows, key=lambda row: row.name)))
