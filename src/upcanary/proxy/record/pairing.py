"""Pairs requests with responses: messages in, events out, no I/O.

Invariants:
- Only the client's requests are paired with the server's responses, by typed id, and over HTTP by exchange.
- Interim results and tasks make no event. The call's event carries the answer that they end with.
- A listing makes one event. After an empty cursor, which a client may or may not follow, that waits for its next move.
- Everything that waits for a later message is bounded, and the oldest goes first.
"""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from upcanary.model.calls import Call
from upcanary.model.servers import Opening
from upcanary.support import limits
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.wire import protocol
from upcanary.wire.paging import Pages
from upcanary.wire.protocol import typed_id

_PAIRED = {*protocol.HANDSHAKES, *protocol.LISTED_KINDS, *protocol.CALL_METHODS, "tasks/get", "tasks/result"}
_WITHOUT_HANDSHAKE = Opening(protocol.LEGACY_REVISION, {}, {})
_Value = TypeVar("_Value")


@dataclass(slots=True)
class Request:
    opening: Opening
    method: str
    params: JsonObject
    at: float
    session: str
    size: int
    interactive: bool = False

    @property
    def call(self) -> Call:
        """For a request to a tool, a prompt or a resource."""
        sent: JsonObject = {key: self.params[key] for key in ("arguments", "uri", "task") if key in self.params}
        name = str(self.params.get(protocol.CALL_METHODS[self.method]))
        return Call(self.method, name, sent, self.opening, at=round(self.at, 6))


@dataclass(slots=True)
class Greeted:
    opening: Opening
    result: JsonObject


@dataclass(slots=True)
class Listed:
    opening: Opening
    kind: str
    items: list[JsonObject]
    server: JsonObject
    is_paged: bool


@dataclass(slots=True)
class Called:
    request: Request
    response: JsonObject
    at: float


@dataclass(slots=True)
class RootsGiven:
    opening: Opening
    roots: list[JsonObject]


Event = Greeted | Listed | Called | RootsGiven


def remember(table: dict[Any, _Value], key: Any, value: _Value, most: int = 1000) -> None:
    """Adds to a bounded table, from which the oldest goes first."""
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]


