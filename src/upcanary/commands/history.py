"""`history`: walks the published releases of a package."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs

from upcanary.clients.entries import NoSuchEntry, discover
from upcanary.experiment.baselines import no_baseline
from upcanary.experiment.options import ReplayOptions
from upcanary.experiment.servers import Selection
from upcanary.experiment.stores import store_with
from upcanary.experiment.verify import experiment_for
from upcanary.judge.contract.changes import ContractChange
from upcanary.judge.contract.validity import invalid_definitions
from upcanary.judge.policy import Policy, settle
from upcanary.launch.environment import WITHHELD
from upcanary.launch.launcher import Launch
from upcanary.model.observations import Corpus
from upcanary.model.reports import Finding, Report
from upcanary.model.servers import Contract, Target
from upcanary.observe.procedure import Procedure
from upcanary.observe.snapshot import take_snapshot
from upcanary.packages import registries
from upcanary.packages.launchers import Ecosystem
from upcanary.packages.registries import PublishedRelease
from upcanary.packages.specs import find_spec
from upcanary.redaction.personal import without_personal_data
from upcanary.store.recordings import open_recordings
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError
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
        cache = platformdirs.user_cache_path("upcanary", appauthor=False) / "releases" / self.ecosystem
        folder = cache / file_name(self.name) / file_name(release.version)
        return registries.install(self.ecosystem, self.name, release, folder)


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
    return ["", f"First release that breaks it: {breaking}", f"Newest release that is safe: {safe}", *gap]


@dataclass(frozen=True)
class _Recorded:
    """The corpus that --name asks to replay."""

    name: str
    corpus: Corpus
    store: Path
    launch: Launch

    def replay(self, target: Target, options: ReplayOptions) -> Report:
        return experiment_for(self.name, self.store, self.corpus, target, self.launch, options).run(no_baseline).report


def _say_row(release: PublishedRelease, summary: str, details: Iterable[str], console: Console) -> None:
    console.say(
        f"{release.published:%Y-%m-%d}  {release.version:<14}{summary}", *(f"{'':26}{each}" for each in details)
    )


def _started(
    package: Package,
    chosen: list[PublishedRelease],
    base: Target,
    launch: Launch,
    timeout: float | None,
    console: Console,
) -> Iterator[tuple[PublishedRelease, Target, Contract]]:
    hints = [WITHHELD]
    for release in chosen:
        try:
            target = replace(base, command=(*package.install(release), *base.command))
            yield release, target, take_snapshot(target, OWN_OPENING, Procedure(timeout=timeout), launch).contract
        except Problem as problem:
            first, *rest = (line.strip()[:100] for line in without_personal_data(str(problem)).splitlines())
            _say_row(release, f"does not start: {first}", [*rest[-1:], *hints], console)
            hints = []


def _walk(
    package: Package,
    last: int | None,
    base: Target,
    launch: Launch,
    recorded: _Recorded | None,
    options: ReplayOptions,
    console: Console,
) -> int:
    published = [release.version for release in package.releases]
    own = recorded.corpus.version if recorded else ""
    if last is None:
        last = len(published) - published.index(own) if own in published else _RELEASES
    previous: Contract | None = None
    verdicts = []
    for release, target, contract in _started(
        package, package.releases[-last:], base, launch, options.timeout, console
    ):
        changes = _contract_changes(package.name, previous, contract) if previous else ()
        summary = f"contract: {_contract_word(changes) if previous else count(len(contract.named('tools')), 'tool')}"
        details, previous = _gist(changes), contract
        if recorded:
            report = recorded.replay(target, options)
            verdicts.append((release.version, report.exit_code))
            summary = f"{summary:<32}replay: {_REPLAY_WORDS[report.exit_code]}"
            details |= _gist([found for found in report.findings if found.failing])
        _say_row(release, summary, (f"{rule}: {names}" for rule, names in sorted(details.items())), console)
    if recorded:
        console.say(*_conclusion(verdicts, own, published))
    return 0 if previous else 3


def _configured(selection: Selection) -> tuple[Target, Ecosystem | None]:
    """The arguments, environment and folder that the named server has in its client config, if it is in one."""
    try:
        target = discover(selection.config).find(selection.name or "").target(selection.env)
    except NoSuchEntry:
        return Target(env=selection.env), None
    found = find_spec(target.command)
    return replace(target, command=found.arguments if found else (), url=""), found.ecosystem if found else None


def history(
    spec: str,
    last: int | None,
    arguments: Sequence[str],
    selection: Selection,
    options: ReplayOptions,
    console: Console,
) -> int:
    base, likely = _configured(selection) if selection.name else (Target(env=selection.env), None)
    base = replace(base, command=tuple(arguments) or base.command)
    if not selection.name:
        return _walk(find_package(spec), last, base, selection.launch, None, options, console)
    store = store_with(selection.name, selection.store, selection.is_store_chosen)
    with open_recordings(store, selection.name) as recordings:
        recorded = _Recorded(selection.name, recordings.current(), store, selection.launch)
        return _walk(find_package(spec, likely), last, base, selection.launch, recorded, options, console)
