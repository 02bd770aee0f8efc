"""Finds, by running a release, the dependency that breaks it and the launcher's option that mends it."""

import shlex
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from upcanary.check.definition import Check, OldEntry
from upcanary.check.starting import has_started, list_release, why_not_in_sandbox
from upcanary.install.dated import of_its_day
from upcanary.install.dependencies import dependencies_of, moved_names
from upcanary.install.dependency_limits import date_limits, relimited, version_limits
from upcanary.install.installer import install
from upcanary.install.settings import limit_of
from upcanary.install.specs import find_spec, spec_of
from upcanary.judge import rules
from upcanary.judge.upgrade import CheckRuns
from upcanary.model.releases import Source
from upcanary.model.reports import BrokenDependency, Report
from upcanary.support.errors import Problem

_MOST_SUSPECTS = 5
_Works = Callable[[Source], bool]


def with_its_dependency(check: Check, runs: CheckRuns, report: Report, run: Callable[[Check], Report]) -> Report:
    """The report of a failed check, with the cause if that is a dependency. No call of the search goes live."""
    spec = find_spec(check.candidate.target.command)
    if not spec or spec.is_git or spec.ecosystem == "docker" or not _may_be_a_dependency(check, runs, report):
        return report
    with suppress(Problem):
        if found := _search(check, runs, report, run):
            first, *others = report.findings
            if first.rule is rules.START_FAILS and found.hits_the_old:
                first = first.but(message="a fresh install does not start")
            return replace(report, dependency=found, findings=(first.but(hint=_hint(found, first.hint)), *others))
    return report


def _may_be_a_dependency(check: Check, runs: CheckRuns, report: Report) -> bool:
    failing = {found.rule for found in report.findings if found.failing} - {rules.DATA_LEFT_BEHIND}
    if report.is_suspicious or not failing:
        return False
    if runs.moved or rules.START_FAILS in failing:
        return True
    return isinstance(check.old, OldEntry) and all(rule.answerless for rule in failing)


def _search(check: Check, runs: CheckRuns, report: Report, run: Callable[[Check], Report]) -> BrokenDependency | None:
    target = check.candidate.target
    exact = replace(target, command=spec_of(target.command).with_version(report.candidate))
    fresh, is_same_version = Source(exact, is_published=True), report.reference == report.candidate
    dated = Source(exact, runs.old.as_of) if is_same_version and runs.old and runs.old.as_of else of_its_day(exact)
    with ExitStack() as stack:
        was, now = (dependencies_of(install(source, stack)) or {} for source in (dated, fresh))
    if not (suspects := moved_names(was, now)):
        return None
    failing = {found.rule for found in report.findings if found.failing} - {rules.DATA_LEFT_BEHIND}

    def passes(source: Source) -> bool:
        trial = run(replace(check, new=source, goes_live=False, sandbox="required", keeps_evidence=False))
        return not trial.problem and failing.isdisjoint(found.rule for found in trial.findings if found.failing)

    starts = partial(_starts, check, runs)
    tests: list[_Works] = [starts] if rules.START_FAILS in failing else []
    tests += [passes] if check.options.sandbox is not False else []
    if not (works := next((test for test in tests if test(dated) and not test(fresh)), None)):
        return None
    found = _culprit(works, dated, fresh, {name: (was[name], now[name]) for name in suspects[:_MOST_SUSPECTS]})
    if is_same_version:
        return replace(found, hits_the_old=True)
    old = runs.old and runs.old.as_of and replace(runs.old, as_of="", is_published=True)
    return replace(found, hits_the_old=bool(old and works is starts and not starts(old)))


def _culprit(works: _Works, dated: Source, fresh: Source, moves: dict[str, tuple[str, str]]) -> BrokenDependency:
    spec = spec_of(fresh.target.command)

    def mends_it(name: str) -> bool:
        good = moves[name][0].partition(",")[0]  # npm may have installed several
        return works(replace(fresh, held=(f"{name}@{good}" if spec.ecosystem == "npm" else f"{name}=={good}",)))

    def works_with(limit: tuple[str, ...]) -> bool:
        return works(replace(fresh, target=replace(fresh.target, command=relimited(fresh.target.command, (), limit))))

    # The last release of the old series may work where the very one of that day fails on other packages of today.
    ladders = [[(name, limit) for limit in version_limits(spec, name, *moves[name])] for name in moves]
    for name, limit in (rung for rungs in zip_longest(*ladders) for rung in rungs if rung):
        if works_with(limit):
            return BrokenDependency(name, *moves[name], limit)
    name = "" if any(ladders) else next(filter(mends_it, moves), "")
    dates = () if limit_of(fresh.target, spec) else date_limits(spec, dated.as_of)  # one of the user's own stays
    return BrokenDependency(name, *moves.get(name, ("", "")), next(filter(works_with, dates), ()))


def _starts(check: Check, runs: CheckRuns, source: Source) -> bool:
    with suppress(Problem), ExitStack() as stack:
        release = install(source, stack)
        in_sandbox = check.options.sandbox is not False and not why_not_in_sandbox(release)
        if in_sandbox or check.goes_live:
            opening = runs.pair.old.offers[0].opening
            return has_started(list_release(check, release, opening, in_sandbox=in_sandbox, any_era=True))
    return False


def _hint(found: BrokenDependency, earlier: str) -> str:
    """`earlier` may list all that moved, which is the most that is known if no one package is the cause."""
    cause = found.name and f"{found.name} {found.was} → {found.now} breaks it"
    parts = [cause or earlier or "newer dependencies break it"]
    if found.limit:
        parts.append(f"with {shlex.join(found.limit)} it works")
    if found.hits_the_old:
        parts.append("a fresh install of the release in use fails too, so staying is no remedy")
    return "; ".join(parts)
