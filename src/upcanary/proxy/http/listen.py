"""`--listen`: a reverse proxy on loopback, for clients that speak only HTTP. It adds no credentials of its own."""

import itertools
import os
import re
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import anyio
import httpx2
import uvicorn

from upcanary.model.servers import Target
from upcanary.proxy.guard.gate import Gate
from upcanary.proxy.http.forwarding import Relay
from upcanary.proxy.http.gated import GatedVisit
from upcanary.proxy.http.visit import Reply, Send, Tap, Upstream, Visit, end_to_end
from upcanary.support import limits
from upcanary.support.errors import UsageError
from upcanary.wire.framing import TOO_LARGE
from upcanary.wire.http import client, failures

Receive = Callable[[], Awaitable[Mapping[str, Any]]]

_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_LOOPBACK_ORIGIN = re.compile(rf"https?://{_LOOPBACK_HOST.pattern}", re.IGNORECASE)
_SHUTDOWN_SECONDS = 1
# Longer than clients keep an idle connection, so that no request meets one that is closing.
_IDLE_SECONDS = 620


def serve(target: Target, port: int, tap: Tap | None, gate: Callable[[], Gate] | None = None) -> int:
    """Serves until SIGINT or SIGTERM."""
    url = client.parse_url(target.url)
    if url.userinfo:
        raise UsageError("--listen adds no credentials. Take them out of the URL and give them to the client.")
    if gate and target.transport == "sse":
        raise UsageError(GatedVisit.NO_LEGACY)
    upstream = Upstream(client.new_client(target.env), tap, itertools.count(1))
    config = uvicorn.Config(
        _Proxy(url, upstream, gate),
        lifespan="off",
        ws="none",
        log_level="critical",
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    server = uvicorn.Server(config)

    async def run(listener: socket.socket) -> None:
        async with upstream.client:
            await server.serve([listener])

    # Once it has stopped, uvicorn raises the signal again for the handler that it found.
    handlers = {number: signal.signal(number, server.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with _bind(port) as listener:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}{_raw_path(url).decode()}"
            print(f"upcanary: listening on {address}", file=sys.stderr, flush=True)
            anyio.run(run, listener)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 0


def _bind(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "No such port"
        raise UsageError(f"Cannot listen on port {port}: {reason}. Pick another, or 0 for a free one.") from None
    # asyncio turns off Nagle's algorithm only for sockets that name their protocol, and each event would wait 40 ms.
    return socket.socket(proto=socket.IPPROTO_TCP, fileno=listener.detach())


def _raw_path(url: httpx2.URL) -> bytes:
    return url.raw_path.partition(b"?")[0]


class _Proxy:
    def __init__(self, url: httpx2.URL, upstream: Upstream, gate: Callable[[], Gate] | None) -> None:
        self._url = url
        self._upstream = upstream
        self._gate = gate
        self._relay = Relay(upstream)

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Send) -> None:
        reply = Reply(send)
        headers = httpx2.Headers(scope["headers"])
        # Any web page can reach loopback, also under a name of its own that it has pointed here.
        if not _LOOPBACK_HOST.fullmatch(headers.get("host", "")):
            return await reply.refuse(403, "upcanary serves only the hosts 127.0.0.1 and localhost.")
        if "origin" in headers and not _LOOPBACK_ORIGIN.fullmatch(headers["origin"]):
            return await reply.refuse(403, "upcanary serves only pages whose origin is on loopback.")
        url = self._destination(scope["raw_path"], scope["query_string"])
        if url is None:
            return await reply.refuse(404, "upcanary serves no such path. Use the URL that it printed.")
        body = bytearray()
        while (part := await receive())["type"] == "http.request":
            body += part["body"]
            if len(body) > limits.MESSAGE_BYTES:
                return await reply.refuse(413, f"Not relayed: {TOO_LARGE}.")
            if not part.get("more_body"):
                visit = Visit(scope["method"], url, _for_upstream(headers), bytes(body))
                return await self._serve_while_connected(visit, receive, reply)
        return None

    def _destination(self, path: bytes, query: bytes) -> httpx2.URL | None:
        """Other paths of the origin serve the legacy transport. A gate could be bypassed through them."""
        if path == _raw_path(self._url):
            query = query if query == self._url.query else b"&".join(filter(None, (self._url.query, query)))
        elif self._gate or not path.startswith(b"/"):
            return None
        try:
            return self._url.copy_with(raw_path=path + b"?" + query if query else path)
        except (httpx2.InvalidURL, ValueError):
            return None

    async def _serve_while_connected(self, visit: Visit, receive: Receive, reply: Reply) -> None:
        async with anyio.create_task_group() as tasks:

            async def cancel_on_disconnect() -> None:
                await receive()
                if not reply.ended:
                    tasks.cancel_scope.cancel()

            tasks.start_soon(cancel_on_disconnect)
            try:
                if self._gate:
                    await GatedVisit(self._upstream, self._gate(), visit, reply).run()
                else:
                    await self._relay.run(visit, reply)
            except Exception as error:
                # A reply that is left unfinished reaches the client as what it is, a cut connection.
                if not reply.started:
                    await reply.refuse(502, str(failures.of_exception(error, self._url)))
            tasks.cancel_scope.cancel()


def _for_upstream(headers: httpx2.Headers) -> httpx2.Headers:
    # A compressor holds events back, and the tap needs plain bytes.
    kept = end_to_end(headers, b"host", b"content-length", b"expect", b"accept-encoding")
    return httpx2.Headers([*kept, (b"accept-encoding", b"identity")])
