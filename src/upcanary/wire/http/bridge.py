"""Carries a stdio client's lines over HTTP, and does for it what only an HTTP client would know to do.

It opens no session of its own: it learns what it needs by watching the client's messages. A line is sent a second
time only after a response which says that it did not run.
"""

import os
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress

import anyio
import httpx2
from anyio.abc import TaskGroup

from upcanary.support import codec
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, member
from upcanary.wire import protocol
from upcanary.wire.http import client, failures, routing
from upcanary.wire.http.answers import read_answers, read_refusal
from upcanary.wire.http.pending import Exchange, PendingRequests
from upcanary.wire.http.remote import Remote
from upcanary.wire.http.session import NoLegacyStream, Session
from upcanary.wire.paging import Pages

_INITIALIZED = "notifications/initialized"
_LISTEN = "subscriptions/listen"
_MODERN_ERRORS = (*range(protocol.UNSUPPORTED_REVISION, protocol.HEADER_MISMATCH + 1), protocol.METHOD_NOT_FOUND)
_PASSING = ("rate-limited", "unavailable", "unreachable", "interrupted")
_REQUESTS_IN_FLIGHT = 100
_ENDPOINT_SECONDS = 10
# Servers drop what they say before the GET stream is open, but some hold its headers back until the first event.
_STREAM_OPENING_SECONDS = 0.5


