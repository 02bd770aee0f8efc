"""A remote server as a Peer: the bridge runs on a thread of its own, behind two queues."""

import asyncio
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

import anyio

from upcanary.model.servers import Target
from upcanary.support import codec, limits
from upcanary.wire.framing import Framer
from upcanary.wire.http import failures
from upcanary.wire.http.bridge import Bridge
from upcanary.wire.http.remote import Remote

_STOP_SECONDS = 5
_BACKLOG_POLL_SECONDS = 0.02


class HttpPeer:
    """Connects at the first message. A server that is out of reach shows in the answers, and never ends the stream."""

    def __init__(self, target: Target) -> None:
        self._remote = Remote(target)
        self._legacy = target.transport == "sse"
        self._framer = Framer()
        self._input: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._input_closed = False
        self._output: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._bytes_emitted = self._bytes_read = 0
        self._started, self._ended = threading.Event(), threading.Event()
        threading.Thread(target=anyio.run, args=(self._run,), name="upcanary-http", daemon=True).start()
        self._started.wait()

    def write(self, data: bytes) -> None:
        if self._input_closed or self._ended.is_set():
            raise BrokenPipeError("The connection to the server is closed.")
        dropped = self._framer.oversized
        for line in self._framer.feed(data):
            if line.strip():
                self._call(self._input.put_nowait, line)
        if self._framer.oversized > dropped:
            self._call(self._put, codec.dumps(failures.too_large().answer))

    def read(self) -> bytes:
        data = self._output.get()
        self._bytes_read += len(data)
        if not data:
            self._output.put(data)
        return data

    def close_input(self) -> None:
        with suppress(BrokenPipeError):
            self.write(b"\n")
        self._input_closed = True
        self._call(self._input.put_nowait, None)

    def wait(self, timeout: float | None) -> int | None:
        return 0 if self._ended.wait(timeout) else None

    def interrupt(self, signal_number: int) -> None:
        self._call(self._scope.cancel)

    def stop(self) -> None:
        self._call(self._scope.cancel)
        self._ended.wait(_STOP_SECONDS)

    def last_words(self) -> str:
        return self._bridge.last_failure

    def has_session(self) -> bool:
        return self._bridge.has_session

    def _call(self, function: Callable[..., None], *arguments: object) -> None:
        # Unlike a portal, this does not wait for the other thread, and so is safe in a signal handler too.
        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(function, *arguments)

    def _put(self, line: bytes) -> None:
        self._bytes_emitted += len(line) + 1
        self._output.put(line + b"\n")

    async def _emit(self, line: bytes) -> None:
        self._put(line)
        while self._bytes_emitted - self._bytes_read > limits.MESSAGE_BYTES:
            await anyio.sleep(_BACKLOG_POLL_SECONDS)

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with self._remote.client:
                async with anyio.create_task_group() as tasks:
                    self._scope = tasks.cancel_scope
                    self._bridge = Bridge(self._remote, self._legacy, self._emit, tasks)
                    self._started.set()
                    while (line := await self._input.get()) is not None:
                        await self._bridge.submit(line)
                    await self._bridge.drain()
                    self._scope.cancel()
                await self._bridge.close()
        finally:
            self._started.set()
            self._ended.set()
            self._output.put(b"")
