"""`outdated`: for each configured server, what runs, whether it starts, the verdict on the latest, and what to do."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Literal

from upcanary.check.definition import Check, OldEntry, mode_of
from upcanary.check.entry_checks import CHECKS_AT_ONCE, EntryChecks, Move, fails_to_start, own_limit
from upcanary.check.kept_verdicts import leave_for_accept, verdict_file
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import run_check, unchecked
from upcanary.commands.advice import advice_after_a_failure, command_for
from upcanary.commands.selecting import selection_of
from upcanary.install.dependency_limits import relimited
from upcanary.install.naming import origin_of
from upcanary.install.specs import find_spec, normal_name, spec_of
from upcanary.install.standing import versions_of
from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.lock.approved_entries import is_refused
from upcanary.model.reports import Remark, Report, Standing, Summary
from upcanary.servers.selection import Server, select, summary_of_all
from upcanary.store.verdict_cache import keep_verdict, read_verdict
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError
from upcanary.support.threads import for_each

_Row = tuple[Standing, Report | None]
# A check replaces the kept install of its candidate, which another entry of that package may be running.
_PACKAGE_LOCKS: defaultdict[str, Lock] = defaultdict(Lock)


def _standing(server: Server, options: Options, onlooker: Onlooker, console: Console) -> _Row:
    assert server.entry
    row, written = Standing(server.name, "unknown"), find_spec(server.entry.declared.command)
    if server.entry.declared.url:
        return replace(row, state="remote", next_command=command_for(server, "diff")), None
    row = replace(row, in_use=written.version if written else "")
    try:
        target = replace(server, makes_up_variables=True).target()  # versions need no secret
        if not (spec := find_spec(target.command)):
            return replace(row, state="local", in_use=origin_of(target).version), None
        if spec.ecosystem == "docker" or spec.is_git:
            step = command_for(server, "bump", "REF" if spec.is_git else "TAG")
            return replace(row, state="git" if spec.is_git else "image", next_command=step), None
        row = replace(row, package=f"{spec.ecosystem}:{normal_name(spec.ecosystem, spec.package)}")
        if mode_of(server, options) == "skip":
            return replace(row, state="skipped"), None
        if is_refused(server):
            step = command_for(server, "pin")
            problem = f"The lock in {server.lock_store} lacks this entry. Review it, then approve it: {step}"
            return replace(row, state="unapproved", next_command=step), unchecked("outdated", server, problem)
        row = replace(row, floats_as=(spec.version or "latest") if spec.floating else "")
        target = replace(target, command=relimited(target.command, own_limit(server, target), ()))
        fresh, latest, is_behind, published = versions_of(target, spec_of(target.command))
        row = replace(row, in_use=fresh, latest=latest, published=published)
        row = replace(row, state="behind" if is_behind else "current" if fresh == latest else "ahead")
        row = replace(row, is_sandbox_only=options.offline or mode_of(server, options) == "offline")
        with _PACKAGE_LOCKS[row.package]:
            return _checked(EntryChecks(server, options, onlooker, "outdated"), row, console)
    except (Problem, OSError) as problem:
        report = unchecked("outdated", server, str(problem))
        return row, replace(report, reference=row.in_use, candidate=row.latest) if row.state == "behind" else report


def _checked(entry: EntryChecks, row: Standing, console: Console) -> _Row:
    row = replace(row, in_use=entry.in_use)
    move = Move(row.latest) if row.state == "behind" else entry.fresh
    has_two_releases = move.version != entry.reference or (entry.spec.floating and entry.has_recordings)
    start = entry.start_of(entry.fresh, keeps_evidence=not has_two_releases)
    if (obstacle := why_no_sandbox(entry.target)) and not start.goes_live:
        if row.state != "behind":
            return row, None
        remedy = "" if start.mode == "offline" else "\nTo start it live, with its real secrets, add --run."
        raise UsageError(f"Nothing was started. {obstacle}{remedy}")
    if not has_two_releases:
        health = entry.run(entry.fresh, start, mends=False).report
        return _concluded(entry, replace(row, starts=_starts(health)), health, None)
    health = run_check(start)
    if health.problem and move != entry.fresh:
        health = entry.run(entry.fresh, entry.start_of(entry.fresh), mends=False).report
    if health.problem and move == entry.fresh:  # a kept verdict would not know of this failure
        run: Callable[[Check], Report] = run_check
    else:
        run = partial(_verdict, row=row, console=console)
    upgrade = entry.run(move, entry.check_of(move), mends=bool(entry.limit), run=run).report
    if health.problem and move == entry.fresh:
        health = upgrade
    if row.state != "behind" and upgrade.reference != upgrade.candidate:
        row = replace(row, state="moved")
    return _concluded(entry, replace(row, starts=_starts(health)), health, upgrade)


def _starts(report: Report) -> Literal["yes", "no", "unknown"]:
    return "no" if fails_to_start(report) else "unknown" if report.problem else "yes"


def _concluded(entry: EntryChecks, row: Standing, health: Report, upgrade: Report | None) -> _Row:
    """Chooses the report to show, and the next command."""
    report, write = upgrade or health, command_for(entry.server, "bump", "--write")
    is_news = row.state in ("behind", "moved")
    advice: tuple[str, ...]
    if report.exit_code == 1:
        can_mend = health.dependency and health.dependency.limit and not report.dependency
        advice = advice_after_a_failure(entry, health if can_mend else report)
        advice = advice or ("For the evidence:", command_for(entry.server, "show"))
    elif report.exit_code:
        advice = "To check it with its real service:", command_for(entry.server, "bump")
    elif row.state == "behind":
        advice = "To check it in full and move:", write
    elif entry.spec.floating:
        advice = "To pin it:", write
    elif entry.limit_is_spare():
        row, advice = replace(row, limit_is_spare=True), ("To drop the limit:", write)
    else:
        advice = ()
    row = replace(row, next_command="".join(advice[1:]))
    needs_its_service = report.only_started and report.run and report.run.asked_the_network
    if not is_news and (needs_its_service or not report.exit_code):
        return row, None
    if row.starts == "no" and report is not health:
        broken = health.dependency
        cause = f": {broken.name} {broken.was} → {broken.now} breaks it" if broken and broken.name else ""
        said = f"A fresh install of {health.candidate}, which is in use, does not start{cause}."
        report = replace(report, remarks=(Remark(said), *report.remarks))
    if row.state == "behind" and not report.run and report.problem:
        report = replace(report, reference=row.in_use, candidate=row.latest)
    return row, replace(report, advice=advice, is_unverifiable=False)


def _verdict(check: Check, row: Standing, console: Console) -> Report:
    """A kept one, if nothing that it depends on has changed."""
    assert isinstance(check.old, OldEntry)
    server, obstacle, old = check.server, why_no_sandbox(check.candidate.target), check.old.version or row.in_use
    path = verdict_file(check, old, row.floats_as, bool(obstacle))
    if report := read_verdict(path):
        leave_for_accept(server.recordings_store, report)
        return replace(report, remarks=(*report.remarks, Remark("This verdict was kept from an earlier run.")))
    console.say(f"Checking {server.name} {old} → {spec_of(check.candidate.target.command).version}")
    report = run_check(check)
    has_every_stage = obstacle or check.mode == "contract" or report.coverage.tools_with_effects is not None
    # The next release of a dependency may mend what this one broke.
    if has_every_stage and not (report.problem or report.coverage.inconclusive or report.dependency):
        keep_verdict(path, report)
    return report


def outdated(names: Sequence[str], options: Options, onlooker: Onlooker, console: Console) -> Summary:
    """Only the sandbox runs, unless `options` say otherwise."""
    if options.offline and options.min_coverage is None:  # the setting is meant for a check with answers
        options = replace(options, min_coverage=0)
    servers, broken = select(selection_of(options, names))
    results = for_each(
        servers, lambda server: _standing(server, options, onlooker, console), onlooker.stop, CHECKS_AT_ONCE
    )
    summary = summary_of_all("outdated", [report for _, report in results if report], broken)
    return replace(summary, standings=tuple(sorted((row for row, _ in results), key=lambda row: row.name)))
