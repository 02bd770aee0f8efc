"""The small private logs beside a server's traces, which any number of proxies append to."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from upcanary.store import layout
from upcanary.store.call_lines import parse_line
from upcanary.support import codec
from upcanary.support.json_values import JsonObject


def append_event(log: Path, event: JsonObject) -> None:
    """Adds the format and the time. Raises OSError."""
    layout.make_private(log.parent)
    line = codec.dumps({"format": layout.FORMAT, "at": round(time.time(), 6)} | event) + b"\n"
    with open(os.open(log, os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o600), "r+b") as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            line = line if file.read(1) == b"\n" else b"\n" + line  # a line that a crash cut must not spoil this one
        os.write(file.fileno(), line)


def read_events(log: Path) -> Iterator[JsonObject]:
    """Oldest first, without the lines that are damaged."""
    if log.exists():
        with log.open("rb") as file:
            yield from (event for event in map(parse_line, file) if event and type(event.get("at")) in (int, float))
