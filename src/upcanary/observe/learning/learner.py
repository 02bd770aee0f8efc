"""Calls one release again and again, and keeps those changes of the stub's answers that do its calls no harm.

A call is sent until it teaches nothing more. If it then fails, loops or hangs, the fields that it read last are
taken out or given another type, one at a time. In the end, the answers are the last ones with which it did best.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Protocol

from upcanary.answers.created_ids import CreatedIds
from upcanary.answers.emptiness import is_empty
from upcanary.launch.sandbox.hooks import Read
from upcanary.launch.sandbox.stub.answers import MOST_REPEATS, Answers, Endpoint, covering
from upcanary.launch.sandbox.stub.shapes import Document, Field, Shape
from upcanary.model.calls import Answer, Planned
from upcanary.model.effects import SandboxOutcome, Trial
from upcanary.model.runs import Offer
from upcanary.model.servers import Opening
from upcanary.observe.effects import WatchedLauncher
from upcanary.observe.learning.issues import DEMANDED
from upcanary.observe.learning.lessons import FAILS, GIVES_DATA, IS_EMPTY, LOOPS, STUCK, TRIED, Attempt, Place, grown
from upcanary.observe.link import Link
from upcanary.observe.procedure import Procedure
from upcanary.observe.sending import as_sent
from upcanary.redaction.redactor import Redactor
from upcanary.support import codec
from upcanary.support.errors import Incomplete
from upcanary.support.json_values import strings
from upcanary.wire.protocol import texts

_MOST_TRIES, _MOST_STARTS, _MOST_MISHAPS = 60, 8, 8  # of one call; to learn the start; deaths and hangs in all
_MOST_ENDPOINTS, _MOST_FIELDS = 600, 30_000
_MOST_KEPT = 2000  # reads and characters of a first try, which saves sending the call again
_MOST_SECONDS, _CALL_SECONDS = 180.0, 5.0
_MOST_CALLS = {"probe": 1, "recorded": 8, "full-probe": 40}  # of one tool, that reach the stub
_RETYPED = 2  # how many of the last fields that were read are given other types
_COMPARED = 4  # the same, of those that are given a value which the code compares them with
_MOST_CHANGES = 13 + _COMPARED  # that are tried from one state of the answers
_ABSENT = Field("absent", TRIED)
_OTHER_FIELDS = (
    *(Field(kind, TRIED) for kind in ("number", "time", "url", "list")),
    *(Field("choice", TRIED, (value,)) for value in (None, True, False, 0)),
)


Constants = Callable[[str], Sequence[str | int]]


class LearningLauncher(WatchedLauncher, Protocol):
    @property
    def answers(self) -> Answers: ...

    @property
    def stderr(self) -> str: ...

    def take_reads(self) -> list[Read]: ...


def document_of(endpoint: Endpoint, shape: Shape) -> Document:
    return Document(" ".join((endpoint.method, *endpoint.steps)), endpoint.origin, shape)


class Learner:
    def __init__(
        self, launcher: LearningLauncher, opening: Opening, procedure: Procedure, constants: Constants
    ) -> None:
        """`constants` gives the values that the release's code compares a key with."""
        self._constants = constants
        self.shapes: dict[Endpoint, Shape] = {}
        self.offer: Offer | None = None
        self.is_spent = False  # it has met a bound, so that later calls were not learned from
        self._launcher, self._answers = launcher, launcher.answers
        procedure = replace(procedure, call_timeout=_CALL_SECONDS)
        self._new_link = partial(Link, launcher, opening, procedure, Redactor(launcher.target, procedure.patterns))
        self._link = self._new_link()
        self._reached: dict[str, set[bytes]] = defaultdict(set)  # by tool, the calls that sent a request
        self._hung: set[str] = set()
        # Each call that was learned from, with its best try.
        self._results: list[tuple[Callable[[], Attempt], Attempt]] = []
        self._mishaps = 0
        self._deadline = time.monotonic() + _MOST_SECONDS

    def close(self) -> None:
        self._link.close()

    def start(self) -> Offer | None:
        """Learns from a start only if it does not work without."""
        first = self._start()
        if first.rank < GIVES_DATA and first.endpoints:
            best = self._improve(self._start, first, (), _MOST_STARTS)
            if best.rank >= IS_EMPTY and not self.offer:
                self._start()
        elif first.endpoints:
            self._results.append((self._start, first))
        self._deadline = time.monotonic() + _MOST_SECONDS
        return self.offer

    def learn(self, trials: Sequence[Trial]) -> list[SandboxOutcome]:
        """The reads are sent once before anything is learned from a call. Returns what they did then."""
        unlearned, firsts = [], {}
        for trial in self._worth_sending([trial for trial in trials if trial.is_read]):
            with suppress(LookupError, Incomplete):
                answer = self._send(trial)
                unlearned.append(SandboxOutcome(trial, answer, self._launcher.take_effects()))
                attempt = self._attempt_of(trial, answer)
                if len(attempt.reads) + len(attempt.said) < _MOST_KEPT:
                    firsts[trial.call.key] = attempt, self._shapes_of(attempt)
        failures: set[tuple[object, ...]] = set()
        for trial in self._worth_sending(trials):
            with suppress(LookupError, Incomplete):
                first, used = firsts.get(trial.call.key, (None, {}))
                attempt = first if first and used == self._shapes_of(first) else self._call(trial)
                self._note_reach(trial, attempt)
                failure = trial.call.subject, hash(attempt.said), *attempt.endpoints
                if attempt.endpoints and failure not in failures:
                    private = () if trial.call.is_probe else _words_of(trial)
                    if self._improve(partial(self._call, trial), attempt, private, _MOST_TRIES).rank < IS_EMPTY:
                        failures.add(failure)
        return unlearned

    def _worth_sending(self, trials: Sequence[Trial]) -> Iterator[Trial]:
        """Probes that leave arguments out are sent only until one of their tool has reached the stub."""
        self._reached.clear()
        for trial in trials:
            subject = trial.call.subject
            if subject not in self._hung and len(self._reached[subject]) < _MOST_CALLS.get(trial.source, 0):
                yield trial

    def _note_reach(self, trial: Trial, attempt: Attempt) -> None:
        if attempt.endpoints:
            self._reached[trial.call.subject].add(trial.call.key)
        elif attempt.rank == STUCK:
            self._hung.add(trial.call.subject)

    def adopt(self, others: Mapping[Endpoint, Shape]) -> None:
        """Adds what another release wants, where that changes nothing in how this one's calls go.

        The other is not trusted, so it can take nothing out, and none of its own values can name a host.
        """
        own = dict(self.shapes)
        self._deadline = time.monotonic() + _MOST_SECONDS
        for endpoint, shape in sorted(others.items()):
            if endpoint in own or not any(endpoint.overlaps(known) for known in own):
                self._set({endpoint: _merged(own.get(endpoint, {}), shape)})
        for send, before in self._results:
            changed = {key: own[key] for key in before.endpoints if self.shapes[key] != own[key]}
            if changed and (send == self._start or not self._goes_as(send, before)):
                self._set(changed)

    def _goes_as(self, send: Callable[[], Attempt], before: Attempt) -> bool:
        try:
            after = send()
        except Incomplete:
            return False
        return after.rank >= before.rank and set(after.endpoints) == set(before.endpoints)

    def _shapes_of(self, attempt: Attempt) -> dict[Endpoint, Shape]:
        return {endpoint: self.shapes[endpoint] for endpoint in attempt.endpoints}

    def _improve(self, send: Callable[[], Attempt], attempt: Attempt, private: Collection[str], tries: int) -> Attempt:
        """Returns the best try, and leaves the answers as they were at it."""
        best, kept, ranks = attempt, dict(self.shapes), {attempt.rank}
        at_first = kept if attempt.rank in (FAILS, IS_EMPTY) and send != self._start else None
        tried: set[tuple[Place, Field]] = set()
        has_lost_rows = False
        try:
            for _ in range(tries):
                if changes := grown(self.shapes, attempt, private):
                    self._set(changes)
                    attempt = send()
                    if not changes.keys() <= set(attempt.endpoints) and attempt.rank >= IS_EMPTY:
                        # It remembers the earlier answer, so nothing shows that it can take the new one.
                        self._set({key: kept.get(key, {}) for key in changes.keys() - set(attempt.endpoints)})
                elif attempt.rank < max(*ranks, IS_EMPTY) and (change := self._next_change(attempt, tried)):
                    tried.add(change)
                    place, field = change
                    had_rows = self.shapes[place.endpoint].get(place.path, _ABSENT).type == "list"
                    before, attempt = attempt, self._with_change(send, attempt, place, field)
                    has_lost_rows |= had_rows and field is _ABSENT and attempt is not before
                else:
                    break
                ranks.add(attempt.rank)
                if _score(attempt) > _score(best) or attempt.rank >= max(best.rank, IS_EMPTY):
                    best, kept = attempt, dict(self.shapes)
            # An empty answer compares nothing, and so is not worth the rows that other calls could use.
            if at_first is not None and best.rank == IS_EMPTY and has_lost_rows:
                kept = at_first
        finally:
            self._set({key: kept.get(key, {}) for key, shape in self.shapes.items() if shape is not kept.get(key)})
            # Without its reads, which a server could make as many as it likes.
            self._results.append((send, replace(best, said="", reads=())))
        return best

    def _next_change(self, attempt: Attempt, tried: Collection[tuple[Place, Field]]) -> tuple[Place, Field] | None:
        return next((change for change in islice(self._changes(attempt), _MOST_CHANGES) if change not in tried), None)

    def _changes(self, attempt: Attempt) -> Iterator[tuple[Place, Field]]:
        """First for the fields whose values the error repeats, and then for those that were read last."""
        shapes = self._shapes_of(attempt)
        places = attempt.places or [Place(endpoint, path) for endpoint, shape in shapes.items() for path in shape]
        quoted = [
            Place(endpoint, path)
            for endpoint, shape in shapes.items()
            for value, path in document_of(endpoint, shape).places.items()
            if value in attempt.said
        ]
        fields = {place: shapes[place.endpoint].get(place.path) for place in [*quoted[:_RETYPED], *reversed(places)]}
        suspects = [(place, field) for place, field in fields.items() if field and field.type != "absent"]
        leaves = [(place, field) for place, field in suspects if field.type not in ("object", "list")]
        optional = [place for place, field in suspects if place.path and field.evidence != DEMANDED]
        retyped = [
            (place, other)
            for place, field in leaves[:_RETYPED]
            for other in _OTHER_FIELDS
            if other != field and (field.evidence < DEMANDED or other.choices)
        ]
        taken_out = [(place, _ABSENT) for place in optional]
        # A value that fails to convert is better mended than lost. A cursor is better lost.
        first = [*retyped[:3], *taken_out[:4]] if attempt.rank == FAILS else taken_out[:8]
        single = [(place, field._replace(most=1)) for place, field in suspects if field.type == "list"]
        # Many services say in a field whether a request worked.
        expected = [
            (place, Field("choice", TRIED, (value,)))
            for place, _ in leaves[:_COMPARED]
            for value in (self._constants(place.path[-1]) if place.path and attempt.rank == FAILS else ())
        ]
        yield from dict.fromkeys([*expected[:_COMPARED], *first, *single[:1], *retyped, *taken_out])

    def _with_change(self, send: Callable[[], Attempt], before: Attempt, place: Place, field: Field) -> Attempt:
        """Keeps the change if the call then works, or gets further."""
        shape = self.shapes[place.endpoint]
        self._set({place.endpoint: {**shape, place.path: field}})
        after = send()
        reads_on = any(other.path[: len(place.path)] != place.path for other in {*after.places} - {*before.places})
        if after.rank > max(before.rank, FAILS) or (reads_on and after.rank >= before.rank):
            return after
        self._set({place.endpoint: shape})
        return before

    def _set(self, shapes: Mapping[Endpoint, Shape]) -> None:
        self.shapes.update(shapes)
        bodies = {endpoint: codec.dumps(document_of(endpoint, shape).value) for endpoint, shape in shapes.items()}
        self._answers.learned = {**self._answers.learned, **bodies}

    def _start(self) -> Attempt:
        self._link.close()
        self._link, self.offer = self._new_link(), None
        self._answers.take_marked()
        try:
            self.offer = self._link.offer()
        except Incomplete as failure:
            rank, said = FAILS, f"{failure}\n{self._launcher.stderr}"
        else:
            said = "\n".join(self.offer.listing_errors.values())
            rank = GIVES_DATA if self.offer.contract.named("tools") else FAILS if said else IS_EMPTY
        self._launcher.take_effects()
        return self._attempt(rank, said, ())

    def _send(self, trial: Trial) -> Answer:
        """Raises LookupError if it cannot be sent, and Incomplete if nothing more can."""
        is_late = time.monotonic() > self._deadline
        is_full = sum(map(len, self.shapes.values())) > _MOST_FIELDS
        if is_late or is_full or self._mishaps >= _MOST_MISHAPS:
            self.is_spent = True
            raise Incomplete("The learning has met a bound.")
        planned = as_sent(Planned(trial.call), self._launcher.target.environment, CreatedIds())
        if not self._link.is_open:
            self._link.offer()
            self._launcher.take_effects()
        self._launcher.take_reads()
        self._answers.take_marked()
        answer = self._link.send_one(planned)
        if not self._link.is_open:
            self._link.close()
            self._mishaps += 1
        return answer

    def _call(self, trial: Trial) -> Attempt:
        answer = self._send(trial)
        self._launcher.take_effects(wait=False)
        return self._attempt_of(trial, answer)

    def _attempt_of(self, trial: Trial, answer: Answer) -> Attempt:
        if answer.ending != "answered":
            rank, said = STUCK, answer.said
        elif answer.failed:
            rank, said = FAILS, "\n".join(texts(answer.result)) or answer.said
        else:
            rank, said = GIVES_DATA if answer.result and not answer.read_by(is_empty) else IS_EMPTY, ""
        attempt = self._attempt(rank, said, _words_of(trial))
        self._note_reach(trial, attempt)
        return attempt

    def _attempt(self, rank: int, said: str, arguments: Collection[str]) -> Attempt:
        by_mark = {}
        for mark, request in self._answers.take_marked().items():
            if (met := Endpoint.of(request, arguments)) not in self.shapes and len(self.shapes) < _MOST_ENDPOINTS:
                self._set({met: {}})
            if endpoint := covering(Endpoint.of(request), self.shapes):
                by_mark[mark] = endpoint
        reads = (read for read in self._launcher.take_reads() if read.answer in by_mark)
        used = dict.fromkeys((Place(by_mark[read.answer], read.path), read.use) for read in reads)
        asked = Counter(by_mark.values())
        loops = max(asked.values(), default=0) > MOST_REPEATS
        return Attempt(LOOPS if loops and rank != STUCK else rank, said, list(asked), list(used))


def _score(attempt: Attempt) -> tuple[int, int]:
    """A call that fails later has at least shown more of its requests."""
    return STUCK if attempt.rank == LOOPS else attempt.rank, len(attempt.endpoints)


def _words_of(trial: Trial) -> set[str]:
    values = strings(list(trial.call.arguments.values()))
    return {word for value in values for word in value.split("/") if word}


def _merged(own: Shape, other: Shape) -> Shape:
    """A field that was only guessed here takes the other's type, unless that is no value at all."""
    added = {
        path: field
        for path, field in other.items()
        if field.type != "absent"
        and all(str(choice).replace("_", "").replace("-", "").isalnum() for choice in field.choices)
        and (path not in own or (not own[path].evidence and field.type in ("number", "time", "url", "email", "uuid")))
    }
    return {**own, **added}
