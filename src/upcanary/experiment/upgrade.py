"""The check of one upgrade. This is the only place that knows its order: old, new, then old again."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import Any

from upcanary.experiment.baselines import Baseline, BaselineFinder, NoBaseline
from upcanary.experiment.mistakes import UnknownName, check_names, remarks_on_mistakes
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.own_writes import touches_of
from upcanary.experiment.permission import Permission
from upcanary.experiment.plan import make_plan
from upcanary.experiment.probing import PROCEDURE_OF_A_SEARCH, Probing, corpus_from
from upcanary.experiment.reference import is_recorded_release
from upcanary.experiment.rehearsal import Rehearsal, rehearsal_of
from upcanary.experiment.sides import Sides, paths_in
from upcanary.judge.answers.differences import SAME, Assessor
from upcanary.judge.answers.results import reference_of, results_of
from upcanary.judge.policy import Policy
from upcanary.judge.upgrade import judge, with_new_revision
from upcanary.launch.launcher import Launch
from upcanary.model.calls import Answer, Call, Planned, Send, Skip
from upcanary.model.effects import Conduct
from upcanary.model.observations import Corpus, Noise, Observation, Offer
from upcanary.model.reports import Report
from upcanary.model.servers import Contract, Target, identity
from upcanary.observe.procedure import Procedure
from upcanary.redaction.redactor import Redactor
from upcanary.report.redacting import redacted
from upcanary.schemas.likeness import may_be_one_release
from upcanary.store.settings import Settings
from upcanary.support.errors import Incomplete, Problem, UsageError
from upcanary.support.words import listed
from upcanary.wire.protocol import MODERN_REVISION, is_modern

_SHOWN_MOVES = 5
# A server of the older era may never answer a request of the newer one, so that is waited for only briefly.
_LEAST_DISCOVERY_SECONDS = 2.0
_NOT_RECORDED = (
    "The baseline's contract is not the recorded one, so it cannot speak for the recordings. If you have upgraded "
    "since, record on that version and freeze again."
)


@dataclass(frozen=True)
class Checked:
    """A report, with what was seen of the candidate."""

    report: Report
    candidate: Observation | None = None
    is_upgrade: bool = False  # a baseline ran, and it is other code than the candidate
    conducts: Sequence[Conduct] = ()  # in the sandbox: of the old release, of it again, and of the candidate


def _after_a_write(calls: Sequence[Planned], sent: Container[bytes]) -> set[bytes]:
    """Only the candidate gets a write, so the reads after one meet other data than the baseline's did."""
    return {each.call.key for each in dropwhile(lambda each: each.is_read or each.call.key not in sent, calls)}


