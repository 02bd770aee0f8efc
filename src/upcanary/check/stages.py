"""The order of the stages: the sandbox first, and the live one only for a release that it does not find suspicious."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.check.baselines import Baseline, BaselineFinder, NoBaseline
from upcanary.check.control import Control
from upcanary.check.options import ReplayOptions
from upcanary.check.rehearsal import Rehearsal
from upcanary.check.upgrade import Checked, Compared, Experiment
from upcanary.judge.policy import Policy
from upcanary.launch.launcher import Launch
from upcanary.model.reports import Report
from upcanary.model.runs import Corpus, Noise
from upcanary.model.servers import Target
from upcanary.redaction.redactor import Redactor
from upcanary.report.redacting import redacted
from upcanary.store.settings import Settings
from upcanary.support.errors import Incomplete

if TYPE_CHECKING:
    from upcanary.judge.effects.stage import Sandboxed

NO_SANDBOX = "The sandbox did not run"
_KEPT_FROM_LIVE = "The sandbox {}, so it was not run live and got no real secret."
_OFFLINE = "Only the sandbox ran, so contracts and effects were compared, and no answers."
_WITHOUT_CREDENTIALS = "To check it without credentials or a network, add --offline."
_REHEARSED = "In the sandbox, where nothing leaves the machine, every recorded call and a probe for each other tool."


def first_look(live: Launch, store: Path, settings: Settings, options: ReplayOptions, target: Target) -> Launch:
    """Where to list a release before it is judged. One that the sandbox is to judge gets no real secret until then."""
    if options.uses_sandbox or (options.mode == "contract" and options.sandbox == "off"):
        from upcanary.check.sandbox_stage import sandboxes_for
        from upcanary.launch.sandbox.launcher import why_no_sandbox

        if not (why := why_no_sandbox(target)):
            return sandboxes_for(store, settings, options).launch
        if options.sandbox in ("asked", "alone"):
            raise Incomplete(f"{NO_SANDBOX}. {why}")
    return live


@dataclass(frozen=True)
class Stages:
    """One corpus, to be tried on one candidate."""

    corpus: Corpus
    candidate: Target
    store: Path
    launch: Launch
    options: ReplayOptions
    settings: Settings
    policy: Policy

    def _control(self, sandboxed: "Sandboxed | None" = None) -> Control:
        options = self.options
        if sandboxed:
            calls = tuple(seen.trial.call for seen in sandboxed.effects.writes)
            options = replace(options, unprobed=frozenset(sandboxed.effects.writers), seen_writes=calls)
        return Control(self.corpus, self.candidate, self.launch, options, self.settings, self.policy)

    def _live(self, sandboxed: "Sandboxed | None" = None) -> Experiment:
        return Experiment(self._control(sandboxed), self.candidate, self.options, self.settings, self.policy)

    def rehearse(self, find_baseline: BaselineFinder) -> Rehearsal:
        if self.options.mode == "contract":
            return Rehearsal(self.policy.server, remarks=("Its mode is contract, so it would only be listed.",))
        is_offline = self.options.sandbox == "alone"
        live = Rehearsal(self.policy.server) if is_offline else self._control().rehearse(find_baseline)
        return replace(live, remarks=(*live.remarks, *[_REHEARSED] * self.options.uses_sandbox))

    def _contracts(self, baselines: Iterator[Baseline | str]) -> Checked:
        from upcanary.check.contract_stage import ContractStage

        stage = ContractStage(self.corpus, self.store, self.launch, self.options, self.settings, self.policy)
        return stage.run(self.candidate, baselines)

    def run(self, find_baseline: BaselineFinder) -> Checked:
        mode = self.options.sandbox
        if self.options.mode == "contract":
            return self._contracts(find_baseline(self.corpus, self.candidate))
        if not self.options.uses_sandbox:
            return self._live().run(find_baseline)
        from upcanary.check.sandbox_stage import NoOldRelease, SandboxStage
        from upcanary.launch.sandbox.launcher import NoSandbox

        first, second = tee(find_baseline(self.corpus, self.candidate))

        def again(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
            return second

        stage = SandboxStage(self.corpus, self.candidate, self.store, self.options, self.settings, self.policy)
        try:
            sandboxed = stage.run(first)
        except NoSandbox as reason:
            if isinstance(reason, NoOldRelease) and self.corpus.is_blank:
                raise NoBaseline(str(reason)) from None
            if isinstance(reason, NoOldRelease) and self.options.mode == "offline":  # as for a server that is new
                return self._contracts(second)
            if mode != "default":
                raise Incomplete(self._shown(f"{NO_SANDBOX}. {reason}")) from None
            checked = self._live().run(again)
            remark = self._shown(f"{NO_SANDBOX}, so no write was checked. {reason}".splitlines()[0])
            return replace(checked, report=replace(checked.report, remarks=(*checked.report.remarks, remark)))
        return self._after(sandboxed, again)

    def _after(self, sandboxed: "Sandboxed", find_baseline: BaselineFinder) -> Checked:
        alone, contracts = sandboxed.alone(), [Compared(sandboxed.old, sandboxed.new, Noise())]
        if alone.is_suspicious or sandboxed.hides_effects or self.options.sandbox == "alone":
            why = (
                "found the candidate suspicious" if alone.is_suspicious else "could not see all that the candidate did"
            )
            remark = _OFFLINE if self.options.sandbox == "alone" else _KEPT_FROM_LIVE.format(why)
            report = self._finished(replace(alone, remarks=(*alone.remarks, remark)), sandboxed, is_needed=True)
            return Checked(report, sandboxed.new, is_upgrade=True, conducts=sandboxed.runs, compared=contracts)
        try:
            checked = self._live(sandboxed).run(find_baseline)
        except Incomplete as problem:  # what the sandbox found stands
            checked = Checked(Report("replay", self.policy.server, problem=str(problem)), compared=contracts)
            report = replace(alone, problem=str(problem))
        else:
            report = sandboxed.added_to(checked.report, checked.candidate.answers if checked.candidate else ())
        if report.problem and sandboxed.effects.covered:
            report = replace(report, remarks=(*report.remarks, _WITHOUT_CREDENTIALS))
        report = self._finished(report, sandboxed, is_needed=self.options.sandbox != "default")
        return replace(checked, report=report, conducts=sandboxed.runs)

    def _finished(self, report: Report, sandboxed: "Sandboxed", *, is_needed: bool) -> Report:
        """A sandbox that broke off leaves no verdict where it was asked for, and is remarked on elsewhere."""
        from upcanary.check.sandbox_stage import remarks_on_cuts

        report = replace(report, remarks=(*report.remarks, *remarks_on_cuts(sandboxed.runs[2])))
        if problem := sandboxed.problem:
            remarks = report.remarks if is_needed else (*report.remarks, problem)
            report = replace(report, remarks=remarks, problem=report.problem or problem * is_needed)
        return redacted(report, Redactor(self.candidate, self.settings.patterns))

    def _shown(self, text: str) -> str:
        return Redactor(self.candidate, self.settings.patterns).shown(text)
