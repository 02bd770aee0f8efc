"""Whether the lock allows a config's entry to be started."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from upcanary.judge.contract.drift import not_approved, setup_changes, setup_not_approved
from upcanary.lock.entry_setup import header_names, setup_of
from upcanary.model.reports import Finding
from upcanary.model.servers import Approval, Setup, Target
from upcanary.redaction.public_values import without_matches
from upcanary.redaction.redactor import Redactor
from upcanary.servers.selection import Server
from upcanary.store.lock import read_lock
from upcanary.store.old_formats import convert_approved_target
from upcanary.support.errors import UsageError
from upcanary.support.places import user_store

if TYPE_CHECKING:
    from upcanary.clients.entry import Entry

_OF_THE_USER = (
    "that is your own lock, which holds wherever there is no .upcanary; upcanary init gives a project its own"
)


def _described(server: Server, target: Target) -> str:
    launcher = server.entry.unusual_launcher if server.entry else ()
    return (f"{shlex.join(launcher)} -- " if launcher else "") + Redactor(target, server.patterns).shown_target()


def written_target(server: Server) -> str:
    """The command or URL as the lock keeps it: with placeholders, which are the same on every machine."""
    return _described(server, server.entry.declared if server.entry else server.target())


def _same_but_for_version(approved: str, current: str) -> bool:
    from upcanary.install.specs import without_version

    try:
        was, now = (
            [without_version(shlex.split(part)) for part in text.split(" -- ", 1)] for text in (approved, current)
        )
    except ValueError:
        return approved == current
    return was == now


def _has_approved_target(server: Server, approved: str) -> bool:
    entry, written = server.entry, written_target(server)
    if entry and entry.wrapping and not entry.unusual_launcher:
        approved = convert_approved_target(approved, entry.wrapping.launcher)
    # More secrets are recognised than when an older lock was written.
    masked = Redactor(Target(), server.patterns).shown(approved)
    if any(_same_but_for_version(each, written) for each in (approved, masked)):
        return True
    try:
        return _same_but_for_version(approved, _described(server, server.target()))
    except UsageError:
        return False  # its placeholders do not expand here, so only its written form can be compared


def written_setup(server: Server, approved: Approval | None) -> Setup | None:
    """What the lock is to keep. A server on the command line leaves the setup of its entry as it was approved."""
    if server.entry:
        return setup_of(server.entry, (approved and approved.setup) or {}, server.patterns)
    return approved.setup if approved else header_names(server.target())


def setup_lines(approved: Approval | None, current: Setup | None) -> list[str]:
    """For the person who is asked to approve it."""
    was, now = setup_changes((approved and approved.setup) or {}, current or {})
    return [*(f"  - {line}" for line in was), *(f"  + {line}" for line in now)]


def entry_lines(server: Server, approved: Approval | None) -> list[str]:
    """What would be started."""
    return [f"{server.name}  {written_target(server)}", *setup_lines(approved, written_setup(server, approved))]


def unapproved(server: Server, lock: Mapping[str, Approval] | None) -> Finding | None:
    """Once a lock exists, this is why an entry from a config must not be started."""
    if lock is None or server.entry is None:
        return None
    approved = lock.get(server.name)
    if approved is None or not _has_approved_target(server, approved.target):
        refusal = not_approved(server.name, approved.target if approved else "", written_target(server))
        is_borrowed = server.entry.source.project and server.lock_store == user_store()
        return refusal.but(hint=_OF_THE_USER) if is_borrowed else refusal
    return unapproved_setup(server.entry, approved, server.patterns)


def unapproved_setup(entry: "Entry", approved: Approval, patterns: Sequence[re.Pattern[str]]) -> Finding | None:
    if approved.setup is None:
        return None
    current = setup_of(entry, approved.setup, patterns)
    # A `[redact]` pattern may be newer than the approval.
    masked = {key: without_matches(value, patterns) for key, value in approved.setup.items()}
    return None if current in (approved.setup, masked) else setup_not_approved(entry.recorded_as, masked, current)


def is_refused(server: Server) -> bool:
    """Then not even npm or uv is run with its variables, since those can make them run any code."""
    return unapproved(server, read_lock(server.lock_store, server.name)) is not None
