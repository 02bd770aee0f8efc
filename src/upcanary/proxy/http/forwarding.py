"""Forwards an HTTP request and its response as they are, and shows the tap a copy of their messages."""

from collections.abc import Callable
from dataclasses import replace

import httpx2

from upcanary.proxy.http.visit import Reply, Upstream, Visit, end_to_end
from upcanary.support import limits
from upcanary.wire.http import client, failures
from upcanary.wire.http.answers import events_of
from upcanary.wire.http.events import EventParser


class Relay:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._legacy_sessions: dict[bytes, str] = {}  # by the path and query of their endpoint

    async def run(self, visit: Visit, reply: Reply) -> None:
        exchange = next(self._upstream.exchanges)
        session = visit.headers.get(client.SESSION_HEADER) or self._legacy_sessions.get(visit.url.raw_path, "")
        # On the legacy transport the answer may overtake the response to its POST.
        self._upstream.show("client", visit.body, exchange, session)
        async with client.send(self._upstream.client, visit.method, visit.url, visit.headers, visit.body) as response:
            session = response.headers.get(client.SESSION_HEADER, session)
            stream = client.is_stream(response)
            recoded = stream or "content-encoding" in response.headers
            dropped = (b"content-length", b"content-encoding") if recoded else ()
            await reply.start(response.status_code, end_to_end(response.headers, *dropped))

            def show(data: bytes) -> None:
                self._upstream.show("server", data, exchange, session)

            if not stream:
                await _forward_body(response, reply, show)
            elif visit.method == "GET" and not session:
                await self._forward_legacy(response, reply, exchange)
            else:
                await _forward_stream(response, reply, show)
            await reply.end()

    async def _forward_legacy(self, response: httpx2.Response, reply: Reply, exchange: int) -> None:
        """Goes event by event, since an endpoint that is a whole URL would lead the client around the proxy."""
        path, session = b"", ""
        try:
            async for event in events_of(response):
                if event.name == b"endpoint":
                    endpoint = response.url.join(event.data.decode(errors="replace").strip())
                    if failures.origin(endpoint) == failures.origin(response.url):
                        self._legacy_sessions.pop(path, None)
                        path, session = endpoint.raw_path, f"stream-{exchange}"
                        self._legacy_sessions[path] = session
                        event = replace(event, data=path)
                await reply.write(event.encode())
                if event.is_message:
                    self._upstream.show("server", event.data, exchange, session)
        finally:
            self._legacy_sessions.pop(path, None)


async def _forward_stream(response: httpx2.Response, reply: Reply, show: Callable[[bytes], None]) -> None:
    parser = EventParser()
    async for chunk in response.aiter_bytes():
        await reply.write(chunk)
        for event in parser.feed(chunk):
            if event.is_message:
                show(event.data)


async def _forward_body(response: httpx2.Response, reply: Reply, show: Callable[[bytes], None]) -> None:
    # A refused token or a rate limit says nothing about the call, so it must not be recorded as its answer.
    wanted = "json" in response.headers.get("content-type", "").lower() and not failures.of_gateway(response)
    length = response.headers.get("content-length")
    copy = bytearray()
    async for chunk in response.aiter_bytes():
        await reply.write(chunk)
        if wanted := wanted and len(copy) + len(chunk) <= limits.MESSAGE_BYTES:
            copy += chunk
            # A client that has the whole body may hang up before the loop ends, which cancels this task.
            if length == str(len(copy)) and "content-encoding" not in response.headers:
                show(bytes(copy))
                wanted = False
    if wanted:
        show(bytes(copy))
