"""The calls that are worth trying on one subject, likeliest first."""

import heapq
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from upcanary.answers.cursors import CURSOR, next_cursor
from upcanary.answers.parts import name_of
from upcanary.classify.arguments import is_choice_key, is_query_key
from upcanary.model.calls import Call
from upcanary.probes.candidates import BLIND, GIVEN, Candidate
from upcanary.probes.files import is_a_place
from upcanary.probes.guesses import is_a_wait
from upcanary.probes.slots import Parameters, Slot, filled, slots_in
from upcanary.probes.subjects import Subject
from upcanary.probes.values import Values
from upcanary.redaction.texts import secret_spans
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, differs

_COMBINATIONS = 60
_CHOICES_TRIED = 4
_MOST_OPTIONAL = 40
_MOST_REQUIRED = 100  # values in one call


@dataclass(frozen=True)
class Try:
    subject: Subject
    outline: JsonObject
    chosen: Mapping[Slot, Candidate]
    cursor: str = ""  # the parameter, if it asks for a second page

    @cached_property
    def arguments(self) -> JsonObject:
        arguments: JsonObject = filled(self.outline, lambda slot: self.chosen[slot].value)
        return arguments

    @cached_property
    def call(self) -> Call:
        borrowed = tuple((str(each.value), each.source) for each in self.chosen.values() if each.source)
        return replace(self.subject.call(self.arguments, borrowed), cursor=self.cursor)

    @property
    def is_blind(self) -> bool:
        return any(each.cost >= BLIND for each in self.chosen.values())

    @property
    def least_trusted(self) -> Slot | None:
        """The lookup that is likeliest to have found nothing."""
        lookups = [slot for slot, each in self.chosen.items() if each.is_lookup]
        return max(reversed(lookups), key=lambda slot: self.chosen[slot].cost, default=None)

    def plus(self, outline: JsonObject, chosen: Mapping[Slot, Candidate]) -> "Try":
        return Try(self.subject, self.outline | outline, {**self.chosen, **chosen})


