"""Whether the lock allows a config's entry to be started."""

import shlex
from collections.abc import Mapping

from upcanary.experiment.servers import Server
from upcanary.judge.contract.drift import not_approved
from upcanary.model.reports import Finding
from upcanary.model.servers import Approval, Target
from upcanary.redaction.redactor import Redactor
from upcanary.support.errors import UsageError


def _described(server: Server, target: Target) -> str:
    launcher = server.entry.unusual_launcher if server.entry else ()
    return (f"{shlex.join(launcher)} -- " if launcher else "") + Redactor(target, server.patterns).shown_target()


def written_target(server: Server) -> str:
    """The command or URL as the lock keeps it: with placeholders, which are the same on every machine."""
    return _described(server, server.entry.declared if server.entry else server.target())


def _same_but_for_version(approved: str, current: str) -> bool:
    from upcanary.packages.specs import without_version

    try:
        was, now = (
            [without_version(shlex.split(part)) for part in text.split(" -- ", 1)] for text in (approved, current)
        )
    except ValueError:
        return approved == current
    return was == now


def unapproved(server: Server, lock: Mapping[str, Approval] | None) -> Finding | None:
    """Once a lock exists, this is why an entry from a config must not be started."""
    if lock is None or server.entry is None:
        return None
    current = written_target(server)
    if server.name not in lock:
        return not_approved(server.name, "", current)
    approved = lock[server.name].target
    if _same_but_for_version(approved, current):
        return None
    try:
        if _same_but_for_version(approved, _described(server, server.target())):
            return None
    except UsageError:
        pass  # its placeholders do not expand here, so only its written form can be compared
    return not_approved(server.name, approved, current)
