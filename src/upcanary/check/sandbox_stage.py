"""The sandbox stage: what is sent there, and what comes of comparing the effects."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from upcanary.check.baselines import Baseline
from upcanary.check.options import ReplayOptions
from upcanary.check.plan import make_plan
from upcanary.check.probing import files_of
from upcanary.check.sandbox_runs import Sandboxes
from upcanary.check.sides import paths_in
from upcanary.classify.calls import Classes
from upcanary.install.naming import origin_of, version_of
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.effects.stage import Sandboxed
from upcanary.judge.policy import Policy
from upcanary.launch.bounds import in_mib
from upcanary.launch.sandbox.launcher import NoSandbox, why_no_sandbox
from upcanary.launch.sandbox.stub.exchanges import MOST_BODY_BYTES
from upcanary.model.calls import Call, Skip
from upcanary.model.effects import SandboxRun, Trial
from upcanary.model.runs import Corpus, Offer, Run
from upcanary.model.servers import Target
from upcanary.observe.procedure import Procedure
from upcanary.probes.trials import Trials
from upcanary.redaction.redactor import Redactor
from upcanary.store.settings import Settings
from upcanary.support.errors import Problem
from upcanary.support.words import listed, matches

NEEDS_A_BASELINE = "The sandbox compares two releases, so name the old one with --baseline."


class NoOldRelease(NoSandbox):
    """None was named, and none could be found."""


def sandboxes_for(store: Path, settings: Settings, options: ReplayOptions) -> Sandboxes:
    procedure = Procedure(timeout=options.timeout, patterns=settings.patterns, stop=options.stop)
    return Sandboxes(store, settings.routes, procedure)


def remarks_on_cuts(candidate: SandboxRun) -> Iterator[str]:
    outside = {"the install": candidate.install, "the start": candidate.start, "the end": candidate.end}
    places = [*outside.items(), *((outcome.trial.call.subject, outcome.effects) for outcome in candidate.outcomes)]
    if cut := {name for name, effects in places for each in effects.requests if len(each.body) >= MOST_BODY_BYTES}:
        yield f"Only the first {in_mib(MOST_BODY_BYTES)} of a request was compared for {listed(sorted(cut), 5)}."


class SandboxStage:
    def __init__(
        self, corpus: Corpus, candidate: Target, store: Path, options: ReplayOptions, settings: Settings, policy: Policy
    ) -> None:
        self._corpus, self._candidate, self._options, self._settings = corpus, candidate, options, settings
        self._policy, self._sandboxes = policy, sandboxes_for(store, settings, options)

    def _is_excluded(self, name: str) -> bool:
        return any(matches(pattern, name) for pattern in self._options.exclude)

    def run(self, baselines: Iterable[Baseline | str]) -> Sandboxed:
        """Raises NoSandbox if it cannot run, or if the old release does not start there."""
        if why := why_no_sandbox(self._candidate):
            raise NoSandbox(why)
        corpus, classes = self._corpus, Classes(self._corpus.tools, self._settings.classes)

        def decide(call: Call) -> Skip | bool:
            return (
                Skip("left out by --exclude")
                if self._is_excluded(call.name)
                else classes.of_call(call).effect == "read"
            )

        self._plan = make_plan(corpus, decide, Assessor(corpus.tools), self._options.max_calls)
        failure: NoSandbox | None = None
        reasons, tried = [], []
        for baseline in baselines:
            if isinstance(baseline, str):
                reasons.append(baseline)
            elif baseline.target not in tried:
                tried.append(baseline.target)
                try:
                    return self._against(baseline)
                except Problem as error:
                    failure = failure or NoSandbox(Redactor(baseline.target, self._settings.patterns).shown(str(error)))
        raise failure or NoOldRelease(" ".join([*reasons[:1], NEEDS_A_BASELINE]))

    def _against(self, baseline: Baseline) -> Sandboxed:
        if why := why_no_sandbox(old := baseline.target):
            raise NoSandbox(why)
        used, sandboxes = paths_in(each.call for each in self._plan.calls), self._sandboxes
        advance: list[Callable[[], None]] = []
        if self._options.progress:
            procedure = replace(sandboxes.procedure, on_answer=lambda: advance[-1]())
            sandboxes = replace(sandboxes, procedure=procedure)
        shared: dict[int, list[Trial]] = {}  # by the old release's offer, which another start renews
        choosing = threading.Lock()

        def trials_for(first: Offer, own: Offer) -> Sequence[Trial]:
            with choosing:
                if id(first) not in shared:
                    shared[id(first)] = self._trials(first, old)
                    advance.extend([self._options.progress(len(shared[id(first)]))] if self._options.progress else ())
                known = first.contract.named("tools").keys()
                added = own.contract.named("tools").keys() - known
                return shared[id(first)] + (self._probes(self._maker(own, old), own, known) if added else [])

        was, now = (replace(each, used_paths=(*each.used_paths, *used)) for each in (old, self._candidate))
        runs = sandboxes.conducts(was, now, self._corpus.offers[0].opening, trials_for)
        spoken = runs[0].offer.lowered_revision if runs[0].offer else ""
        before, after = self._seen(old, runs[0], spoken), self._seen(self._candidate, runs[2], spoken)
        if baseline.checkout:
            before.target = baseline.shown(before.target)
            runs[:2] = map(baseline.checkout.brought_home, runs[:2])
        sandboxed = Sandboxed.judged(before, after, self._plan.recording, runs, self._policy)
        if old == self._candidate:  # whatever differs is the server's own chance
            sandboxed.effects.findings.clear()
        if sandboxed.hides_effects and runs[2].problem:  # it was stopped, so what it left undone is no break
            sandboxed.effects.findings[:] = [each for each in sandboxed.effects.findings if each.level != "breaking"]
        if not runs[0].offer or not runs[1].offer:
            raise NoSandbox(sandboxed.problem)
        return sandboxed

    def _maker(self, offer: Offer, old: Target) -> Trials:
        classes = Classes(offer.contract.named("tools"), self._settings.classes)
        return Trials(offer, files_of(old, self._candidate), self._settings.probes.values, classes)

    def _probes(self, maker: Trials, offer: Offer, covered: Iterable[str]) -> list[Trial]:
        return list(maker.probes({*covered, *filter(self._is_excluded, offer.contract.named("tools"))}))

    def _trials(self, offer: Offer, old: Target) -> list[Trial]:
        maker, calls = self._maker(offer, old), self._plan.calls
        given = [
            Trial(Call("tools/call", tool, {"arguments": arguments}, offer.opening, is_probe=True), "recorded")
            for tool, arguments in self._settings.probes.calls
            if not self._is_excluded(tool)
        ]
        worked = {each.call.name for each in calls if each.recorded and not each.recorded.answer.failed}
        return [*maker.recorded(calls), *given, *self._probes(maker, offer, worked)]

    def _seen(self, target: Target, conduct: SandboxRun, old_revision: str) -> Run:
        """Its contract, under the name of the command that the user gave."""
        redactor, origin = Redactor(target, self._settings.patterns), origin_of(target)
        offers = [conduct.offer.after_agreeing_on(old_revision)] if conduct.offer else []
        offers = [replace(offer, contract=redactor.contract(offer.contract)) for offer in offers]
        seen = Run(offers=offers, target=redactor.shown_target(), origin=origin)
        return replace(seen, version=version_of(seen.contract.server, seen.target, origin))