class Tries:
    def __init__(self, subject: Subject, values: Values, *, is_general: bool) -> None:
        """A general tool does what it is told, so the parameter that tells it is always given."""
        self._subject, self._values = subject, values
        parameters = Parameters(subject.schema, values.given)
        optional = {name: parameters.outline([name]) for name in parameters.optional[:_MOST_OPTIONAL]}
        optional = {name: each for name, each in optional.items() if len([*slots_in(each)]) <= _MOST_REQUIRED}
        always = [
            name
            for name, outline in optional.items()
            if any(map(is_a_wait, slots_in(outline))) or (is_general and (is_choice_key(name) or is_query_key(name)))
        ]
        self._outline = parameters.outline([*parameters.required, *always])
        self._optional = [outline for name, outline in optional.items() if name not in always]
        self._is_general = is_general
        self.slots = list(slots_in(self._outline))
        if len(self.slots) > _MOST_REQUIRED:
            raise LimitExceeded(f"it requires more than {_MOST_REQUIRED} values")

    def note_refusal(self, said: str) -> None:
        """A schema cannot always say that a parameter is needed, so the error does."""
        for outline in (each for each in self._optional if each.keys().isdisjoint(self._outline)):
            name = re.escape(next(iter(outline)))
            if re.search(
                rf"(?i)\b{name}\W{{0,3}}(?:\w+ ){{0,2}}required|(?:missing|requires)\W[^.]{{0,30}}\b{name}\b",
                said[:500],
            ):
                self._outline = self._outline | outline
                self.slots += slots_in(outline)

    def _candidates(self, slots: list[Slot]) -> list[list[Candidate]]:
        return [self._values.for_slot(slot, self._subject, position) for position, slot in enumerate(slots)]

    def lacking(self) -> list[str]:
        """The parameters with nothing better than a blind guess, or else those that had to be looked up."""
        pairs = list(zip(self.slots, self._candidates(self.slots), strict=True))
        none = [slot for slot, found in pairs if not found or found[0].cost >= BLIND]
        return list(dict.fromkeys(slot.key for slot in none or (slot for slot, found in pairs if found[0].is_lookup)))

    def plain(self) -> Iterator[Try]:
        """With the required parameters alone."""
        lists = self._candidates(self.slots)
        for places in islice(_cheapest_first(lists), _COMBINATIONS):
            chosen = {slot: found[place] for slot, found, place in zip(self.slots, lists, places, strict=True)}
            yield Try(self._subject, self._outline, self._belonging_together(chosen))

    def _belonging_together(self, chosen: dict[Slot, Candidate]) -> dict[Slot, Candidate]:
        """A sheet's name is good only with the workbook that it came from."""
        names = {slot.name for slot in chosen}
        lead = max(chosen, key=lambda slot: len((names - {slot.name}) & chosen[slot].beside.keys()), default=None)
        for slot in (slot for slot in chosen if lead and slot.name != lead.name and chosen[slot].cost != GIVEN):
            assert lead
            if (beside := chosen[lead].beside.get(slot.name)) and slot.form.values is None:
                chosen[slot] = self._values.fitted(beside, slot, self._subject) or chosen[slot]
        return chosen

    def placed(self, base: Try) -> Try:
        """With the optional parameters that other tools needed, such as the repository to work in."""
        for outline in self._optional:
            slot = next(iter(outline.values()))
            if isinstance(slot, Slot) and self._values.has_worked(slot) and is_a_place(slot):
                base = next((base.plus(outline, {slot: each}) for each in self._candidates([slot])[0]), base)
        return base

    def next_page(self, first: Try, result: JsonObject) -> Iterator[Try]:
        cursor = next_cursor(result)
        for name, slot in (item for outline in self._optional for item in outline.items()):
            if cursor and isinstance(slot, Slot) and CURSOR.fullmatch(name_of(name)) and not secret_spans(cursor):
                chosen = {slot: Candidate(cursor, GIVEN, self._subject.name)}
                yield replace(first.plus({name: slot}, chosen), cursor=name)

    def varied(self, base: Try) -> Iterator[Try]:
        """Each optional parameter alone, where more than a blind guess is known for it, and each other choice.

        Most parameters of a general tool are for its writes, so they are left alone.
        """
        unused = (each for each in self._optional if each.keys().isdisjoint(base.outline))
        for outline in () if self._is_general else unused:
            slots = list(slots_in(outline))
            lists = [[each for each in found if each.cost < BLIND] for found in self._candidates(slots)]
            if len(slots) == 1:
                usual = slots[0].stated[:1] if slots[0].has_default else (False,)
                unusual = [each for each in lists[0] if all(differs(each.value, value) for value in usual)]
                for candidate in unusual[: _CHOICES_TRIED if slots[0].choices else 1]:
                    yield base.plus(outline, {slots[0]: candidate})
            elif slots and all(lists):
                yield base.plus(outline, {slot: found[0] for slot, found in zip(slots, lists, strict=True)})
        for slot in (slot for slot in self.slots if slot.choices):
            for candidate in self._values.for_slot(slot, self._subject)[:_CHOICES_TRIED]:
                yield base.plus({}, {slot: candidate})


def _cheapest_first(lists: list[list[Candidate]]) -> Iterator[tuple[int, ...]]:
    """One place in each list, by the sum of the costs. Each list is sorted."""

    def priced(places: tuple[int, ...]) -> tuple[float, tuple[int, ...]]:
        return sum(found[place].cost + place / 20 for found, place in zip(lists, places, strict=True)), places

    first = (0,) * len(lists)
    heap, seen = [priced(first)] if all(lists) else [], {first}
    while heap:
        yield (places := heapq.heappop(heap)[1])
        for at, place in enumerate(places):
            if place + 1 < len(lists[at]) and (step := (*places[:at], place + 1, *places[at + 1 :])) not in seen:
                seen.add(step)
                heapq.heappush(heap, priced(step))
