"""`bump`: tries another release of a pinned server, and moves the pin if it passes."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from upcanary.answers.storing import storable
from upcanary.check.baselines import Baseline, earlier_entry, no_baseline
from upcanary.check.modes import in_its_mode, modes_on_offer
from upcanary.check.options import ReplayOptions
from upcanary.check.upgrade import Checked
from upcanary.check.verify import verify_server
from upcanary.clients import edits
from upcanary.clients.entries import discover
from upcanary.clients.entry import Entry
from upcanary.clients.plans import plan_bump
from upcanary.commands.freeze import write_suite
from upcanary.commands.pin import pin_servers
from upcanary.install.latest import latest
from upcanary.install.specs import PackageSpec, find_spec
from upcanary.model.calls import Outcome, StoredCall
from upcanary.model.runs import Corpus, Run
from upcanary.model.servers import Target
from upcanary.redaction.redactor import Redactor
from upcanary.servers.selection import Selection, server_of
from upcanary.store import layout
from upcanary.store.lock import read_lock
from upcanary.store.recordings import open_recordings
from upcanary.store.sample import MAX_CALLS
from upcanary.suite.omissions import Wishes
from upcanary.suite.teammates import offered_by
from upcanary.support.console import Console
from upcanary.support.errors import UnsetVariable, UsageError


@dataclass(frozen=True)
class Attempt:
    """A version that was tried, and what came of it."""

    entry: Entry
    version: str
    is_current: bool
    checked: Checked
    is_offline: bool


def spec_of(entry: Entry, target: Target) -> PackageSpec:
    if spec := find_spec(target.command):
        return spec
    raise UsageError(
        f"{entry.label} does not start a package with a launcher such as npx, uvx or docker run, so there is no "
        f"version to bump. Give the candidate yourself: upcanary replay --name {entry.recorded_as} -- COMMAND"
    )


def try_version(selection: Selection, version: str | None, options: ReplayOptions, at: float = 0) -> Attempt:
    """With no recording, the old release gets the dependencies of `at`, or else of when its config was written."""
    entry = discover(selection.config).find(selection.name or "")
    selection, server, options = in_its_mode(selection, server_of(entry, selection), options)
    if options.mode == "skip":
        raise UsageError(f"The mode of {server.name} is skip. To try a version, add --mode live, offline or contract.")
    try:
        pinned = server.target()
    except UnsetVariable as unset:
        raise UsageError(f"{unset}\n{modes_on_offer(server.name)}") from None
    spec = spec_of(entry, pinned)
    version = version if version and version != "latest" else latest(pinned, spec)
    candidate = replace(pinned, command=spec.with_version(version))
    server = replace(server, target=lambda: candidate)

    def find_baseline(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
        return earlier_entry(pinned, lambda: at or entry.file.stat().st_mtime, corpus, candidate)

    lock = read_lock(server.lock_store, server.name)
    if options.runs_baseline:
        checked = verify_server(server, replace(options, probes=True, recordings="optional"), lock, find_baseline)
    else:
        checked = verify_server(server, options, lock, no_baseline)
    return Attempt(entry, version, version == spec.version, checked, selection.is_offline)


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


def write_bump(selection: Selection, attempt: Attempt, timeout: float | None, console: Console) -> int:
    report, live = attempt.checked.report, attempt.checked.candidate
    if report.exit_code or live is None:
        console.say("The config was not changed.")
        return report.exit_code
    if attempt.is_current:
        console.say(f"{report.name} is at {attempt.version} already.")
        return 0
    edit = plan_bump(attempt.entry, attempt.version)
    console.say("", *edit.preview().splitlines())
    if not console.confirm(f"Move {report.name} to {attempt.version}?"):
        return 0
    console.say(f"Updated {edit.path}. Backup: {edits.apply(edit)}", "")
    found = discover(selection.config)
    if any(entry.is_outdated_copy and entry.name == attempt.entry.name for entry in found.entries):
        console.say("Your client still runs an outdated private copy of this entry. Renew it with: upcanary wrap", "")
    server = server_of(found.find(attempt.entry.name), selection)
    if attempt.is_offline:
        console.say("It was not run live, so the suite stays as it is. If the server is pinned, run: upcanary pin")
        return 0
    exit_code = (
        pin_servers([server], server.lock_store, timeout, console) if read_lock(server.lock_store, server.name) else 0
    )
    _renew_suite(server.recordings_store, server.name, live, Redactor(server.target(), server.patterns), console)
    return exit_code
