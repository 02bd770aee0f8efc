"""`bump`: tries another release of a pinned server, and moves the pin if it passes."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.classify.errors import is_error
from upcanary.clients import edits
from upcanary.clients.entries import Entry, discover
from upcanary.clients.plans import plan_bump
from upcanary.commands.freeze import write_suite
from upcanary.commands.pin import pin_servers
from upcanary.commands.replay import Verification, verify_server
from upcanary.experiment.baselines import derived_baseline
from upcanary.experiment.options import MAX_CALLS, ReplayOptions
from upcanary.experiment.plan import identity_of
from upcanary.experiment.servers import Selection, server_of, store_of
from upcanary.experiment.trial import Progress, Trial
from upcanary.model.calls import Call
from upcanary.model.servers import Target
from upcanary.packages import registries
from upcanary.packages.specs import PackageSpec, find_spec
from upcanary.store.lock import read_lock
from upcanary.store.recordings import open_recordings
from upcanary.support.console import Console
from upcanary.support.errors import UsageError


@dataclass(frozen=True)
class Attempt:
    entry: Entry
    version: str
    is_current: bool
    verification: Verification


def spec_of(entry: Entry, target: Target) -> PackageSpec:
    if spec := find_spec(target.command):
        return spec
    raise UsageError(
        f"{entry.label} does not start a package with npx, uvx, pipx run or docker run, so there is no version to "
        f"bump. Give the candidate yourself: upcanary replay --name {entry.recorded_as} -- COMMAND"
    )


def try_version(
    selection: Selection, version: str | None, options: ReplayOptions, progress: Progress | None
) -> Attempt:
    entry = discover(selection.config).find(selection.name or "")
    pinned = entry.target(selection.env)
    spec = spec_of(entry, pinned)
    version = version if version and version != "latest" else registries.latest(spec)
    candidate = replace(pinned, command=spec.with_version(version))
    server = replace(server_of(entry, selection), target=lambda: candidate)
    lock = read_lock(selection.store, server.name)
    verification = verify_server(
        server, selection.store, options, lock, lambda *_: derived_baseline(pinned, candidate), progress
    )
    return Attempt(entry, version, version == spec.version, verification)


def _renew_suite(store: Path, trial: Trial, console: Console) -> None:
    """The candidate's own answers become the reference."""
    redactor = trial.candidate.redactor
    answers = {
        identity_of(result.call): {"result": result.outcome.response["result"]}
        for result in trial.results
        if not result.call.failed and not is_error(result.outcome.response)
    }
    with open_recordings(store, trial.name) as recordings:
        if recordings.suite is None:
            return
        old = recordings.suite_corpus(recordings.suite)
        gone = old.contract.named("tools").keys() - trial.live.named("tools").keys()

        def calls() -> Iterator[Call]:
            for call in (call for call in old.calls() if call.method != "tools/call" or call.name not in gone):
                answer = answers.get(identity_of(call))
                yield replace(call, response=redactor.data(answer)[0], failed_since=False) if answer else call

        renewed = replace(
            old, target=redactor.shown_target(), contract=trial.live, calls=calls, since=math.ceil(time.time())
        )
        write_suite(store, trial.name, recordings, renewed, MAX_CALLS, console)


def write_bump(selection: Selection, attempt: Attempt, timeout: float | None, console: Console) -> int:
    report, trial = attempt.verification.report, attempt.verification.trial
    if report.exit_code or trial is None:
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
    exit_code = (
        pin_servers([server], selection.store, timeout, console) if read_lock(selection.store, server.name) else 0
    )
    _renew_suite(store_of(server.entry, selection.store), trial, console)
    return exit_code
