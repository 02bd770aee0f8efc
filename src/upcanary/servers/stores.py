"""Which store has a server's lock, and which has its recordings. `is_chosen`: the user named the store."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.store import layout
from upcanary.store.lock import approved_names, read_lock
from upcanary.support.places import is_project_store, user_store

if TYPE_CHECKING:
    from upcanary.clients.entry import Entry


def lock_store_of(entry: "Entry", store: Path, is_chosen: bool) -> Path:
    """Version 0.1 pinned a personal entry in the project. That approval holds until the user's own lock has one."""
    from upcanary.clients.stores import store_for

    own, name = store_for(entry, store, is_chosen=is_chosen), entry.recorded_as
    stores = (own, store) if own != store else ()
    return next((each for each in stores if name in (read_lock(each, name) or {})), own)


def store_of(entry: "Entry", store: Path, is_chosen: bool) -> Path:
    """A wrapper may record somewhere else than where the entry belongs."""
    from upcanary.clients.stores import store_for

    own = store_for(entry, store, is_chosen=is_chosen)
    written = Path(entry.store).expanduser() if entry.store else own
    stores = (own, written) if own == store else (written, own, store)
    return next((each for each in stores if entry.recorded_as in layout.stored_names(each)), written)


def store_with(name: str, store: Path, is_chosen: bool) -> Path:
    """The same, for a command that has only the name."""
    if name in layout.stored_names(store) and (is_chosen or name not in layout.stored_names(user_store())):
        return store
    from upcanary.clients.entries import discover

    found = [store_of(entry, store, is_chosen) for entry in discover().entries if entry.recorded_as == name]
    return store if store in found or not found else found[0]


def is_the_teams(name: str, entries: Sequence["Entry"], store: Path, is_chosen: bool) -> bool:
    """Whether a suite of this name would be of use to others: it exists, or their entry would replay it."""
    from upcanary.clients.stores import is_private

    if is_chosen or store == user_store() or layout.suite_file(store, name).exists():
        return True
    shared = {entry.recorded_as for entry in entries if not is_private(entry)}
    return name in shared or not (shared or any(entry.recorded_as == name for entry in entries))


def is_approved_privately(name: str, entry: "Entry | None", store: Path) -> bool:
    """Whether its approval stays out of the committed lock. A team may share a lock and keep its configs out of git."""
    from upcanary.clients.entries import discover
    from upcanary.clients.stores import is_private

    if entry is None:
        return name in approved_names(layout.private_lock_file(store))
    if not is_project_store(store) or not is_private(entry):
        return False
    if name not in approved_names(layout.lock_file(store)):
        return True
    return any(each.recorded_as == name and not is_private(each) for each in discover().entries)


def store_of_report(name: str, store: Path, is_chosen: bool, config: str | None, is_diff: bool) -> Path:
    """Of the entries with one name, the store of the one in `config`, or with none of the one replayed last."""
    from upcanary.clients.entries import discover

    usual = store_with(name, store, is_chosen)
    named = [entry for entry in discover().entries if entry.recorded_as == name]
    if config is not None:
        find = lock_store_of if is_diff else store_of
        return next((find(entry, store, is_chosen) for entry in named if str(entry.file) == config), usual)
    stores = [usual, *(() if is_chosen else (store_of(entry, store, is_chosen) for entry in named))]
    reports = {each: layout.last_report_file(each, name) for each in stores}
    times = {each: report.stat().st_mtime_ns for each, report in reports.items() if report.exists()}
    return max(times, key=times.__getitem__, default=usual)


def store_with_last_check(name: str, store: Path, is_chosen: bool) -> Path:
    """A check that ran in this project before `init` is in the user's own store, until the project has a later one."""
    note = layout.check_folder_file(user_store(), name)
    if is_chosen or layout.last_report_file(store, name).exists() or not note.exists():
        return store
    ran_here = Path(os.fsdecode(note.read_bytes())).is_relative_to(store.parent.resolve())
    return user_store() if ran_here else store
