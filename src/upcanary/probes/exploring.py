"""Leads the first run in the sandbox: it aims probes at things that exist, and reads back what each write did.

A made-up id names nothing, so a probe with one shows only how a server says "not found".
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, groupby
from typing import Any

from upcanary.answers.created_ids import values_given
from upcanary.answers.emptiness import is_empty
from upcanary.classify.calls import Classes
from upcanary.classify.error_causes import cause_of
from upcanary.model.calls import Answer, Call
from upcanary.model.effects import SandboxOutcome, SendTrial, Trial
from upcanary.model.runs import Offer
from upcanary.probes.candidates import Candidate
from upcanary.probes.files import wants_a_path
from upcanary.probes.guesses import names_a_thing
from upcanary.probes.misses import may_be_a_complaint
from upcanary.probes.search import Search
from upcanary.probes.slots import Slot, nouns_of
from upcanary.probes.subjects import Subject, subjects_of
from upcanary.probes.traceable import makes_things
from upcanary.probes.trials import Known, Trials
from upcanary.probes.values import Values
from upcanary.support.errors import LimitExceeded
from upcanary.support.words import word_set
from upcanary.wire.protocol import texts

_MOST_ADDED = 600  # calls to one server
_MOST_SECONDS_PER_READ = 1
_LISTINGS = 3  # read back after each write
_LOOKUPS = 4  # the same, of the reads that ask for the thing that was written
_READERS_TRIED = 30
_THINGS_MADE = 3  # of each kind, so that a write which touches the wrong one shows
_CALLS_LOOKED_AT = 6
_HANDLES = word_set("id uuid key name slug path number")
_FIRST_NUMBER = 1000  # past those of the other probes, so that no value comes twice


class Explorer:
    """Only tools that keep their state on the machine get more calls, since the stub remembers nothing."""

    def __init__(
        self, offer: Offer, maker: Trials, classes: Classes, new_values: Callable[[], Values], send: SendTrial
    ) -> None:
        """`new_values` gives a source of values that has seen no answer yet."""
        self._tools = {subject.name: subject for subject in subjects_of(offer) if subject.is_tool}
        self._maker, self._classes, self._new_values, self._send_trial = maker, classes, new_values, send
        self._numbers, self._room = count(_FIRST_NUMBER), _MOST_ADDED
        self._turns: Counter[bytes] = Counter()
        self._since_a_write: dict[bytes, SandboxOutcome] = {}
        self._readers: list[str] = []
        self._listings: list[Trial] = []  # reads that worked with nothing made up
        self._writes: list[SandboxOutcome] = []  # those that worked
        self._reads: dict[str, SandboxOutcome] = {}  # the first of each tool that gave data

    def run(self, trials: Sequence[Trial], *, searches: bool) -> None:
        """With `searches`, it also looks for reads that give data, as a live stage would."""
        tools = [(name, list(own)) for name, own in groupby(trials, _probed_tool)]
        writers = {name for name, own in tools if name and not all(trial.is_read for trial in own)}
        removers = {name for name in writers if self._maker.removes(name)}

        first = [trial for name, own in tools if name not in writers for trial in own]
        self._choose_readers([outcome for trial in first if (outcome := self._send(trial))])
        if searches:
            self._search()
        local = [name for name, own in tools if name in writers - removers and self._probe(name, own)]
        # A write that is refused may need what a later one does, as approving a task needs it done.
        for name in [name for name in local if not self._aim(name)]:
            self._aim(name)
        # The probe that deletes a made-up thing tells whether the tool is local. One without it may delete all.
        for name, own in sorted(
            ((name, own) for name, own in tools if name in removers), key=lambda tool: not tool[1][0].is_made_up
        ):
            if self._probe(name, own):
                self._aim(name)

    def _send(self, trial: Trial) -> SandboxOutcome | None:
        """A probe that is refused on this machine gets a second try, with its paths spelled otherwise."""
        outcome = self._send_once(trial)
        is_refused = outcome and outcome.answer.failed and not outcome.used_the_network
        if is_refused and trial.respelled:
            other = replace(trial.respelled, source="read-back" if trial.source == "read-back" else "aimed")
            return self._send_once(other) or outcome
        return outcome

    def _send_once(self, trial: Trial) -> SandboxOutcome | None:
        key = trial.call.key
        if trial.source in ("aimed", "read-back"):
            if trial.is_read and key in self._since_a_write:
                return self._since_a_write[key]
            if not self._room:
                return None
            self._room -= 1
            trial = replace(trial, call=replace(trial.call, turn=self._turns[key]))
        self._turns[key] += 1
        outcome = self._send_trial(trial)
        if outcome and trial.is_read:
            self._since_a_write[key] = outcome
            has_data = not (outcome.answer.failed or is_empty(outcome.answer.result))
            if has_data and trial.call.name in self._tools:
                self._reads.setdefault(trial.call.name, outcome)
        elif outcome and not outcome.answer.failed and _is_local(outcome):
            self._since_a_write.clear()
            self._writes += [outcome] if trial.call.name in self._tools and not _found_nothing(outcome) else []
        return outcome

    def _choose_readers(self, outcomes: Sequence[SandboxOutcome]) -> None:
        reads = [done for done in outcomes if done.trial.is_read and done.trial.call.name in self._tools]
        quick = [done for done in reads if done.answer.ms < 1000 * _MOST_SECONDS_PER_READ]
        remote = {done.trial.call.name for done in reads if done.used_the_network}
        local = [done for done in quick if done.trial.call.name not in remote]
        self._readers = list(dict.fromkeys(done.trial.call.name for done in local))
        real = [done.trial for done in local or quick if not (done.answer.failed or done.trial.is_made_up)]
        by_tool = {trial.call.name: trial for trial in sorted(real, key=lambda trial: -len(trial.call.arguments))}
        plainest = sorted(by_tool.values(), key=lambda trial: len(trial.call.arguments))
        self._listings = [
            replace(trial, source="read-back", recorded=None) for trial in plainest[:_LISTINGS] if not trial.call.marks
        ]

    def _search(self) -> None:
        def send(calls: Sequence[Call]) -> list[Answer | None]:
            outcomes = (None if call.cursor else self._send(self._maker.trial(call, "aimed")) for call in calls)
            return [outcome.answer if outcome else None for outcome in outcomes]

        Search((self._tools[name] for name in self._readers), self._new_values(), self._classes, send).run()

    def _probe(self, name: str, trials: Sequence[Trial]) -> bool:
        """Sends a writing tool its probes. Returns whether it stayed on the machine."""
        before = len(self._writes)
        outcomes = [outcome for trial in trials if (outcome := self._send(trial))]
        is_local = bool(outcomes) and all(map(_is_local, outcomes))
        made = len(self._writes) - before
        if is_local and made and makes_things(self._tools[name]) and outcomes[0].trial.is_made_up:
            with suppress(LimitExceeded):
                for _ in range(_THINGS_MADE - made):
                    self._send(self._maker.aimed(name, lambda slot, subject: None, next(self._numbers)))
        if made and self._room:
            self._read_back(self._lookups(self._writes[-1].trial.call, self._writes[-1].answer.result))
        return is_local

    def _aim(self, name: str) -> bool:
        """Returns whether an aimed write worked. Each goes twice, to show what it does with a duplicate."""
        before = len(self._writes)
        with suppress(LimitExceeded):
            for trial in (trial for trial in self._aimed_writes(name) if trial.call.borrowed):
                lookups = self._lookups(trial.call, None)
                self._read_back(lookups)
                for _ in range(2):
                    outcome = self._send(trial)
                    if not outcome or outcome.answer.failed:
                        break
                    self._read_back(lookups)
        return len(self._writes) > before

    def _aimed_writes(self, name: str) -> Iterator[Trial]:
        """Each is made when the one before has been sent, and so names what exists then."""
        if not self._room:
            return
        before, from_last = len(self._writes), False
        finder = partial(_finder, is_for_all=self._maker.removes(name))
        plain = self._aimed(name, finder)
        yield plain
        if len(self._writes) == before and len(plain.call.borrowed) > 1:
            # The last id names the innermost thing, whose record says what it belongs to.
            finder, from_last = partial(finder, is_innermost=True), True
            yield self._aimed(name, finder, from_last=True)
        full = self._aimed(name, finder, is_full=True, from_last=from_last)
        if full.call.arguments.keys() != plain.call.arguments.keys():
            yield full
        if makes_things(self._tools[name]) and len((link := self._aimed(name, _linker)).call.borrowed) > 1:
            yield link

    def _aimed(self, name: str, way: Callable[[Values], Known], **choices: bool) -> Trial:
        listed = [outcome for trial in self._listings if (outcome := self._send(trial))]
        made = self._still_there()
        words = self._tools[name].words
        own = [outcome for outcome in made if not words.isdisjoint(nouns_of(outcome.trial.call.name))]
        read = [outcome for tool, outcome in self._reads.items() if not words.isdisjoint(nouns_of(tool))]
        sources = (own, made, read)
        values = self._values_from([*listed, *(outcome for kind in sources for outcome in kind[:_CALLS_LOOKED_AT])])
        return self._maker.aimed(name, way(values), next(self._numbers), **choices)

    def _still_there(self) -> list[SandboxOutcome]:
        """The writes whose things no later call has taken away."""
        made: list[SandboxOutcome] = []
        for outcome in self._writes:
            call = outcome.trial.call
            if self._maker.removes(call.name):
                removed = {value for value, _ in call.borrowed}
                made = [earlier for earlier in made if removed.isdisjoint(values_given(earlier.trial.call))]
            else:
                made.append(outcome)
        return made

    def _lookups(self, write: Call, result: Any) -> list[Trial]:
        """The reads that can ask for what a write was about."""
        values, found = self._new_values(), []
        values.harvest.take_from(self._tools[write.name], write, result)
        for name in self._readers[:_READERS_TRIED]:
            with suppress(LimitExceeded):
                found.append(self._maker.aimed(name, _finder(values, is_for_all=True), 0))
        usable = sorted(
            (trial for trial in found if trial.is_read and trial.call.borrowed), key=lambda trial: trial.is_made_up
        )
        return [replace(trial, source="read-back") for trial in usable[:_LOOKUPS]]

    def _read_back(self, lookups: Sequence[Trial]) -> None:
        for trial in (*self._listings, *lookups):
            self._send(trial)

    def _values_from(self, outcomes: Sequence[SandboxOutcome]) -> Values:
        values = self._new_values()
        for outcome in outcomes:
            call = outcome.trial.call
            if call.name in self._tools and not outcome.answer.failed:
                values.harvest.take_from(self._tools[call.name], call, outcome.answer.result)
        return values


def _probed_tool(trial: Trial) -> str:
    """Nothing for a call of the user's, which keeps its place."""
    return trial.call.name if trial.call.is_probe and trial.source != "recorded" else ""


