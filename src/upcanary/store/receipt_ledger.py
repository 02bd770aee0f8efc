"""Digests the calls, refusals and verdicts in a store, and matches them with the entries of a chain.

Files only grow at their end, and `prune` keeps a line byte for byte or drops it. So an event was rewritten if its
receipt fits nothing, and an event without a receipt stands where no new one can be.
"""

import hmac
import os
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from upcanary.store import flock, layout
from upcanary.store.call_lines import parse_line
from upcanary.store.receipts import Broken
from upcanary.store.refusals import read_refusals
from upcanary.store.thinning import past_prunings
from upcanary.store.verdicts import read_verdicts
from upcanary.support import codec
from upcanary.support.json_values import JsonObject

_LATEST_TIME = 1e11
# A `file` is a trace's keyed name, or a log's name. A `family` is "call", "refusal" or "verdict", which has diffs too.
_TABLES = """
    CREATE TABLE signed (digest PRIMARY KEY, copies, n, kind, family, at, file) WITHOUT ROWID;
    CREATE TABLE ended (file PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE events (kind, family, at, digest, verdict, source, file);
    CREATE TABLE traces (file PRIMARY KEY, began, has_ended, is_thinned) WITHOUT ROWID"""

# Identical events have one digest, so each is numbered, and is new once its number exceeds the count of receipts.
# Only the last receipt of a trace says that it has ended, since a crash may cut a signing short.
_UNSIGNED = """
    SELECT numbered.kind, numbered.at, digest, verdict, source, traces.file,
        has_ended AND row_number() OVER (PARTITION BY traces.file ORDER BY numbered.at DESC, place DESC) = 1
    FROM (
        SELECT *, rowid AS place, row_number() OVER (PARTITION BY digest ORDER BY rowid) AS copy FROM events
    ) AS numbered LEFT JOIN signed USING (digest) LEFT JOIN traces ON traces.file = numbered.file
    WHERE copy > coalesce(copies, 0) ORDER BY numbered.at, place"""

# `lost` has the receipts that fit nothing. `strays` has the first event without a receipt of each file.
_MISMATCHES = """
    CREATE TABLE lost AS SELECT * FROM signed WHERE digest NOT IN (SELECT digest FROM events);
    CREATE INDEX lost_by_file ON lost (file, family, at);
    CREATE TABLE marked AS
        SELECT events.*, events.rowid AS place, signed.file AS signed_file,
            row_number() OVER (PARTITION BY events.file, digest ORDER BY events.rowid) <= coalesce(copies, 0) AS fits
        FROM events LEFT JOIN signed USING (digest) WHERE EXISTS (SELECT * FROM lost WHERE kind != 'start');
    CREATE TABLE strays AS
        SELECT file, family, at, source, signed_file, fitting_at, began, is_thinned, place < last AS is_early
        FROM (SELECT file, family, at, source, min(place) AS place FROM marked WHERE NOT fits GROUP BY file)
        LEFT JOIN (
            SELECT file, signed_file, at AS fitting_at, max(place) AS last FROM marked WHERE fits GROUP BY file
        ) USING (file) LEFT JOIN traces USING (file)"""

_SAME_TIME = """
    SELECT n, kind, source FROM events JOIN lost USING (kind, at)
    WHERE at > 0 AND events.digest NOT IN (SELECT digest FROM signed) ORDER BY n"""

# A trace can have lost calls and gained others only at its end, if it was signed while it grew and thinned later.
_SAME_TRACE = """
    SELECT n, kind, source FROM strays JOIN lost ON lost.file IN (strays.file, signed_file)
    WHERE is_early OR lost.file IN ended OR (:strict AND NOT is_thinned) ORDER BY abs(lost.at - strays.at) LIMIT 1"""

# A receipt that names no trace is placed by its time, in a file that was there when it was signed.
# A trace begins only once its first answer is recorded, so its first call may be somewhat older.
_SAME_PERIOD = """
    SELECT n, kind, source FROM strays JOIN lost ON lost.file IS NULL AND lost.family = strays.family
    WHERE :strict AND signed_file IS NULL AND (fitting_at IS NOT NULL OR began <= (SELECT max(at) FROM signed))
    AND (is_early OR (lost.at > coalesce(fitting_at, began - 60) AND (kind != 'call' OR lost.at > :pruned_at)))
    ORDER BY abs(lost.at - strays.at) LIMIT 1"""


class _Event(NamedTuple):
    kind: str
    at: Any
    content: bytes
    source: str
    file: str
    verdict: str = ""


