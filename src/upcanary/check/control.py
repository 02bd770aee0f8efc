"""Runs the old release: picks a baseline that fits, finds probes on it, and so settles what is to be sent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from upcanary.check.baselines import Baseline, BaselineFinder, NoBaseline, no_baseline
from upcanary.check.mistakes import UnknownName, check_names
from upcanary.check.options import ReplayOptions
from upcanary.check.permission import Permission
from upcanary.check.plan import make_plan
from upcanary.check.probing import PROCEDURE_OF_A_SEARCH, Probing, corpus_from
from upcanary.check.rehearsal import Rehearsal, rehearsal_of
from upcanary.check.sides import Sides, paths_in
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.policy import Policy
from upcanary.launch.launcher import Launch
from upcanary.model.calls import Planned, Send, Skip
from upcanary.model.runs import Corpus, Offer, Run
from upcanary.model.servers import Contract, Target
from upcanary.observe.procedure import Procedure
from upcanary.redaction.redactor import Redactor
from upcanary.schemas.likeness import may_be_one_release
from upcanary.store.settings import Settings
from upcanary.support.errors import Incomplete, Problem, UsageError
from upcanary.wire.protocol import MODERN_REVISION

_NOT_RECORDED = (
    "The baseline's contract is not the recorded one, so it cannot speak for the recordings. If you have upgraded "
    "since, record on that version and freeze again."
)


class Control:
    """The old side of one check. `corpus` and `plan` are final once `observe` has returned."""

    def __init__(
        self,
        corpus: Corpus,
        candidate: Target,
        launch: Launch,
        options: ReplayOptions,
        settings: Settings,
        policy: Policy,
    ) -> None:
        self._candidate, self._options, self._settings, self._policy = candidate, options, settings, policy
        procedure = Procedure(
            concurrency=options.concurrency, timeout=options.timeout, patterns=settings.patterns, stop=options.stop
        )
        self.sides = Sides(launch, procedure, policy.portable)
        self.remarks: list[str] = []
        self.problem = ""
        self._plan_for(corpus)
        self._recorded, self._recorded_plan = corpus, self.plan

    def _plan_for(self, corpus: Corpus) -> None:
        options, settings, sides = self._options, self._settings, self.sides
        self.corpus, self.assessor = corpus, Assessor(corpus.tools, settings.text_is_value)
        self.permission = Permission(corpus, settings.classes, options, is_configured=bool(self._candidate.config))
        self.plan = make_plan(corpus, self.permission.decide, self.assessor, options.max_calls)
        openings = [offer.opening for offer in corpus.offers]
        sides.procedure = replace(sides.procedure, openings=openings, screen=self.permission.screen)
        sides.used_paths = paths_in(each.call for each in self.plan.calls)

    def observe(self, find_baseline: BaselineFinder) -> tuple[Baseline, Run] | None:
        """The first baseline that fits. Raises a Problem if there is none, and nothing is recorded either."""
        return self._first_baseline(find_baseline, self._observe_baseline)

    def rehearse(self, find_baseline: BaselineFinder) -> Rehearsal:
        """What `run` would send. The old release is started only to list what is to be probed."""
        probing = Probing(self._settings, self._options, self.plan, is_rehearsal=True)
        find = find_baseline if self._options.probes else no_baseline
        self._first_baseline(find, lambda baseline: self._explore(baseline, probing))
        return rehearsal_of(self._policy.server, self.plan, probing, Redactor(self._candidate, self._settings.patterns))

    def _check_names(self, look: Callable[[], Contract]) -> None:
        check_names(self._policy.server, self._options, self.corpus, look)

    def _first_baseline(
        self, find_baseline: BaselineFinder, observe: Callable[[Baseline], Run]
    ) -> tuple[Baseline, Run] | None:
        if not self.corpus.is_blank:
            self._check_names(lambda: self.sides.observe(self._candidate, []).contract)
        reasons, tried = [], []
        for baseline in find_baseline(self.corpus, self._candidate):
            if isinstance(baseline, str):
                reasons.append(baseline)
            elif baseline.target not in tried:
                tried.append(baseline.target)
                try:
                    self.problem = ""
                    seen = observe(baseline)
                except Problem as unfit:
                    if isinstance(unfit, UnknownName) or (baseline.is_asked_for and isinstance(unfit, UsageError)):
                        raise
                    self.corpus, self.plan = self._recorded, self._recorded_plan
                    self.problem = str(unfit) if baseline.is_asked_for or self.corpus.is_blank else ""
                    reasons.append(str(unfit).splitlines()[0])
                else:
                    if reasons and baseline.is_asked_for:
                        self.remarks.append(f"The old release ran with today's dependencies. {reasons[0]}")
                    return baseline, seen
        if self.corpus.is_blank:
            said = "\n".join([self.problem, *self.sides.remarks])
            raise Incomplete(said) if self.problem else NoBaseline(next(iter(reasons), ""))
        if reasons and not self.problem:
            self.remarks.append(f"No baseline was used{', so no probe was sent' * self._options.probes}. {reasons[0]}")
        return None

    def _run_baseline(self, baseline: Baseline, calls: Sequence[Planned], **changes: Any) -> Run:
        """Raises unless it starts and is the release that it should be."""

        def screen(offer: Offer) -> Callable[[Planned], Skip | bool]:
            is_bound = baseline.must_be_recorded and offer.opening is self.corpus.offers[0].opening
            if is_bound and not may_be_one_release(self.corpus.contract, offer.contract):
                raise UsageError(_NOT_RECORDED)
            return self.permission.screen(offer)

        old = self.sides.observe(baseline.target, calls, screen=screen, **changes)
        if self.corpus.is_blank and not self.corpus.contract.listings and old.offers and old.offers[0].refusal:
            modern = replace(old.offers[0].opening, revision=MODERN_REVISION)
            old = self.sides.observe(baseline.target, calls, screen=screen, **changes | {"openings": [modern]})
        if not old.offers or old.offers[0].refusal is not None:
            said = baseline.shown(old.problem or f"It refuses your client: {old.offers[0].refusal}")
            raise Incomplete(
                f"The baseline did not start. {Redactor(baseline.target, self._settings.patterns).shown(said)}"
            )
        old.target = baseline.shown(old.target)
        return old

    def _explore(self, baseline: Baseline, probing: Probing) -> Run:
        def explore(offer: Offer, send: Send) -> None:
            if self.corpus.is_blank:
                self._check_names(lambda: offer.contract)
            probing.search(offer, send, baseline.target, self._candidate)

        return self._run_baseline(baseline, [], explore=explore, **PROCEDURE_OF_A_SEARCH)

    def _observe_baseline(self, baseline: Baseline) -> Run:
        """Probes are found in one process of the old release, and count only if they work in a fresh one too."""
        if not self._options.probes:
            return self._run_baseline(baseline, [each for each in self.plan.calls if each.is_read], passes=2)
        probing = Probing(self._settings, self._options, self.plan)
        explored = self._explore(baseline, probing)
        if self.corpus.is_blank:
            self._plan_for(corpus_from(explored, self.corpus))
        unprobed = self.plan
        reads = [each for each in unprobed.with_probes(probing.probes, ()).calls if each.is_read]
        old = self._run_baseline(baseline, reads, passes=2) if reads else explored
        probing.keep_those_that_worked(old)
        self.plan = unprobed.with_probes(probing.probes, probing.unreached)
        if probing.obstacle and not unprobed.calls:
            self.problem = f"No probe could get data, since {probing.obstacle}."
        return old
