"""The live stage of one check. This is the only place that knows its order: old, new, then old again."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import Any

from upcanary.check.baselines import Baseline, BaselineFinder
from upcanary.check.control import Control
from upcanary.check.mistakes import remarks_on_mistakes
from upcanary.check.options import ReplayOptions
from upcanary.check.reference import is_recorded_release
from upcanary.judge.answers.differences import SAME
from upcanary.judge.answers.results import reference_of, results_of
from upcanary.judge.policy import Policy
from upcanary.judge.upgrade import judge, with_new_revision
from upcanary.launch.environment import WITHHELD
from upcanary.model.calls import Answer, Call, Planned
from upcanary.model.effects import SandboxRun
from upcanary.model.reports import Report
from upcanary.model.runs import Noise, Run
from upcanary.model.servers import Target, identity
from upcanary.redaction.redactor import Redactor
from upcanary.report.redacting import redacted
from upcanary.store.own_writes import touches_of
from upcanary.store.settings import Settings
from upcanary.support.errors import UsageError
from upcanary.support.words import listed
from upcanary.wire.protocol import MODERN_REVISION, is_modern

_SHOWN_MOVES = 5
# A server of the older era may never answer a request of the newer one, so that is waited for only briefly.
_LEAST_DISCOVERY_SECONDS = 2.0


@dataclass(frozen=True)
class Compared:
    """Two observations that were judged."""

    old: Run
    new: Run
    noise: Noise
    old_target: Target | None = None  # if it ran with secrets of its own


@dataclass(frozen=True)
class Checked:
    """A report, with what was seen of the candidate."""

    report: Report
    candidate: Run | None = None
    is_upgrade: bool = False  # a baseline ran, and it is other code than the candidate
    conducts: Sequence[SandboxRun] = ()  # in the sandbox: of the old release, of it again, and of the candidate
    compared: Sequence[Compared] = ()  # the main pair, then any over a newer revision


def _after_a_write(calls: Sequence[Planned], sent: Container[bytes]) -> set[bytes]:
    """Only the candidate gets a write, so the reads after one meet other data than the baseline's did."""
    return {each.call.key for each in dropwhile(lambda each: each.is_read or each.call.key not in sent, calls)}


