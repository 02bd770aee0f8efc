"""Takes calls and whole traces out of a folder. The caller holds the folder's lock."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from upcanary.store.call_lines import is_call_line
from upcanary.store.event_logs import append_event, read_events
from upcanary.store.old_formats import drop_index
from upcanary.store.traces import Trace, read_run
from upcanary.support import files
from upcanary.support.json_values import strings

# A proxy writes a contract just before the line that refers to it.
_FRESH_CONTRACT_SECONDS = 3600
_LOG = "pruned.ndjson"


def _kept_lines(run: Trace, offsets: Collection[int]) -> Iterator[bytes]:
    offset = 0
    with run.path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if offset in offsets or not (is_call_line(line) or number in run.damaged_lines):
                yield line
            offset += len(line)


def keep_only(run: Trace, offsets: Iterable[int]) -> None:
    """The calls at these offsets stay byte for byte, so their receipts still match."""
    before = run.path.stat()
    files.replace(run.path, _kept_lines(run, set(offsets)))
    os.utime(run.path, (before.st_atime, before.st_mtime))


def note_pruning(folder: Path, thinned: Iterable[Trace]) -> None:
    """Where calls were signed, leaves word of why some are gone."""
    if any(folder.glob("receipts-*.salt")):
        append_event(folder / _LOG, {"thinned": sorted(run.path.name for run in thinned)})


def past_prunings(folder: Path) -> tuple[float, set[str]]:
    """The time of the last one that was noted, and the names of all the traces that were thinned."""
    events = list(read_events(folder / _LOG))
    thinned = {name for event in events for name in strings(event.get("thinned"))}
    return max((event["at"] for event in events), default=0), thinned


def settled_contracts(folder: Path) -> dict[str, int]:
    """By digest, the size of each contract that can go once no run refers to it."""
    found = ((path.stem, path.stat()) for path in folder.glob("contracts/*.json"))
    return {digest: each.st_size for digest, each in found if time.time() - each.st_mtime > _FRESH_CONTRACT_SECONDS}


def contracts_of(runs: Iterable[Trace]) -> set[str]:
    return {digest for run in runs for digests in run.contracts.values() for digest in digests}


def drop_leftovers(folder: Path) -> None:
    """The contracts that no run refers to. The runs are read again, since a proxy may have begun one."""
    drop_index(folder)
    used = contracts_of(filter(None, map(read_run, folder.glob("*.jsonl"))))
    for digest in settled_contracts(folder).keys() - used:
        (folder / "contracts" / f"{digest}.json").unlink()
