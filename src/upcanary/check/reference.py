"""Chooses the recorded release to compare with. The candidate must never be its own reference."""

from collections.abc import Callable, Sequence

from upcanary.install.naming import spec_in
from upcanary.model.runs import Corpus, Run
from upcanary.model.servers import Opening, Origin, identity
from upcanary.schemas.likeness import may_be_one_release
from upcanary.store.recordings import Recordings
from upcanary.store.releases import RecordedRelease, used_first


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


def choose_corpus(
    recordings: Recordings, wanted: str | None, target: str, origin: Origin, look: Callable[[Opening], Run]
) -> Corpus:
    """`look` starts the candidate, whose command is `target`. That is needed only to choose between releases."""
    if wanted:
        return recordings.corpus([recordings.named(wanted)])
    if recordings.suite:
        return recordings.suite_corpus(recordings.suite)
    releases = used_first(recordings.releases)
    for release in releases if releases[1:] else ():
        may_be_candidate = _may_start_the_same(release, target, origin, releases)
        if not (may_be_candidate and _shows_the_same(release, look(release.listing_run.opening))):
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