class Experiment:
    """One corpus, to be tried on one candidate."""

    def __init__(
        self, control: Control, candidate: Target, options: ReplayOptions, settings: Settings, policy: Policy
    ) -> None:
        self._control, self._sides = control, control.sides
        self._candidate, self._options, self._settings, self._policy = candidate, options, settings, policy
        self._compared: list[Compared] = []

    def run(self, find_baseline: BaselineFinder) -> Checked:
        """Raises a Problem if nothing is recorded and no baseline starts."""
        found = self._control.observe(find_baseline)
        recording, calls = self._control.plan.recording, self._control.plan.calls
        baseline, old = found or (None, recording)
        noise = Noise(recording if baseline else None)
        new = self._observe_candidate(calls, old, noise)
        if baseline and new.failed_to_start:  # the old release may have been slow to let go of a port or a lock
            from upcanary.install.registries import is_fetch_failure

            new = self._observe_candidate(calls, old, noise)
            new.failed_to_start &= not is_fetch_failure(new.problem)
        if baseline:
            old = replace(
                old, answers={key: old.answers[key] for key in old.answers.keys() - _after_a_write(calls, new.answers)}
            )
        moves = self._tell_apart(baseline, old, new) if baseline else []
        is_same = moves is None if baseline else is_recorded_release(self._control.corpus, new)
        noise = self._noise(baseline, old, new, replace(noise, is_same_release=is_same))
        report = judge(old, new, noise, self._policy)
        self._compared = [Compared(old, new, noise, baseline.target if baseline else None)]
        if not is_same:
            report = self._over_new_revision(report, baseline, old, new, noise)
        if moves and old.version == new.version:
            moved = f"its dependencies moved: {listed(moves, _SHOWN_MOVES)}"
            self._control.remarks.append(f"The version is the same, and {moved}.")
            worst = [replace(each, hint=moved) if each.failing else each for each in report.findings[:1]]
            report = replace(report, findings=(*worst, *report.findings[1:]))
        mistakes = remarks_on_mistakes(self._settings, self._candidate, self._control.corpus, new.contract)
        remarks = (*report.remarks, *mistakes, *self._control.remarks, *self._sides.remarks)
        report = replace(report, remarks=remarks, problem=report.problem or self._control.problem)
        if report.exit_code == 0 and not report.coverage.stale:  # a missing variable would explain nothing
            report = replace(report, remarks=tuple(each for each in remarks if each != WITHHELD))
        for target in (self._candidate, *([baseline.target] if baseline and baseline.is_asked_for else [])):
            report = redacted(report, Redactor(target, self._settings.patterns))
        return Checked(report, new, bool(baseline) and not is_same, compared=self._compared)

    def _observe_candidate(self, calls: Sequence[Planned], old: Run, noise: Noise, **changes: Any) -> Run:
        recorded = self._control.plan.recording.answers
        late = _after_a_write(calls, recorded)

        def is_doubtful(call: Call, answer: Answer) -> bool:
            references = [reference_of(call.key, old, noise), *([recorded[call.key]] if call.key in late else [])]
            return any(each and self._control.assessor.assess(each, answer).matters for each in references)

        options = self._options
        on_answer = options.progress(len(calls)) if options.progress else None
        changes |= {"is_doubtful": is_doubtful, "max_ms": options.max_ms, "on_answer": on_answer}
        return self._sides.observe(self._candidate, calls, **changes)

    def _tell_apart(self, baseline: Baseline, old: Run, new: Run) -> list[str] | None:
        """The packages that moved, or None if the two sides run the same code. It also names their versions."""
        recorded = identity(self._control.corpus.contract.server)
        if (
            baseline.is_asked_for
            and baseline.must_be_recorded
            and recorded
            and recorded != identity(old.contract.server) == identity(new.contract.server)
        ):
            raise UsageError("The baseline reports the candidate's version, not the recorded one.")
        if baseline.target == self._candidate:
            return None
        from upcanary.install.dependencies import dependencies_of, moved, version_started

        for seen, target in ((old, baseline.target), (new, self._candidate)):
            seen.version = version_started(target) or seen.version
        if old.version != new.version:
            return []
        was, now = dependencies_of(baseline.target), dependencies_of(self._candidate)
        if not (was and now):
            return []
        may_differ_in_options = baseline.is_asked_for or not (baseline.must_be_recorded or self._options.is_unchanged)
        return moved(was, now) or ([] if may_differ_in_options else None)

    def _noise(self, baseline: Baseline | None, old: Run, new: Run, noise: Noise) -> Noise:
        """Asks the baseline again about whatever differs, and looks for writes behind what has no baseline."""
        if not baseline:  # a read that matters was sent again
            new = replace(new, answers={key: each for key, each in new.answers.items() if len(each.tries) > 1})
        differing = [
            each for each in results_of(self._control.assessor, old, new, noise) if each.assessment is not SAME
        ]
        keys = {each.call.key for each in differing if each.reference.is_live}
        if baseline and new.offers and not noise.is_same_release:
            # Where nothing differs, one read still shows whether the candidate has left the old release working.
            worked = (
                each
                for each in self._control.plan.calls
                if (seen := old.answers.get(each.call.key)) and not seen.answer.failed
            )
            calls = [planned for planned in self._control.plan.calls if planned.call.key in keys] or list(
                islice(worked, 1)
            )
            noise = replace(noise, old_again=self._sides.observe(baseline.target, calls, passes=2))
        withheld = {key for key, (_, skip) in new.skipped.items() if skip.kind == "write"}

        def is_unsent_write(call: Call) -> bool:
            return self._control.permission.holds_back(call) or call.key in withheld

        reads = [each.call for each in differing if each.assessment.matters and not each.reference.is_live]
        is_write = self._control.permission.is_write
        return replace(noise, touches=touches_of(reads, self._control.corpus, is_write, is_unsent_write))

    def _over_new_revision(self, report: Report, baseline: Baseline | None, old: Run, new: Run, noise: Noise) -> Report:
        """Current clients switch to the newer era as soon as a server offers it."""
        if (
            not new.offers
            or new.problem
            or any(is_modern(offer.opening.revision) for offer in self._control.corpus.offers)
        ):
            return report
        main = new.offers[0].opening
        opening = replace(main, revision=MODERN_REVISION, agreed="")
        calls = [
            replace(each, call=replace(each.call, opening=opening))
            for each in self._control.plan.first_reads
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
                old, other = old_modern, judge(old_modern, modern, noise, self._policy)
        self._compared.append(Compared(old, modern, noise))
        return with_new_revision(report, other, MODERN_REVISION)
