"""A private log of every verdict, since only the last report is kept. It holds a word and a digest for each."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from upcanary.model.reports import verdict_of
from upcanary.store import layout
from upcanary.store.event_logs import append_event, read_events
from upcanary.support.json_values import JsonObject

VERDICTS = (verdict_of(0, False), verdict_of(0, True), verdict_of(1, True), verdict_of(3, False))


def append_verdict(store: Path, name: str, command: str, verdict: str, json_report: bytes) -> None:
    with suppress(OSError):  # a read-only checkout still gets its verdict
        event = {"command": command, "verdict": verdict, "report": sha256(json_report).hexdigest()}
        append_event(layout.verdicts_file(store, name), event)


def read_verdicts(store: Path, name: str) -> Iterator[JsonObject]:
    """Oldest first."""
    return (event for event in read_events(layout.verdicts_file(store, name)) if event.get("verdict") in VERDICTS)
