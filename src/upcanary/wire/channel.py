"""A thin JSON-RPC client: many requests in flight, and every field of every answer kept."""

import itertools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, Queue

from upcanary.model.servers import Opening
from upcanary.support import codec, limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject
from upcanary.support.spool import Spool, Spooled
from upcanary.wire import framing, protocol
from upcanary.wire.in_flight import InFlight, Reply
from upcanary.wire.outbox import Outbox
from upcanary.wire.peer import Peer, RemotePeer
from upcanary.wire.rounds import Step, answer_for

_EXIT_SECONDS = 0.25
# A signal that lands on another thread does not end a wait, and neither does `stop`.
LONGEST_WAIT_SECONDS = 0.1


class _Ended(Exception):
    pass


class Channel:
    def __init__(self, peer: Peer, opening: Opening, stop: threading.Event) -> None:
        """Once another thread sets `stop`, whatever waits here raises KeyboardInterrupt."""
        self.opening = opening
        self.stray_output = ""  # the first line that was not JSON-RPC
        self.speaks_first: bool | None = None  # its first message was no answer
        self.usable = True
        self._envelope = {"_meta": protocol.envelope(opening)} if protocol.is_modern(opening.revision) else {}
        self._chunks: Queue[bytes] = Queue(maxsize=64)
        self._framer = framing.Framer()
        self._spooled: list[tuple[JsonObject, Spooled]] = []  # the large messages that came last
        self._ids = itertools.count(1)
        self._width_limit = sys.maxsize  # lowered by rate limits
        self._closed = False
        self._peer, self._outbox, self._stop = peer, Outbox(peer), stop
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def has_session(self) -> bool | None:
        """None where the transport has no sessions."""
        return self._peer.has_session() if isinstance(self._peer, RemotePeer) else None

    def _read(self) -> None:
        while chunk := self._peer.read():
            if not self._closed:
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def close(self) -> None:
        self._closed = True
        self._outbox.close()
        if self.usable:
            self._peer.wait(_EXIT_SECONDS)
        self.usable = False
        self._peer.stop()

    def notify(self, method: str, params: JsonObject | None = None) -> None:
        self._outbox.put([codec.dumps({"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {}))])

    def _line(self, request_id: int, step: Step) -> bytes:
        return codec.dumps(protocol.request(request_id, step.method, step.params | self._envelope))

    def _receive(self, timeout: float, spool: Spool | None) -> list[JsonObject]:
        if self._stop.is_set():
            raise KeyboardInterrupt
        try:
            chunk = self._chunks.get(timeout=min(max(timeout, 0), LONGEST_WAIT_SECONDS))
        except Empty:
            return []
        if not chunk:
            raise _Ended
        messages = []
        for line in self._framer.feed(chunk):
            is_large = len(line) > limits.STORED_RESPONSE_BYTES
            found = (is_large and spool and self._spool(line, spool)) or framing.messages(line)
            messages += found
            if not found and not self.stray_output:
                self.stray_output = line.strip()[:2000].decode(errors="replace")
        if messages and self.speaks_first is None:
            self.speaks_first = "method" in messages[0]
        if self._framer.oversized:
            raise LimitExceeded(framing.TOO_LARGE)
        return messages

    def _spool(self, line: bytes, spool: Spool) -> list[JsonObject]:
        """Without their ids, the answers to a repeated call are often equal, and are then parsed only once."""
        with suppress(ValueError):
            if bare := framing.without_id(line):
                spooled = spool.add(*bare[0])
                if "jsonrpc" in spooled and spooled["id"] == 0:
                    self._spooled.append((message := spooled.value | {"id": bare[1]}, spooled))
                    return [message]
        return []

    def _serve(self, request: JsonObject, in_flight: InFlight) -> None:
        result = answer_for(request["method"], self.opening)
        refusal = protocol.error(request["id"], protocol.METHOD_NOT_FOUND, "upcanary declines this request")
        answer = refusal if result is None else {"jsonrpc": "2.0", "id": request["id"], "result": result}
        self._outbox.put([codec.dumps(answer)])
        if request["method"] not in ("roots/list", "ping"):
            for flight in in_flight.flights.values():
                flight.declined = True
                if request["method"] == protocol.ELICITATION and flight.asked_the_user != "yes":
                    flight.asked_the_user = "yes" if len(in_flight.flights) == 1 else "maybe"

    def run(
        self,
        steps: Sequence[Step],
        width: int,
        timeout: float,
        on_answer: Callable[[], None] | None = None,
        spool: Spool | None = None,
    ) -> Iterator[tuple[int, Reply]]:
        """Sends them in order, `width` at a time. Stops when the server dies or answers nothing for `timeout`.

        Yields the outcome of each step that was sent, with its number, as soon as it is known.
        """
        in_flight = InFlight(steps, self.opening, min(width, self._width_limit), timeout, on_answer)
        try:
            while not in_flight.is_done:
                self._outbox.put([self._line(request_id, step) for request_id, step in in_flight.launch(self._ids)])
                yield from self._taken_from(in_flight)
                if in_flight.is_overdue:
                    self._cancel(in_flight, timeout)
                    break
                in_flight.tick(messages := self._receive(in_flight.patience, spool))
                for request in (message for message in messages if "method" in message and "id" in message):
                    self._serve(request, in_flight)
        except _Ended:
            self._abandon(in_flight, Reply("died", {}, detail=self._peer.last_words()))
        except LimitExceeded as error:
            self._abandon(in_flight, Reply("over-limit", {}, detail=str(error)))
        if in_flight.was_rate_limited:
            self._width_limit = in_flight.width
        yield from self._taken_from(in_flight)

    def _taken_from(self, in_flight: InFlight) -> Iterable[tuple[int, Reply]]:
        outcomes, in_flight.outcomes = in_flight.outcomes, {}
        for outcome in outcomes.values() if self._spooled else ():
            outcome.spooled = next((kept for message, kept in self._spooled if message is outcome.response), None)
        self._spooled.clear()
        return outcomes.items()

    def _cancel(self, in_flight: InFlight, timeout: float) -> None:
        for request_id in in_flight.flights:
            self.notify("notifications/cancelled", {"requestId": request_id})
        self._abandon(
            in_flight, Reply("timed-out", {}, detail=f"No answer in {timeout:g} s. {self._peer.last_words()}")
        )

    def _abandon(self, in_flight: InFlight, outcome: Reply) -> None:
        self.usable = False
        in_flight.abandon(outcome)
