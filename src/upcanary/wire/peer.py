"""The one face that every server shows to the rest of the program."""

from typing import Protocol, runtime_checkable


class Peer(Protocol):
    """A blocking byte stream of newline-delimited JSON-RPC. One thread may read while another writes."""

    def write(self, data: bytes) -> None:
        """Takes any slice of the stream. Raises OSError once the server is gone."""

    def read(self) -> bytes:
        """The next slice of the server's stream, or b"" at its end."""

    def close_input(self) -> None:
        """Says that nothing more will be written. Answers that are due still arrive."""

    def wait(self, timeout: float | None) -> int | None:
        """The exit status, or None if the server is still there after `timeout` seconds."""

    def interrupt(self, signal_number: int) -> None:
        """Passes on a signal that asks the server to end."""

    def stop(self) -> None:
        """Ends the server and everything that it started, in bounded time. Safe to call twice."""

    def last_words(self) -> str:
        """What is known about why the stream ended, such as the exit status and the tail of stderr."""


@runtime_checkable
class RemotePeer(Protocol):
    """What a Peer over HTTP can tell besides."""

    def has_session(self) -> bool:
        """Whether the server gave an id that each later request must carry."""
