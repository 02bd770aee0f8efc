"""Stands in for the whole network: it answers DNS, HTTP and HTTPS, and notes all that was sent.

`open_sockets` runs in the new network namespace. `stub` serves those sockets from outside, and never opens another.
"""

import asyncio
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from upcanary.launch.sandbox.stub.answers import Answers
from upcanary.launch.sandbox.stub.certificates import Authority
from upcanary.launch.sandbox.stub.connections import Connections
from upcanary.launch.sandbox.stub.journal import Journal
from upcanary.launch.sandbox.stub.names import Names, resolver_files
from upcanary.launch.sandbox.stub.packets import Packets
from upcanary.launch.sandbox.stub.sockets import MOST_DESCRIPTORS, open_sockets, ports_named
from upcanary.model.effects import Effects, Route

__all__ = ["MOST_DESCRIPTORS", "Stub", "open_sockets", "ports_named", "stub"]

_QUERY_BYTES = 4096


class Stub:
    """`files` and `variables` are what a process in the namespace needs to find the stub and to trust it."""

    def __init__(self, sockets: Sequence[socket.socket], routes: Sequence[Route]) -> None:
        self._tap, self._queries, *self._listeners = sockets
        authority, self._journal = Authority(), Journal()
        self._names = Names(self._journal)
        served = {listener.getsockname()[1] for listener in self._listeners}
        self._packets = Packets(self._tap, served, self._names, self._journal)
        self.answers = Answers(routes)
        self._connections = Connections(self.answers, authority, self._names, self._journal)
        self._loop, self._is_over = asyncio.new_event_loop(), asyncio.Event()
        self.files = authority.files | resolver_files()
        self.variables, self.certificate = authority.variables, authority.certificate

    @property
    def last_activity(self) -> float:
        """By `time.monotonic`."""
        return self._journal.last_activity

    @property
    def is_busy(self) -> bool:
        """Whether a request is half received. A server can keep that up for ever."""
        return self._connections.is_busy

    @property
    def is_overrun(self) -> bool:
        """Whether more has been sent than could be kept."""
        return self._journal.is_overrun

    def take(self) -> Effects:
        """The requests and hosts since the last take."""

        async def taken() -> Effects:
            self._packets.read()
            return self._journal.take()

        return asyncio.run_coroutine_threadsafe(taken(), self._loop).result()

    @contextmanager
    def _running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="stub", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(self._is_over.set)
            thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        self._loop.add_reader(self._tap, self._packets.read)
        self._loop.add_reader(self._queries, self._answer_query)
        accepting = [asyncio.create_task(self._connections.accept(listener)) for listener in self._listeners]
        await self._is_over.wait()
        for task in accepting:
            task.cancel()

    def _answer_query(self) -> None:
        with suppress(OSError):
            query, sender = self._queries.recvfrom(_QUERY_BYTES)
            if answer := self._names.answer(query):
                self._queries.sendto(answer, sender)


@contextmanager
def stub(descriptors: Sequence[int], routes: Sequence[Route] = ()) -> Iterator[Stub]:
    """Serves the descriptors of `open_sockets`, in their order, on a thread. It closes them at the end."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(fileno=descriptor)) for descriptor in descriptors]
        for each in sockets:
            each.set_inheritable(False)
            each.setblocking(False)
        served = Stub(sockets, routes)
        with served._running():
            yield served
