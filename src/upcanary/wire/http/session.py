"""A session of the revisions before 2026-07-28, and the stream on which its server speaks unasked."""

from contextlib import AbstractAsyncContextManager, suppress

import anyio
import httpx2
from anyio.abc import TaskStatus

from upcanary.support.errors import Problem
from upcanary.wire.http import client, failures
from upcanary.wire.http.answers import Cursor, events_of
from upcanary.wire.http.events import MEDIA_TYPE
from upcanary.wire.http.pending import PendingRequests
from upcanary.wire.http.remote import Remote

_LONGEST_PAUSE_SECONDS = 30
_GOODBYE_SECONDS = 2


class NoLegacyStream(failures.Failure):
    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(failures.not_mcp(response.url, f"its HTTP {response.status_code} names no endpoint").answer)
        self.status = response.status_code


class Session:
    def __init__(self, remote: Remote, pending_requests: PendingRequests) -> None:
        self.headers: dict[str, str] = {}
        self.endpoint: httpx2.URL | None = None  # where messages go on the legacy transport
        self.lost = False
        self.listening = False
        self.stream_opened = anyio.Event()
        self._stream_ended = anyio.Event()
        self._stream_failure = failures.interrupted(remote.url)
        self._stream_scope = anyio.CancelScope()
        self._remote = remote
        self._pending_requests = pending_requests

    def get(self, headers: dict[str, str]) -> AbstractAsyncContextManager[httpx2.Response]:
        return self._remote.send("GET", self.headers | headers)

    async def listen(self) -> None:
        """Keeps the GET stream of Streamable HTTP open, unless the server offers none."""
        cursor = Cursor(self._pending_requests.take)
        fruitless = 0
        with self._stream_scope:
            while True:
                fruitless += 1
                try:
                    async with self.get(cursor.headers) as response:
                        self.stream_opened.set()
                        if not client.is_stream(response):
                            # 409: the server has yet to notice that the last stream is gone.
                            if response.status_code not in (409, 429) and response.status_code < 502:
                                return
                        elif await cursor.read(response):
                            fruitless = 0
                except (httpx2.HTTPError, failures.Failure, Problem):
                    cursor.last_id = cursor.last_id if fruitless < 3 else ""  # past an event that fails each time
                backoff = min(cursor.pause_seconds * 2 ** min(fruitless, 16), _LONGEST_PAUSE_SECONDS)
                await anyio.sleep(max(cursor.pause_seconds, backoff))

    async def listen_legacy(self, *, task_status: TaskStatus[None]) -> None:
        """Has started once the stream names its endpoint. The session ends with the stream."""
        try:
            async with self.get({"accept": MEDIA_TYPE}) as response:
                if client.is_stream(response):
                    await self._read_legacy(response, task_status)
                if not self.endpoint:
                    raise failures.of_gateway(response) or NoLegacyStream(response)
        except Exception as error:
            if not self.endpoint:
                raise
            self._stream_failure = failures.of_exception(error, self._remote.url)
        self.lost = True
        self._stream_ended.set()

    async def _read_legacy(self, response: httpx2.Response, task_status: TaskStatus[None]) -> None:
        events = events_of(response)
        async for event in events:
            if event.name == b"endpoint":
                endpoint = response.url.join(event.data.decode(errors="replace").strip())
                if failures.origin(endpoint) != failures.origin(response.url):
                    raise failures.not_mcp(response.url, "its stream names an endpoint on another origin")
                self.endpoint = endpoint
                task_status.started()
                break
        else:
            return
        with self._stream_scope:
            async for event in events:
                if event.is_message:
                    await self._pending_requests.take(event.data)

    async def legacy_failure(self) -> failures.Failure:
        """Waits for the end of the legacy stream, after which no answer can come."""
        await self._stream_ended.wait()
        return self._stream_failure

    def abandon(self) -> None:
        self._stream_scope.cancel()

    async def delete(self) -> None:
        if client.SESSION_HEADER in self.headers and not self.lost:
            with (
                anyio.move_on_after(_GOODBYE_SECONDS, shield=True),
                suppress(httpx2.HTTPError, failures.Failure, Problem),
            ):
                async with self._remote.send("DELETE", self.headers):
                    pass
