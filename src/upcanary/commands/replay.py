"""`replay`: the verdict on a candidate."""

from collections.abc import Sequence

from upcanary.check.baselines import has_changed
from upcanary.check.definition import Check, Old, OldRecorded, OldRevision, OldTyped, Recorded, in_its_mode, make_check
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import run_check
from upcanary.commands.selecting import selection_of
from upcanary.model.reports import Summary
from upcanary.servers.selection import Selection, Server, select, summary_of_all, summary_of_named, unused_suites
from upcanary.support.errors import UsageError
from upcanary.support.threads import for_each


def replay(names: Sequence[str], command: Sequence[str], options: Options, onlooker: Onlooker) -> Summary:
    selection, checks, broken = replay_checks(names, command, options, onlooker)
    reports = for_each(checks, run_check, onlooker.stop)
    if selection.name:
        return Summary(tuple(reports))
    if selection.names:
        return summary_of_named(reports)
    unused = unused_suites(selection, [check.server for check in checks])
    return summary_of_all("replay", [*reports, *unused], broken)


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
    old: Old = OldRecorded()
    may_probe = False
    if options.baseline is not None:
        old, may_probe = OldTyped(options.baseline), True
    elif git_ref := options.baseline_ref:
        # Among all servers, one without recordings is probed only if its entry changed.
        old, may_probe = (
            OldRevision(git_ref),
            bool(server.selection.names) or has_changed(in_its_mode(server, options), git_ref),
        )
    recordings: Recorded = "optional" if may_probe and not options.no_baseline else "needed"
    return make_check(
        server, options, onlooker, old=old, recordings=recordings, is_one_of_many=not server.selection.name
    )
