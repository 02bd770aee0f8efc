"""Copies bytes between this process's stdio and a server, and ends as the server would have.

Nothing here looks at the bytes, and nothing heavy is imported: this is what every call of a working day waits for.
"""

from __future__ import annotations

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable

from upcanary.wire.process import CHUNK_BYTES, enlarge_pipe, write_all

if sys.platform == "win32":
    from socket import socketpair
else:
    from _socket import socketpair  # `socket` itself would add 3 ms to the start

TYPE_CHECKING = False  # importing `typing` would delay the server's start
if TYPE_CHECKING:
    from upcanary.wire.peer import Peer

_STDIN, _STDOUT = 0, 1
_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGQUIT")
_OTHER_SIGNALS = ("SIGHUP", "SIGUSR1", "SIGUSR2")
_GRACE_SECONDS = 2.0
_GRACE_WHILE_ANSWERS_ARE_DUE = 10.0
_TICK_SECONDS = 0.05


class _Alarm:
    """Wakes the main thread, for another thread or for a signal.

    A lock would miss a signal that lands on another thread, or just before the wait. A byte in a socket stays.
    """

    def __init__(self) -> None:
        self._listening, self._ringing = socketpair()
        self._ringing.setblocking(False)
        signal.set_wakeup_fd(self._ringing.fileno(), warn_on_full_buffer=False)

    def ring(self) -> None:
        try:  # noqa: SIM105
            self._ringing.send(b"!")
        except BlockingIOError:
            pass

    def wait(self, seconds: float | None) -> None:
        if select.select([self._listening], [], [], seconds)[0]:
            self._listening.recv(CHUNK_BYTES)


class _Relay:
    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self.alarm = _Alarm()
        self.ending_signal = 0
        self.ending = False
        self.writing_to_client = False
        self.drained = False

    def note_ending(self) -> None:
        self.ending = True
        self.alarm.ring()

    def copy_to_server(self) -> None:
        write = self.peer.write
        try:
            while chunk := os.read(_STDIN, CHUNK_BYTES):
                write(chunk)
        except OSError:
            pass
        self.peer.close_input()
        self.note_ending()

    def copy_to_client(self) -> None:
        read = self.peer.read
        while chunk := read():
            self.writing_to_client = True
            try:
                write_all(_STDOUT, chunk)
            except OSError:
                self.note_ending()  # the client is gone; keep reading, so that the server can finish
            self.writing_to_client = False
        self.drained = True
        self.note_ending()

    def await_exit(self) -> None:
        self.peer.wait(None)
        self.note_ending()

    def pass_on(self, signal_number: int, _: object) -> None:
        self.peer.interrupt(signal_number)
        if signal.Signals(signal_number).name in _ENDING_SIGNALS:
            self.ending_signal = signal_number
            self.note_ending()

    def linger(self, done: Callable[[], bool], grace: Callable[[], float]) -> None:
        """Waits for `done`. Time that a slow client takes to read is not held against the server."""
        waited = 0.0
        while not done() and waited < grace():
            started = time.monotonic()
            self.alarm.wait(_TICK_SECONDS)
            if self.ending_signal or not self.writing_to_client:
                waited += time.monotonic() - started


def relay(peer: Peer, answers_are_due: Callable[[], bool]) -> int:
    """Runs until either side ends, and returns the exit status to end with."""
    state = _Relay(peer)
    for name in _ENDING_SIGNALS + _OTHER_SIGNALS:
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), state.pass_on)
    for descriptor in (_STDIN, _STDOUT):
        enlarge_pipe(descriptor)
        if sys.platform != "win32":
            os.set_blocking(descriptor, True)
    for job in (state.copy_to_server, state.copy_to_client, state.await_exit):
        threading.Thread(target=job, daemon=True).start()

    def grace() -> float:
        return _GRACE_WHILE_ANSWERS_ARE_DUE if answers_are_due() and not state.ending_signal else _GRACE_SECONDS

    while not state.ending:
        state.alarm.wait(None)
    state.linger(lambda: peer.wait(0) is not None, grace)
    status = peer.wait(0)
    peer.stop()
    state.linger(lambda: state.drained, lambda: _GRACE_SECONDS / 2)
    if status is None:  # it had to be stopped, so it has no status of its own
        return 128 + state.ending_signal if state.ending_signal else 0
    return status
