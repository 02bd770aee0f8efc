"""`bump`: tries another release of a pinned server, and moves the pin if it passes."""

import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from upcanary.answers.storing import storable
from upcanary.check.definition import Check, OldEntry, in_its_mode, make_check, mode_of, target_in_mode
from upcanary.check.options import Onlooker, Options
from upcanary.clients import edits
from upcanary.clients.entries import discover
from upcanary.clients.plans import plan_bump
from upcanary.commands.freeze import write_suite
from upcanary.commands.pin import pin_servers
from upcanary.commands.selecting import selection_of
from upcanary.install.latest import latest
from upcanary.install.specs import find_spec, spec_of
from upcanary.lock.approved_entries import is_refused
from upcanary.model.calls import Outcome, StoredCall
from upcanary.model.releases import Source
from upcanary.model.reports import Report
from upcanary.model.runs import Run
from upcanary.redaction.redactor import Redactor
from upcanary.servers.selection import server_of
from upcanary.store import layout
from upcanary.store.lock import read_lock
from upcanary.store.recordings import open_recordings
from upcanary.store.sample import MAX_CALLS
from upcanary.suite.omissions import Wishes
from upcanary.suite.teammates import offered_by
from upcanary.support.console import Console
from upcanary.support.errors import UsageError


def bump_check(name: str, version: str | None, options: Options, onlooker: Onlooker) -> Check:
    """With no recording, the old release gets the dependencies of when its config was written."""
    selection = selection_of(options, [name])
    entry = discover(selection.config).find(name)
    server = in_its_mode(server_of(entry, selection), options)
    if mode_of(server, options) == "skip":
        raise UsageError(f"The mode of {server.name} is skip. To try a version, add --mode live, offline or contract.")
    pinned = target_in_mode(server)
    if not (spec := find_spec(pinned.command)):
        raise UsageError(
            f"{entry.label} does not start a package with a launcher such as npx, uvx or docker run, so there is no "
            f"version to bump. Give the candidate yourself: upcanary replay {server.name} -- COMMAND"
        )
    if version in (None, "latest") and not is_refused(server):
        version = latest(pinned, spec)
    candidate = replace(pinned, command=spec.with_version(version)) if version else pinned
    return make_check(
        server,
        options,
        onlooker,
        old=OldEntry(entry.file.stat().st_mtime),
        new=Source(candidate),
        is_untried=True,
        explores=not options.no_baseline,
        recordings="needed" if options.no_baseline else "optional",
    )


def tried_version(check: Check) -> str:
    return spec_of(check.candidate.target.command).version


def is_current(check: Check) -> bool:
    """Whether the entry has that version already."""
    return tried_version(check) == spec_of(check.server.target().command).version


def _renew_suite(store: Path, name: str, live: Run, redactor: Redactor, console: Console) -> None:
    """The candidate's own answers become the reference."""
    if not layout.suite_file(store, name).exists():
        return
    with open_recordings(store, name) as recordings:
        assert recordings.suite
        old = offered_by(live, recordings.suite_corpus(recordings.suite))

        def as_answered(stored: StoredCall) -> Outcome:
            each = stored.read()
            now = live.answers.get(each.call.key)
            if not now or now.answer.failed or each.answer.failed:  # nothing says how the new release answers it
                return replace(each, doubt="carried")
            return replace(each, tries=[replace(each.answer, facts=storable(now.answer.facts, redactor))], doubt="")

        renewed = replace(
            old,
            calls=[stored._replace(read=partial(as_answered, stored)) for stored in old.calls],
            target=live.target,
            version=live.version,
            origin=live.origin,
            since=math.ceil(time.time()),
        )
        write_suite(store, name, recordings, renewed, MAX_CALLS, console, Wishes(include=["*"]))


def write_bump(check: Check, report: Report, console: Console) -> int:
    live, entry, selection, version = report.run, check.server.entry, check.server.selection, tried_version(check)
    if report.exit_code or not (live and entry):
        console.say("The config was not changed.")
        return report.exit_code
    if is_current(check):
        console.say(f"{report.name} is at {version} already.")
        return 0
    edit = plan_bump(entry, version)
    console.say("", *edit.preview().splitlines())
    if not console.confirm(f"Move {report.name} to {version}?"):
        return 0
    console.say(f"Updated {edit.path}. Backup: {edits.apply(edit)}", "")
    found = discover(selection.config)
    if any(other.is_outdated_copy and other.name == entry.name for other in found.entries):
        console.say("Your client still runs an outdated private copy of this entry. Renew it with: upcanary wrap", "")
    server = server_of(found.find(entry.name), selection)
    if check.server.makes_up_variables:
        console.say("It was not run live, so the suite stays as it is. If the server is pinned, run: upcanary pin")
        return 0
    exit_code = (
        pin_servers([server], server.lock_store, check.options.timeout, console)
        if read_lock(server.lock_store, server.name)
        else 0
    )
    _renew_suite(server.recordings_store, server.name, live, Redactor(server.target(), server.patterns), console)
    return exit_code
