"""Tells whether a recorded release is the candidate itself, which must never be its own reference."""

from collections.abc import Sequence

from upcanary.experiment.connection import Connections
from upcanary.experiment.servers import spec_in
from upcanary.schemas.hashes import digests_of
from upcanary.store.corpus import listing_run
from upcanary.store.traces import Release
from upcanary.support.errors import Incomplete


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


def is_candidate(release: Release, candidate: Connections, others: Sequence[Release]) -> bool:
    if not _may_start_the_same(release, candidate.redactor.shown_target(), others):
        return False
    try:
        live, _ = candidate.to(listing_run(release).opening).first_listing()
    except Incomplete:
        return False
    return release.matches(release.target, live.server, digests_of(live))
