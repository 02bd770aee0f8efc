"""`history`: walks the published releases of a package."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from upcanary.check.definition import OldNamed, Recorded, in_its_mode, make_check, mode_of
from upcanary.check.options import Onlooker, Options
from upcanary.check.run import run_check
from upcanary.commands.compare import entry_setup
from upcanary.commands.selecting import selection_of
from upcanary.install import registries
from upcanary.install.dated import of_its_day
from upcanary.install.launchers import Ecosystem
from upcanary.install.registries import PublishedRelease
from upcanary.install.sides import package_command
from upcanary.install.specs import find_spec
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.validity import invalid_definitions
from upcanary.judge.policy import Policy, settle
from upcanary.launch.environment import WITHHELD
from upcanary.lock.approved_entries import unapproved
from upcanary.model.releases import Source
from upcanary.model.reports import Finding, Report, Summary
from upcanary.model.servers import Contract, Target
from upcanary.redaction.personal import without_personal_data
from upcanary.servers.selection import Server, configured_server, typed_server
from upcanary.store.lock import read_lock
from upcanary.store.recordings import NoCorpus, open_recordings
from upcanary.support.console import Console
from upcanary.support.errors import Incomplete, Problem, UsageError
from upcanary.support.words import count, listed

_ECOSYSTEMS: tuple[Ecosystem, ...] = ("npm", "pypi")
_RELEASES = 10
_REPLAY_WORDS = ("no break", "BREAKS", "inconclusive", "inconclusive")


@dataclass(frozen=True)
class Package:
    ecosystem: Ecosystem
    name: str
    releases: list[PublishedRelease]


def find_package(spec: str, likely: Ecosystem | None = None) -> Package:
    """A name that two registries have may belong to two owners, and its code is about to run. So none is guessed."""
    prefix, _, name = spec.rpartition(":")
    if prefix and prefix.lower() not in _ECOSYSTEMS:
        raise UsageError(f"{spec!r} is not a package. Write npm:NAME or pypi:NAME.")
    wanted = prefix.lower() or ("npm" if name.startswith("@") else likely)
    found, problems = [], []
    for ecosystem in (each for each in _ECOSYSTEMS if wanted in (None, each)):
        try:
            found.append(Package(ecosystem, name, registries.published(ecosystem, name)))
        except Problem as problem:
            problems.append(problem)
    if len(found) > 1:
        raise UsageError(f"Both npm and PyPI have {name!r}. Write npm:{name} or pypi:{name}.")
    if not found:
        raise type(problems[0])("\n".join(map(str, problems)))
    return found[0]


def _contract_changes(name: str, old: Contract, new: Contract) -> tuple[Finding, ...]:
    found = [
        *ContractChange(name, old, new).findings(),
        *invalid_definitions(old, new, is_modern=False, over_http=False),
    ]
    return settle(found, Policy(name))


def _gist(findings: Sequence[Finding]) -> dict[str, str]:
    subjects: dict[str, dict[str, None]] = {}
    for found in (found for found in findings if found.failing or found.level == "warning"):
        subjects.setdefault(f"{found.level} {found.rule.id}", {})[found.subject] = None
    return {rule: listed(list(names), 4) for rule, names in subjects.items()}


def _contract_word(findings: Sequence[Finding]) -> str:
    failing = sum(found.failing for found in findings)
    return f"{failing} BREAKING" if failing else count(len(findings), "harmless change") if findings else "unchanged"


def _probe_word(report: Report, behaviour: Sequence[Finding]) -> str:
    if behaviour:
        return "SUSPICIOUS" if report.is_suspicious else "BREAKS"
    return "inconclusive" if report.exit_code > 1 else "no break" if report.coverage.tools_replayed else "no data"


def _conclusion(verdicts: list[tuple[str, int]], recorded: str, published: list[str]) -> list[str]:
    """Releases from before the recorded one lack what came later, which is no break."""
    versions = [version for version, _ in verdicts]
    first_passing = next((n for n, (_, code) in enumerate(verdicts) if code == 0), 0)
    start = versions.index(recorded) if recorded in versions else first_passing
    breaking = next((version for version, code in verdicts[start:] if code == 1), "none")
    passing = next((version for version, code in reversed(verdicts) if code == 0), "none")
    untried = published[published.index(recorded) + 1 :] if recorded in published else []
    untried = [version for version in untried if version not in versions]
    gap = [f"Newer than the recorded {recorded} and not tried: {listed(untried, 5)}"] if untried else []
    return [f"First release that breaks it: {breaking}", f"Newest release that passes: {passing}", *gap]


def _say_row(release: PublishedRelease, summary: str, details: Iterable[str], console: Console) -> None:
    console.say(
        f"{release.published:%Y-%m-%d}  {release.version:<14}{summary}", *(f"{'':26}{each}" for each in details)
    )


@dataclass
class _Walk:
    """Goes from release to release. Each is checked against the last one that started."""

    package: Package
    server: Server
    base: Target
    replays: bool
    options: Options
    onlooker: Onlooker
    console: Console
    first: Source | None = None
    previous: tuple[Source, Contract] | None = None
    reports: list[Report] = field(default_factory=list)
    replayed: list[tuple[str, int]] = field(default_factory=list)  # versions with their exit statuses
    breaking: list[str] = field(default_factory=list)
    hints: tuple[str, ...] = (WITHHELD,)  # said once

    def _source(self, release: PublishedRelease) -> Source:
        request, base = f"{self.package.name}@{release.version}", replace(self.base, command=())
        target = package_command(self.package.ecosystem, request, self.base.command, base, may_guess=True)
        return of_its_day(target)

    def _run(self, old: Source, new: Source, options: Options, recordings: Recorded) -> Report:
        """The evidence that stays is that of the first release that fails."""
        check = make_check(
            self.server,
            options,
            self.onlooker,
            old=OldNamed(old),
            new=new,
            is_untried=True,
            explores=True,
            recordings=recordings,
            keeps_evidence=all(report.exit_code != 1 for report in self.reports),
        )
        return run_check(check)

    def _probed(self, new: Source) -> tuple[Contract, Report]:
        """The first release is only listed. Raises a Problem if it does not start."""
        options = replace(self.options, only_used=False)
        if self.previous:
            report = self._run(self.previous[0], new, options, "unused")
            self.reports.append(report)
        else:
            report = self._run(new, new, replace(options, exclude=("*",), min_coverage=0), "unused")
        if not (report.run and report.run.offers and report.run.offers[0].refusal is None):
            failure = next((found.now or found.message for found in report.findings if found.failing), report.problem)
            raise Incomplete(failure)
        return report.run.contract, report

    def _replayed(self, new: Source) -> Report:
        """The answers are compared with the recording. The first release is the control in the sandbox."""
        self.reports.append(
            report := self._run(self.first or new, new, replace(self.options, no_baseline=True), "needed")
        )
        return report

    def step(self, release: PublishedRelease) -> None:
        try:
            contract, probed = self._probed(source := self._source(release))
        except Problem as problem:
            first, *rest = (line.strip()[:100] for line in without_personal_data(str(problem)).splitlines() or [""])
            _say_row(release, f"does not start: {first}", [*rest[-1:], *self.hints], self.console)
            self.hints = ()
            return
        columns, details = [f"contract: {count(len(contract.named('tools')), 'tool')}", ""], {}
        if self.previous:
            changes = _contract_changes(self.package.name, self.previous[1], contract)
            of_the_contract = {found.rule for found in changes}
            behaviour = [found for found in probed.findings if found.failing and found.rule not in of_the_contract]
            columns = [f"contract: {_contract_word(changes)}", f"probes: {_probe_word(probed, behaviour)}"]
            details = _gist(changes) | _gist(behaviour)
            self.breaking += [release.version] if probed.exit_code == 1 else []
        if not probed.is_suspicious:  # what a suspicious release does must stay new in the next one
            self.first, self.previous = self.first or source, (source, contract)
        if self.replays and probed.is_suspicious:
            self.replayed.append((release.version, 1))
        elif self.replays:
            report = self._replayed(source)
            self.replayed.append((release.version, report.exit_code))
            columns.append(f"replay: {_REPLAY_WORDS[report.exit_code]}")
            details |= _gist([found for found in report.findings if found.failing])
        summary = "".join(column.ljust(width) for column, width in zip(columns, (32, 22, 0), strict=False)).rstrip()
        _say_row(release, summary, (f"{rule}: {names}" for rule, names in sorted(details.items())), self.console)

    def run(self, last: int | None, recorded: str) -> Summary:
        published = [release.version for release in self.package.releases]
        if last is None:
            last = len(published) - published.index(recorded) if recorded in published else _RELEASES
        for release in self.package.releases[-last:]:
            self.step(release)
        if self.previous:
            self.console.say("", f"Releases that break the one before: {', '.join(self.breaking) or 'none'}")
        no_sandbox = [each.text for report in self.reports for each in report.remarks if each.kind == "no-sandbox"]
        if closing := [*(_conclusion(self.replayed, recorded, published) if self.replayed else ()), *no_sandbox[:1]]:
            self.console.say(*closing)
        unconsented = [report for report in self.reports if report.lacks_consent]
        if unconsented:
            self.console.say("", *unconsented[0].problem.splitlines())
        return Summary(
            tuple(self.reports), every_server=True, own_exit_code=0 if self.previous and not unconsented else 3
        )


def _recorded_version(server: Server) -> str | None:
    try:
        with open_recordings(server.recordings_store, server.name) as recordings:
            return recordings.current().version
    except NoCorpus:
        return None


def history(
    what: str,
    name: str | None,
    last: int | None,
    arguments: Sequence[str],
    options: Options,
    onlooker: Onlooker,
    console: Console,
) -> Summary:
    """`what` is a package or, with no `name`, a configured server that starts one. The table goes to `console`."""
    selection = selection_of(options, [name or what])
    server = configured_server(name or what, selection) if name or ":" not in what else None
    spec = find_spec(server.entry.declared.command) if server and server.entry else None
    if not name and spec and spec.ecosystem != "docker" and not spec.is_git:
        name, what = what, f"{spec.ecosystem}:{spec.package}"
    elif not name:
        server, spec = None, None
    if server and (refusal := unapproved(server, read_lock(server.lock_store, server.name))):
        raise UsageError(f"{server.name}: {refusal.message}. Review it with: upcanary pin {shlex.quote(server.name)}")

    package = find_package(what, spec.ecosystem if spec else None)
    server = in_its_mode(server or typed_server(name or package.name, selection), options)
    if (mode := mode_of(server, options)) == "skip":
        raise UsageError(
            f"The mode of {server.name} is skip. To try its releases, add --mode live, offline or contract."
        )
    base = entry_setup(server)
    base = replace(base, command=tuple(arguments) or base.command)
    recorded = _recorded_version(server) if name else None
    if name and recorded is None:
        console.say(f"Nothing is recorded for {name}, so only probes are sent.", "")
    replays = recorded is not None and mode == "live" and not options.offline
    return _Walk(package, server, base, replays, options, onlooker, console).run(last, recorded or "")
