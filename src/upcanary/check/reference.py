"""Chooses the recorded release to compare with. The candidate must never be its own reference."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from upcanary.check.baselines import NothingToCompare
from upcanary.check.definition import Check, OldNamed
from upcanary.check.starting import list_release, lists_in_sandbox, named
from upcanary.install.naming import spec_in
from upcanary.model.releases import Release
from upcanary.model.runs import Corpus, Run
from upcanary.model.servers import Origin, identity
from upcanary.schemas.likeness import may_be_one_release
from upcanary.store.recordings import NoCorpus, Recordings, open_recordings
from upcanary.store.releases import RecordedRelease, used_first
from upcanary.store.suites import Suite
from upcanary.wire.connection import OWN_OPENING


def _may_start_the_same(
    release: RecordedRelease, target: str, origin: Origin, others: Sequence[RecordedRelease]
) -> bool:
    """One version can be started in many ways, so a command that differs does not settle it."""

    def package(target: str, origin: Origin) -> tuple[str, str] | None:
        if (spec := spec_in(target)) and not spec.floating:
            return spec.package, spec.version
        return (origin.package, origin.version) if origin.version else None

    if (recorded := package(release.target, release.origin)) and (candidate := package(target, origin)):
        return recorded == candidate
    if release.target == target:
        return True
    # Many servers report one version in every release. This one has shown that it does not.
    version = release.server.get("version")
    return bool(version) and any(other.server.get("version") not in (None, version) for other in others)


def _shows_the_same(release: RecordedRelease, live: Run) -> bool:
    is_same_server = release.is_started_as(release.target, live.contract.server, live.origin)
    return bool(live.offers) and is_same_server and release.may_offer(live.offers[0])


def choose_corpus(check: Check, recordings: Recordings, new: Release) -> Corpus:
    """The candidate is started only to choose between releases."""
    if not (recordings.releases or recordings.suite):
        return Corpus.blank(OWN_OPENING)
    if check.options.release:
        return recordings.corpus([recordings.named(check.options.release)])
    if isinstance(check.old, OldNamed) and check.options.no_baseline:  # every release of a history meets the same calls
        return recordings.current()
    if recordings.suite:
        return recordings.suite_corpus(recordings.suite)
    releases, candidate = used_first(recordings.releases), named(Run(offers=[]), new, check.server.patterns)
    for release in releases if releases[1:] else ():
        if _may_start_the_same(release, candidate.target, candidate.origin, releases):
            opening, in_sandbox = release.listing_run.opening, lists_in_sandbox(check, new)
            if _shows_the_same(release, list_release(check, new, opening, in_sandbox=in_sandbox)):
                continue
        return recordings.corpus([release])
    return recordings.corpus(releases[:1])


def is_only_release(recordings: Recordings, live: Run) -> bool:
    releases = recordings.releases
    same = (
        _may_start_the_same(each, live.target, live.origin, releases) and _shows_the_same(each, live)
        for each in releases
    )
    return not recordings.suite and all(same)


def is_recorded_release(corpus: Corpus, live: Run) -> bool:
    """Whether the candidate is started as the corpus was, and says the same of itself."""
    spec = spec_in(live.target)
    withheld = corpus.contract.withheld
    has_same_words = corpus.target == live.target or bool(
        withheld and withheld.hash_command(live.target) in withheld.commands
    )
    is_same_command = has_same_words and corpus.origin.may_be(live.origin) and not (spec and spec.floating)
    is_same_server = identity(corpus.contract.server) == identity(live.contract.server)
    return is_same_command and is_same_server and may_be_one_release(corpus.contract, live.contract)


@contextmanager
def recordings_for(check: Check, suite: Suite | None = None) -> Iterator[Recordings]:
    """Where they are optional there may be none. If there is then no baseline either, both are said to be missing."""
    server, options = check.server, check.options
    with ExitStack() as stack:
        recordings, absence = Recordings([], None), ""
        try:
            if check.recordings != "unused":
                opened = open_recordings(
                    server.recordings_store, server.name, suite_only=options.suite_only, suite=suite
                )
                recordings = stack.enter_context(opened)
        except NoCorpus as missing:
            if check.recordings == "needed" or options.release:
                raise
            absence = str(missing)
        try:
            yield recordings
        except NothingToCompare as reason:
            raise NoCorpus("\n".join(filter(None, (absence, str(reason))))) from None
