"""The sandbox's calls: recorded ones with their blanks filled, and probes for every other tool, writes too."""

import copy
import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from upcanary.answers.parts import name_of
from upcanary.classify.arguments import is_choice_key
from upcanary.classify.calls import Classes
from upcanary.model.calls import EFFECTS, Answer, Call, Planned
from upcanary.model.effects import Trial, TrialSource
from upcanary.model.runs import Offer
from upcanary.probes.candidates import Candidate
from upcanary.probes.files import Files, wants_a_path
from upcanary.probes.slots import Parameters, Slot, filled, slots_in
from upcanary.probes.subjects import Subject, subjects_of
from upcanary.probes.traceable import Traceable, makes_things
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject

_PARTIAL_PROBES = 300  # for one server. Past that, optional parameters go in groups
_CHOICES_TRIED = 12
_LINKS = frozenset(("url", "uri", "link"))
_GO_LAST = frozenset(("move", "rename", "archive", "close"))

# Gives a slot the value of something that exists, if there is one.
Known = Callable[[Slot, Subject], Candidate | None]


class Trials:
    def __init__(self, offer: Offer, files: Files, given: JsonObject, classes: Classes) -> None:
        """`given` has the user's own values, by a parameter's name."""
        self._tools = {each.name: each for each in subjects_of(offer) if each.is_tool}
        self._files, self._given, self._classes = files, given, classes

    def _parameters(self, subject: Subject) -> Parameters:
        return Parameters(subject.schema, set(map(name_of, self._given)))

    def trial(self, call: Call, source: TrialSource, recorded: Answer | None = None) -> Trial:
        is_made_up = source != "recorded" and self._has_made_up_value(call, call.arguments)
        return Trial(call, source, recorded, self._classes.of_call(call).effect == "read", is_made_up)

    def _has_made_up_value(self, call: Call, value: Any) -> bool:
        """A switch is not made up, nor a file that exists, nor what the server itself gave."""
        if isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            return any(self._has_made_up_value(call, item) for item in items)
        is_borrowed = any(taken == str(value) for taken, _ in call.borrowed)
        is_a_file = isinstance(value, str) and os.path.isabs(value) and os.path.exists(value)
        return not (isinstance(value, bool) or is_borrowed or is_a_file)

    def removes(self, tool: str) -> bool:
        """Whether it takes things away, so that other calls no longer find them."""
        return self._classes.of_tool(tool).effect == "destructive" or bool(self._tools[tool].words & _GO_LAST)

    def _place(self, subject: Subject) -> tuple[int, bool, bool]:
        effect = self._classes.of_tool(subject.name).effect
        return EFFECTS.index(effect), bool(subject.words & _GO_LAST), effect == "write" and not makes_things(subject)

    def aimed(self, tool: str, known: Known, number: int, *, is_full: bool = False, from_last: bool = False) -> Trial:
        """A probe with what is `known` to exist, and with traceable values elsewhere. Raises LimitExceeded."""
        subject = self._tools[tool]
        parameters = self._parameters(subject)
        names = [*parameters.required, *parameters.optional] if is_full else self._needed(parameters)
        outline, found = parameters.outline(names, is_full=is_full), {}
        slots = list(slots_in(outline))
        for slot in reversed(slots) if from_last else slots:
            is_free = not slot.choices and name_of(slot.key) not in map(name_of, self._given)
            if is_free and (candidate := known(slot, subject)):
                found[slot] = candidate
        return self._probe(subject, outline, number, "aimed", found)

    def _probe(
        self, subject: Subject, outline: JsonObject, number: int, source: TrialSource, found: Mapping[Slot, Candidate]
    ) -> Trial:
        borrowed = tuple((str(candidate.value), candidate.source) for candidate in found.values())

        def spelled(*, respells: bool) -> Trial:
            traceable = Traceable(subject, number, self._files, self._given, respells=respells)
            arguments = filled(outline, lambda slot: found[slot].value if slot in found else traceable(slot))
            return self.trial(subject.call(arguments, borrowed), source)

        trial = spelled(respells=False)
        if any(map(wants_a_path, slots_in(outline))) and (other := spelled(respells=True)).call.key != trial.call.key:
            return replace(trial, respelled=other)
        return trial

    def _needed(self, parameters: Parameters) -> list[str]:
        """The required parameters, and the ids, which a schema often calls optional because a setting may give them."""
        outline = parameters.outline(parameters.optional[:_CHOICES_TRIED])
        ids = (slot.key for slot in slots_in(outline) if len(slot.path) == 1 and slot.words[-1:] == ("id",))
        return [*parameters.required, *islice(ids, 1)]

    def recorded(self, calls: Sequence[Planned]) -> Iterator[Trial]:
        """A suite holds no values of a write, and a trace no secrets, so those are made up."""
        for number, planned in enumerate(calls):
            call = planned.call
            blanks = [mark["path"] for mark in call.marks if "parts" not in mark]
            if not blanks:
                yield self.trial(call, "recorded", planned.recorded.answer if planned.recorded else None)
            elif call.method == "tools/call" and call.name in self._tools:
                with suppress(LimitExceeded, LookupError, TypeError):
                    yield self.trial(
                        self._filled_in(call, blanks, number), "full-probe" if call.is_blanked else "recorded"
                    )

    def _filled_in(self, call: Call, blanks: list[list[Any]], number: int) -> Call:
        subject, params = self._tools[call.name], copy.deepcopy(call.params)
        values = Traceable(subject, 2 * number, self._files, self._given)
        outline = self._parameters(subject).outline(list(call.arguments), is_full=True)
        slots = {slot.path: slot for slot in slots_in(outline)}
        for *steps, last in (path for path in blanks if path[0] == "arguments"):
            holder = params
            for step in steps:
                holder = holder[step]
            place = (*steps[1:], last)
            slot = slots.get(tuple(0 if isinstance(step, int) else step for step in place))
            if slot and not isinstance(holder[last], list | dict):
                holder[last] = values(replace(slot, path=place))
            elif isinstance(holder[last], str):
                holder[last] = values.token(place)
            elif holder[last] == {}:
                holder[last] = {"name": values.token(place)}
        return replace(call, params=params, marks=[mark for mark in call.marks if "parts" in mark], is_blanked=False)

    def probes(self, left_out: Container[str]) -> Iterator[Trial]:
        """Reads go first, then what makes things, and what takes things away goes last."""
        subjects = [each for name, each in self._tools.items() if name not in left_out]
        subjects.sort(key=self._place)
        for subject in subjects:
            with suppress(LimitExceeded):
                yield from {
                    each.call.key: each for each in self._of(subject, _PARTIAL_PROBES // len(subjects))
                }.values()

    def _of(self, subject: Subject, room: int) -> Iterator[Trial]:
        """Every parameter; then the required ones alone, and with each optional one; and each thing that it can do."""
        parameters = self._parameters(subject)
        required, optional = parameters.required, parameters.optional
        full = parameters.outline([*required, *optional], is_full=True)
        groups = min(len(optional), max(room, 2)) if optional[1:] else 0
        outlines = [full, parameters.outline(required)]
        needed = self._needed(parameters)
        outlines += [parameters.outline([*needed, *optional[at::groups]], is_full=True) for at in range(groups)]
        if not any(map(wants_a_path, slots_in(full))) and len([*slots_in(outlines[1])]) == len([*slots_in(full)]):
            outlines = [full]
        # A made-up place is what a server is likeliest to refuse.
        places = {slot.path[0] for slot in slots_in(full) if wants_a_path(slot) or _LINKS.intersection(slot.words[-1:])}
        if plain := places.intersection(optional) and [name for name in optional if name not in places]:
            outlines.append(parameters.outline([*required, *plain], is_full=True))
        choosers = (slot for slot in slots_in(full) if len(slot.path) == 1 and is_choice_key(slot.key))
        for slot in islice(choosers, _CHOICES_TRIED):
            outlines += [full | {slot.key: choice} for choice in slot.choices[:_CHOICES_TRIED]]
        for number, outline in enumerate(outlines):
            yield self._probe(subject, outline, number, "full-probe" if outline.keys() == full.keys() else "probe", {})
