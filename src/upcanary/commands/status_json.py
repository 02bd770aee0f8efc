"""`status --format json`. It starts nothing and expands no variable, and holds no command, URL or value."""

from collections.abc import Container, Sequence
from pathlib import Path

from upcanary.clients.entries import discover
from upcanary.clients.entry import Entry
from upcanary.commands.status import known_servers
from upcanary.report.json import VERSION
from upcanary.servers.stores import lock_store_of, store_of
from upcanary.store import layout
from upcanary.store.lock import read_lock
from upcanary.store.loops import read_loops
from upcanary.store.recordings import NoCorpus, open_recordings
from upcanary.store.refusals import read_refusals
from upcanary.store.settings import read_settings
from upcanary.store.skipped_reads import skipped_reads
from upcanary.support.errors import Incomplete
from upcanary.support.grouping import grouped
from upcanary.support.json_values import JsonObject
from upcanary.support.places import find_store


def _tallies(events: Sequence[JsonObject], *keys: str) -> list[JsonObject]:
    """One for each combination of these keys, the latest first."""
    alike = grouped(events, lambda event: tuple(event[key] for key in keys)).values()
    tallies = ({key: own[-1][key] for key in keys} | {"times": len(own), "last": own[-1]["at"]} for own in alike)
    return sorted(tallies, key=lambda tally: -tally["last"])


def _loops(store: Path, name: str, listed: Container[str]) -> list[JsonObject]:
    """Any other subject than a listed tool or prompt may be a resource's URI, and is left unnamed."""
    tallies = _tallies([*read_loops(store, name)], "subject")
    return [each if each["subject"] in listed else each | {"subject": None} for each in tallies]


def _server(name: str, entry: Entry | None, store: Path, is_chosen: bool) -> JsonObject:
    lock = read_lock(lock_store_of(entry, store, is_chosen) if entry else store, name) or {}
    store = store_of(entry, store, is_chosen) if entry else store
    settings = read_settings(store, name)
    facts = {"name": name, "enabled": bool(entry), "wrapped": bool(entry and entry.wrapper), "pinned": name in lock}
    facts["mode"] = settings.mode
    try:
        with open_recordings(store, name) as recordings:
            recorded, corpus = recordings.calls, recordings.current()
            frozen = len(recordings.suite.calls) if recordings.suite else 0
            reads = list(skipped_reads(corpus, settings.classes))
            listed = {*corpus.tools, *corpus.contract.named("prompts")}
    except NoCorpus:
        recorded, frozen, reads, listed = 0, 0, [], set()
    return facts | {
        "recorded_calls": recorded,
        "suite_calls": frozen,
        "possible_reads": reads,
        "trace_bytes": layout.disk_use(layout.traces_folder(store, name)),
        "refusals": _tallies([*read_refusals(store, name)], "tool", "rule"),
        "loops": _loops(store, name, listed),
    }


def status_json(chosen_store: Path | None, asked_for: Sequence[str], config: Path | None) -> JsonObject:
    """`names` has the servers that `replay` would check, as its `--name` takes them."""
    found, store = discover(config), find_store(chosen_store)
    if found.broken:  # a matrix that lacks those servers would pass
        raise Incomplete("\n".join(found.broken))
    names = known_servers(found, store, asked_for)[2]
    entries = [entry for entry in found.unique() if entry.recorded_as in names]
    enabled = {entry.recorded_as: entry for entry in reversed(entries)}
    servers = [_server(name, enabled.get(name), store, bool(chosen_store)) for name in names]
    skipped = {server["name"] for server in servers if server["mode"] == "skip"}
    checked = sorted(entry.name for entry in entries if entry.recorded_as not in skipped)
    return {"format": VERSION, "names": checked, "servers": servers}
