"""Sees to it that every request gets exactly one answer, on whichever stream it comes."""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from upcanary.support import codec
from upcanary.support.json_values import JsonObject
from upcanary.wire import framing, protocol
from upcanary.wire.http.events import one_line


class Exchange:
    """One line for the server, and the answers that it is still due. Those of a private one are not passed on."""

    def __init__(self, line: bytes, private: bool = False) -> None:
        self.line = line
        self.private = private
        self.messages = framing.messages(line)
        self.methods = [message["method"] for message in self.messages if "method" in message]
        self.due = {
            protocol.typed_id(message["id"]): message
            for message in self.messages
            if "method" in message and "id" in message
        }
        self.answer: JsonObject = {}
        self.settled = anyio.Event()
        self.scope = anyio.CancelScope()
        # Reading a stream to its end keeps the connection for reuse, but a server need not end it.
        self.linger_seconds = 0.25

    def finish_if_answered(self) -> None:
        if not self.due:
            self.settled.set()
            self.scope.deadline = anyio.current_time() + self.linger_seconds


class PendingRequests:
    """Passes the server's lines to `emit`, less any answer that nobody waits for."""

    def __init__(
        self,
        emit: Callable[[bytes], Awaitable[None]],
        observe: Callable[[JsonObject, JsonObject], None] = lambda request, answer: None,
    ) -> None:
        self.open: dict[Exchange, None] = {}  # an ordered set
        self._emit = emit
        self._observe = observe

    def owner(self, request_id: Any) -> Exchange | None:
        key = protocol.typed_id(request_id)
        return next((exchange for exchange in self.open if key in exchange.due), None)

    async def take(self, data: bytes, source: Exchange | None = None) -> None:
        """Takes a body or an event, which came in response to `source` if that is given."""
        line = one_line(data)
        received = framing.messages(line)
        kept, answered = [], set()
        for message in received:
            if "method" in message:
                kept.append(message)
                continue
            key = protocol.typed_id(message.get("id"))
            if owner := source if source and key in source.due else self.owner(message.get("id")):
                self._observe(owner.due.pop(key), message)
                owner.answer = message
                answered.add(owner)
                if not owner.private:
                    kept.append(message)
            elif source and "error" in message and message.get("id") is None:
                await self.fail(source, message)
        if kept:
            await self._emit(line if len(kept) == len(received) else codec.dumps(kept))
        for exchange in answered:
            exchange.finish_if_answered()

    async def fail(self, exchange: Exchange, error: JsonObject) -> None:
        """Gives `error` to each request that is still due."""
        answers = [{**error, "id": request["id"]} for request in exchange.due.values()]
        exchange.due.clear()
        if answers or not exchange.answer:
            exchange.answer = error
        if answers and not exchange.private:
            await self._emit(codec.dumps(answers if exchange.line.lstrip().startswith(b"[") else answers[0]))
        exchange.finish_if_answered()
