"""Decides when a check has shown that a release of an entry works."""

import time
from datetime import datetime

from upcanary.check.definition import Check, OldEntry
from upcanary.install.specs import find_spec
from upcanary.judge.upgrade import CheckRuns
from upcanary.model.reports import Report
from upcanary.store.last_worked import LastWorked, read_last_worked, write_last_worked


def note_what_worked(check: Check, runs: CheckRuns, report: Report) -> None:
    server = check.server
    spec = find_spec(server.entry.declared.command) if server.entry else None
    if not spec or spec.is_git or spec.ecosystem == "docker":
        return
    store = server.recordings_store
    known = read_last_worked(store, server.name, spec.package)
    if check.is_in_use and report.exit_code == 0:
        # A release that was compared only with itself must not take the place of the one that it has to match.
        is_unproven = spec.floating and (report.only_started or report.reference == report.candidate)
        if not (is_unproven and (known.version if known else _installed(check)) not in ("", report.candidate)):
            write_last_worked(store, server.name, LastWorked(spec.package, report.candidate, time.time()))
    elif not known and isinstance(check.old, OldEntry) and runs.old and runs.old.as_of[:1].isdigit():
        at = datetime.fromisoformat(runs.old.as_of).timestamp()
        write_last_worked(store, server.name, LastWorked(spec.package, report.reference, at))


def _installed(check: Check) -> str:
    from upcanary.install.user_installs import user_install

    return copy.version if (copy := user_install(check.server.target())) else ""
