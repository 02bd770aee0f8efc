"""Picks the calls of a corpus that a suite is to hold, and takes out what must not be committed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from upcanary.answers.storing import storable
from upcanary.classify.calls import Classes
from upcanary.experiment.own_writes import touches_of
from upcanary.experiment.plan import variety_of
from upcanary.experiment.sample import Sample
from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import Answer, Observed, Touch
from upcanary.model.observations import Corpus
from upcanary.model.servers import Target
from upcanary.redaction.redactor import Redactor
from upcanary.schemas.vocabulary import blanked, vocabulary_of
from upcanary.shapes.concealment import without_data
from upcanary.store.settings import Settings
from upcanary.store.suites import Suite


class Freezer:
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self._corpus, self._assessor = corpus, Assessor(corpus.tools, settings.text_is_value)
        self._classes = Classes(self._assessor.tools, settings.classes)
        self._vocabularies = {
            name: vocabulary_of(tool.get("inputSchema")) for name, tool in self._assessor.tools.items()
        }
        self._redactor = Redactor(Target(), settings.patterns)

    def _without_written_values(self, observed: Observed) -> Observed:
        call = observed.call
        if not call.is_blanked and self._classes.of_call(call).effect == "read":
            return observed
        call = call if call.is_blanked else blanked(call, self._vocabularies.get(call.name))
        return Observed(replace(call, opening=self._corpus.offers[0].opening), [Answer()])

    def _committable(self, observed: Observed, times: Mapping[bytes, float], touches: Sequence[Touch]) -> Observed:
        call, answer = observed.call, observed.answer
        # The settings may have gained a pattern since the call was recorded.
        params, marks = self._redactor.data(call.params)
        paths = [mark["path"] for mark in marks]
        marks = [mark for mark in call.marks if mark["path"] not in paths] + [{"path": path} for path in paths]
        call = replace(call, params=params, marks=marks)
        facts = replace(storable(answer.facts, self._redactor), shape=without_data(self._assessor.shape(call, answer)))
        ms = times.get(call.key, answer.ms)  # a new timing alone is no reason for a diff
        kept = Answer(facts=facts, ms=ms, asked_for_input=answer.asked_for_input)
        touches = [touch for touch in {*observed.touches, *touches} if not (paths and touch.shared)]
        return Observed(call, [kept], observed.doubt, touches=touches)

    def suite(self, calls: Iterable[Observed], earlier: Sequence[Observed], max_calls: int) -> Suite:
        """With all that were frozen `earlier` and are among `calls`, and a sample of the rest."""
        times, variety = {each.call.key: each.answer.ms for each in earlier}, variety_of(self._assessor)
        samples = defaultdict[str, Sample[Observed]](lambda: Sample(max_calls, lambda each: each.call.key, variety))
        kept: dict[bytes, Observed] = {}
        for observed in (self._without_written_values(each) for each in calls if not each.answer.failed):
            if observed.call.key in times:
                kept.setdefault(observed.call.key, observed)
            else:
                samples[observed.call.subject].add(observed)
        chosen = (*kept.values(), *(each for sample in samples.values() for each in sample.picked()))
        reads = [each.call for each in chosen if not each.call.is_blanked]
        touches = touches_of(reads, self._corpus, lambda call: self._classes.of_call(call).effect != "read")
        committable = (self._committable(each, times, touches.get(each.call.key, ())) for each in chosen)
        picked = {each.call.key: each for each in committable}
        corpus, main = self._corpus, self._corpus.offers[0].opening
        others = {each.call.opening.key: each.call.opening for each in picked.values()}
        openings = [main, *(others[key] for key in sorted(others.keys() - {main.key}))]
        shown = {each.key: corpus.offer_to(each).contract.named("tools") for each in openings}
        tools = {name: tool for own in reversed(shown.values()) for name, tool in own.items()}
        listings = corpus.contract.listings | ({"tools": [*tools.values()]} if openings[1:] and tools else {})
        return Suite(
            corpus.target,
            replace(corpus.contract, listings=listings),
            corpus.since,
            corpus.origin,
            openings,
            {key: [*tools.keys() - own.keys()] for key, own in shown.items()},
            [*picked.values()],
            corpus.stray_output is not None,
            corpus.volatile,
            corpus.offers[0].paged,
        )
