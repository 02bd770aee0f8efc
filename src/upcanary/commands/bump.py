"""`bump`: tries other releases of configured servers, and edits the entries of those that pass."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from upcanary.answers.storing import storable
from upcanary.check.definition import Check, in_its_mode, mode_of, target_in_mode
from upcanary.check.entry_checks import CHECKS_AT_ONCE, EntryChecks, Move, Tried
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import unchecked
from upcanary.clients import edits
from upcanary.clients.entries import discover
from upcanary.clients.plans import Bump, plan_bumps
from upcanary.commands.advice import advice_after_a_failure, command_for
from upcanary.commands.freeze import write_suite
from upcanary.commands.pin import pin_servers
from upcanary.commands.selecting import selection_of
from upcanary.install.latest import StepBack, latest
from upcanary.install.specs import find_spec, spec_of
from upcanary.install.user_installs import user_install
from upcanary.lock.approved_entries import is_refused
from upcanary.model.calls import Outcome, StoredCall
from upcanary.model.reports import Report, Summary
from upcanary.model.runs import Run
from upcanary.redaction.redactor import Redactor
from upcanary.servers.selection import Server, select, server_of, summary_of_all
from upcanary.store import layout
from upcanary.store.last_worked import LastWorked, write_last_worked
from upcanary.store.lock import read_lock
from upcanary.store.own_limits import LimitRecord
from upcanary.store.recordings import open_recordings
from upcanary.store.sample import MAX_CALLS
from upcanary.suite.omissions import Wishes
from upcanary.suite.teammates import offered_by
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError
from upcanary.support.threads import for_each


class Bumped(NamedTuple):
    entry: EntryChecks
    tried: Tried

    @property
    def is_to_write(self) -> bool:
        report = self.tried.report
        return not (report.exit_code or report.skipped or self.entry.is_as_written(self.tried.move))


def _entry(name: str, options: Options, onlooker: Onlooker) -> EntryChecks:
    selection = selection_of(options, [name])
    entry = discover(selection.config).find(name)
    server = in_its_mode(server_of(entry, selection), options)
    if mode_of(server, options) == "skip":
        raise UsageError(f"The mode of {server.name} is skip. To try a version, add --mode live, offline or contract.")
    if not find_spec(target_in_mode(server).command):
        raise UsageError(
            f"{entry.label} does not start a package with a launcher such as npx, uvx or docker run, so there is no "
            f"version to bump. Give the candidate yourself: upcanary replay {server.name} -- COMMAND"
        )
    return EntryChecks(server, options, onlooker)


def _version(entry: EntryChecks, given: str | None) -> str:
    if given in (None, "latest") and not is_refused(entry.server):
        return latest(entry.unlimited, spec_of(entry.unlimited.command)).lstrip("=v")
    return given or entry.spec.version


def _move(entry: EntryChecks, version: str) -> Move:
    """Another release is tried without the limit that upcanary wrote for this one."""
    keeps_limit = entry.limit and version == entry.fresh.version and not entry.limit_is_spare()
    return entry.fresh if keeps_limit else Move(version)


def bump_check(name: str, version: str | None, options: Options, onlooker: Onlooker) -> Check:
    """For a dry run."""
    entry = _entry(name, options, onlooker)
    return entry.check_of(Move(_version(entry, version)))


def bump(name: str, version: str | None, options: Options, onlooker: Onlooker, *, writes: bool) -> Bumped:
    entry = _entry(name, options, onlooker)
    move = _move(entry, _version(entry, version))
    return _advised(entry, entry.run(move, entry.check_of(move), mends=writes or bool(entry.limit)))


def bump_all(options: Options, onlooker: Onlooker, *, writes: bool) -> tuple[Summary, list[Bumped]]:
    """Every entry that starts a package of npm or PyPI. One that is at the latest already is only started."""
    servers, broken = select(selection_of(options))
    if not (servers := [server for server in servers if _has_a_latest(server, options)]):
        raise UsageError("\n".join(["No configured server starts a package of npm or PyPI.", *broken]))

    def one(server: Server) -> Bumped | Report:
        try:
            entry = EntryChecks(server, options, onlooker)
            try:
                move = _move(entry, _version(entry, None))
            except StepBack:
                move = _move(entry, entry.fresh.version)
            check = entry.start_of(move) if entry.is_as_written(move) else entry.check_of(move)
            return _advised(entry, entry.run(move, check, mends=writes or bool(entry.limit)))
        except (Problem, OSError) as problem:
            return unchecked("replay", server, str(problem))

    results = for_each(servers, one, onlooker.stop, CHECKS_AT_ONCE)
    reports = [result if isinstance(result, Report) else result.tried.report for result in results]
    summary = summary_of_all("replay", [replace(report, is_unverifiable=False) for report in reports], broken)
    return summary, [result for result in results if isinstance(result, Bumped)]


def _has_a_latest(server: Server, options: Options) -> bool:
    spec = find_spec(server.entry.declared.command) if server.entry else None
    return bool(spec and spec.ecosystem != "docker" and not spec.is_git) and mode_of(server, options) != "skip"


def _advised(entry: EntryChecks, tried: Tried) -> Bumped:
    if tried.report.exit_code != 1:
        return Bumped(entry, tried)
    report = replace(tried.report, advice=advice_after_a_failure(entry, tried.report))
    return Bumped(entry, tried._replace(report=report))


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


def write_bumps(results: Sequence[Bumped], console: Console) -> int:
    """Asks once for all the edits. Returns the exit status of the approvals that follow."""
    for entry, (move, _, report) in results:
        if not report.exit_code and entry.is_as_written(move):
            console.say(f"{report.name} is at {move.version} already.")
    if not (passed := [result for result in results if result.is_to_write]):
        if any(result.tried.report.exit_code for result in results):
            console.say("The config was not changed.")
        return 0
    planned = plan_bumps([_edit(result) for result in passed])
    console.say("", *(line for edit in planned for line in edit.preview().splitlines()))
    moves = ", ".join(f"{result.tried.report.name} to {result.tried.move.version}" for result in passed)
    if not console.confirm(f"Move {moves}?"):
        return 0
    for edit, backup in zip(planned, edits.apply_together(planned), strict=True):
        console.say(f"Updated {edit.path}. Backup: {backup}")
    for entry, (move, _, _) in passed:
        store, name = entry.server.recordings_store, entry.server.name
        LimitRecord(store, name, entry.server.config, entry.spec.package).write(move.limit)
        write_last_worked(store, name, LastWorked(entry.spec.package, move.version, time.time()))
    console.say("")
    return max([_renew(result, console) for result in passed])


def _edit(result: Bumped) -> Bump:
    entry, move = result.entry, result.tried.move
    assert entry.server.entry
    limits = (entry.limit, move.limit) if entry.limit != move.limit else ()
    return Bump(entry.server.entry, move.version, *limits)


def _renew(result: Bumped, console: Console) -> int:
    """Brings the lock and the suite in line with the edited entry."""
    (move, check, report), selection = result.tried, result.entry.server.selection
    assert check.server.entry
    found, name = discover(selection.config), check.server.entry.name
    if any(other.is_outdated_copy and other.name == name for other in found.entries):
        console.say("Your client still runs an outdated private copy of this entry. Renew it with: upcanary wrap", "")
    server = server_of(found.find(name), selection)
    if move.limit and result.entry.spec.launcher == "npx" and (copy := user_install(check.candidate.target)):
        console.say(f"npx reuses its install whatever the date limit. If {name} still fails, delete {copy.folder}")
    is_pinned = bool(read_lock(server.lock_store, server.name))
    if check.server.makes_up_variables:
        if layout.suite_file(server.recordings_store, server.name).exists():
            console.say(f"{name} was not run live, so its suite stays as it is.")
        if is_pinned:
            console.say(f"{name} was not run live, so approve it yourself: {command_for(server, 'pin')}")
        return 0
    exit_code = pin_servers([server], server.lock_store, check.options.timeout, console) if is_pinned else 0
    if report.run and not report.only_started:
        redactor = Redactor(server.target(), server.patterns)
        _renew_suite(server.recordings_store, server.name, report.run, redactor, console)
    return exit_code
