"""The calls that `guard` refused by policy. The log holds no argument's value."""

from collections.abc import Iterator
from pathlib import Path

from upcanary.store import layout
from upcanary.store.event_logs import append_event, read_events
from upcanary.support.json_values import JsonObject


def _log(store: Path, name: str) -> Path:
    return layout.traces_folder(store, name) / "refusals.ndjson"


def append_refusal(store: Path, name: str, tool: str, rule: str, call_digest: str) -> None:
    """The digest is of the call without its secrets, which could be guessed from it. Raises OSError."""
    append_event(_log(store, name), {"tool": tool, "rule": rule, "call": call_digest})


def read_refusals(store: Path, name: str) -> Iterator[JsonObject]:
    """Oldest first. Each has `format`, `at` (seconds since 1970), `tool`, `rule` and `call` (a SHA-256 in hex)."""
    events = read_events(_log(store, name))
    return (event for event in events if all(type(event.get(key)) is str for key in ("tool", "rule", "call")))