def _time(given: Any) -> float:
    return float(given) if isinstance(given, int | float) and 0 <= given < _LATEST_TIME else 0.0


def _family(kind: str) -> str:
    return "verdict" if kind == "diff" else kind


def _calls(path: Path, trace: str) -> Iterator[_Event]:
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            line = parse_line(raw) or {}  # half a line, as beside a running recorder, waits for the next time
            if line.get("type") == "run":
                layout.check_format(line.get("format"), path)
            elif line.get("type") == "call":
                content = raw.removeprefix(BOM_UTF8).strip()
                yield _Event("call", line.get("at"), content, f"{path.name}, line {number}", trace)


def _logged(store: Path, name: str) -> Iterator[_Event]:
    for event in read_refusals(store, name):
        yield _Event("refusal", event["at"], codec.dumps(event), "a refusal", "refusals")
    for event in read_verdicts(store, name):
        kind = "diff" if event.get("command") == "diff" else "verdict"
        yield _Event(kind, event["at"], codec.dumps(event), "a verdict", "verdicts", event["verdict"])


@dataclass(frozen=True)
class Ledger:
    _database: sqlite3.Connection
    _pruned_at: float

    def events(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM events").fetchone()[0])

    def check_events(self, *, strict: bool = False) -> None:
        """Raises Broken for an entry whose event is still in the store, with other content.

        `strict` adds the cases that a deletion by hand and a new event also explain. Those must not stop `sign`.
        """
        for query in (_SAME_TIME, _SAME_TRACE, _SAME_PERIOD):
            for number, kind, source in self._database.execute(query, {"strict": strict, "pruned_at": self._pruned_at}):
                raise Broken(number, f"is for a {kind} that was edited after it was signed ({source})")

    def unsigned(self) -> Iterator[tuple[JsonObject, str]]:
        """The entry that each event without a receipt needs, and where that event is. Oldest first."""
        for kind, at, digest, verdict, source, trace, is_last in self._database.execute(_UNSIGNED):
            optional = {"verdict": verdict, "trace": trace, "ended": bool(is_last)}
            present = {key: value for key, value in optional.items() if value}
            yield {"kind": kind, "at": at, "digest": digest.hex()} | present, source


def _add_receipts(database: sqlite3.Connection, entries: Iterable[JsonObject]) -> None:
    for entry in entries:
        kind, trace = entry["kind"], entry.get("trace")
        database.execute(
            "INSERT INTO signed VALUES (?, 1, ?, ?, ?, ?, ?) ON CONFLICT (digest) DO UPDATE SET copies = copies + 1",
            (bytes.fromhex(entry["digest"]), entry["n"], kind, _family(kind), entry["at"], trace),
        )
        if entry.get("ended"):
            database.execute("INSERT OR IGNORE INTO ended VALUES (?)", (trace,))


def _add_events(database: sqlite3.Connection, salt: bytes, events: Iterable[_Event]) -> None:
    rows = (
        (kind, _family(kind), _time(at), hmac.digest(salt, content, "sha256"), verdict, source, file)
        for kind, at, content, source, file, verdict in events
    )
    database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def _add_trace(database: sqlite3.Connection, salt: bytes, path: Path, is_thinned: bool) -> None:
    trace = hmac.digest(salt, b"trace " + os.fsencode(path.name), "sha256").hex()[:16]
    with path.open("rb") as file:
        header = parse_line(file.readline())
    # A proxy locks its file before it writes the header. Asked before the calls are read, as more may come meanwhile.
    has_ended = header is not None and not flock.is_being_written(path)
    began = _time(header.get("at")) if header else None
    database.execute("INSERT INTO traces VALUES (?, ?, ?, ?)", (trace, began, has_ended, is_thinned))
    _add_events(database, salt, _calls(path, trace))


@contextmanager
def open_ledger(store: Path, name: str, salt: bytes, entries: Iterable[JsonObject]) -> Iterator[Ledger]:
    with closing(sqlite3.connect("")) as database:  # a temporary file, so that memory stays flat
        database.executescript(_TABLES)
        _add_receipts(database, entries)
        with flock.holding(folder := layout.traces_folder(store, name)):
            pruned_at, thinned = past_prunings(folder)
            for path in sorted(folder.glob("*.jsonl")):
                _add_trace(database, salt, path, path.name in thinned)
            _add_events(database, salt, _logged(store, name))
        database.executescript(_MISMATCHES)
        yield Ledger(database, _time(pruned_at))