class Experiment:
    """One corpus, to be tried on one candidate."""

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
        self._sides = Sides(launch, procedure, policy.portable)
        self._remarks: list[str] = []
        self._problem = ""
        self._plan_for(corpus)
        self._recorded, self._recorded_plan = corpus, self._plan

    def _plan_for(self, corpus: Corpus) -> None:
        options, settings, sides = self._options, self._settings, self._sides
        self._corpus, self._assessor = corpus, Assessor(corpus.tools, settings.text_is_value)
        self._permission = Permission(corpus, settings.classes, options, in_daily_use=bool(self._candidate.config))
        self._plan = make_plan(corpus, self._permission.decide, self._assessor, options.max_calls)
        openings = [offer.opening for offer in corpus.offers]
        sides.procedure = replace(sides.procedure, openings=openings, screen=self._permission.screen)
        sides.used_paths = paths_in(each.call for each in self._plan.calls)

    def run(self, find_baseline: BaselineFinder) -> Checked:
        """Raises a Problem if nothing is recorded and no baseline starts."""
        if not self._corpus.is_blank:
            self._check_names(lambda: self._sides.observe(self._candidate, []).contract)
        found = self._first_baseline(find_baseline(self._corpus, self._candidate), self._observe_baseline)
        recording, calls = self._plan.recording, self._plan.calls
        baseline, old = found or (None, recording)
        noise = Noise(recording if baseline else None)
        new = self._observe_candidate(calls, old, noise)
        if baseline and new.failed_to_start:  # the old release may have been slow to let go of a port or a lock
            from upcanary.packages.registries import is_fetch_failure

            new = self._observe_candidate(calls, old, noise)
            new.failed_to_start &= not is_fetch_failure(new.problem)
        if baseline:
            old = replace(
                old, answers={key: old.answers[key] for key in old.answers.keys() - _after_a_write(calls, new.answers)}
            )
        moves = self._tell_apart(baseline, old, new) if baseline else []
        is_same = moves is None if baseline else is_recorded_release(self._corpus, new)
        noise = self._noise(baseline, old, new, replace(noise, is_same_release=is_same))
        report = judge(old, new, noise, self._policy)
        if not is_same:
            report = self._over_new_revision(report, baseline, old, new, noise)
        if moves and old.version == new.version:
            moved = f"its dependencies moved: {listed(moves, _SHOWN_MOVES)}"
            self._remarks.append(f"The version is the same, and {moved}.")
            worst = [replace(each, hint=moved) if each.failing else each for each in report.findings[:1]]
            report = replace(report, findings=(*worst, *report.findings[1:]))
        mistakes = remarks_on_mistakes(self._settings, self._candidate, self._corpus, new.contract)
        remarks = (*report.remarks, *mistakes, *self._remarks, *self._sides.remarks)
        report = replace(report, remarks=remarks, problem=report.problem or self._problem)
        for target in (self._candidate, *([baseline.target] if baseline and baseline.is_asked_for else [])):
            report = redacted(report, Redactor(target, self._settings.patterns))
        return Checked(report, new, bool(baseline) and not is_same)

    def rehearse(self, find_baseline: BaselineFinder) -> Rehearsal:
        """What `run` would send. The old release is started only to list what is to be probed."""
        if not self._corpus.is_blank:
            self._check_names(lambda: self._sides.observe(self._candidate, []).contract)
        probing = Probing(self._settings, self._options, self._plan, is_rehearsal=True)
        if self._options.probes:
            baselines = find_baseline(self._corpus, self._candidate)
            self._first_baseline(baselines, lambda baseline: self._explore(baseline, probing))
        return rehearsal_of(
            self._policy.server, self._plan, probing, Redactor(self._candidate, self._settings.patterns)
        )

    def _check_names(self, look: Callable[[], Contract]) -> None:
        check_names(self._policy.server, self._options, self._corpus, look)

    def _first_baseline(
        self, baselines: Iterable[Baseline | str], observe: Callable[[Baseline], Observation]
    ) -> tuple[Baseline, Observation] | None:
        reasons, tried = [], []
        for baseline in baselines:
            if isinstance(baseline, str):
                reasons.append(baseline)
            elif baseline.target not in tried:
                tried.append(baseline.target)
                try:
                    self._problem = ""
                    return baseline, observe(baseline)
                except Problem as unfit:
                    if isinstance(unfit, UnknownName) or (baseline.is_asked_for and isinstance(unfit, UsageError)):
                        raise
                    self._corpus, self._plan = self._recorded, self._recorded_plan
                    self._problem = str(unfit) if baseline.is_asked_for or self._corpus.is_blank else ""
                    reasons.append(str(unfit).splitlines()[0])
        if self._corpus.is_blank:
            said = "\n".join([self._problem, *self._sides.remarks])
            raise Incomplete(said) if self._problem else NoBaseline(next(iter(reasons), ""))
        if reasons and not self._problem:
            self._remarks.append(f"No baseline was used{', so no probe was sent' * self._options.probes}. {reasons[0]}")
        return None

    def _run_baseline(self, baseline: Baseline, calls: Sequence[Planned], **changes: Any) -> Observation:
        """Raises unless it starts and is the release that it should be."""

        def screen(offer: Offer) -> Callable[[Planned], Skip | bool]:
            is_bound = baseline.must_be_recorded and offer.opening is self._corpus.offers[0].opening
            if is_bound and not may_be_one_release(self._corpus.contract, offer.contract):
                raise UsageError(_NOT_RECORDED)
            return self._permission.screen(offer)

        old = self._sides.observe(baseline.target, calls, screen=screen, **changes)
        if self._corpus.is_blank and not self._corpus.contract.listings and old.offers and old.offers[0].refusal:
            modern = replace(old.offers[0].opening, revision=MODERN_REVISION)
            old = self._sides.observe(baseline.target, calls, screen=screen, **changes | {"openings": [modern]})
        if not old.offers or old.offers[0].refusal is not None:
            said = old.problem or f"It refuses your client: {old.offers[0].refusal}"
            raise Incomplete(
                f"The baseline did not start. {Redactor(baseline.target, self._settings.patterns).shown(said)}"
            )
        return old

    def _explore(self, baseline: Baseline, probing: Probing) -> Observation:
        def explore(offer: Offer, send: Send) -> None:
            if self._corpus.is_blank:
                self._check_names(lambda: offer.contract)
            probing.search(offer, send, baseline.target, self._candidate)

        return self._run_baseline(baseline, [], explore=explore, **PROCEDURE_OF_A_SEARCH)

    def _observe_baseline(self, baseline: Baseline) -> Observation:
        """Probes are found in one process of the old release, and count only if they work in a fresh one too."""
        if not self._options.probes:
            return self._run_baseline(baseline, [each for each in self._plan.calls if each.is_read], passes=2)
        probing = Probing(self._settings, self._options, self._plan)
        explored = self._explore(baseline, probing)
        if self._corpus.is_blank:
            self._plan_for(corpus_from(explored, self._corpus))
        unprobed = self._plan
        reads = [each for each in unprobed.with_probes(probing.probes, ()).calls if each.is_read]
        old = self._run_baseline(baseline, reads, passes=2) if reads else explored
        probing.keep_those_that_worked(old)
        self._plan = unprobed.with_probes(probing.probes, probing.unreached)
        if probing.obstacle and not unprobed.calls:
            self._problem = f"No probe could get data, since {probing.obstacle}."
        return old

    def _observe_candidate(
        self, calls: Sequence[Planned], old: Observation, noise: Noise, **changes: Any
    ) -> Observation:
        recorded = self._plan.recording.answers
        late = _after_a_write(calls, recorded)

        def is_doubtful(call: Call, answer: Answer) -> bool:
            references = [reference_of(call.key, old, noise), *([recorded[call.key]] if call.key in late else [])]
            return any(each and self._assessor.assess(each, answer).matters for each in references)

        options = self._options
        on_answer = options.progress(len(calls)) if options.progress else None
        changes |= {"is_doubtful": is_doubtful, "max_ms": options.max_ms, "on_answer": on_answer}
        return self._sides.observe(self._candidate, calls, **changes)

    def _tell_apart(self, baseline: Baseline, old: Observation, new: Observation) -> list[str] | None:
        """The packages that moved, or None if the two sides run the same code. It also names their versions."""
        recorded = identity(self._corpus.contract.server)
        if (
            baseline.is_asked_for
            and baseline.must_be_recorded
            and recorded
            and recorded != identity(old.contract.server) == identity(new.contract.server)
        ):
            raise UsageError("The baseline reports the candidate's version, not the recorded one.")
        if baseline.target == self._candidate:
            return None
        from upcanary.packages.dependencies import dependencies_of, moved, version_started

        for seen, target in ((old, baseline.target), (new, self._candidate)):
            seen.version = version_started(target) or seen.version
        if old.version != new.version:
            return []
        was, now = dependencies_of(baseline.target), dependencies_of(self._candidate)
        if not (was and now):
            return []
        # A baseline that the user chose may differ in its options.
        return moved(was, now) or ([] if baseline.is_asked_for or not baseline.must_be_recorded else None)

    def _noise(self, baseline: Baseline | None, old: Observation, new: Observation, noise: Noise) -> Noise:
        """Asks the baseline again about whatever differs, and looks for writes behind what has no baseline."""
        if not baseline:  # a read that matters was sent again
            new = replace(new, answers={key: each for key, each in new.answers.items() if len(each.tries) > 1})
        differing = [each for each in results_of(self._assessor, old, new, noise) if each.assessment is not SAME]
        keys = {each.call.key for each in differing if each.reference.is_live}
        if baseline and new.offers and not noise.is_same_release:
            # Where nothing differs, one read still shows whether the candidate has left the old release working.
            worked = (
                each for each in self._plan.calls if (seen := old.answers.get(each.call.key)) and not seen.answer.failed
            )
            calls = [planned for planned in self._plan.calls if planned.call.key in keys] or list(islice(worked, 1))
            noise = replace(noise, old_again=self._sides.observe(baseline.target, calls, passes=2))
        withheld = {key for key, (_, skip) in new.skipped.items() if skip.kind == "write"}

        def is_unsent_write(call: Call) -> bool:
            return self._permission.holds_back(call) or call.key in withheld

        reads = [each.call for each in differing if each.assessment.matters and not each.reference.is_live]
        return replace(noise, touches=touches_of(reads, self._corpus, is_unsent_write))

    def _over_new_revision(
        self, report: Report, baseline: Baseline | None, old: Observation, new: Observation, noise: Noise
    ) -> Report:
        """Current clients switch to the newer era as soon as a server offers it."""
        if not new.offers or new.problem or any(is_modern(offer.opening.revision) for offer in self._corpus.offers):
            return report
        main = new.offers[0].opening
        opening = replace(main, revision=MODERN_REVISION, agreed="")
        calls = [
            replace(each, call=replace(each.call, opening=opening))
            for each in self._plan.first_reads
            if each.call.opening == main and "task" not in each.call.params
        ]
        patience = max(_LEAST_DISCOVERY_SECONDS, 4 * new.offers[0].start_seconds)
        changes: dict[str, Any] = {"openings": [opening], "handshake_timeout": patience}
        modern = self._observe_candidate(calls, old, noise, **changes)
        if modern.failed_to_start and modern.was_greeted:  # it offers the revision, and dies or hangs on a listing
            modern.offers = [replace(new.offers[0], listing_errors={"tools": modern.problem}, later=None, prompts=[])]
        if not modern.offers or modern.offers[0].refusal is not None:
            return report
        noise = replace(noise, old_again=None)
        other = judge(old, modern, noise, self._policy)
        if baseline and any(found.failing for found in other.findings):
            old_modern = self._sides.observe(baseline.target, calls, passes=2, **changes)
            if old_modern.offers and old_modern.offers[0].refusal is None:
                other = judge(old_modern, modern, noise, self._policy)
        return with_new_revision(report, other, MODERN_REVISION)
