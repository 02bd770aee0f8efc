"""Goes once through a corpus: which calls are sent, in what order, and why the others are not."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from upcanary.answers.created_ids import ids_created, values_given
from upcanary.check.definition import Check
from upcanary.check.permission import Permission
from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import Call, Outcome, Planned, Skip, StoredCall, call_id
from upcanary.model.reports import Remark, Unreached
from upcanary.model.runs import Corpus, Run, Usage
from upcanary.observe.budget import NetworkUse
from upcanary.store.sample import examined, sample, variety_of
from upcanary.support.grouping import grouped

LISTED_ONLY = Skip("the mode is contract")


@dataclass(frozen=True)
class Plan:
    """What is sent where. Each call that is not sent live is counted in `recording.usage`, with its reason."""

    corpus: Corpus
    permission: Permission
    calls: list[Planned]  # for the live stage, in recorded order
    sandboxed: list[Planned]  # for the sandbox, which gets the writes too
    recording: Run  # the corpus, with the answers to `calls`
    unprobed: Mapping[str, str] = field(default_factory=dict)  # the tools that get no live probe, with the reason
    network: NetworkUse = field(default_factory=NetworkUse)
    is_padded: bool = False  # the sandbox has made the run long enough
    goes_live: bool = True
    lacks_consent: str = ""  # what was left undone for want of it
    remarks: tuple[Remark, ...] = ()

    @property
    def first_reads(self) -> list[Planned]:
        """A write is sent only once, so on any other start the reads after it would meet other data."""
        return list(takewhile(lambda planned: planned.is_read, self.calls))

    def with_probes(
        self, probes: Sequence[Outcome], unreached: Sequence[Unreached], failures: Sequence[Outcome] = ()
    ) -> "Plan":
        """They go first, so that no write of the user's comes before them."""
        recording = self.recording
        counts = Counter(probe.call.subject for probe in probes)
        usage = replace(recording.usage or Usage(), probes=counts, unreached=unreached, failed_probes=failures)
        answers = {probe.call.key: probe for probe in probes} | recording.answers
        calls = [*(Planned(probe.call, probe) for probe in probes), *self.calls]
        return replace(self, calls=calls, recording=replace(recording, answers=answers, usage=usage))

    def without(self, skip_for: Callable[[Planned], Skip | None]) -> "Plan":
        """Takes calls from the live stage."""
        usage, calls = self.recording.usage or Usage(), []
        skipped = usage.skipped.copy()
        for planned in self.calls:
            if not (skip := skip_for(planned)):
                calls.append(planned)
            elif not planned.is_repeat:
                skipped[planned.call.subject, skip] += 1
        answers = {planned.call.key: self.recording.answers[planned.call.key] for planned in calls}
        recording = replace(self.recording, answers=answers, usage=replace(usage, skipped=skipped))
        return replace(self, calls=calls, recording=recording)


def plan_calls(check: Check, corpus: Corpus) -> Plan:
    """Probes are added as each stage sees what the old release lists and answers."""
    is_configured = bool(check.candidate.target.config)
    permission = Permission(corpus, check.settings.classes, check.options, check.policy, is_configured=is_configured)
    max_calls, variety = check.options.max_calls, variety_of(Assessor(corpus.tools, check.settings.text_is_value))
    candidates = examined(corpus.calls, max_calls)
    decisions = {
        stored.id: LISTED_ONLY if check.mode == "contract" else permission.decide(stored.read().call)
        for stored in candidates
    }
    skips = {id: decision for id, decision in decisions.items() if isinstance(decision, Skip)}

    def picked(calls: Iterable[StoredCall]) -> dict[int, Planned]:
        by_subject = grouped(calls, lambda stored: stored.subject).values()
        outcomes = {stored.id: stored.read() for own in by_subject for stored in sample(own, max_calls, variety)}
        return {id: Planned(outcome.call, outcome, decisions[id] is True) for id, outcome in outcomes.items()}

    def worked_calls() -> Iterator[tuple[Call, Skip | None]]:
        return ((stored.read().call, skips.get(stored.id)) for stored in corpus.calls if not stored.failed)

    live = picked(stored for stored in candidates if stored.id not in skips)
    usage = Usage(worked_calls, recorded=corpus.recorded, other_releases=corpus.other_releases)
    left_over = Skip(f"over --max-calls {max_calls}", "left-over")
    for stored in corpus.calls:
        usage.count(stored)
        if stored.id not in live:
            usage.skipped[stored.subject, skips.get(stored.id, left_over)] += 1
    answers = {planned.call.key: planned.recorded for planned in live.values() if planned.recorded}

    sandboxed = []
    if check.sandbox != "off" and check.mode != "contract":
        held = (each for each in candidates if each.id in skips)
        others = picked(each for each in held if not permission.why_left_out(each.name, each.method))
        sandboxed = _in_order([*live.values(), *others.values()], corpus)
    recording = replace(corpus, answers=answers, usage=usage)
    return Plan(corpus, permission, _in_order([*live.values()], corpus), sandboxed, recording)


def _in_order(calls: list[Planned], corpus: Corpus) -> list[Planned]:
    return sorted([*calls, *_needed_repeats(calls, corpus)], key=lambda planned: planned.call.at)


def _needed_repeats(calls: list[Planned], corpus: Corpus) -> list[Planned]:
    """Identical writes run once, unless a repeat created an id of its own that a later call uses."""
    writes = {each.call.key: each.recorded for each in calls if each.recorded and not each.is_read}
    if not writes:
        return []
    used = set().union(*(values_given(each.call) for each in calls)).difference(*map(ids_created, writes.values()))
    ids, repeats = set(map(call_id, writes)), []
    for observed in (stored.read() for stored in corpus.every_recording() if stored.id in ids and not stored.failed):
        if needed := used & ids_created(observed):
            used -= needed
            repeats.append(Planned(observed.call, observed, is_read=False, is_repeat=True))
    return repeats
