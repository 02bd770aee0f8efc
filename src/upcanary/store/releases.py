"""Groups runs into releases, and reads their contracts."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from upcanary.install.naming import version_of
from upcanary.model.runs import Offer
from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS, Contract, Opening, Origin, identity
from upcanary.schemas.likeness import Likeness, are_alike, likenesses, may_be_one_release
from upcanary.store import layout
from upcanary.store.later_patterns import LaterPatterns
from upcanary.store.old_formats import convert_listing
from upcanary.store.release_finder import ReleaseFinder, Trait
from upcanary.store.settings import read_patterns
from upcanary.store.traces import Trace, read_run
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded, UsageError
from upcanary.support.json_values import JsonObject, digest


def stored_listing(run: Trace, kind: str, digest: str) -> Any:
    path = layout.contract_file(run.path.parent, digest)
    try:
        content = codec.loads(path.read_bytes(), nesting_checked=False)
    except (OSError, ValueError, LimitExceeded):
        content = None
    is_listing = type(content) is list and all(type(item) is dict for item in content)
    if not (type(content) is str if kind == "instructions" else is_listing):
        raise UsageError(
            f"{path}, which holds the {kind} of {run.path.name}, is missing or damaged. Restore it, or delete it and "
            "use that version of the server through the recorder once more."
        )
    return convert_listing(kind, content)


@dataclass
class RecordedRelease:
    """The runs of one version of a server."""

    target: str
    server: JsonObject = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    digests: dict[str, str] = field(default_factory=dict)  # the first of each kind
    shown: dict[bytes, dict[str, str]] = field(default_factory=dict)  # the same, for each audience
    runs: list[Trace] = field(default_factory=list)  # oldest first
    patterns: LaterPatterns = field(default_factory=LaterPatterns)

    @property
    def id(self) -> str:
        versions = [self.origin.version] if self.origin.version else []
        return digest([self.target, self.server, [self.digests.get(kind) for kind in APPROVED_KINDS], *versions])[:8]

    @property
    def version(self) -> str:
        return version_of(self.server, self.target, self.origin)

    @property
    def calls(self) -> int:
        return sum(run.calls for run in self.runs)

    @property
    def listing_run(self) -> Trace:
        """The newest run that saw the tools."""
        return next((run for run in reversed(self.runs) if "tools" in run.contracts), self.runs[-1])

    def add(self, run: Trace) -> None:
        self.server = self.server or run.server
        self.origin = self.origin if self.origin.version or (self.runs and not run.origin.version) else run.origin
        self.digests = run.digests | self.digests
        self.shown[run.opening.audience] = run.digests | self.shown.get(run.opening.audience, {})
        self.runs.append(run)

    def is_started_as(self, target: str, server: JsonObject, origin: Origin) -> bool:
        """What one side never saw does not tell two releases apart."""
        is_same_server = not server or not self.server or identity(server) == identity(self.server)
        return target == self.target and is_same_server and origin.may_be(self.origin)

    def offer_to(self, opening: Opening) -> Offer:
        """A client that listed nothing borrows the listings of one that did."""
        digests = self.digests | self.shown.get(opening.audience, {})
        parts = {kind: stored_listing(self.runs[0], kind, digest) for kind, digest in digests.items()}
        for offered in (run.offers for run in self.runs if run.offers is not None):
            parts = {kind: [] for kind in NAME_KEYS if kind not in offered} | parts
        contract = self.patterns.contract(Contract(self.server, parts.pop("instructions", None), parts))
        return Offer(opening, contract, paged=self.listing_run.paged)

    def may_offer(self, offer: Offer) -> bool:
        is_known = "tools" in self.shown.get(offer.opening.audience, ())
        return may_be_one_release(offer.contract, self.offer_to(offer.opening).contract, same_audience=is_known)


def _server(started: RecordedRelease | Trace) -> bytes | None:
    return codec.dumps(identity(started.server), sort=True) if started.server else None


def _package(started: RecordedRelease | Trace) -> tuple[str, str] | None:
    return (started.origin.package, started.origin.version) if started.origin.version else None


def read_releases(folder: Path) -> list[RecordedRelease]:
    """Newest first."""
    runs = sorted(filter(None, map(read_run, folder.glob("*.jsonl"))), key=lambda run: (run.at, run.path))
    patterns = LaterPatterns(read_patterns(folder.parent.parent))
    command = cache(patterns.command)
    for run in runs:  # a new pattern makes no new release
        run.target, run.server = command(run.target), patterns.definition(run.server)

    @cache
    def likeness(kind: str, digest: str) -> dict[str, Likeness]:
        try:
            return likenesses(kind, map(patterns.definition, stored_listing(runs[0], kind, digest)))
        except UsageError:  # said when that release is used
            return {"": Likeness(digest, digest)}

    def belongs(run: Trace, release: RecordedRelease) -> bool:
        if not release.is_started_as(run.target, run.server, run.origin):
            return False
        own = release.shown.get(run.opening.audience, {})
        known, seen = release.digests | own, run.digests
        differing = (kind for kind in APPROVED_KINDS if kind in seen and seen[kind] != known.get(kind, seen[kind]))
        return all(
            are_alike(likeness(kind, seen[kind]), likeness(kind, known[kind]), same_audience=kind in own)
            for kind in differing
        )

    releases: list[RecordedRelease] = []

    def listing(kind: str, digests: dict[str, str]) -> Hashable | None:
        return frozenset(likeness(kind, digests[kind]).items()) if kind in digests else None

    def shown(kind: str, audience: bytes, number: int) -> Hashable | None:
        return listing(kind, releases[number].shown.get(audience, {}))

    def traits(run: Trace) -> Iterator[tuple[Hashable, Trait, Hashable | None]]:
        """What a run must share with its release, where both know it."""
        yield "target", lambda number: releases[number].target, run.target
        yield "server", lambda number: _server(releases[number]), _server(run)
        yield "package", lambda number: _package(releases[number]), _package(run)
        for kind in APPROVED_KINDS:
            audience = run.opening.audience
            yield (kind, audience), partial(shown, kind, audience), listing(kind, run.digests)

    finder = ReleaseFinder()
    for run in runs:
        found = next((each for each in finder.candidates(traits(run)) if belongs(run, releases[each])), len(releases))
        if found == len(releases):
            releases.append(RecordedRelease(run.target, patterns=patterns))
        releases[found].add(run)
        finder.note_run(found)
    return [releases[number] for number in finder.in_order()]


def used_first(releases: list[RecordedRelease]) -> list[RecordedRelease]:
    """A release that was only ever started says less than an older one that was used."""
    return sorted(releases, key=lambda release: not release.calls)
