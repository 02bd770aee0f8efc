"""`replay`: the verdict on a candidate."""

from dataclasses import replace

from upcanary.experiment.baselines import finder, no_baseline
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.servers import (
    Selection,
    Server,
    for_each,
    read_locks,
    select,
    summary_of_all,
    summary_of_named,
    unused_suites,
)
from upcanary.experiment.verify import verify_server
from upcanary.model.reports import Report, Summary


def replay(
    selection: Selection, options: ReplayOptions, baseline: str | None = None, git_ref: str | None = None
) -> Summary:
    servers, broken = select(selection)
    locks = read_locks(selection, servers)
    if not selection.name:
        options = replace(options, covers_every_server=True, progress=None)

    def verify(server: Server) -> Report:
        find = finder(selection, server, baseline, git_ref) if options.runs_baseline else no_baseline
        return verify_server(server, options, locks[server.lock_store], find).report

    reports = for_each(servers, verify, options.stop)
    if selection.name:
        return Summary(tuple(reports))
    if selection.names:
        return summary_of_named(reports)
    return summary_of_all("replay", [*reports, *unused_suites(selection, servers)], broken)
