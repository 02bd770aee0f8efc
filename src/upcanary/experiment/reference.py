"""Chooses the recorded release to compare with. The candidate must never be its own reference."""

from collections.abc import Callable, Sequence

from upcanary.model.observations import Corpus, Observation
from upcanary.model.servers import Opening
from upcanary.packages.naming import spec_in
from upcanary.schemas.hashes import digests_of
from upcanary.store.corpus import listing_run
from upcanary.store.recordings import Recordings
from upcanary.store.traces import Release, used_first


def _may_start_the_same(release: Release, target: str, others: Sequence[Release]) -> bool:
    """One version can be started in many ways, so a command that differs does not settle it."""
    if release.target == target:
        return True
    recorded, candidate = spec_in(release.target), spec_in(target)
    if recorded and candidate and not (recorded.floating or candidate.floating):
        return (recorded.package, recorded.version) == (candidate.package, candidate.version)
    # Many servers report one version in every release. This one has shown that it does not.
    version = release.server.get("version")
    return bool(version) and any(other.server.get("version") not in (None, version) for other in others)


def _is(release: Release, live: Observation, others: Sequence[Release]) -> bool:
    same_contract = release.matches(release.target, live.contract.server, digests_of(live.contract))
    return bool(live.offers) and _may_start_the_same(release, live.target, others) and same_contract


def choose_corpus(
    recordings: Recordings, wanted: str | None, target: str, look: Callable[[Opening], Observation]
) -> Corpus:
    """`look` starts the candidate, whose command is `target`. That is needed only to choose between releases."""
    if wanted:
        return recordings.corpus([recordings.named(wanted)])
    if recordings.suite:
        return recordings.suite_corpus(recordings.suite)
    releases = used_first(recordings.releases)
    for release in releases if releases[1:] else ():
        if not _may_start_the_same(release, target, releases) or not _is(
            release, look(listing_run(release).opening), releases
        ):
            return recordings.corpus([release])
    return recordings.corpus(releases[:1])


def is_only_release(recordings: Recordings, live: Observation) -> bool:
    return not recordings.suite and all(_is(release, live, recordings.releases) for release in recordings.releases)
