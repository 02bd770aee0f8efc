"""`replay`: the verdict on a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from upcanary.check.base_revision import is_left_alone
from upcanary.check.baselines import finder, has_changed, no_baseline
from upcanary.check.modes import in_its_mode
from upcanary.check.options import ReplayOptions
from upcanary.check.rehearsal import Rehearsal
from upcanary.check.verify import Job, rehearse_server, verify_server
from upcanary.model.reports import Summary
from upcanary.servers.selection import (
    Selection,
    Server,
    read_locks,
    select,
    summary_of_all,
    summary_of_named,
    unused_suites,
)
from upcanary.support.threads import for_each

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Replay:
    """The servers of one command line, and where their old releases come from."""

    selection: Selection
    options: ReplayOptions
    baseline: str | None = None
    git_ref: str | None = None

    def _each(self, job: Job[_Result]) -> tuple[list[Server], list[_Result], Sequence[str]]:
        selection, options, git_ref = self.selection, self.options, self.git_ref
        servers, broken = select(selection)
        locks = read_locks(selection, servers)
        if not selection.name:
            options = replace(options, covers_every_server=True)

        def run(server: Server) -> _Result:
            its_selection, server, own = in_its_mode(selection, server, options)
            is_unchanged = bool(git_ref and is_left_alone(server, git_ref, own.mode == "offline"))
            own = replace(own, base_ref=git_ref, is_unchanged=is_unchanged)
            if not options.runs_baseline:
                return job(server, own, locks[server.lock_store], no_baseline)
            # Among all servers, one without recordings is probed only if its entry changed.
            may_probe = self.baseline is not None or (git_ref and (selection.names or has_changed(server, git_ref)))
            own = replace(own, recordings="optional") if may_probe else own
            with finder(its_selection, server, self.baseline, git_ref) as find:
                return job(server, own, locks[server.lock_store], find)

        return servers, for_each(servers, run, options.stop), broken

    def verdicts(self) -> Summary:
        servers, checked, broken = self._each(verify_server)
        reports = [each.report for each in checked]
        if self.selection.name:
            return Summary(tuple(reports))
        if self.selection.names:
            return summary_of_named(reports)
        return summary_of_all("replay", [*reports, *unused_suites(self.selection, servers)], broken)

    def rehearsals(self) -> list[Rehearsal]:
        return self._each(rehearse_server)[1]
