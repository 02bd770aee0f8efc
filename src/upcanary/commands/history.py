"""`history`: walks the published releases of a package."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from upcanary.check.baselines import BaselineFinder, no_baseline, one_of
from upcanary.check.options import ReplayOptions
from upcanary.check.stages import NO_SANDBOX, first_look
from upcanary.check.upgrade import Checked
from upcanary.check.verify import recordings_for, stages_for
from upcanary.install import past_releases, registries
from upcanary.install.launchers import Ecosystem
from upcanary.install.registries import PublishedRelease
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.validity import invalid_definitions
from upcanary.judge.policy import Policy, settle
from upcanary.launch.environment import WITHHELD
from upcanary.launch.launcher import Launch
from upcanary.model.reports import Finding, Report
from upcanary.model.runs import Corpus
from upcanary.model.servers import Contract, Target
from upcanary.observe.procedure import Procedure
from upcanary.observe.snapshot import take_snapshot
from upcanary.redaction.personal import without_personal_data
from upcanary.servers.selection import Selection, configured_setup
from upcanary.servers.stores import store_with
from upcanary.store.settings import read_settings
from upcanary.support.console import Console
from upcanary.support.errors import Incomplete, Problem, UsageError
from upcanary.support.places import file_name
from upcanary.support.words import count, listed
from upcanary.wire.connection import OWN_OPENING

_ECOSYSTEMS: tuple[Ecosystem, ...] = ("npm", "pypi")
_RELEASES = 10
_REPLAY_WORDS = {0: "safe", 1: "BREAKS", 3: "inconclusive"}


@dataclass(frozen=True)
class Package:
    ecosystem: Ecosystem
    name: str
    releases: list[PublishedRelease]

    def install(self, release: PublishedRelease) -> tuple[str, ...]:
        """Returns the command that starts it."""
        folder = past_releases.releases_folder(self.ecosystem) / file_name(self.name) / file_name(release.version)
        return past_releases.install(self.ecosystem, self.name, release, folder)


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
    return "inconclusive" if report.exit_code == 3 else "safe" if report.coverage.tools_replayed else "no data"


def _conclusion(verdicts: list[tuple[str, int]], recorded: str, published: list[str]) -> list[str]:
    """Releases from before the recorded one lack what came later, which is no break."""
    versions = [version for version, _ in verdicts]
    first_safe = next((n for n, (_, code) in enumerate(verdicts) if code == 0), 0)
    start = versions.index(recorded) if recorded in versions else first_safe
    breaking = next((version for version, code in verdicts[start:] if code == 1), "none")
    safe = next((version for version, code in reversed(verdicts) if code == 0), "none")
    untried = published[published.index(recorded) + 1 :] if recorded in published else []
    untried = [version for version in untried if version not in versions]
    gap = [f"Newer than the recorded {recorded} and not tried: {listed(untried, 5)}"] if untried else []
    return [f"First release that breaks it: {breaking}", f"Newest release that is safe: {safe}", *gap]


def _say_row(release: PublishedRelease, summary: str, details: Iterable[str], console: Console) -> None:
    console.say(
        f"{release.published:%Y-%m-%d}  {release.version:<14}{summary}", *(f"{'':26}{each}" for each in details)
    )


@dataclass
class _Walk:
    """Goes from release to release. Each is probed against the last one that started."""

    package: Package
    base: Target
    selection: Selection
    store: Path
    corpus: Corpus | None  # what --name asks to replay
    options: ReplayOptions
    console: Console
    previous: tuple[Target, Contract] | None = None
    replayed: list[tuple[str, int]] = field(default_factory=list)  # versions with their exit statuses
    breaking: list[str] = field(default_factory=list)
    remarks: dict[str, None] = field(default_factory=dict)  # an ordered set
    hints: tuple[str, ...] = (WITHHELD,)  # said once

    def _check(self, corpus: Corpus, target: Target, options: ReplayOptions, find: BaselineFinder) -> Checked:
        name = self.selection.name or self.package.name
        return stages_for(name, self.store, corpus, target, self.selection.launch, options).run(find)

    def _probed(self, target: Target) -> tuple[Contract, Report | None]:
        """Raises a Problem if it does not start."""
        if not self.previous:
            procedure = Procedure(timeout=self.options.timeout)
            launch: Launch = self.selection.launch
            if self.options.sandbox == "alone":
                settings = read_settings(self.store, self.selection.name or self.package.name)
                launch = first_look(launch, self.store, settings, self.options, target)
            return take_snapshot(target, OWN_OPENING, procedure, launch).contract, None
        options = replace(self.options, probes=True, only_used=False)
        checked = self._check(Corpus.blank(OWN_OPENING), target, options, one_of([self.previous[0]]))
        self.remarks.update(dict.fromkeys(each for each in checked.report.remarks if each.startswith(NO_SANDBOX)))
        report, seen = checked.report, checked.candidate
        if not (seen and seen.offers and seen.offers[0].refusal is None):
            raise Incomplete(next((found.now for found in report.findings if found.failing), report.problem))
        return seen.contract, report

    def step(self, release: PublishedRelease) -> None:
        try:
            target = replace(self.base, command=(*self.package.install(release), *self.base.command))
            contract, probed = self._probed(target)
        except Problem as problem:
            first, *rest = (line.strip()[:100] for line in without_personal_data(str(problem)).splitlines() or [""])
            _say_row(release, f"does not start: {first}", [*rest[-1:], *self.hints], self.console)
            self.hints = ()
            return
        changes = _contract_changes(self.package.name, self.previous[1], contract) if self.previous else ()
        columns = [f"contract: {_contract_word(changes) if probed else count(len(contract.named('tools')), 'tool')}"]
        is_suspicious = bool(probed and probed.is_suspicious)
        # What a suspicious release does must stay new in the next one.
        details, self.previous = _gist(changes), self.previous if is_suspicious else (target, contract)
        if probed:
            behaviour = [
                each for each in probed.findings if each.failing and each.rule not in {f.rule for f in changes}
            ]
            columns.append(f"probes: {_probe_word(probed, behaviour)}")
            details |= _gist(behaviour)
            self.breaking += [release.version] * (probed.exit_code == 1)
        if self.corpus and is_suspicious:
            self.replayed.append((release.version, 1))
        elif self.corpus and self.options.sandbox != "alone":
            report = self._check(self.corpus, target, replace(self.options, sandbox="off"), no_baseline).report
            self.replayed.append((release.version, report.exit_code))
            columns += [""] * (not probed) + [f"replay: {_REPLAY_WORDS[report.exit_code]}"]
            details |= _gist([found for found in report.findings if found.failing])
        summary = "".join(column.ljust(width) for column, width in zip(columns, (32, 22, 0), strict=False)).rstrip()
        _say_row(release, summary, (f"{rule}: {names}" for rule, names in sorted(details.items())), self.console)

    def run(self, last: int | None) -> int:
        published = [release.version for release in self.package.releases]
        own = self.corpus.version if self.corpus else ""
        if last is None:
            last = len(published) - published.index(own) if own in published else _RELEASES
        for release in self.package.releases[-last:]:
            self.step(release)
        if self.previous:
            self.console.say("", f"Releases that break the one before: {', '.join(self.breaking) or 'none'}")
        closing = [*(_conclusion(self.replayed, own, published) if self.replayed else ()), *list(self.remarks)[:1]]
        if closing:
            self.console.say(*closing)
        return 0 if self.previous else 3


def history(
    spec: str,
    last: int | None,
    arguments: Sequence[str],
    selection: Selection,
    options: ReplayOptions,
    console: Console,
) -> int:
    base, configured = configured_setup(selection)
    base, name = replace(base, command=tuple(arguments) or base.command), selection.name
    store = store_with(name, selection.store, selection.is_store_chosen) if name else selection.store
    with recordings_for(store, name or "", replace(options, recordings="optional" if name else "unused")) as recordings:
        corpus = recordings.current() if recordings.releases or recordings.suite else None
        if name and not corpus:
            console.say(f"Nothing is recorded for {name}, so only probes are sent.", "")
        package = find_package(spec, configured and configured.ecosystem)
        return _Walk(package, base, selection, store, corpus, options, console).run(last)
