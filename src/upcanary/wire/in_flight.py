"""Which requests of a batch are in flight, which wait, and for how long. No I/O.

The clock restarts at each answer, since a server that works through a queue is slow, not stuck.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal

from upcanary.model.calls import Asked
from upcanary.model.servers import Opening
from upcanary.support.json_values import JsonObject
from upcanary.support.spool import Spooled
from upcanary.wire.protocol import typed_id
from upcanary.wire.rounds import Rounds, Step, is_final


@dataclass(slots=True)
class Reply:
    """What came of sending one request."""

    ending: Literal["answered", "died", "timed-out", "over-limit"]
    response: JsonObject
    ms: float = 0.0
    detail: str = ""  # what is known about any other ending than an answer
    declined: bool = False  # the server asked for input and was refused
    spooled: Spooled | None = None  # a large response, in the form in which to keep it
    asked_the_user: Asked = "no"


@dataclass(slots=True)
class Flight:
    """One request on its way."""

    index: int
    started: float
    rounds: Rounds | None = None
    declined: bool = False
    asked_the_user: Asked = "no"


class InFlight:
    def __init__(
        self, steps: Sequence[Step], opening: Opening, width: int, timeout: float, on_answer: Callable[[], None] | None
    ) -> None:
        self.outcomes: dict[int, Reply] = {}  # by the number of the step, until they are taken
        self.flights: dict[Any, Flight] = {}
        self.width = width
        self.was_rate_limited = False
        self._steps, self._opening, self._timeout, self._on_answer = steps, opening, timeout, on_answer
        self._launched = 0
        self._follow_ups: list[tuple[float, int, Step, Flight]] = []  # a heap, by the time that they are due
        self._now = self._paused_until = monotonic()
        self._deadline = self._now + timeout

    @property
    def is_done(self) -> bool:
        return self._launched == len(self._steps) and not self.flights and not self._follow_ups

    @property
    def is_overdue(self) -> bool:
        return self._now >= self._deadline

    @property
    def patience(self) -> float:
        """How long to wait for the server before there is something to do."""
        has_room = self._follow_ups and len(self.flights) < self.width
        return (min(self._follow_ups[0][0], self._deadline) if has_room else self._deadline) - self._now

    def launch(self, ids: Iterator[int]) -> Iterator[tuple[int, Step]]:
        """The requests to send now."""
        now, flights, follow_ups = self._now, self.flights, self._follow_ups
        while follow_ups and follow_ups[0][0] <= now and len(flights) < self.width:
            _, _, step, flight = heapq.heappop(follow_ups)
            flight.started = now if step.rate_limited else flight.started
            flights[request_id := next(ids)] = flight
            yield request_id, step
        room = self.width - len(flights) - len(follow_ups) if now >= self._paused_until else 0
        for index in range(self._launched, min(self._launched + room, len(self._steps))):
            flights[request_id := next(ids)] = Flight(index, now)
            self._launched += 1
            yield request_id, self._steps[index]

    def tick(self, messages: list[JsonObject]) -> None:
        """Takes whatever has arrived, which may be nothing."""
        self._now = now = monotonic()
        for message in messages:
            if "method" in message or not (flight := self.flights.pop(typed_id(message.get("id")), None)):
                continue
            answer = message if flight.rounds is None and is_final(message) else self._continued(flight, message)
            if answer is not None:
                self.outcomes[flight.index] = Reply(
                    "answered", answer, (now - flight.started) * 1000, "", flight.declined, None, flight.asked_the_user
                )
                self._deadline = max(self._deadline, now + self._timeout)
                if self._on_answer:
                    self._on_answer()

    def _continued(self, flight: Flight, response: JsonObject) -> JsonObject | None:
        """The final answer, or None once the next round is scheduled."""
        flight.rounds = flight.rounds or Rounds(self._steps[flight.index], self._opening)
        following = flight.rounds.after(response)
        flight.declined |= flight.rounds.declined
        if flight.rounds.asked_the_user:
            flight.asked_the_user = "yes"
        if not isinstance(following, Step):
            return following
        due = self._now + following.delay
        heapq.heappush(self._follow_ups, (due, flight.index, following, flight))
        if following.rate_limited:
            self.was_rate_limited, self.width = True, max(1, self.width // 2)
            self._paused_until = max(self._paused_until, due)
            self._deadline = max(self._deadline, due + self._timeout)
        return None

    def abandon(self, outcome: Reply) -> None:
        for flight in (*self.flights.values(), *(entry[3] for entry in self._follow_ups)):
            self.outcomes[flight.index] = outcome
