"""What a check owes to the revision that a change is based on: its suite, and the entries that are left alone."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from upcanary.check.baselines import Baseline, BaselineFinder
from upcanary.check.options import ReplayOptions
from upcanary.check.upgrade import Checked
from upcanary.install.installed import runs_own_code
from upcanary.install.specs import find_spec
from upcanary.judge import rules
from upcanary.judge.min_coverage import too_little
from upcanary.model.reports import LEVELS, Finding, Report
from upcanary.model.runs import Corpus
from upcanary.model.servers import Target
from upcanary.servers.selection import Server
from upcanary.store import layout
from upcanary.store.suites import Suite, read_suite, suite_from
from upcanary.support import files
from upcanary.support.errors import Problem, UsageError
from upcanary.support.json_values import JsonObject, member

# These are about a limit or an approval of the user's, and not about a difference between two releases.
_HOLD_ANYWAY = (rules.TOO_SLOW, rules.DIFFERS_FROM_LOCK)
_BOTH_SUITES = "The suite is not the base's. The figures are for the base's suite, and the new one was replayed too."
_DECIDE_A_VERDICT = ("mode", "classes", "text_is_value", "min_coverage", "stub")
_DELETED = "The suite is deleted, so the base's was replayed."


def is_left_alone(server: Server, git_ref: str, is_offline: bool) -> bool:
    """Whether the entry starts one exact release of a package, just as it does at that revision.

    Which files a server in the repository loads is a guess. That may skip an offline check, and never passes one.
    """
    from upcanary.check.revision.own_code import own_code
    from upcanary.clients.entries import at_revision

    with suppress(Problem):
        if server.entry and not server.entry.is_outdated_copy:
            was, now = at_revision(server.entry, git_ref).declared, server.entry.declared
            if replace(was, config="") != replace(now, config=""):
                return False
            if is_offline and (code := own_code(server.target())):
                return code.was_there(git_ref) and not code.has_changed(git_ref)
            if spec := find_spec(now.command):
                is_exact = spec.is_self_contained and not (spec.floating or spec.is_git)
                return is_exact and not runs_own_code(spec.arguments, server.target().cwd)
    return False


def _base_suite(server: Server, git_ref: str) -> Suite | str | None:
    """None if that revision has no suite, or the same one. A text is why it cannot be read."""
    from upcanary.clients import git
    from upcanary.clients.entries import at_revision

    store, former_name = server.recordings_store, server.name
    with suppress(Problem):
        former_name = at_revision(server.entry, git_ref).recorded_as if server.entry else former_name
    path = layout.suite_file(store, server.name)
    if (content := git.blob(store.parent, layout.suite_file(Path(store.name), former_name), git_ref)) is None:
        return None
    text = content.decode("utf-8-sig", "replace")
    if path.exists() and {*text.splitlines(), ""} == {*files.read_text(path).splitlines(), ""}:
        return None
    try:
        return suite_from(text, store, server.name)
    except UsageError as damage:
        return f"The base's suite was not replayed, since there it reads: {damage}"


def changed_settings(server: Server, git_ref: str | None) -> tuple[str, ...]:
    """A remark, if the change under review also changes how it is judged. Acceptances show as findings."""
    if not git_ref:
        return ()
    from upcanary.clients import git

    def bearing(text: str) -> JsonObject:
        top = tomllib.loads(text)
        own = member(member(top, "servers"), server.name)
        general = {key: top.get(key) for key in ("rules", "min_coverage")}
        return general | {key: own[key] for key in _DECIDE_A_VERDICT if key in own}

    path = layout.settings_file(server.recordings_store)
    with suppress(Problem, ValueError):
        if git.repository_root(path.parent.resolve()) and path.exists():
            content = git.blob(path.parent.parent, Path(*path.parts[-2:]), git_ref) or b""
            was, now = bearing(content.decode("utf-8-sig")), bearing(files.read_text(path))
            if keys := sorted(key for key in was | now if was.get(key) != now.get(key)):
                return (f"This verdict rests on settings that the base does not have: {', '.join(keys)}. Review them.",)
    return ()


def _with(report: Report, findings: list[Finding], *remarks: str) -> Report:
    findings = sorted((*report.findings, *findings), key=lambda found: LEVELS.index(found.level))
    return replace(report, findings=tuple(findings), remarks=(*report.remarks, *remarks))


def _excused(checked: Checked, options: ReplayOptions) -> Checked:
    """An entry that is left alone, and whose dependencies have not moved, has nothing that the change broke."""
    report = checked.report
    if not options.is_unchanged or checked.is_upgrade or not report.baseline:
        return checked
    findings = (
        found.inherited("; the base runs the same code", "warning").but(failing=False)
        if found.failing and found.rule not in _HOLD_ANYWAY
        else found
        for found in report.findings
    )
    return replace(checked, report=_with(replace(report, findings=()), list(findings)))


def _shortfall(server: Server, options: ReplayOptions, report: Report) -> list[Finding]:
    """A break that was accepted costs coverage only after its merge, which is no fault of the next change."""
    findings = list(too_little(report, options.min_coverage))
    suite = read_suite(server.recordings_store, server.name) if findings and options.is_unchanged else None
    if suite and suite.version != report.candidate:
        why = f"; the suite is of {suite.version}, so freeze again before the next bump"
        return [replace(found.lowered("warning", why), failing=False) for found in findings]
    return findings


def against_the_base(
    server: Server,
    options: ReplayOptions,
    find: BaselineFinder,
    check: Callable[[Suite | None, BaselineFinder], Checked],
) -> Checked:
    """Judges by the base's suite too, so that no edit to a suite hides a break. `check` takes None for the store's.

    The minimum coverage is asked of the suite that will be merged. Else no new freeze could mend a stale one.
    """
    base = _base_suite(server, options.base_ref) if options.base_ref and not options.release else None
    first = _excused(check(base if isinstance(base, Suite) else None, find), options)
    report = first.report
    if not isinstance(base, Suite) or not layout.suite_file(server.recordings_store, server.name).exists():
        remarks = [_DELETED if isinstance(base, Suite) else base] if base else []
        return replace(first, report=_with(report, _shortfall(server, options, report), *remarks))

    def find_for_own(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
        """Calls that were recorded on the new release may mean nothing to the old one."""
        is_of_candidate = report.reference != report.candidate == corpus.version
        return iter([Baseline(candidate, False)]) if is_of_candidate else find(corpus, candidate)

    own = _excused(check(None, find_for_own), options).report
    known = {(found.rule, found.subject, found.path) for found in report.findings if found.failing}
    further = [
        found for found in own.findings if found.failing and (found.rule, found.subject, found.path) not in known
    ]
    is_all_stale = report.coverage.stale > 0 and not report.coverage.compared and not report.coverage.inconclusive
    problem = own.problem or "Calls of the new suite were inconclusive." * bool(own.coverage.inconclusive)
    report = replace(report, problem=problem if is_all_stale else report.problem or problem)
    return replace(first, report=_with(report, [*further, *too_little(own, options.min_coverage)], _BOTH_SUITES))
