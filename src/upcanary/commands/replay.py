"""`replay`: the verdict on a candidate."""

from collections.abc import Sequence

from upcanary.check.baselines import has_changed, is_as_at
from upcanary.check.definition import Check, Old, OldRecorded, OldRevision, OldTyped, in_its_mode, make_check
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import run_check
from upcanary.commands.selecting import selection_of
from upcanary.model.reports import Remark, Report, Summary
from upcanary.servers.selection import Selection, Server, select, summary_of_all, summary_of_named, unused_suites
from upcanary.support.errors import UsageError
from upcanary.support.threads import for_each

_UNTOUCHED = Remark("Its entry is as the base has it, and it has no calls to replay.")


def replay(names: Sequence[str], command: Sequence[str], options: Options, onlooker: Onlooker) -> Summary:
    selection, checks, broken = replay_checks(names, command, options, onlooker)
    reports = for_each(checks, run_check, onlooker.stop)
    if selection.name:
        return Summary(tuple(reports))
    if selection.names:
        return summary_of_named(reports)
    if options.baseline_ref:
        reports = _with_nothing_to_gate(checks, reports, options.baseline_ref)
    unused = unused_suites(selection, [check.server for check in checks])
    return summary_of_all("replay", [*reports, *unused], broken)


def _with_nothing_to_gate(checks: Sequence[Check], reports: list[Report], git_ref: str) -> list[Report]:
    """A change that touches no server passes, even if no server has calls to replay."""
    idle = [check for check, report in zip(checks, reports, strict=True) if report.is_unverifiable]
    if not all(is_as_at(in_its_mode(check.server, check.options), git_ref) for check in idle):
        return reports
    return [
        Report(report.command, report.name, config=report.config, skipped=True, remarks=(_UNTOUCHED,))
        if report.is_unverifiable
        else report
        for report in reports
    ]


def replay_checks(
    names: Sequence[str], command: Sequence[str], options: Options, onlooker: Onlooker
) -> tuple[Selection, list[Check], Sequence[str]]:
    """A check for each server that is meant, and a message for each client config that could not be read."""
    if options.baseline is not None and (options.baseline_ref or len(set(names)) != 1):
        raise UsageError("--baseline needs one --name, and excludes --baseline-ref.")
    selection = selection_of(options, names, command)
    servers, broken = select(selection)
    return selection, for_each(servers, lambda server: _check(server, options, onlooker), onlooker.stop), broken


def _check(server: Server, options: Options, onlooker: Onlooker) -> Check:
    """A change that the user has asked about gets the stages of `bump`, so that recording more never checks less."""
    old: Old = OldRecorded()
    is_change = False
    if options.baseline is not None:
        old, is_change = OldTyped(options.baseline), True
    elif git_ref := options.baseline_ref:
        old, is_change = OldRevision(git_ref), has_changed(in_its_mode(server, options), git_ref)
    # Among all servers, one without recordings is probed only if its entry changed.
    may_probe = is_change or bool(options.baseline_ref and server.selection.names)
    return make_check(
        server,
        options,
        onlooker,
        old=old,
        explores=is_change and not options.no_baseline,
        recordings="optional" if may_probe and not options.no_baseline else "needed",
        is_one_of_many=not server.selection.name,
    )
