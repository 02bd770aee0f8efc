"""The checks on an entry that starts a package, which `bump` and `outdated` share."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from upcanary.check.definition import Check, OldEntry, in_its_mode, make_check, target_in_mode
from upcanary.check.left_behind import files_at_stake
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import run_check
from upcanary.install.dependency_limits import position_of, relimited
from upcanary.install.latest import is_step_back
from upcanary.install.questions import asker_for
from upcanary.install.release_facts import exact_version
from upcanary.install.specs import spec_of
from upcanary.install.standing import own_day, release_before
from upcanary.install.user_installs import user_install
from upcanary.judge import rules
from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.lock.approved_entries import is_refused
from upcanary.model.releases import Source
from upcanary.model.reports import Command, Remark, Report
from upcanary.model.servers import Target
from upcanary.servers.selection import Server
from upcanary.store import layout
from upcanary.store.last_worked import read_last_worked
from upcanary.store.own_limits import LimitRecord
from upcanary.support.errors import Problem

# Each check runs three sandboxes, whose calls have a time limit.
CHECKS_AT_ONCE = max(2, (os.cpu_count() or 1) // 2)
_MOST_STEPS_BACK = 3


class Move(NamedTuple):
    """What an entry would start: a version, and the launcher's options that hold its dependencies back."""

    version: str
    limit: tuple[str, ...] = ()


class Tried(NamedTuple):
    move: Move
    check: Check
    report: Report


def own_limit(server: Server, target: Target) -> tuple[str, ...]:
    """The one that upcanary wrote, if the entry still has it."""
    spec = spec_of(target.command)
    limit = LimitRecord(server.recordings_store, server.name, server.config, spec.package).read()
    return limit if position_of(limit, spec) is not None else ()


