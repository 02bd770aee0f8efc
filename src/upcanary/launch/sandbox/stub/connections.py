"""Accepts the sandbox's TCP connections, and speaks DNS, HTTP or HTTPS on each."""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field

from upcanary.launch.sandbox.stub.answers import Answers
from upcanary.launch.sandbox.stub.certificates import Authority, server_name
from upcanary.launch.sandbox.stub.exchanges import Exchanges
from upcanary.launch.sandbox.stub.journal import Journal
from upcanary.launch.sandbox.stub.names import Names, address_from, is_own
from upcanary.launch.sandbox.stub.sockets import DNS_PORT, WEB_PORTS

MOST_CONNECTIONS = 128  # three stubs must fit into the usual limit of 1,024 open files
_STALLED_SECONDS = 1.0
_READ_BYTES = 1 << 14
_TLS_HANDSHAKE, _HTTP2_PREFACE = b"\x16", b"PRI * "
_USUAL_PORTS = WEB_PORTS.values()


@dataclass(eq=False)
class _Visit:
    link: socket.socket
    is_busy: bool = False
    heard_at: float = field(default_factory=time.monotonic)


class Connections:
    def __init__(self, answers: Answers, authority: Authority, names: Names, journal: Journal) -> None:
        self._answers, self._authority, self._names, self._journal = answers, authority, names, journal
        self._visits: dict[_Visit, asyncio.Task[None]] = {}

    @property
    def is_busy(self) -> bool:
        return any(visit.is_busy for visit in list(self._visits))

    async def accept(self, listener: socket.socket) -> None:
        while True:
            await _readable(listener)
            if len(self._visits) >= MOST_CONNECTIONS:
                await self._make_room()
                continue
            try:
                visit = _Visit(listener.accept()[0])
            except OSError:
                await asyncio.sleep(0.01)
            else:
                self._journal.touch()
                self._visits[visit] = asyncio.create_task(self._serve(visit))

    async def _make_room(self) -> None:
        self._journal.touch()
        stalest = min(self._visits, key=lambda visit: visit.heard_at)
        if time.monotonic() - stalest.heard_at > _STALLED_SECONDS:
            self._visits[stalest].cancel()
        await asyncio.sleep(0.002)

    async def _serve(self, visit: _Visit) -> None:
        text, port = visit.link.getsockname()[:2]
        address = address_from(text)
        name, start = self._names.name_of(address), b""
        try:
            visit.link.setblocking(False)
            await _readable(visit.link)
            if not (start := visit.link.recv(_READ_BYTES, socket.MSG_PEEK)):
                # A client may open a spare connection. Its look-up has told the host, unless there was none.
                if name.strip("[]") == str(address):
                    self._journal.note_host(f"{name}:{port}")
            elif port == DNS_PORT:
                await self._answer_queries(visit)
            elif start.startswith(_TLS_HANDSHAKE):
                certified = server_name(start) or (str(address) if is_own(address) else name.strip("[]"))
                await self._answer_requests(visit, name, port, certified)
            else:
                await self._answer_requests(visit, name, port, None)
        except (OSError, ValueError):
            if port == DNS_PORT or not (start.startswith((_TLS_HANDSHAKE, _HTTP2_PREFACE)) or port in _USUAL_PORTS):
                self._journal.note_host(f"{name}:{port}")
            else:
                self._journal.note_unread(name if port in _USUAL_PORTS else f"{name}:{port}")
        finally:
            visit.link.close()
            del self._visits[visit]

    async def _answer_queries(self, visit: _Visit) -> None:
        async with _streams(visit.link) as (reader, writer):
            while True:
                query = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
                if answer := self._names.answer(query):
                    writer.write(len(answer).to_bytes(2) + answer)
                    await writer.drain()

    async def _answer_requests(self, visit: _Visit, name: str, port: int, certified: str | None) -> None:
        scheme = "http" if certified is None else "https"
        host = name if port == WEB_PORTS[scheme] else f"{name}:{port}"
        exchanges = Exchanges(scheme, host, self._answers, self._journal)
        self._heard(visit, is_busy=True)
        tls = self._authority.context_for(certified) if certified else None
        with closing(exchanges):
            async with _streams(visit.link, tls) as (reader, writer):
                self._heard(visit, is_busy=False)
                while not exchanges.is_over:
                    writer.write(exchanges.answer(await reader.read(_READ_BYTES)))
                    self._heard(visit, exchanges.is_half_received)
                    await writer.drain()

    def _heard(self, visit: _Visit, is_busy: bool) -> None:
        self._journal.touch()
        visit.is_busy, visit.heard_at = is_busy, time.monotonic()


async def _readable(link: socket.socket) -> None:
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(link, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(link)


@asynccontextmanager
async def _streams(
    link: socket.socket, tls: ssl.SSLContext | None = None
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    """Raises OSError only if the TLS handshake fails. After it, a client may leave as rudely as it likes."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    protocol = asyncio.StreamReaderProtocol(reader)
    transport, _ = await loop.connect_accepted_socket(lambda: protocol, link, ssl=tls)
    writer = asyncio.StreamWriter(transport, protocol, reader, loop)
    with suppress(OSError, EOFError):
        try:
            yield reader, writer
            writer.close()
            await writer.wait_closed()
        except BaseException:
            transport.abort()
            raise
