"""One HTTP request to `--listen`, the way to the server, and the way back to the client."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import httpx2

from upcanary.support import codec
from upcanary.wire import protocol
from upcanary.wire.http.events import one_line

Send = Callable[[dict[str, Any]], Awaitable[None]]
RawHeaders = list[tuple[bytes, bytes]]
Side = Literal["client", "server"]

_HOP_BY_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}


class Tap(Protocol):
    def feed(self, side: Side, data: bytes, exchange: int, session: str) -> None:
        """Takes a whole message or batch as one line, without blocking."""


@dataclass(frozen=True)
class Visit:
    method: str
    url: httpx2.URL  # at the server
    headers: httpx2.Headers
    body: bytes


@dataclass(frozen=True)
class Upstream:
    client: httpx2.AsyncClient
    tap: Tap | None
    exchanges: Iterator[int]

    def show(self, side: Side, data: bytes, exchange: int, session: str) -> None:
        if self.tap and b'"jsonrpc"' in data:
            self.tap.feed(side, one_line(data) + b"\n", exchange, session)


def end_to_end(headers: httpx2.Headers, *dropped: bytes) -> RawHeaders:
    named = (name.lower().encode() for name in headers.get_list("connection", split_commas=True))
    unwanted = _HOP_BY_HOP.union(named, dropped)
    return [(name, value) for name, value in headers.raw if name.lower() not in unwanted]


class Reply:
    """The response to the client. Whatever is written goes out at once."""

    def __init__(self, send: Send) -> None:
        self.started = self.ended = False
        self._send = send

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes = b"") -> None:
        self.ended = True
        await self._send({"type": "http.response.body", "body": data})

    async def whole(self, status: int, headers: RawHeaders, json: bytes) -> None:
        described = [(b"content-type", b"application/json")] if json else []
        await self.start(status, [*headers, *described, (b"content-length", b"%d" % len(json))])
        await self.end(json)

    async def refuse(self, status: int, message: str) -> None:
        code = protocol.INVALID_REQUEST if status < 500 else protocol.INTERNAL_ERROR
        await self.whole(status, [], codec.dumps(protocol.error(None, code, message)))
