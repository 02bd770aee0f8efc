"""Hands a copy of the traffic to the recorder, on a thread of its own.

The relay pays for one append per chunk. Whatever goes wrong behind the tap, traffic keeps flowing.
"""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Callable

from upcanary.support import limits
from upcanary.support.errors import Problem

TYPE_CHECKING = False  # importing `typing` would delay the server's start
if TYPE_CHECKING:
    from upcanary.model.servers import Target
    from upcanary.proxy.record.recorder import Recorder
    from upcanary.wire.peer import Peer

# Side, bytes, time, HTTP exchange, HTTP session.
Chunk = tuple[str, bytes, float, int, str]

_BATCH_SECONDS = 0.03
_CLOSING_SECONDS = 20.0
_CLOSING_SECONDS_IF_SLOWED = 0.5
# Under a flood, the relay gives way, so that the recorder never falls far behind.
_CHUNKS_BEHIND = 1000
_CATCH_UP_SECONDS = 0.0005
_STUCK_SECONDS = 0.5
# How long the relay's threads can be kept waiting for the interpreter by the recorder's.
_SWITCH_SECONDS = 0.0001


def say(message: str) -> None:
    try:  # noqa: SIM105
        print(f"upcanary: {message}", file=sys.stderr, flush=True)
    except OSError:
        pass


class SlowPatterns:
    """Tells once of each [redact] pattern that runs out of time in this proxy."""

    def __init__(self) -> None:
        self.are_possible = False  # whether the recorder has any pattern
        self.told: dict[str, Problem] = {}

    def tell(self, problem: Problem) -> None:
        if self.told.setdefault(str(problem), problem) is problem:
            say(f"{problem} Traffic still flows, and what the pattern cannot finish is not stored.")


class Tap:
    def __init__(self, make_recorder: Callable[[], Recorder], slow: SlowPatterns | None = None) -> None:
        self._slow = slow or SlowPatterns()
        self._closed_at = float("inf")
        self._chunks: deque[Chunk] = deque()
        self.keep = self._chunks.append
        self._fed = {"client": 0, "server": 0}  # one counter for each thread that adds
        self._taken = 0
        self._stuck_at = -1
        self._recorder: Recorder | None = None
        self._failed = False
        self._arrived = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, args=(make_recorder,), daemon=True)
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread.start()

    def account(self, side: str, size: int) -> None:
        """Call it after each `keep`, once the bytes have been forwarded."""
        self._fed[side] += size
        if self._fed["client"] + self._fed["server"] - self._taken > limits.RECORDER_BACKLOG_BYTES:
            self._fail("the store cannot keep up")
        if self._failed:
            self._chunks.clear()
        elif len(self._chunks) > _CHUNKS_BEHIND:
            self._give_way()
        elif side == "server":  # at a request, the recorder would only take a processor from the server
            self._wake()

    def _give_way(self) -> None:
        """Waits for a recorder that is behind, but only once for one that is stuck, and never for one with patterns."""
        self._wake()
        deadline = time.monotonic() + _STUCK_SECONDS
        while len(self._chunks) > _CHUNKS_BEHIND and self._taken != self._stuck_at and not self._slow.are_possible:
            time.sleep(_CATCH_UP_SECONDS)
            if time.monotonic() > deadline:
                self._stuck_at = self._taken

    def _wake(self) -> None:
        if not self._arrived.is_set():
            self._arrived.set()

    def feed(self, side: str, data: bytes, exchange: int, session: str) -> None:
        self.keep((side, data, time.time(), exchange, session))
        self.account(side, len(data))

    def answers_are_due(self) -> bool:
        self._wake()
        return self._recorder is None or self._failed or bool(self._chunks) or self._recorder.answers_are_due()

    def close(self) -> None:
        """Records what is left. It gives up only on a recorder that makes no progress, or has a slow pattern."""
        self._closed_at = time.monotonic()
        self._closing.set()
        self._arrived.set()
        taken = -1
        while self._thread.is_alive() and taken != self._taken:
            taken = self._taken
            self._thread.join(_CLOSING_SECONDS)

    def _fail(self, cause: str) -> None:
        if not self._failed:
            self._failed = True
            say(f"recording has stopped, and traffic still flows: {cause}")

    def _work(self, make_recorder: Callable[[], Recorder]) -> None:
        try:
            self._recorder = recorder = make_recorder()
            while not self._failed:
                closing = self._closing.is_set()
                self._record_batch(recorder)
                if closing:
                    recorder.finish()
                    return
                is_behind = len(self._chunks) > _CHUNKS_BEHIND // 2
                if not is_behind and not self._closing.wait(_BATCH_SECONDS) and not self._chunks:
                    self._sleep_until_traffic()
        except (OSError, Problem) as error:
            self._fail(str(error))
        except Exception as error:
            self._fail(f"a bug in upcanary ({type(error).__name__})")
        finally:
            self._chunks.clear()

    def _sleep_until_traffic(self) -> None:
        self._arrived.clear()
        if not self._chunks and not self._closing.is_set():
            self._arrived.wait()
            self._closing.wait(_BATCH_SECONDS)  # let the call that woke us finish first
        self._arrived.set()

    def _record_batch(self, recorder: Recorder) -> None:
        flushed = time.monotonic()
        for _ in range(len(self._chunks)):
            if self._slow.told and time.monotonic() > self._closed_at + _CLOSING_SECONDS_IF_SLOWED:
                break
            chunk = self._chunks.popleft()
            recorder.take(*chunk)
            self._taken += len(chunk[1])
            if time.monotonic() - flushed > _BATCH_SECONDS:
                recorder.flush()
                flushed = time.monotonic()
        recorder.flush()


class TappedPeer:
    """A Peer whose traffic is copied to a tap."""

    def __init__(self, peer: Peer, tap: Tap) -> None:
        self._write, self._read, self._keep, self._account = peer.write, peer.read, tap.keep, tap.account
        self.close_input, self.wait, self.interrupt = peer.close_input, peer.wait, peer.interrupt
        self.stop, self.last_words = peer.stop, peer.last_words
        self._last_size = 0

    def write(self, data: bytes) -> None:
        self._keep(("client", data, time.time(), 0, ""))  # first, or the answer could be in line before it
        self._write(data)
        self._account("client", len(data))

    def read(self) -> bytes:
        self._account("server", self._last_size)  # the last chunk has been forwarded by now
        data = self._read()
        self._keep(("server", data, time.time(), 0, ""))
        self._last_size = len(data)
        return data


def start_tap(
    name: str, store: str | None, target: Callable[[], Target], slow: SlowPatterns, *, reports_drift: bool = True
) -> Tap:
    def make_recorder() -> Recorder:
        from upcanary.proxy.from_store import recorder_for

        return recorder_for(name, store, target(), slow, reports_drift=reports_drift)

    return Tap(make_recorder, slow)
