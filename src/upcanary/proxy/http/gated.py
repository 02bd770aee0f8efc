"""Serves an HTTP request through a gate: every message passes it, in both directions.

A gate lives for one request, so an answer counts only in the response to its own POST. For the same reason the
client sees no event ids: a stream that breaks is resumed here, where the gate still knows what was asked.
"""

from contextlib import AbstractAsyncContextManager, suppress

import anyio
import httpx2

from upcanary.proxy.guard.gate import Gate, Routed
from upcanary.proxy.http.visit import RawHeaders, Reply, Upstream, Visit, end_to_end
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded
from upcanary.support.json_values import JsonObject, member
from upcanary.wire import framing, protocol
from upcanary.wire.http import client, failures, routing
from upcanary.wire.http.answers import events_of, read_answers, read_refusal
from upcanary.wire.http.events import MEDIA_TYPE, Event, one_line
from upcanary.wire.http.pending import Exchange, PendingRequests

_QUESTION_SECONDS = 0.05


class GatedVisit:
    NO_LEGACY = "guard --listen does not serve the legacy SSE transport. Run `upcanary guard --url URL` over stdio."

    def __init__(self, upstream: Upstream, gate: Gate, visit: Visit, reply: Reply) -> None:
        self._upstream = upstream
        self._gate = gate
        self._visit = visit
        self._reply = reply
        self._session = visit.headers.get(client.SESSION_HEADER, "")
        self._messages: list[JsonObject] = []
        self._tasks = anyio.create_task_group()
        # The head of the reply follows the server's latest response, until something has to be sent.
        self._status = 200
        self._headers: RawHeaders = []
        self._streaming = False
        self._held: list[bytes] = []
        self._is_waiting = False
        gate.screening.join(self._session)

    async def run(self) -> None:
        line = one_line(self._visit.body)
        if self._visit.method == "POST":
            with suppress(LimitExceeded):
                self._messages = framing.messages(line)
            if not self._messages:
                return await self._reply.refuse(400, "The body is not JSON-RPC.")
        try:
            async with self._tasks:
                await (self._route(self._gate.from_client(line)) if self._messages else self._pass_on())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        if not self._reply.ended:
            await self._finish(batch=line.startswith(b"["))
        return None

    async def _route(self, routed: Routed) -> None:
        for line in routed.to_server:
            self._tasks.start_soon(self._post, Exchange(line))
        self._held += routed.to_client
        if self._gate.screening.is_asking and not self._is_waiting:
            self._is_waiting = self._streaming = True  # only a stream can carry a question before the answer
            self._tasks.start_soon(self._wait_for_answers)
        if self._held and self._streaming:
            await self._flush()

    async def _wait_for_answers(self) -> None:
        """The client answers a question in a POST of its own."""
        while self._gate.screening.is_asking:
            await anyio.sleep(_QUESTION_SECONDS)
            await self._route(self._gate.settle_questions())
        self._is_waiting = False

    async def _post(self, exchange: Exchange) -> None:
        number = next(self._upstream.exchanges)
        headers = self._headers_for(exchange)

        async def from_server(line: bytes) -> None:
            if not protocol.delivery_failure(exchange.answer):
                self._upstream.show("server", line, number, self._session)
            await self._route(self._gate.from_server(line))

        def reopen(extra: dict[str, str]) -> AbstractAsyncContextManager[httpx2.Response]:
            resuming = httpx2.Headers(end_to_end(headers, b"content-type"))
            resuming.update(extra | ({client.SESSION_HEADER: self._session} if self._session else {}))
            return client.send(self._upstream.client, "GET", self._visit.url, resuming)

        pending_requests = PendingRequests(from_server)
        self._upstream.show("client", exchange.line, number, self._session)
        with exchange.scope:
            try:
                async with client.send(self._upstream.client, "POST", self._visit.url, headers, exchange.line) as sent:
                    self._follow(sent)
                    if not sent.is_success:
                        refusal = await read_refusal(sent)
                        raise failures.Failure(refusal) if refusal else failures.of_status(sent)
                    if self._streaming and self._is_clients(exchange):
                        await self._flush()
                    await read_answers(sent, exchange, pending_requests, None if "mcp-method" in headers else reopen)
            except (httpx2.HTTPError, failures.Failure, LimitExceeded) as error:
                answer = failures.of_exception(error, self._visit.url).answer
                if self._status < 400 and protocol.delivery_failure(answer):
                    self._status, self._streaming = 502, self._reply.started
                await pending_requests.fail(exchange, answer)

    def _is_clients(self, exchange: Exchange) -> bool:
        ids = {protocol.typed_id(message.get("id")) for message in self._messages}
        return any(protocol.typed_id(message.get("id")) in ids for message in exchange.messages)

    def _headers_for(self, exchange: Exchange) -> httpx2.Headers:
        if self._is_clients(exchange):
            return self._visit.headers
        mirrored = (name.encode() for name in self._visit.headers if name.startswith("mcp-param-"))
        headers = httpx2.Headers(end_to_end(self._visit.headers, b"mcp-name", b"last-event-id", *mirrored))
        headers.update(client.POST_HEADERS)
        if opening := protocol.opening_of(member(exchange.messages[0], "params")):
            headers.update(routing.standard_headers(exchange.messages[0], opening.revision))
        return headers

    async def _pass_on(self) -> None:
        """A request that carries no message: the GET stream, the end of a session, a browser's preflight."""
        visit, number = self._visit, next(self._upstream.exchanges)
        headers = httpx2.Headers(end_to_end(visit.headers, b"last-event-id"))

        async def from_server(line: bytes) -> None:
            self._upstream.show("server", line, number, self._session)
            await self._route(self._gate.from_server(line))

        async with client.send(self._upstream.client, visit.method, visit.url, headers) as response:
            self._follow(response)
            if not self._streaming:
                return
            # Only a legacy stream has no session and no revision, and it says so in its first event.
            if self._session or client.REVISION_HEADER in headers:
                await self._flush()
            pending_requests = PendingRequests(from_server)
            async for event in events_of(response):
                if event.name == b"endpoint" and not self._reply.started:
                    await self._reply.refuse(501, self.NO_LEGACY)
                    return
                if event.is_message:
                    await pending_requests.take(event.data)
                elif self._reply.started:
                    await self._reply.write(Event().encode())

    def _follow(self, response: httpx2.Response) -> None:
        self._session = response.headers.get(client.SESSION_HEADER, self._session)
        self._gate.screening.join(self._session)
        if not self._reply.started and self._status < 400:
            self._status = response.status_code
            self._headers = end_to_end(
                response.headers, b"content-type", b"content-length", b"content-encoding", b"location"
            )
            self._streaming = client.is_stream(response)

    async def _flush(self) -> None:
        held, self._held = self._held, []
        if not self._reply.started:
            await self._reply.start(200, [*self._headers, (b"content-type", MEDIA_TYPE.encode())])
        await self._reply.write(b"".join(Event(line).encode() for line in held))

    async def _finish(self, batch: bool) -> None:
        if self._streaming:
            await self._flush()
            return await self._reply.end()
        received = [message for line in self._held for message in framing.messages(line)]
        answers = [message for message in received if "method" not in message]
        if len(answers) < len(received) and self._status < 400:
            await self._flush()
            return await self._reply.end()
        if not answers:
            status = 202 if self._messages and self._status < 400 else self._status
            return await self._reply.whole(status, self._headers, b"")
        whole = self._held[0] if len(self._held) == 1 and not batch else codec.dumps(answers if batch else answers[0])
        return await self._reply.whole(self._status if self._status >= 400 else 200, self._headers, whole)
