"""Runs the old release twice and the candidate once, side by side, each in a sandbox of its own."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from upcanary.install.fetching import Fetched, fetched
from upcanary.launch.sandbox.bait import Baited, baited
from upcanary.launch.sandbox.launcher import SandboxLauncher, sandboxed
from upcanary.launch.sandbox.unset_variables import made_up, variables_asked_for
from upcanary.model.effects import Route, SandboxRun, Trial
from upcanary.model.runs import Offer
from upcanary.model.servers import Opening, Target
from upcanary.observe.effects import observe_effects
from upcanary.observe.procedure import Procedure
from upcanary.support.places import project_root
from upcanary.support.threads import for_each
from upcanary.wire.protocol import MODERN_REVISION, is_modern

_INSTALL_SECONDS = 120.0
_STARTS_WITH_MORE_VARIABLES = 4

# Given the old release's offer and one run's own, what that run is sent.
TrialsFor = Callable[[Offer, Offer], Sequence[Trial]]


@dataclass(frozen=True)
class Sandboxes:
    store: Path
    routes: Sequence[Route]
    procedure: Procedure

    def _bait(self, *releases: Fetched) -> Baited:
        return baited([each.target for each in releases], self.procedure.patterns, project_root(self.store))

    @contextmanager
    def _installed(self, release: Fetched, bait: Baited) -> Iterator[SandboxLauncher]:
        target, project = bait.target(release.target), project_root(self.store)
        with sandboxed(target, project, bait, self.routes, release.needed, [self.store]) as launcher:
            for step in release.install:  # if one fails, the start shows whether that matters
                launcher.run(step.command, {}, step.cwd, self.procedure.timeout or _INSTALL_SECONDS)
            yield launcher

    @contextmanager
    def launch(self, target: Target) -> Iterator[SandboxLauncher]:
        """For a look at a release that is yet to be judged."""
        release = fetched(target)
        with self._installed(release, self._bait(release)) as launcher:
            yield launcher

    def conducts(self, old: Target, new: Target, opening: Opening, trials_for: TrialsFor) -> list[SandboxRun]:
        """Those of the old release, of it again, and of the candidate. Raises NoSandbox, or a Problem of a fetch."""
        releases = for_each([old, new], fetched, self.procedure.stop)
        for _ in range(_STARTS_WITH_MORE_VARIABLES):
            runs = self._side_by_side(releases[0], releases[1], opening, trials_for)
            asked = set(variables_asked_for(runs[0].problem)) - releases[0].target.environment.keys()
            if runs[0].offer:
                break
            if asked:
                values = {name: made_up(name) for name in sorted(asked)}
                releases = [
                    replace(each, target=replace(each.target, env=values | {**each.target.env})) for each in releases
                ]
            elif runs[0].is_refused and not is_modern(opening.revision):
                opening = replace(opening, revision=MODERN_REVISION, agreed="")
            else:
                break
        return runs

    def _side_by_side(self, old: Fetched, new: Fetched, opening: Opening, trials_for: TrialsFor) -> list[SandboxRun]:
        bait = self._bait(old, new)
        listed: Future[Offer | None] = Future()  # by the first run, whose listing decides what all are sent

        def trials(is_first: bool, offer: Offer) -> Sequence[Trial]:
            if is_first:
                listed.set_result(offer)
            return trials_for(first, offer) if (first := listed.result()) else ()

        def run(place: int) -> SandboxRun:
            release, is_new = (old, old, new)[place], place == 2
            procedure = self.procedure if is_new else replace(self.procedure, on_answer=None)
            try:
                with self._installed(release, bait) as launcher:
                    install = launcher.take_effects(wait=bool(release.install))
                    conduct = observe_effects(launcher, partial(trials, place == 0), opening, procedure, bait.bait)
                    problem = launcher.excess or conduct.problem
                    return replace(conduct, install=install, is_overrun=launcher.is_overrun, problem=problem)
            finally:
                if place == 0 and not listed.done():
                    listed.set_result(None)

        return for_each(range(3), run, self.procedure.stop)
