"""Looks for calls that give data on the old release. It sends nothing itself, and only ever asks to send a read.

The same listing, files and answers lead to the same probes. No clock and no chance has a say.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice

from upcanary.classify.arguments import is_choice_key, is_query_key
from upcanary.classify.calls import Classes
from upcanary.model.calls import OUTSIDE_CAUSES, Answer, Call, Outcome, Send
from upcanary.model.reports import Unreached
from upcanary.probes import caution, misses
from upcanary.probes.subjects import Subject
from upcanary.probes.tries import Tries, Try
from upcanary.probes.values import Values
from upcanary.schemas.parameters import parameters
from upcanary.schemas.validation import Checker
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject

MOST_CALLS = 3000  # to one server
_TRIES = 20  # of one subject, for its first data
_TRIES_FOR_MORE = 3
_KEPT_OF_A_LISTING = 4  # since its rows may be of different kinds
_VARIATIONS = 12
_PLAIN_BEFORE_VARIED = 3
OUTSIDE_REASONS = {
    "credentials": "the credentials were refused",
    "authorisation": "an account has to be connected",
    "rate-limit": "a rate limit was hit",
    "unreachable": "a service could not be reached",
}


@dataclass
class _Quest:
    """The search on one subject."""

    subject: Subject
    tries: Tries
    is_read: bool  # whatever its arguments
    room: int  # for tries before its first data
    calls_left: int  # for all its probes and controls
    seen: set[bytes] = field(default_factory=set)
    kept: list[tuple[Try, Answer]] = field(default_factory=list)
    last: Outcome | None = None
    has_fitted: bool = False  # some try passed the schema

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.subject.schema)


class Search:
    def __init__(
        self,
        subjects: Iterable[Subject],
        values: Values,
        classes: Classes,
        send: Send,
        most_probes: Callable[[Subject], int] = lambda subject: MOST_CALLS,
    ) -> None:
        self._values, self._classes, self._send = values, classes, send
        self._room = MOST_CALLS
        self.hit_rate_limit = False
        self._controls: dict[bytes, Answer | None] = {}
        self._quests: list[_Quest] = []
        self._given: list[Outcome] = []
        self._too_complex: list[Unreached] = []
        for subject in subjects:
            is_read = not subject.is_tool or classes.of_tool(subject.name).effect == "read"
            is_general = any(is_choice_key(key) or is_query_key(key) for key in parameters(subject.definition))
            if (is_read or is_general) and not (subject.method == "resources/read" and _is_off_limits(subject)):
                try:
                    tries = Tries(subject, values, is_general=not is_read)
                except LimitExceeded as error:
                    self._too_complex += [Unreached(subject.name, (), str(error))] * is_read
                else:
                    self._quests.append(_Quest(subject, tries, is_read, _TRIES, most_probes(subject)))
        self._quests.sort(key=lambda quest: len(quest.tries.slots))

    def run(self, given: Sequence[tuple[Subject, JsonObject]] = ()) -> None:
        """Each wave has one call for each subject, so what one answer shows can serve the others' next tries.

        The user's own whole calls go first, and need only to work.
        """
        own = [(subject, subject.call(arguments)) for subject, arguments in given]
        own = [(subject, call) for subject, call in own if self._classes.of_call(call).effect == "read"]
        for (subject, call), answer in zip(own, self._sent([call for _, call in own]), strict=True):
            if answer and not answer.failed:
                self._given.append(Outcome(call, [answer]))
                self._values.harvest.take_from(subject, call, answer.result)
        reached = {each.call.name for each in self._given}
        self._quests = [quest for quest in self._quests if quest.subject.name not in reached]
        while self._wave(self._first_tries(blind=False)) or self._wave(self._first_tries(blind=True)):
            pass
        solved = [quest for quest in self._quests if quest.kept and quest.subject.is_tool and quest.room >= 0]
        local = [quest for quest in solved if quest.calls_left > _VARIATIONS]  # the others have room only to vary
        for _ in range(_TRIES_FOR_MORE):
            short = (
                quest
                for quest in local
                if len(quest.kept) < (_KEPT_OF_A_LISTING if quest.kept[0][0].call.borrowed else 2)
            )
            self._wave(
                (quest, each) for quest in short for each in self._fresh(quest, _sighted(quest.tries.plain()), 1)
            )
        self._wave(
            (quest, each)
            for quest in solved
            for each in self._fresh(quest, quest.tries.varied(quest.kept[0][0]), min(_VARIATIONS, quest.room + 1))
        )
        for quest in local:
            pages = (page for each, answer in quest.kept for page in quest.tries.next_page(each, answer.result))
            self._wave((quest, each) for each in self._fresh(quest, pages, 1))

    def _first_tries(self, *, blind: bool) -> Iterator[tuple[_Quest, Try]]:
        for quest in (quest for quest in self._quests if not quest.kept and quest.room > 0):
            with suppress(LimitExceeded):
                plain = quest.tries.plain() if blind else _sighted(quest.tries.plain())
                first = list(islice(plain, _PLAIN_BEFORE_VARIED))
                varied = quest.tries.varied(first[0]) if first else ()
                for each in self._fresh(quest, chain(first, map(quest.tries.placed, first), varied, plain), 1):
                    quest.room -= 1
                    yield quest, each

    def _fresh(self, quest: _Quest, tries: Iterable[Try], most: int) -> list[Try]:
        """Those not yet made that fit the schema and only read."""
        found: list[Try] = []
        if not (most := min(most, quest.calls_left)):
            return found
        with suppress(LimitExceeded):
            for each in (each for each in tries if each.call.key not in quest.seen):
                quest.seen.add(each.call.key)
                if self._may_be_sent(quest, each):
                    found.append(each)
                if len(found) >= most:
                    break
        quest.calls_left -= len(found)
        return found

    def _may_be_sent(self, quest: _Quest, attempt: Try) -> bool:
        fits = not (quest.subject.is_tool and quest.checker.misfits(attempt.arguments))
        quest.has_fitted |= fits
        return fits and self._classes.of_call(attempt.call).effect == "read"

    def _sent(self, calls: list[Call]) -> list[Answer | None]:
        answers = list(self._send(calls[: self._room])) if self._room and calls else []
        is_limited = any(answer and answer.error == "rate-limit" for answer in answers)
        self.hit_rate_limit |= is_limited
        self._room = 0 if is_limited else self._room - len(answers)
        return answers + [None] * (len(calls) - len(answers))

    def _wave(self, tries: Iterable[tuple[_Quest, Try]]) -> bool:
        """Returns whether there was anything to send."""
        pending = list(tries) if self._room else []
        hits = []
        for (quest, each), answer in zip(pending, self._sent([each.call for _, each in pending]), strict=True):
            quest.last = Outcome(each.call, [answer]) if answer else quest.last
            if answer and (answer.ending != "answered" or answer.error in OUTSIDE_CAUSES):
                quest.room = -1
            elif answer and (misses.has_data(answer) if quest.subject.method != "prompts/get" else not answer.failed):
                hits.append((quest, each, answer))
            elif answer and answer.failed and not quest.kept:
                if quest.is_read:
                    quest.tries.note_refusal(answer.said)
                if slot := each.least_trusted:
                    self._values.note_refusal(quest.subject, slot, answer.said)
        for quest, each, answer in self._without_complaints(hits):
            quest.kept.append((each, answer))
            self._learn(each, answer)
        return bool(pending)

    def _without_complaints(self, hits: list[tuple[_Quest, Try, Answer]]) -> Iterator[tuple[_Quest, Try, Answer]]:
        """The negative control: what a server also says of nonsense is no data."""
        controls = {}
        unsent: dict[bytes, Call] = {}
        for quest, each, answer in hits:
            if (
                (slot := each.least_trusted)
                and quest.subject.method != "prompts/get"
                and misses.may_be_a_complaint(answer)
            ):
                nonsense = replace(each.chosen[slot], value=misses.nonsense_like(each.chosen[slot].value))
                if self._classes.of_call((control := each.plus({}, {slot: nonsense})).call).effect == "read":
                    controls[each.call.key] = slot, control
                    if quest.calls_left and control.call.key not in self._controls.keys() | unsent.keys():
                        unsent[control.call.key] = control.call
                        quest.calls_left -= 1
        self._controls |= zip(unsent, self._sent([*unsent.values()]), strict=True)
        for quest, each, answer in hits:
            if each.call.key in controls:
                slot, control = controls[each.call.key]
                said = self._controls.get(control.call.key)
                values = each.chosen[slot].value, control.chosen[slot].value
                if said is None or misses.is_said_of_nonsense(answer, values[0], said, values[1]):
                    continue
            yield quest, each, answer

    def _learn(self, attempt: Try, answer: Answer) -> None:
        for slot, candidate in attempt.chosen.items():
            self._values.note_success(slot, candidate)
        given = {slot.name: replace(each, beside={}) for slot, each in attempt.chosen.items()}
        self._values.harvest.take(attempt.subject, attempt.arguments, answer.result, given)

    @property
    def probes(self) -> list[Outcome]:
        return self._given + [Outcome(each.call, [answer]) for quest in self._quests for each, answer in quest.kept]

    @property
    def unreached(self) -> list[Unreached]:
        missed = (quest for quest in self._quests if quest.is_read and quest.subject.is_tool and not quest.kept)
        return sorted([*self._too_complex, *map(self._why_unreached, missed)], key=lambda each: each.tool)

    @property
    def subjects(self) -> int:
        return len(self._quests)

    @property
    def failures(self) -> list[Outcome]:
        """The last probe of each tool that gave no data, if that was an error."""
        lasts = (quest.last for quest in self._quests if quest.subject.is_tool and not quest.kept)
        return [last for last in lasts if last and last.answer.failed]

    def _why_unreached(self, quest: _Quest) -> Unreached:
        name, last = quest.subject.name, quest.last and quest.last.answer
        if last and last.error and last.error in OUTSIDE_CAUSES:
            return Unreached(name, (), OUTSIDE_REASONS[last.error])
        if last and last.ending != "answered":
            is_slow = last.ending == "timed-out"
            return Unreached(
                name, (), "the old release took too long (see --timeout)" if is_slow else "the old release crashed"
            )
        if not self._room:
            return Unreached(name, (), "a limit on calls was reached")
        with suppress(LimitExceeded):
            if lacking := quest.tries.lacking():
                return Unreached(name, tuple(lacking), "a parameter lacked a good value")
        if not quest.has_fitted:
            return Unreached(name, (), "no arguments could be made that fit its schema")
        return Unreached(name, (), "the old release gave none" if last else "its arguments might write")


def _sighted(tries: Iterator[Try]) -> Iterator[Try]:
    return (each for each in tries if not each.is_blind)


def _is_off_limits(resource: Subject) -> bool:
    """A private file, or a template whose variable would choose a host."""
    scheme, _, rest = resource.name.partition("://")
    picks_a_host = (
        bool(resource.schema)
        and "{" in scheme + rest.partition("/")[0]
        and ("{" in scheme or caution.holds_an_address(f"{scheme}://"))
    )
    return picks_a_host or caution.is_private_file(resource.name)
