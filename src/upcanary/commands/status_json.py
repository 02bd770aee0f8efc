"""`status --format json`. It starts nothing and expands no variable, and holds no command, URL or value."""

from collections.abc import Sequence
from pathlib import Path

from upcanary.clients.entries import Entry, discover
from upcanary.commands.status import known_servers
from upcanary.experiment.skipped_reads import skipped_reads
from upcanary.experiment.stores import lock_store_of, store_of
from upcanary.report.json import VERSION
from upcanary.store.lock import read_lock
from upcanary.store.recordings import NoCorpus, open_recordings
from upcanary.store.settings import read_settings
from upcanary.support.errors import Incomplete
from upcanary.support.json_values import JsonObject
from upcanary.support.places import find_store


def _server(name: str, entry: Entry | None, store: Path, is_chosen: bool) -> JsonObject:
    lock = read_lock(lock_store_of(entry, store, is_chosen) if entry else store, name) or {}
    store = store_of(entry, store, is_chosen) if entry else store
    settings = read_settings(store, name)
    facts = {"name": name, "enabled": bool(entry), "wrapped": bool(entry and entry.wrapper), "pinned": name in lock}
    facts["mode"] = settings.mode
    try:
        with open_recordings(store, name) as recordings:
            recorded = sum(release.calls for release in recordings.releases)
            frozen = len(recordings.suite.calls) if recordings.suite else 0
            reads = list(skipped_reads(recordings.current(), settings.classes))
    except NoCorpus:
        recorded, frozen, reads = 0, 0, []
    return facts | {"recorded_calls": recorded, "suite_calls": frozen, "possible_reads": reads}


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
