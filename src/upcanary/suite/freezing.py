"""Picks the calls of a corpus that a suite is to hold, and takes out what must not be committed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from upcanary.answers.storing import storable
from upcanary.classify.calls import Classes
from upcanary.judge.answers.differences import Assessor
from upcanary.model.calls import CALLED_KINDS, Answer, Call, Facts, Outcome, StoredCall, Touch, call_id
from upcanary.model.runs import Corpus, Offer
from upcanary.model.servers import Opening, Target
from upcanary.redaction.redactor import Redactor
from upcanary.schemas.vocabulary import blanked, vocabulary_of
from upcanary.shapes.builder import Shape
from upcanary.shapes.concealment import without_data
from upcanary.store.later_patterns import LaterPatterns
from upcanary.store.own_writes import touches_of
from upcanary.store.sample import sample, variety_of
from upcanary.store.settings import Settings
from upcanary.store.suites import Suite
from upcanary.store.withholding import WorkingCopy, short_command
from upcanary.suite.committing import bare_contract, bare_opening, has_hidden_root, left_out, withheld_of
from upcanary.support import codec
from upcanary.support.grouping import grouped
from upcanary.support.json_values import strings


def _has_a_number(value: Any, patterns: LaterPatterns) -> bool:
    if isinstance(value, (dict, list)):
        return any(_has_a_number(item, patterns) for item in (value.values() if isinstance(value, dict) else value))
    return type(value) in (int, float) and bool(value and patterns.found_in([str(value)]))


class Freezer:
    def __init__(self, corpus: Corpus, settings: Settings, checkout: WorkingCopy) -> None:
        self._corpus, self._assessor = corpus, Assessor(corpus.tools, settings.text_is_value)
        self._classes = Classes(self._assessor.tools, settings.classes)
        self._vocabularies = {
            name: vocabulary_of(tool.get("inputSchema")) for name, tool in self._assessor.tools.items()
        }
        self._redactor, self._checkout, self._patterns = (
            Redactor(Target(), settings.patterns),
            checkout,
            checkout.patterns,
        )
        self._main_tools = corpus.contract.named("tools")
        self._bare_shapes: dict[tuple[str, bytes], Shape] = {}
        self.left_out = left_out(corpus, self._patterns)
        self.dropped = 0  # the calls that a pattern matches where nothing can be taken out

    def _without_written_values(self, stored: StoredCall) -> StoredCall:
        """Writes of one form are then one call."""
        call = stored.read().call
        if not call.is_blanked and not self._classes.is_write(call):
            return stored
        call = call if call.is_blanked else blanked(call, self._vocabularies.get(call.name))
        is_only_theirs = call.name in self._vocabularies and call.name not in self._main_tools
        call = replace(call, opening=call.opening if is_only_theirs else self._corpus.offers[0].opening)
        return StoredCall.of(Outcome(call, [Answer()]))

    def _bare_shape(self, call: Call, answer: Answer) -> Shape:
        """Worked out once for the many answers that have one shape."""
        key = call.name, codec.dumps(answer.facts.shape)
        if key not in self._bare_shapes:
            shape = without_data(self._assessor.shape(call, answer))
            self._bare_shapes[key] = storable(Facts(shape), self._redactor).shape
        return self._bare_shapes[key]

    def _bare_facts(self, call: Call, answer: Answer) -> Facts:
        found_in = self._patterns.found_in
        facts = storable(answer.facts, self._redactor, self._bare_shape(call, answer))
        if any(found_in([signature]) for signature in facts.violations):
            violations = {key: each for key, each in facts.violations.items() if not found_in([key])}
            return replace(facts, violations=violations, may_lack_violations=True)
        return facts

    def _committable(self, observed: Outcome, times: Mapping[bytes, float], touches: Sequence[Touch]) -> Outcome:
        call, answer, found_in = observed.call, observed.answer, self._patterns.found_in
        facts = self._bare_facts(call, answer)
        # The settings may have gained a pattern since the call was recorded.
        params, marks = self._redactor.data(call.params)
        paths = [mark["path"] for mark in marks]
        if not call.is_blanked and has_hidden_root(call.opening, self._patterns):
            paths.append(["roots"])  # without its root, it would be another call
        marks = [mark for mark in call.marks if mark["path"] not in paths] + [{"path": path} for path in paths]
        name = str(params.get("uri")) if call.method == "resources/read" else call.name
        call = replace(call, name=name, params=params, marks=marks)
        ms = times.get(call.key, answer.ms)  # a new timing alone is no reason for a diff
        kept = Answer(facts=facts, ms=ms, asked_for_input=answer.asked_for_input)
        touches = [each for each in {*observed.touches, *touches} if not (paths and each.shared)]
        touches = [each for each in touches if not found_in([each.write, each.shared])]
        return Outcome(call, [kept], observed.doubt, touches=touches)

    def _still_matches(self, call: Call) -> bool:
        return (
            (CALLED_KINDS[call.method], call.name) in self.left_out
            or self._patterns.match_a_name([{"name": call.name}, call.params])
            or _has_a_number(call.params, self._patterns)
            or bool(self._patterns.found_in(strings([mark.get("parts") for mark in call.marks])))
        )

    def _calls(self, calls: Iterable[StoredCall], earlier: Sequence[Outcome], max_calls: int) -> list[Outcome]:
        times, variety = {each.call.key: each.answer.ms for each in earlier}, variety_of(self._assessor)
        distinct: dict[int, StoredCall] = {}
        for stored in map(self._without_written_values, calls):
            distinct.setdefault(stored.id, stored)
        kept = [distinct.pop(id) for id in map(call_id, times) if id in distinct]
        for fresh in grouped(distinct.values(), lambda stored: stored.subject).values():
            kept += sample(fresh, max_calls, variety)
        chosen = [stored.read() for stored in kept]
        reads = [each.call for each in chosen if not each.call.is_blanked]
        touches = touches_of(reads, self._corpus, self._classes.is_write, self._classes.is_write)
        committable = (self._committable(each, times, touches.get(each.call.key, ())) for each in chosen)
        picked = {each.call.key: each for each in committable}
        clean = [each for each in picked.values() if not self._still_matches(each.call)]
        self.dropped = len(picked) - len(clean)
        return clean

    def suite(self, calls: Iterable[StoredCall], earlier: Sequence[Outcome], max_calls: int) -> Suite:
        """With all that were frozen `earlier` and are among `calls`, and a sample of the rest."""
        corpus, patterns, picked = self._corpus, self._patterns, self._calls(calls, earlier, max_calls)
        words = {word for each in picked for word in strings(each.call.params)}
        reads = {each.call.name for each in picked if each.call.method == "resources/read"}
        offers: dict[str, Offer] = {}  # by client
        bare: dict[bytes, Opening] = {}
        used = {each.call.opening.key: each.call.opening for each in picked}
        for opening in (corpus.offers[0].opening, *(used[key] for key in sorted(used))):
            contract = bare_contract(corpus.offer_to(opening), patterns, reads)
            offer = Offer(bare_opening(opening, patterns, words), contract, paged=corpus.offers[0].paged)
            bare[opening.key] = offers.setdefault(self._checkout.client_id(offer.opening), offer).opening
        main, *others = offers
        offers[main].contract = replace(offers[main].contract, withheld=withheld_of(corpus, self._checkout))
        is_private = patterns.found_in([corpus.origin.package, corpus.origin.version])
        return Suite(
            self._checkout,
            patterns.command(short_command(corpus.target)),
            corpus.since,
            replace(corpus.origin, package="", version="") if is_private else corpus.origin,
            [offers[client] for client in (main, *sorted(others))],
            [replace(each, call=replace(each.call, opening=bare[each.call.opening.key])) for each in picked],
            corpus.stray_output is not None,
            frozenset(name for name in corpus.volatile if not patterns.found_in([name])),
        )