class EntryChecks:
    def __init__(self, server: Server, options: Options, onlooker: Onlooker, command: Command = "replay") -> None:
        self.server = in_its_mode(server, options)
        self._options, self._onlooker, self._command = options, onlooker, command
        self.target = target_in_mode(self.server)
        self.spec, self.limit = spec_of(self.target.command), own_limit(self.server, self.target)
        self._worked = read_last_worked(server.recordings_store, server.name, self.spec.package)
        # An entry that the lock refuses could make npm or uv run any code.
        self._has_registry = self.spec.ecosystem != "docker" and not self.spec.is_git and not is_refused(server)

    @property
    def unlimited(self) -> Target:
        return replace(self.target, command=relimited(self.target.command, self.limit, ()))

    @cached_property
    def fresh(self) -> Move:
        """What a fresh install of the entry starts."""
        if not self._has_registry:
            return Move(self.spec.version)
        return Move(exact_version(self.spec, asker_for(self.target, self.spec)), self.limit)

    @cached_property
    def in_use(self) -> str:
        """A launcher may start a copy that it has, in place of what it would fetch."""
        copy = user_install(self.target) if self.spec.floating and self._has_registry else None
        return copy.version if copy else self.fresh.version

    @property
    def has_recordings(self) -> bool:
        store, name = self.server.recordings_store, self.server.name
        return layout.suite_file(store, name).exists() or any(layout.traces_folder(store, name).glob("*.jsonl"))

    @property
    def reference(self) -> str:
        """The version that a candidate is compared with, if nothing is recorded."""
        return self._worked.version if self._worked and self.spec.floating else self.in_use

    def is_as_written(self, move: Move) -> bool:
        return not self.spec.floating and move == self.fresh

    def check_of(self, move: Move) -> Check:
        """A floating entry that has not moved has no other release to be compared with, and is only started."""
        is_alone = self.spec.floating and move.version == self.reference and not self.has_recordings
        if is_alone and self._has_registry and not self._options.no_baseline:
            return self.start_of(move)
        version = self.reference if self.spec.floating and self._has_registry else ""
        back_from = self.in_use if self._goes_back(move) else ""
        return self._check(move, OldEntry(self._worked_at(self.reference), version), goes_back_from=back_from)

    def start_of(self, move: Move, **more: Any) -> Check:
        """Only the whole check can tell the data that an edit would leave behind from a log."""
        check = self._check(move, OldEntry(0), only_starts=True, recordings="unused", **more)
        return self._against(move, move.version) if check.keeps_evidence and files_at_stake(check) else check

    def run(self, move: Move, check: Check, *, mends: bool, run: Callable[[Check], Report] = run_check) -> Tried:
        """With `mends`, a release that a dependency breaks is checked again with the limit that was found for it."""
        tried = self._followed_up(Tried(move, check, run(check)))
        if not (mends and (broken := tried.report.dependency) and broken.limit):
            return tried
        move = Move(move.version, (*move.limit, *broken.limit))
        check = self.start_of(move) if check.only_starts else self.check_of(move)
        move, check, report = self._followed_up(Tried(move, check, run_check(check)))
        cause = f"{broken.name} {broken.was} → {broken.now} breaks" if broken.name else "Newer dependencies break"
        remark = Remark(f"{cause} this release, so it was checked with {shlex.join(broken.limit)}.")
        return Tried(move, check, replace(report, remarks=(remark, *report.remarks)))

    def limit_is_spare(self) -> bool:
        """Whether the release in use now passes without the limit that upcanary wrote. No call goes live."""
        if not self.limit:
            return False
        has_sandbox = self._options.sandbox is not False and not why_no_sandbox(self.target)
        options = (
            replace(self._options, offline=True, mode=None) if has_sandbox else replace(self._options, mode="contract")
        )
        entry = EntryChecks(self.server, replace(options, min_coverage=0), self._onlooker)
        return run_check(replace(entry.check_of(Move(self.fresh.version)), keeps_evidence=False)).exit_code == 0

    def _followed_up(self, tried: Tried) -> Tried:
        move, check, report = tried
        if check.only_starts and report.problem and report.run:
            return self._why_not_started(tried)
        is_unjudged = check.policy.goes_back_from and report.problem and not report.lacks_consent
        if is_unjudged and self._is_dead(self.fresh):
            check = self.start_of(move)
            return self._followed_up(Tried(move, check, run_check(check)))
        return tried

    def _why_not_started(self, failed: Tried) -> Tried:
        """A start that fails is the release's own fault only if one that is much like it starts."""
        move, version = failed.move, failed.move.version
        for step in range(1 + _MOST_STEPS_BACK):
            if step == 0 or not self._is_dead(Move(version)):
                check = self._against(move, version)
                if (report := run_check(check)).exit_code < 2:
                    return Tried(move, check, report)
            is_hopeless = failed.report.run and failed.report.run.asked_the_network
            if is_hopeless or not (version := release_before(self.unlimited, version)):
                break
        return failed

    def _is_dead(self, move: Move) -> bool:
        report = run_check(self.start_of(move, keeps_evidence=False))
        return bool(report.problem and report.run and not report.run.asked_the_network)

    def _goes_back(self, move: Move) -> bool:
        if not self._has_registry or move.version in (self.in_use, "") or not move.version[0].isdigit():
            return False
        with suppress(Problem):
            return is_step_back(self.spec, asker_for(self.target, self.spec), self.in_use, move.version)
        return False

    def _worked_at(self, version: str) -> float:
        """A config may be only as old as its checkout, and an old release often fails with today's dependencies."""
        if self._worked and self._worked.version == version:
            return self._worked.at
        is_guess = self._has_registry and (self._command == "outdated" or self.spec.floating)
        return (is_guess and own_day(self.target, self.spec, version)) or os.stat(self.server.config).st_mtime

    def _against(self, move: Move, version: str) -> Check:
        at = own_day(self.target, self.spec, version) or self._worked_at(version)
        return self._check(move, OldEntry(at, version), recordings="unused")

    def _check(self, move: Move, old: OldEntry, **more: Any) -> Check:
        options, target = self._options, self.target
        if move.version and move.version != self.spec.version:
            target = replace(target, command=self.spec.with_version(move.version))
        if move.limit != self.limit:
            target = replace(target, command=relimited(target.command, self.limit, move.limit))
        only_starts = more.get("only_starts", False)
        new = Source(target, is_published=only_starts, afresh=self._command == "outdated" and not only_starts)
        usual: dict[str, Any] = {
            "recordings": "needed" if options.no_baseline else "optional",
            "is_in_use": move == self.fresh,
        }
        return make_check(
            self.server,
            options,
            self._onlooker,
            old=old,
            new=new,
            command=self._command,
            is_untried=True,
            explores=not options.no_baseline,
            **usual | more,
        )


def fails_to_start(report: Report) -> bool:
    return any(found.rule is rules.START_FAILS and found.failing for found in report.findings)
