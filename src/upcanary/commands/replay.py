"""`replay`: the verdict on a candidate."""

from dataclasses import replace

from upcanary.experiment.baselines import BaselineFinder
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.servers import Selection, for_each, select, summary_of_all
from upcanary.experiment.verify import verify_server
from upcanary.model.reports import Summary
from upcanary.store.lock import read_lock


def replay(selection: Selection, options: ReplayOptions, find_baseline: BaselineFinder) -> Summary:
    servers, broken = select(selection)
    lock = read_lock(selection.store, selection.name and servers[0].name)
    if not selection.name:
        options = replace(options, covers_every_server=True, progress=None)
    reports = for_each(
        servers,
        lambda server: verify_server(server, selection.store, options, lock, find_baseline).report,
        options.stop,
    )
    return Summary(tuple(reports)) if selection.name else summary_of_all("replay", reports, broken)