class Pairer:
    def __init__(self) -> None:
        self.unanswered: OrderedDict[tuple[int, Any], Request] = OrderedDict()
        self._unanswered_bytes = 0
        self._openings: dict[str, Opening] = {}  # by HTTP session
        self._pages: dict[tuple[str, str, Any], Pages] = {}  # by the cursor that continues them
        self._paused: dict[tuple[str, str], Listed] = {}  # the listings that stand at an empty cursor
        self._tasks: dict[Any, Request] = {}
        self._asked_for_input: dict[bytes, None] = {}

    def from_client(self, message: JsonObject, at: float, exchange: int, session: str, size: int) -> Iterator[Event]:
        method, params = message.get("method"), member(message, "params")
        opening = protocol.opening_of(params) or self._openings.get(session, _WITHOUT_HANDSHAKE)
        if type(method) is str and method in _PAIRED and "id" in message:
            if self._paused and method in protocol.CALL_METHODS:
                yield from self.finish(session)
            key = (exchange, typed_id(message["id"]))
            self._forget(key)
            self.unanswered[key] = Request(opening, method, params, at, session, size)
            self._unanswered_bytes += size
            while len(self.unanswered) > limits.UNANSWERED_REQUESTS or self._unanswered_bytes > limits.MESSAGE_BYTES:
                self._forget(next(iter(self.unanswered)))
        elif method == "notifications/cancelled":
            self._take(typed_id(params.get("requestId")), exchange, session)
        for answer in (member(message, "result"), *member(params, "inputResponses").values()):
            if type(answer) is dict and "roots" in answer:
                yield RootsGiven(opening, objects(answer["roots"]))

    def from_server(self, message: JsonObject, at: float, exchange: int, session: str) -> Iterator[Event]:
        method = message.get("method")
        if method == "notifications/tasks":
            yield from self._task_news(member(message, "params"), at)
        elif method in ("elicitation/create", "sampling/createMessage"):
            for waiting in (*self.unanswered.values(), *self._tasks.values()):  # stdio does not say which call asks
                waiting.interactive |= waiting.session == session
        elif method is None and (request := self._take(typed_id(message.get("id")), exchange, session)):
            response = {"error": message["error"]} if message.get("error") else {"result": message.get("result")}
            if not protocol.delivery_failure(response):
                yield from self._answered(request, response, at, session)

    def finish(self, session: str | None = None) -> Iterator[Event]:
        """The listings that the client left at an empty cursor, in one session or in all."""
        for key in [key for key in self._paused if session in (None, key[0])]:
            yield self._paused.pop(key)

    def _forget(self, key: tuple[int, Any]) -> Request | None:
        request = self.unanswered.pop(key, None)
        if request:
            self._unanswered_bytes -= request.size
        return request

    def _take(self, request_id: Any, exchange: int, session: str) -> Request | None:
        key = (exchange, request_id)
        if key not in self.unanswered and session:  # a resumed or legacy stream answers in another exchange
            keys = (
                key for key, request in self.unanswered.items() if (key[1], request.session) == (request_id, session)
            )
            key = next(keys, key)
        return self._forget(key)

    def _answered(self, request: Request, response: JsonObject, at: float, session: str) -> Iterator[Event]:
        result = member(response, "result")
        if request.method in protocol.CALL_METHODS:
            yield from self._call_answered(request, response, at)
        elif request.method == "tasks/result":
            if call := self._tasks.pop(typed_id(request.params.get("taskId")), None):
                yield Called(call, response, at)
        elif request.method in protocol.LISTED_KINDS:
            yield from self._page(request, response)
        elif not result:
            return
        elif request.method == "tasks/get":
            yield from self._task_news(result, at)
        elif request.method == "initialize":
            params, agreed = request.params, str(result.get("protocolVersion"))
            opening = Opening(
                str(params.get("protocolVersion")), member(params, "clientInfo"), member(params, "capabilities")
            )
            opening = replace(opening, agreed=agreed) if agreed != opening.revision else opening
            remember(self._openings, session, opening)
            yield Greeted(opening, result)
        else:
            yield Greeted(request.opening, result)

    def _call_answered(self, request: Request, response: JsonObject, at: float) -> Iterator[Event]:
        result = member(response, "result")
        if result.get("resultType") == "input_required":
            if protocol.asks_a_person(result):
                remember(self._asked_for_input, request.call.key, None)
            return
        if self._asked_for_input and request.call.key in self._asked_for_input:
            del self._asked_for_input[request.call.key]
            request.interactive = True
        if task := protocol.task_of(result):
            remember(self._tasks, typed_id(task.get("taskId")), request)
        else:
            yield Called(request, response, at)

    def _task_news(self, task: JsonObject, at: float) -> Iterator[Event]:
        task_id = typed_id(task.get("taskId"))
        if call := self._tasks.get(task_id):
            call.interactive |= protocol.asks_a_person(task)
            if ending := protocol.task_ending(task):
                yield Called(self._tasks.pop(task_id), ending, at)

    def _page(self, request: Request, response: JsonObject) -> Iterator[Event]:
        kind, cursor = protocol.LISTED_KINDS[request.method], request.params.get("cursor")
        listing = request.session, kind
        pages = self._pages.pop((*listing, typed_id(cursor)), None)
        if pages is None and not cursor:  # some clients ask for the first page with an empty cursor
            pages = Pages(kind)
        with suppress(LimitExceeded):
            if pages is None or not pages.add(response):
                return
            self._paused.pop(listing, None)
            server = protocol.server_of(member(response, "result"))
            if pages.cursor is None or (pages.count == 1 and cursor == pages.cursor == ""):
                yield Listed(request.opening, kind, pages.items, server, pages.count > 1)
                return
            remember(self._pages, (*listing, typed_id(pages.cursor)), pages, most=16)
            if pages.cursor == "":  # it may have more pages, so it is no news if a replay finds some
                remember(self._paused, listing, Listed(request.opening, kind, [*pages.items], server, True), most=16)
