"""The loops that the proxies saw, for `status`."""

from collections.abc import Iterator
from pathlib import Path

from upcanary.store import layout
from upcanary.store.event_logs import append_event, read_events
from upcanary.support.json_values import JsonObject


def _log(store: Path, name: str) -> Path:
    return layout.traces_folder(store, name) / "loops.ndjson"


def append_loop(store: Path, name: str, subject: str) -> None:
    append_event(_log(store, name), {"subject": subject})


def read_loops(store: Path, name: str) -> Iterator[JsonObject]:
    """Oldest first. Each has `at`, and as `subject` the name of a tool or a prompt, or a resource's URI."""
    return (event for event in read_events(_log(store, name)) if type(event.get("subject")) is str)
