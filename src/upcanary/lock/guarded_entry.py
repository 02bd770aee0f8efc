"""Holds the config entry that started a `guard` against the lock. A process cannot tell which variables it added."""

import os
import shlex
from pathlib import Path

from upcanary.clients.entries import discover
from upcanary.clients.entry import Entry
from upcanary.clients.stores import written_store
from upcanary.lock.approved_entries import unapproved_setup
from upcanary.model.servers import Target
from upcanary.store.lock import approval_of
from upcanary.store.settings import read_patterns
from upcanary.support.errors import UsageError


def _may_have_started(entry: Entry, store: Path, target: Target) -> bool:
    declared = entry.declared
    if entry.wrapper != "guard" or written_store(entry) not in (None, store):
        return False
    if len(declared.command) != len(target.command):
        return False
    words = zip((declared.url, *declared.command), (target.url, *target.command), strict=True)
    variables = ((value, os.environ.get(name)) for name, value in declared.env.items())
    # What a placeholder stands for is known only to the client.
    return all(written == given or "$" in written or "{" in written for written, given in (*words, *variables))


def check_guarded_entry(name: str, store: Path, target: Target) -> None:
    """Raises if that entry can be found, and its env, cwd or header names are not the approved ones."""
    approval = approval_of(store, name)
    if approval.setup is None:
        return
    named = [entry for entry in discover().entries if entry.recorded_as == name and not entry.disabled]
    own = [entry for entry in named if _may_have_started(entry, store, target)]
    # `pin` approves the first entry of a name, and another client's may honestly differ from it.
    others = [entry for entry in named[:1] if own and entry.client != own[0].client]
    refusals = [unapproved_setup(entry, approval, read_patterns(store)) for entry in (*own, *others)]
    if own and all(refusals) and (refusal := refusals[0]):
        remedy = "upcanary wrap" if own[0].is_outdated_copy else f"upcanary pin --name {shlex.quote(name)}"
        raise UsageError(
            f"{own[0].label}: {refusal.message}. Was: {refusal.was or 'nothing'}. Now: {refusal.now or 'nothing'}. "
            f"Review it with: {remedy}"
        )
