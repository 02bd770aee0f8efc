"""Goes once through a corpus: which calls are sent, in what order, and why the others are not."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from upcanary.answers.created_ids import ids_created, values_given
from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import Call, Outcome, Planned, Skip, call_id
from upcanary.model.reports import Unreached
from upcanary.model.runs import Corpus, Run, Usage
from upcanary.store.sample import examined, sample, variety_of
from upcanary.support.grouping import grouped


@dataclass(frozen=True)
class Plan:
    calls: list[Planned]  # in recorded order
    recording: Run  # the corpus, with the answers to these calls

    @property
    def first_reads(self) -> list[Planned]:
        """A write is sent only once, so on any other start the reads after it would meet other data."""
        return list(takewhile(lambda planned: planned.is_read, self.calls))

    def with_probes(self, probes: Sequence[Outcome], unreached: Sequence[Unreached]) -> "Plan":
        """They go first, so that no write of the user's comes before them."""
        recording = self.recording
        counts = Counter(each.call.subject for each in probes)
        usage = replace(recording.usage or Usage(), probes=counts, unreached=unreached)
        answers = {each.call.key: each for each in probes} | recording.answers
        calls = [*(Planned(each.call, each) for each in probes), *self.calls]
        return Plan(calls, replace(recording, answers=answers, usage=usage))


def make_plan(corpus: Corpus, decide: Callable[[Call], Skip | bool], assessor: Assessor, max_calls: int) -> Plan:
    """`decide` says why a call is not sent, or else whether it is a read."""
    decisions = {stored.id: decide(stored.read().call) for stored in examined(corpus.calls, max_calls)}
    skips = {id: decision for id, decision in decisions.items() if isinstance(decision, Skip)}
    sendable = (stored for stored in corpus.calls if stored.id in decisions and stored.id not in skips)
    variety, by_subject = variety_of(assessor), grouped(sendable, lambda stored: stored.subject)
    picked = {stored.id: stored.read() for own in by_subject.values() for stored in sample(own, max_calls, variety)}

    def worked_calls() -> Iterator[tuple[Call, Skip | None]]:
        return ((stored.read().call, skips.get(stored.id)) for stored in corpus.calls if not stored.failed)

    usage = Usage(worked_calls, recorded=corpus.recorded, other_releases=corpus.other_releases)
    left_over = Skip(f"over --max-calls {max_calls}", "left-over")
    for stored in corpus.calls:
        usage.count(stored)
        if stored.id not in picked:
            usage.skipped[stored.subject, skips.get(stored.id, left_over)] += 1
    calls = [Planned(outcome.call, outcome, decisions[id] is True) for id, outcome in picked.items()]
    calls += _needed_repeats(calls, corpus)
    recording = replace(corpus, answers={outcome.call.key: outcome for outcome in picked.values()}, usage=usage)
    return Plan(sorted(calls, key=lambda planned: planned.call.at), recording)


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