class Bridge:
    def __init__(
        self, remote: Remote, legacy: bool, emit: Callable[[bytes], Awaitable[None]], tasks: TaskGroup
    ) -> None:
        self.last_failure = ""
        self._remote = remote
        self._legacy = legacy
        self._emit = emit
        self._tasks = tasks
        self._pending_requests = PendingRequests(emit, self._observe)
        self._session = Session(remote, self._pending_requests)
        self._handshake: JsonObject | None = None  # the parameters of the client's `initialize`
        self._modern_revision = ""
        self._parameters = routing.ParameterHeaders()
        self._listed = False
        self._barrier: anyio.Event | None = None
        self._slots = anyio.Semaphore(_REQUESTS_IN_FLIGHT, fast_acquire=True)
        self._renewing = anyio.Lock(fast_acquire=True)
        self._connecting = anyio.Lock(fast_acquire=True)
        self._listing = anyio.Lock(fast_acquire=True)

    @property
    def has_session(self) -> bool:
        return self._session.endpoint is not None or client.SESSION_HEADER in self._session.headers

    async def submit(self, line: bytes) -> None:
        """Starts a line on its way. Lines wait for an earlier handshake, and otherwise run side by side."""
        try:
            exchange = Exchange(line)
        except LimitExceeded as error:
            return await self._emit(codec.dumps(failures.too_large(str(error)).answer))
        if not exchange.messages:
            return await self._emit(codec.dumps(protocol.error(None, protocol.INVALID_REQUEST, "Not JSON-RPC.")))
        params = member(exchange.messages[0], "params")
        if opening := protocol.opening_of(params):
            self._modern_revision = opening.revision
        elif "initialize" in exchange.methods:
            self._modern_revision = ""
        if exchange.methods == ["notifications/cancelled"]:
            self._cancel(params)
            if self._modern_revision and not self._legacy:
                return None
        # The server may need the client's answer to finish the handshake.
        self._start(exchange, self._barrier if exchange.methods else None)
        if "initialize" in exchange.methods or _INITIALIZED in exchange.methods:
            self._barrier = exchange.settled
        return None

    async def drain(self) -> None:
        """Waits for the answers that are due. A subscription has none."""
        for exchange in list(self._pending_requests.open):
            if _LISTEN not in exchange.methods:
                await exchange.settled.wait()

    async def close(self) -> None:
        await self._session.delete()

    def _cancel(self, params: JsonObject) -> None:
        if exchange := self._pending_requests.owner(params.get("requestId")):
            del exchange.due[protocol.typed_id(params.get("requestId"))]
            exchange.linger_seconds = 0
            exchange.finish_if_answered()

    def _observe(self, request: JsonObject, answer: JsonObject) -> None:
        result = member(answer, "result")
        if request["method"] == "tools/list" and self._modern_revision:
            self._parameters.learn(result)
        elif request["method"] == "initialize" and result:
            self._handshake = member(request, "params")
            if type(revision := result.get("protocolVersion")) is str and revision.isprintable():
                self._session.headers[client.REVISION_HEADER] = revision

    def _start(self, exchange: Exchange, barrier: anyio.Event | None = None) -> None:
        self._pending_requests.open[exchange] = None
        self._tasks.start_soon(self._run, exchange, barrier)

    async def _run(self, exchange: Exchange, barrier: anyio.Event | None) -> None:
        # What a running request may be waiting for never queues behind it.
        queues = exchange.due and not exchange.private and _LISTEN not in exchange.methods
        try:
            with exchange.scope:
                if barrier and not barrier.is_set():
                    await barrier.wait()
                async with self._slots if queues else nullcontext():
                    if not exchange.settled.is_set():
                        await self._deliver(exchange)
        except Exception as error:
            failure = failures.of_exception(error, self._remote.url)
            self.last_failure = str(failure)
            # A notification's failure reaches no caller, and a half-open session would refuse every request.
            if _INITIALIZED in exchange.methods and protocol.delivery_failure(failure.answer).get("cause") in _PASSING:
                self._session.lost = True
            await self._pending_requests.fail(exchange, failure.answer)
        finally:
            exchange.settled.set()
            del self._pending_requests.open[exchange]

    async def _ask(self, message: JsonObject) -> JsonObject:
        exchange = Exchange(codec.dumps(message), private=True)
        self._start(exchange)
        await exchange.settled.wait()
        return exchange.answer

    async def _deliver(self, exchange: Exchange, may_repeat: bool = True) -> None:
        session = await self._session_for(exchange)
        modern = await self._modern_headers(exchange)
        headers = client.POST_HEADERS | (modern or session.headers)
        async with self._remote.send("POST", headers, exchange.line, session.endpoint) as response:
            if response.is_success:
                return await self._accept(exchange, response, session, bool(modern))
            refusal = await read_refusal(response)
        code = member(refusal, "error").get("code")
        status = response.status_code
        if not may_repeat:
            repeat = False
        elif code == protocol.HEADER_MISMATCH and modern and exchange.methods == ["tools/call"]:
            await self._list_tools(exchange.messages[0], again=True)
            repeat = await self._modern_headers(exchange) != modern
        elif code in _MODERN_ERRORS:
            repeat = False
        elif status == 404 and (session.endpoint or client.SESSION_HEADER in headers):
            session.lost = True
            repeat = bool(exchange.methods) and not exchange.private  # an answer means nothing to a new session
        else:
            repeat = status in (400, 404, 405) and await self._falls_back(exchange, response, refusal)
        if repeat:
            return await self._deliver(exchange, may_repeat=False)
        raise failures.Failure(refusal) if refusal else failures.of_status(response)

    async def _accept(self, exchange: Exchange, response: httpx2.Response, session: Session, modern: bool) -> None:
        if session.endpoint:
            await client.read_body(response)
            exchange.linger_seconds = 0
            if exchange.due:
                raise await session.legacy_failure()
            return
        if "initialize" in exchange.methods and client.SESSION_HEADER in response.headers:
            session.headers[client.SESSION_HEADER] = response.headers[client.SESSION_HEADER]
        if _INITIALIZED in exchange.methods and not session.listening:
            session.listening = True
            self._tasks.start_soon(session.listen)
            with anyio.move_on_after(_STREAM_OPENING_SECONDS):
                await session.stream_opened.wait()
        await read_answers(response, exchange, self._pending_requests, None if modern else session.get)

    async def _session_for(self, exchange: Exchange) -> Session:
        if exchange.methods and not exchange.private:
            async with self._renewing:
                if "initialize" in exchange.methods and (self._handshake is not None or not self._legacy):
                    self._handshake, self._session.lost = None, True
                if self._session.lost:
                    await self._renew()
        if self._legacy:
            await self._connect_legacy()
        return self._session

    async def _renew(self) -> None:
        """Starts over with the client's own handshake, which a stdio client cannot know to repeat."""
        self._session.abandon()
        session = self._session = Session(self._remote, self._pending_requests)
        if self._handshake is None:
            return
        try:
            answer = await self._ask(_own_request("initialize", self._handshake))
            if "error" in answer:
                raise failures.Failure(answer)
            answer = await self._ask({"jsonrpc": "2.0", "method": _INITIALIZED})
            if session.lost:
                raise failures.Failure(answer) if answer else failures.interrupted(self._remote.url)
        except BaseException:
            session.lost = True
            raise

    async def _connect_legacy(self) -> None:
        async with self._connecting:
            if not self._session.endpoint:
                with anyio.fail_after(_ENDPOINT_SECONDS):
                    await self._tasks.start(self._session.listen_legacy)

    async def _falls_back(self, exchange: Exchange, response: httpx2.Response, refusal: JsonObject) -> bool:
        """Whether a server that refused a handshake turns out to be on the legacy transport."""
        if self._legacy or not any(method in protocol.HANDSHAKES for method in exchange.methods):
            return False
        probe = "server/discover" in exchange.methods
        if probe and (refusal or response.status_code == 400):
            return False  # the client tries `initialize` next
        try:
            await self._connect_legacy()
        except NoLegacyStream as absent:
            # A wrong URL has a web page for a GET, or nothing. An older endpoint refuses one without a session.
            if probe and absent.status in (400, 405, 406):
                error = protocol.error(None, protocol.METHOD_NOT_FOUND, "The server does not offer server/discover.")
                raise failures.Failure(error) from None
            return False
        except TimeoutError:
            return False
        except (failures.Failure, httpx2.HTTPError):
            if refusal:
                return False
            raise
        self._legacy = True
        return True

    async def _modern_headers(self, exchange: Exchange) -> dict[str, str]:
        message = exchange.messages[0]
        params = member(message, "params")
        opening = protocol.opening_of(params)
        # Notifications carry no revision, so they go by the last request's.
        revision = opening.revision if opening else "" if "id" in message else self._modern_revision
        if self._legacy or not protocol.is_modern(revision):
            return {}
        headers = routing.standard_headers(message, revision)
        if exchange.methods != ["tools/call"]:
            return headers
        if not self._parameters.knows(params):
            await self._list_tools(message)
        return headers | self._parameters.of(params)

    async def _list_tools(self, call: JsonObject, again: bool = False) -> None:
        """Lists as the client would have, had it not kept an earlier listing."""
        meta = member(member(call, "params"), "_meta")
        params: JsonObject = {"_meta": {key: value for key, value in meta.items() if key != "progressToken"}}
        async with self._listing:
            if self._listed and not again:
                return
            pages = Pages("tools")
            with suppress(LimitExceeded):
                while True:
                    answer = await self._ask(_own_request("tools/list", params))
                    if protocol.delivery_failure(answer):
                        return
                    if not pages.add(answer) or pages.cursor in (None, params.get("cursor") or None):
                        break
                    params["cursor"] = pages.cursor
            self._listed = True


def _own_request(method: str, params: JsonObject) -> JsonObject:
    return protocol.request(f"upcanary-{os.urandom(16).hex()}", method, params)
