"""Puts a gate in front of a Peer."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

from upcanary.proxy.guard.gate import Gate, Routed
from upcanary.support import codec
from upcanary.wire import protocol
from upcanary.wire.framing import TOO_LARGE, Framer
from upcanary.wire.outbox import Outbox
from upcanary.wire.peer import Peer

_QUESTION_SECONDS = 0.1


class GatedPeer:
    def __init__(self, peer: Peer, gate: Gate) -> None:
        self._peer, self._gate = peer, gate
        self.wait, self.interrupt, self.stop, self.last_words = peer.wait, peer.interrupt, peer.stop, peer.last_words
        self._outbox = Outbox(peer)
        self._for_client: SimpleQueue[bytes] = SimpleQueue()
        self._client_caught_up = threading.Event()
        self._client_framer = Framer()
        self._routing = threading.Lock()
        self._input_closed = False
        self._timer: threading.Timer | None = None
        threading.Thread(target=self._read_server, daemon=True).start()

    def _pass(
        self, framer: Framer, chunk: bytes, route: Callable[[bytes], Routed], refuse: Callable[[], Routed]
    ) -> None:
        oversized = framer.oversized
        lines = framer.feed(chunk)
        with self._routing:
            self._deliver([*map(route, lines), *([refuse()] if framer.oversized > oversized else [])])

    def _deliver(self, routings: list[Routed]) -> None:
        if self._gate.screening.is_asking:
            routings.append(self._gate.settle_questions(client_left=self._input_closed))
        for routed in routings:
            self._outbox.put(routed.to_server)
            if routed.to_client:
                self._for_client.put(b"\n".join([*routed.to_client, b""]))
        if self._gate.screening.is_asking and not self._timer:
            self._timer = threading.Timer(_QUESTION_SECONDS, self._look_at_questions)
            self._timer.daemon = True
            self._timer.start()
        if self._input_closed and not self._gate.holds_calls:
            self._outbox.close()

    def _look_at_questions(self) -> None:
        with self._routing:
            self._timer = None
            self._deliver([])

    def _read_server(self) -> None:
        framer = Framer()
        try:
            while chunk := self._peer.read():
                self._client_caught_up.clear()
                self._pass(framer, chunk, self._gate.from_server, lambda: self._gate.refuse_all(TOO_LARGE))
                if self._for_client.qsize() > 64:
                    self._client_caught_up.wait()
        finally:  # also on a bug: the client then sees the connection end, and nothing unchecked
            self._for_client.put(b"")

    def write(self, data: bytes) -> None:
        def refuse() -> Routed:
            refusal = protocol.error(None, protocol.INVALID_REQUEST, f"upcanary guard: {TOO_LARGE}.")
            return Routed(to_client=[codec.dumps(refusal)])

        self._outbox.wait_until_taken()
        self._pass(self._client_framer, data, self._gate.from_client, refuse)

    def read(self) -> bytes:
        if self._for_client.empty():
            self._client_caught_up.set()
        return self._for_client.get()

    def close_input(self) -> None:
        self._input_closed = True
        self.write(b"\n")
