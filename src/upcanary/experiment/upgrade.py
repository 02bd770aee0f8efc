"""The check of one upgrade. This is the only place that knows its order: old, new, then old again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from upcanary.experiment.baselines import Baseline
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.permission import Permission
from upcanary.experiment.plan import make_plan
from upcanary.judge.answers.differences import Assessor
from upcanary.judge.answers.results import reference_of, results_of
from upcanary.judge.policy import Policy
from upcanary.judge.upgrade import judge
from upcanary.launch.launcher import PlainLauncher
from upcanary.model.calls import Answer, Call, Planned, Skip
from upcanary.model.observations import Corpus, Noise, Observation, Offer
from upcanary.model.reports import Report
from upcanary.model.servers import Contract, Target, identity
from upcanary.observe.procedure import Procedure
from upcanary.observe.server import observe
from upcanary.redaction.redactor import Redactor
from upcanary.report.redacting import redacted
from upcanary.schemas.hashes import digests_agree, digests_of
from upcanary.store.settings import Settings
from upcanary.support.errors import Incomplete, Problem, UsageError, nearest

_OWN_OPTIONS = ("--strict", "--baseline", "--baseline-ref", "--only-used", "--all-calls", "--max-ms", "--suite-only")


@dataclass(frozen=True)
class Checked:
    """A report, with what was seen of the candidate."""

    report: Report
    candidate: Observation | None = None


class Experiment:
    """One corpus, to be tried on one candidate."""

    def __init__(
        self, corpus: Corpus, candidate: Target, options: ReplayOptions, settings: Settings, policy: Policy
    ) -> None:
        self._corpus, self._candidate, self._options, self._settings = corpus, candidate, options, settings
        self._policy, self._assessor = policy, Assessor(corpus.contract, settings.text_is_value)
        self._permission = Permission(corpus, settings.classes, options, in_daily_use=bool(candidate.config))
        self._plan = make_plan(corpus, self._permission, self._assessor, options.max_calls)
        self._procedure = Procedure(
            openings=[offer.opening for offer in corpus.offers],
            screen=self._permission.screen,
            concurrency=options.concurrency,
            timeout=options.timeout,
            patterns=settings.patterns,
            stop=options.stop,
        )

    def run(self, baseline: Baseline | str | None) -> Checked:
        """`baseline` may be the reason why there is none."""
        recording, problem = self._plan.recording, ""
        old, noise = recording, Noise()
        if isinstance(baseline, Baseline):
            try:
                old, noise = self._observe_baseline(baseline.target), Noise(recording)
            except Problem as unfit:
                if baseline.is_asked_for and isinstance(unfit, UsageError):
                    raise
                problem = str(unfit) if baseline.is_asked_for else ""
                baseline = None if problem else str(unfit).splitlines()[0]
        new = self._observe_candidate(old, noise)
        if isinstance(baseline, Baseline):
            if recording.contract.server and identity(recording.contract.server) != identity(
                old.contract.server
            ) == identity(new.contract.server):
                raise UsageError("The baseline reports the candidate's version, not the recorded one.")
            noise = replace(noise, old_again=self._observe_again(baseline.target, old, new, noise))
        report = judge(old, new, noise, self._policy)
        remarks = [
            *report.remarks,
            *self._remarks(new),
            *([f"No baseline was used. {baseline}"] * isinstance(baseline, str)),
        ]
        report = replace(report, remarks=tuple(remarks), problem=report.problem or problem)
        return Checked(redacted(report, Redactor(self._candidate, self._settings.patterns)), new)

    def _observe(self, target: Target, calls: Sequence[Planned], **changes: Any) -> Observation:
        return observe(PlainLauncher(target), calls, replace(self._procedure, **changes))

    def _observe_baseline(self, target: Target) -> Observation:
        """Raises unless it starts and is the recorded release."""

        def screen(offer: Offer) -> Callable[[Planned], Skip | bool]:
            is_main = offer.opening is self._procedure.openings[0]
            if is_main and not digests_agree(digests_of(self._corpus.contract), digests_of(offer.contract)):
                raise UsageError(
                    "The baseline's contract is not the recorded one, so it cannot speak for the recordings. If you "
                    "have upgraded since, record on that version and freeze again."
                )
            return self._permission.screen(offer)

        # A write goes to the candidate alone, so the reads after it would meet other data here.
        reads = list(takewhile(lambda planned: planned.is_read, self._plan.calls))
        old = self._observe(target, reads, screen=screen, passes=2)
        if not old.offers or old.offers[0].refusal is not None:
            said = old.problem or f"It refuses your client: {old.offers[0].refusal}"
            raise Incomplete(f"The baseline did not start. {Redactor(target, self._settings.patterns).shown(said)}")
        return old

    def _observe_candidate(self, old: Observation, noise: Noise) -> Observation:
        def is_doubtful(call: Call, answer: Answer) -> bool:
            reference = reference_of(call.key, old, noise)
            return reference is not None and self._assessor.assess(call, reference.answer, answer).matters

        def screen(offer: Offer) -> Callable[[Planned], Skip | bool]:
            self._check_names(offer.contract)
            return self._permission.screen(offer)

        calls, options = self._plan.calls, self._options
        on_answer = options.progress(len(calls)) if options.progress else None
        return self._observe(
            self._candidate, calls, screen=screen, is_doubtful=is_doubtful, max_ms=options.max_ms, on_answer=on_answer
        )

    def _observe_again(self, target: Target, old: Observation, new: Observation, noise: Noise) -> Observation | None:
        differing = {each.call.key for each in results_of(self._assessor, old, new, noise) if each.assessment.matters}
        calls = [
            planned for planned in self._plan.calls if planned.call.key in differing and planned.call.key in old.answers
        ]
        return self._observe(target, calls, passes=2) if calls else None

    def _known_names(self, live: Contract) -> list[str]:
        return sorted(
            {name for each in (self._corpus.contract, live) for kind in each.listings for name in each.named(kind)}
        )

    def _check_names(self, live: Contract) -> None:
        """A misspelled --exclude would let through the very tool that it was meant to stop."""
        options = self._options
        for name in () if options.covers_every_server else (*options.include, *options.exclude):
            known = self._known_names(live)
            if "*" not in name and name not in known and all(each.call.name != name for each in self._corpus.calls()):
                raise UsageError(f"{self._policy.server} has no tool called {name!r}. {nearest(name, known)}")

    def _remarks(self, new: Observation) -> Iterator[str]:
        known = self._known_names(new.contract)
        for name in sorted({*self._settings.classes, *self._settings.text_is_value}.difference(known)):
            yield f"config.toml names {name!r}, which is not listed. {nearest(name, known)}"
        for option in (word for word in self._candidate.command if word in _OWN_OPTIONS and not self._candidate.config):
            yield f"{option} stands after --, so it went to the server. Put upcanary's own options before --."
