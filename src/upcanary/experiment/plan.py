"""Goes once through a corpus: which calls are sent, in what order, and why the others are not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile

from upcanary.experiment.sample import Sample
from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import Call, Observed, Planned, Skip
from upcanary.model.observations import Corpus, Observation, Usage
from upcanary.model.reports import Unreached
from upcanary.observe.created_ids import ids_created, values_given
from upcanary.schemas.vocabulary import group_of, vocabulary_of
from upcanary.shapes.builder import shape_of_data
from upcanary.support import codec


@dataclass(frozen=True)
class Plan:
    calls: list[Planned]  # in recorded order
    recording: Observation  # the corpus, with the answers to these calls

    @property
    def first_reads(self) -> list[Planned]:
        """A write is sent only once, so on any other start the reads after it would meet other data."""
        return list(takewhile(lambda planned: planned.is_read, self.calls))

    def with_probes(self, probes: Sequence[Observed], unreached: Sequence[Unreached]) -> "Plan":
        """They go first, so that no write of the user's comes before them."""
        recording = self.recording
        counts = Counter(each.call.subject for each in probes)
        usage = replace(recording.usage or Usage(), probes=counts, unreached=unreached)
        answers = {each.call.key: each for each in probes} | recording.answers
        calls = [*(Planned(each.call, each) for each in probes), *self.calls]
        return Plan(calls, replace(recording, answers=answers, usage=usage))


def variety_of(assessor: Assessor) -> Callable[[Observed], bytes]:
    """Calls of one variety would tell the same about an upgrade."""
    vocabulary = cache(lambda name: vocabulary_of(assessor.tools.get(name, {}).get("inputSchema")))

    def variety(observed: Observed) -> bytes:
        call = observed.call
        group = group_of(call.arguments, vocabulary(call.subject))
        return codec.dumps([group, shape_of_data(call.params), assessor.shape(call, observed.answer)], sort=True)

    return variety


def make_plan(corpus: Corpus, decide: Callable[[Call], Skip | bool], assessor: Assessor, max_calls: int) -> Plan:
    """`decide` says why a call is not sent, or else whether it is a read."""

    def worked_calls() -> Iterator[tuple[Call, Skip | None]]:
        for call in (each.call for each in corpus.calls() if not each.answer.failed):
            yield call, decision if isinstance(decision := decide(call), Skip) else None

    usage, variety = (
        Usage(worked_calls, recorded=corpus.recorded, other_releases=corpus.other_releases),
        variety_of(assessor),
    )
    samples = defaultdict[str, Sample[tuple[Observed, bool]]](
        lambda: Sample(max_calls, lambda item: item[0].call.key, lambda item: variety(item[0]))
    )
    for observed in corpus.calls():
        usage.count(observed)
        if isinstance(decision := decide(observed.call), Skip):
            usage.skipped[observed.call.subject, decision] += 1
        else:
            samples[observed.call.subject].add((observed, decision))
    picked = []
    for subject, sample in samples.items():
        picked += (own := sample.picked())
        if left_out := sample.seen - len(own):
            usage.skipped[subject, Skip(f"over --max-calls {max_calls}", "left-over")] = left_out
    calls = [Planned(observed.call, observed, is_read) for observed, is_read in picked]
    calls += _needed_repeats(calls, corpus)
    recording = replace(corpus, answers={observed.call.key: observed for observed, _ in picked}, usage=usage)
    return Plan(sorted(calls, key=lambda planned: planned.call.at), recording)


def _needed_repeats(calls: list[Planned], corpus: Corpus) -> list[Planned]:
    """Identical writes run once, unless a repeat created an id of its own that a later call uses."""
    writes = {each.call.key: each.recorded for each in calls if each.recorded and not each.is_read}
    if not writes:
        return []
    used = set().union(*(values_given(each.call) for each in calls)).difference(*map(ids_created, writes.values()))
    repeats = []
    for observed in corpus.every_recording():
        if not observed.answer.failed and observed.call.key in writes and (needed := used & ids_created(observed)):
            used -= needed
            repeats.append(Planned(observed.call, observed, is_read=False, is_repeat=True))
    return repeats
