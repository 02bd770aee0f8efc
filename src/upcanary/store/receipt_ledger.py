"""Digests the calls, refusals and verdicts in a store, and matches them with the entries of a chain."""

import hmac
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upcanary.store import flock, layout
from upcanary.store.call_lines import parse_line
from upcanary.store.receipts import Broken
from upcanary.store.refusals import read_refusals
from upcanary.store.verdicts import read_verdicts
from upcanary.support import codec
from upcanary.support.json_values import JsonObject

_LATEST_TIME = 1e11
# Identical events have one digest, so each is numbered, and is new once its number exceeds the count of receipts.
_UNSIGNED = """
    SELECT numbered.kind, numbered.at, digest, verdict, source FROM (
        SELECT *, rowid AS place, row_number() OVER (PARTITION BY digest ORDER BY rowid) AS copy FROM events
    ) AS numbered LEFT JOIN signed USING (digest) WHERE copy > coalesce(copies, 0) ORDER BY numbered.at, place"""

# `prune` takes an event away whole. One that has the time of a receipt which fits nothing else was edited.
_EDITED = """
    SELECT n, kind, source FROM events JOIN signed USING (kind, at)
    WHERE at > 0 AND events.digest NOT IN (SELECT digest FROM signed)
    AND signed.digest NOT IN (SELECT digest FROM events) ORDER BY n"""


def _events(store: Path, name: str) -> Iterator[tuple[str, Any, bytes, str, str]]:
    """The kind, time, content, verdict and source of each. `prune` keeps a line byte for byte, or drops it."""
    for path in sorted(layout.traces_folder(store, name).glob("*.jsonl")):
        with path.open("rb") as file:
            for number, raw in enumerate(file, 1):
                line = parse_line(raw) or {}  # half a line, as beside a running recorder, waits for the next time
                if line.get("type") == "run":
                    layout.check_format(line.get("format"), path)
                elif line.get("type") == "call":
                    yield "call", line.get("at"), raw.removeprefix(BOM_UTF8).strip(), "", f"{path.name}, line {number}"
    for event in read_refusals(store, name):
        yield "refusal", event["at"], codec.dumps(event), "", "a refusal"
    for event in read_verdicts(store, name):
        kind = "diff" if event.get("command") == "diff" else "verdict"
        yield kind, event["at"], codec.dumps(event), event["verdict"], "a verdict"


def _time(given: Any) -> float:
    return float(given) if isinstance(given, int | float) and 0 <= given < _LATEST_TIME else 0.0


@dataclass(frozen=True)
class Ledger:
    _database: sqlite3.Connection

    def events(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM events").fetchone()[0])

    def check_events(self) -> None:
        """Raises Broken for the first entry whose event is still in the store, with other content."""
        for number, kind, source in self._database.execute(_EDITED):
            raise Broken(number, f"is for a {kind} that was edited after it was signed ({source})")

    def unsigned(self) -> Iterator[tuple[JsonObject, str]]:
        """The entry that each event without a receipt needs, and where that event is. Oldest first."""
        for kind, at, digest, verdict, source in self._database.execute(_UNSIGNED):
            yield {"kind": kind, "at": at, "digest": digest.hex()} | ({"verdict": verdict} if verdict else {}), source


@contextmanager
def open_ledger(store: Path, name: str, salt: bytes, entries: Iterable[JsonObject]) -> Iterator[Ledger]:
    with closing(sqlite3.connect("")) as database:  # a temporary file, so that memory stays flat
        database.execute("CREATE TABLE signed (digest PRIMARY KEY, copies, n, kind, at) WITHOUT ROWID")
        database.execute("CREATE TABLE events (kind, at, digest, verdict, source)")
        database.executemany(
            "INSERT INTO signed VALUES (?, 1, ?, ?, ?) ON CONFLICT (digest) DO UPDATE SET copies = copies + 1",
            ((bytes.fromhex(entry["digest"]), entry["n"], entry["kind"], entry["at"]) for entry in entries),
        )
        with flock.holding(layout.traces_folder(store, name)):
            rows = (
                (kind, _time(at), hmac.digest(salt, content, "sha256"), verdict, source)
                for kind, at, content, verdict, source in _events(store, name)
            )
            database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
        yield Ledger(database)
