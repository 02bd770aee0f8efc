"""The sandbox's calls: recorded ones with their blanks filled, and probes for every other tool, writes too."""

import copy
from collections.abc import Container, Iterator, Sequence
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
from upcanary.probes.files import Files, wants_a_path
from upcanary.probes.slots import Parameters, filled, slots_in
from upcanary.probes.subjects import Subject, subjects_of
from upcanary.probes.traceable import Traceable
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject

_PARTIAL_PROBES = 300  # for one server. Past that, optional parameters go in groups
_CHOICES_TRIED = 12
_LINKS = frozenset(("url", "uri", "link"))
_GO_LAST = frozenset(("move", "rename", "archive", "close"))


class Trials:
    def __init__(self, offer: Offer, files: Files, given: JsonObject, classes: Classes) -> None:
        """`given` has the user's own values, by a parameter's name."""
        self._tools = {each.name: each for each in subjects_of(offer) if each.is_tool}
        self._files, self._given, self._classes = files, given, classes

    def _parameters(self, subject: Subject) -> Parameters:
        return Parameters(subject.schema, set(map(name_of, self._given)))

    def trial(self, call: Call, source: TrialSource, recorded: Answer | None = None) -> Trial:
        return Trial(call, source, recorded, is_read=self._classes.of_call(call).effect == "read")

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
        """Reads go first, and what takes things away goes last."""
        subjects = [each for name, each in self._tools.items() if name not in left_out]
        subjects.sort(key=lambda s: (EFFECTS.index(self._classes.of_tool(s.name).effect), bool(s.words & _GO_LAST)))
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
        outlines += [parameters.outline([*required, *optional[at::groups]], is_full=True) for at in range(groups)]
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
            arguments = filled(outline, Traceable(subject, number, self._files, self._given))
            yield self.trial(subject.call(arguments), "full-probe" if outline.keys() == full.keys() else "probe")
