"""Goes once through a corpus: which calls are sent, in what order, and why the others are not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, takewhile

from upcanary.answers.created_ids import ids_created, values_given
from upcanary.judge.answers.differences import Assessor
from upcanary.model.call_groups import Group
from upcanary.model.calls import Call, Outcome, Planned, Skip
from upcanary.model.reports import Unreached
from upcanary.model.runs import Corpus, Run, Usage
from upcanary.schemas.vocabulary import group_of, vocabulary_of
from upcanary.shapes.builder import shape_of_data
from upcanary.store.sample import Sample
from upcanary.support import codec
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


def variety_of(assessor: Assessor) -> Callable[[Outcome], bytes]:
    """Calls of one variety would tell the same about an upgrade."""
    vocabulary = cache(lambda name: vocabulary_of(assessor.tools.get(name, {}).get("inputSchema")))

    def variety(observed: Outcome) -> bytes:
        call = observed.call
        group = group_of(call.arguments, vocabulary(call.subject))
        return codec.dumps([group, shape_of_data(call.params), assessor.shape(call, observed.answer)], sort=True)

    return variety


def _samples(
    groups: Iterable[Group], corpus: Corpus, variety: Callable[[Outcome], bytes], max_calls: int
) -> dict[str, Sample]:
    """By subject. Forms cost much, so they are looked at only where there are more calls than can be kept."""
    samples, calls = defaultdict[str, Sample](lambda: Sample(max_calls, variety)), Counter[str]()
    larger: list[Group] = []
    for group in groups:
        sample = samples[subject := group.example.call.subject]
        calls[subject] += len(group.ids)
        if len(group.ids) == 1:
            sample.add(group)
        else:
            larger.append(group)
    by_crowding = grouped(larger, lambda group: 0 < max_calls < calls[group.example.call.subject])
    for group in chain(by_crowding.get(False, ()), corpus.by_form(by_crowding.get(True, ()))):
        samples[group.example.call.subject].add(group)
    return samples


def make_plan(corpus: Corpus, decide: Callable[[Call], Skip | bool], assessor: Assessor, max_calls: int) -> Plan:
    """`decide` says why a call is not sent, or else whether it is a read. It must not tell a group's calls apart."""

    def worked_calls() -> Iterator[tuple[Call, Skip | None]]:
        for call in (each.call for each in corpus.calls() if not each.answer.failed):
            yield call, decision if isinstance(decision := decide(call), Skip) else None

    usage = Usage(worked_calls, recorded=corpus.recorded, other_releases=corpus.other_releases)

    def sendable() -> Iterator[Group]:
        for group in corpus.groups():
            usage.count(group.example, len(group.ids))
            if isinstance(decision := decide(group.example.call), Skip):
                usage.skipped[group.example.call.subject, decision] += len(group.ids)
            else:
                yield group

    calls, answers = [], {}
    for subject, sample in _samples(sendable(), corpus, variety_of(assessor), max_calls).items():
        picked = sample.picked()
        if left_out := sample.seen - len(picked):
            usage.skipped[subject, Skip(f"over --max-calls {max_calls}", "left-over")] = left_out
        for observed in picked:  # each is asked about again, so that no index has a say in what may be sent
            if isinstance(decision := decide(observed.call), Skip):
                usage.skipped[subject, decision] += 1
            else:
                calls.append(Planned(observed.call, observed, decision))
                answers[observed.call.key] = observed
    calls += _needed_repeats(calls, corpus)
    recording = replace(corpus, answers=answers, usage=usage)
    return Plan(sorted(calls, key=lambda planned: planned.call.at), recording)


def _needed_repeats(calls: list[Planned], corpus: Corpus) -> list[Planned]:
    """Identical writes run once, unless a repeat created an id of its own that a later call uses."""
    writes = {each.call.key: each.recorded for each in calls if each.recorded and not each.is_read}
    if not writes:
        return []
    used = set().union(*(values_given(each.call) for each in calls)).difference(*map(ids_created, writes.values()))
    names, repeats = {each.call.name for each in writes.values()}, []
    for observed in corpus.recordings_of(lambda call: call.name in names):
        if not observed.answer.failed and observed.call.key in writes and (needed := used & ids_created(observed)):
            used -= needed
            repeats.append(Planned(observed.call, observed, is_read=False, is_repeat=True))
    return repeats
