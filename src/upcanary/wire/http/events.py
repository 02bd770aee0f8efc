"""Server-sent events as bytes in, events out, so that a proxy can parse a copy of what it forwards."""

from codecs import BOM_UTF8
from dataclasses import dataclass

from upcanary.support import limits
from upcanary.wire.framing import Framer

MEDIA_TYPE = "text/event-stream"


@dataclass(frozen=True)
class Event:
    data: bytes = b""
    name: bytes = b"message"
    id: bytes | None = None
    retry_ms: int | None = None

    @property
    def is_message(self) -> bool:
        return self.name == b"message" and bool(self.data)

    def encode(self) -> bytes:
        lines = [] if self.id is None else [b"id: " + self.id]
        if self.retry_ms is not None:
            lines.append(b"retry: %d" % self.retry_ms)
        if self.data or self.id:
            lines += [b"event: " + self.name, *(b"data: " + line for line in self.data.split(b"\n"))]
        return b"\n".join(lines or [b":"]) + b"\n\n"


class EventParser:
    """An event past the size limit is dropped and counted in `oversized`. A keep-alive comment is an empty event."""

    def __init__(self) -> None:
        self.oversized = 0
        self._lines = Framer(limits.MESSAGE_BYTES)
        self._after_return = False
        self._fields: dict[bytes, bytes] = {}
        self._data = bytearray()
        self._dropping = False

    def feed(self, chunk: bytes) -> list[Event]:
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        too_long = self._lines.oversized
        events = []
        for line in self._lines.feed(chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            if line:
                self._take(line)
                continue
            if not self._dropping:
                events.append(self._event())
            self._fields, self._data, self._dropping = {}, bytearray(), False
        if self._lines.oversized > too_long:
            self._drop()
        return events

    def _take(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        name, value = name.removeprefix(BOM_UTF8), value.removeprefix(b" ")
        if name in (b"event", b"id", b"retry"):
            self._fields[name] = value
        elif name == b"data" and not self._dropping:
            self._data += value
            if len(self._data) > limits.MESSAGE_BYTES:
                self._drop()
            self._data += b"\n"

    def _drop(self) -> None:
        self.oversized += not self._dropping
        self._data, self._dropping = bytearray(), True

    def _event(self) -> Event:
        retry = self._fields.get(b"retry", b"")
        retry_ms = int(retry) if retry.isdigit() and len(retry) < 10 else None
        name = self._fields.get(b"event") or b"message"
        return Event(bytes(self._data[:-1]), name, self._fields.get(b"id"), retry_ms)


def one_line(data: bytes) -> bytes:
    """JSON without its line breaks, which can only be white space."""
    return data.removeprefix(BOM_UTF8).strip().replace(b"\n", b" ").replace(b"\r", b" ")
