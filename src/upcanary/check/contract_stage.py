"""The check of a server in the mode `contract`: each release is listed, and no call is sent."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from upcanary.check.baselines import Baseline, NoBaseline
from upcanary.check.options import ReplayOptions
from upcanary.check.plan import make_plan
from upcanary.check.sandbox_stage import sandboxes_for
from upcanary.check.upgrade import Checked
from upcanary.install.naming import origin_of, version_of
from upcanary.install.registries import is_fetch_failure
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.policy import Policy
from upcanary.judge.upgrade import judge
from upcanary.launch.launcher import Launch
from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.launch.sandbox.unset_variables import made_up, variables_asked_for
from upcanary.model.calls import Skip
from upcanary.model.runs import Corpus, Noise, Run
from upcanary.model.servers import Target
from upcanary.observe.server import observe
from upcanary.redaction.redactor import Redactor
from upcanary.report.redacting import redacted
from upcanary.store.settings import Settings
from upcanary.support.errors import Incomplete
from upcanary.wire.protocol import MODERN_REVISION, is_modern

_NOT_SENT = Skip("the mode is contract")
_STARTS = 4


class ContractStage:
    def __init__(
        self, corpus: Corpus, store: Path, live: Launch, options: ReplayOptions, settings: Settings, policy: Policy
    ) -> None:
        self._corpus, self._live, self._options, self._policy = corpus, live, options, policy
        self._sandboxes, self._patterns = sandboxes_for(store, settings, options), settings.patterns
        self._remarks: list[str] = []

    def _listed(self, launch: Launch, target: Target) -> Run:
        """Starts it again if it asks for a variable, or, with nothing recorded, refuses the older era."""
        opening, started = self._corpus.offers[0].opening, target
        for _ in range(_STARTS):
            with launch(started) as launcher:
                seen = observe(launcher, [], replace(self._sandboxes.procedure, openings=[opening]))
            asked = set(variables_asked_for(seen.problem)) - started.environment.keys()
            if asked and target.command:
                started = replace(started, env={**{name: made_up(name) for name in asked}, **started.env})
            elif self._corpus.is_blank and seen.offers and seen.offers[0].refusal and not is_modern(opening.revision):
                opening = replace(opening, revision=MODERN_REVISION)
            else:
                break
        seen.failed_to_start &= not is_fetch_failure(seen.problem)
        shown, origin = Redactor(target, self._patterns).shown_target(), origin_of(target)
        return replace(seen, target=shown, origin=origin, version=version_of(seen.contract.server, shown, origin))

    def _first_look(self, candidate: Target) -> tuple[Launch, Run]:
        """In the sandbox, if that can start it. The old release then runs in the same way."""
        if self._options.sandbox != "refused" and candidate.command:
            try:
                if not (why := why_no_sandbox(candidate)):
                    return self._sandboxes.launch, self._listed(self._sandboxes.launch, candidate)
            except Incomplete as problem:
                why = str(problem).partition("\n")[0]
            if self._options.sandbox in ("asked", "alone"):
                raise Incomplete(Redactor(candidate, self._patterns).shown(f"The sandbox did not run. {why}"))
            self._remarks.append(f"It was listed outside the sandbox. {why}")
        return self._live, self._listed(self._live, candidate)

    def _old(self, launch: Launch, baselines: Iterable[Baseline | str]) -> tuple[Target, Run] | None:
        reasons = []
        for baseline in baselines:
            if isinstance(baseline, str):
                reasons.append(baseline)
                continue
            try:
                old = self._listed(launch, baseline.target)
                if old.offers and old.offers[0].refusal is None:
                    return baseline.target, replace(old, target=baseline.shown(old.target))
                raise Incomplete(old.problem or "It refuses your client.")
            except Incomplete as problem:
                said = Redactor(baseline.target, self._patterns).shown(
                    f"The baseline did not start. {baseline.shown(str(problem))}"
                )
                if baseline.is_asked_for:
                    raise Incomplete(said) from None
                reasons.append(said.splitlines()[0])
        if self._corpus.is_blank:
            raise NoBaseline(next(iter(reasons), ""))
        self._remarks += [f"No baseline was used. {reason}" for reason in reasons[:1]]
        return None

    def run(self, candidate: Target, baselines: Iterable[Baseline | str]) -> Checked:
        recording = make_plan(self._corpus, lambda call: _NOT_SENT, Assessor(self._corpus.tools), 0).recording
        launch, new = self._first_look(candidate)
        found = self._old(launch, baselines)
        baseline, old = found or (candidate, recording)
        report = judge(old, new, Noise(recording if found else None), self._policy)
        report = replace(report, remarks=(*report.remarks, *self._remarks))
        for target in (candidate, baseline):
            report = redacted(report, Redactor(target, self._patterns))
        return Checked(report, new, is_upgrade=baseline != candidate)
