"""Reads a response for the requests that wait, and resumes an event stream that ends too early."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress

import anyio
import httpx2

from upcanary.support.json_values import JsonObject
from upcanary.wire import framing
from upcanary.wire.http import client, failures
from upcanary.wire.http.events import MEDIA_TYPE, Event, EventParser, one_line
from upcanary.wire.http.pending import Exchange, PendingRequests

# Sends a GET with these headers on top of the session's.
Reopen = Callable[[dict[str, str]], AbstractAsyncContextManager[httpx2.Response]]

_FRUITLESS_RESUMPTIONS = 3
_SHORTEST_PAUSE_SECONDS = 0.02


async def events_of(response: httpx2.Response) -> AsyncIterator[Event]:
    parser = EventParser()
    async for chunk in response.aiter_bytes():
        for event in parser.feed(chunk):
            yield event
        if parser.oversized:
            raise failures.too_large()


class Cursor:
    """A place in an event stream, which outlives the connections that carry it."""

    def __init__(self, take: Callable[[bytes], Awaitable[None]]) -> None:
        self.last_id = ""
        self.pause_seconds = 1.0
        self._take = take

    @property
    def headers(self) -> dict[str, str]:
        return {"accept": MEDIA_TYPE, "last-event-id": self.last_id} if self.last_id else {"accept": MEDIA_TYPE}

    async def read(self, response: httpx2.Response) -> bool:
        """Reads until the connection ends in any way, and says whether an event came."""
        fruitful = False
        with suppress(httpx2.TransportError):
            async for event in events_of(response):
                fruitful = True
                if event.id is not None:
                    self.last_id = event.id.decode(errors="replace")
                if event.retry_ms is not None:
                    self.pause_seconds = max(event.retry_ms / 1000, _SHORTEST_PAUSE_SECONDS)
                if event.is_message:
                    await self._take(event.data)
        return fruitful


async def read_answers(
    response: httpx2.Response, exchange: Exchange, pending_requests: PendingRequests, reopen: Reopen | None
) -> None:
    """Reads a successful response. Raises Failure if it leaves a request unanswered."""
    if not client.is_stream(response):
        await pending_requests.take(await client.read_body(response), exchange)
        if exchange.due:
            raise failures.not_mcp(response.url, f"its HTTP {response.status_code} has no answer to the request")
        return
    if not exchange.due:
        return
    cursor = Cursor(lambda data: pending_requests.take(data, exchange))
    await cursor.read(response)
    fruitless = 0
    while exchange.due and reopen and cursor.last_id and fruitless < _FRUITLESS_RESUMPTIONS:
        await anyio.sleep(cursor.pause_seconds)
        fruitless += 1
        with suppress(httpx2.TransportError):
            async with reopen(cursor.headers) as resumed:
                if client.is_stream(resumed) and await cursor.read(resumed):
                    fruitless = 0
    if exchange.due:
        raise failures.interrupted(response.url)


async def read_refusal(response: httpx2.Response) -> JsonObject:
    """The server's own JSON-RPC error in an error response, or an empty object. Raises Failure for a gateway's."""
    if failure := failures.of_gateway(response):
        raise failure
    received = framing.messages(one_line(await client.read_body(response)))
    return next((message for message in received if type(message.get("error")) is dict), {})