def _is_local(outcome: SandboxOutcome) -> bool:
    return bool(outcome.effects.files) or not outcome.used_the_network


def _found_nothing(outcome: SandboxOutcome) -> bool:
    """Whether a result that is no error says that the thing does not exist."""
    answer, arguments = outcome.answer, outcome.trial.call.arguments
    if outcome.effects.files or not (answer.result and may_be_a_complaint(answer)):
        return False
    return cause_of(" ".join(texts(answer.result)), arguments) == "missing"


def _finder(values: Values, *, is_for_all: bool, is_innermost: bool = False) -> Known:
    """Gives slots things that exist, from one record where it can.

    Unless `is_for_all`, only those that say which thing is meant get one, since the others hold what is to be written.
    With `is_innermost`, the slots come from the last, and the fullest record is taken.
    """
    beside: dict[str, Candidate] = {}
    slots_seen = count()

    def find(slot: Slot, subject: Subject) -> Candidate | None:
        is_first = next(slots_seen) == 0 and not is_innermost
        is_a_handle = not _HANDLES.isdisjoint(slot.words[-1:]) and "new" not in slot.words
        if not (is_for_all or is_first or is_a_handle):
            return None
        found = values.fitted(beside[slot.name], slot, subject) if slot.name in beside else None
        known = [] if found else [each for each in values.for_slot(slot, subject) if each.source]
        if is_innermost:
            likely = (each for each in known if each.cost < known[0].cost + 0.5)
            known = sorted(likely, key=lambda each: -len(each.beside))
        found = found or next(iter(known), None)
        for name, sibling in found.beside.items() if found else ():
            beside.setdefault(name, sibling)
        return found

    return find


def _linker(values: Values) -> Known:
    """Gives each slot the name of another thing, for a tool that links things and does not say so."""
    names = iter(values.harvest.names())

    def link(slot: Slot, subject: Subject) -> Candidate | None:
        name = next(names, None) if names_a_thing(slot) and not wants_a_path(slot) else None
        return name and values.fitted(name, slot, subject)

    return link
