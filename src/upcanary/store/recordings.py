"""Everything that the store has under one name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from upcanary.model.runs import Corpus
from upcanary.store import flock, layout
from upcanary.store.corpus import build_corpus
from upcanary.store.releases import RecordedRelease, read_releases, used_first
from upcanary.store.suites import Suite, read_suite
from upcanary.support.errors import UsageError

_WITHOUT = "For a verdict with nothing recorded: upcanary compare OLD NEW"


class NoCorpus(UsageError):
    pass


@dataclass(frozen=True)
class Recordings:
    releases: list[RecordedRelease]  # newest first
    suite: Suite | None

    @cached_property
    def calls(self) -> int:
        return sum(release.calls for release in self.releases)

    def corpus(self, chosen: list[RecordedRelease], suite: Suite | None = None, *, to_freeze: bool = False) -> Corpus:
        others = self.calls - sum(release.calls for release in chosen)
        return build_corpus(chosen, suite, others, to_freeze=to_freeze)

    def suite_corpus(self, suite: Suite, *, to_freeze: bool = False) -> Corpus:
        return self.corpus([release for release in self.releases if suite.is_of(release)], suite, to_freeze=to_freeze)

    def current(self, *, to_freeze: bool = False) -> Corpus:
        """What is in use now. Traces from before a teammate's newer suite are not."""
        newest, suite = next(iter(used_first(self.releases)), None), self.suite
        if suite and not (newest and newest.calls and newest.runs[-1].at > suite.since and not suite.is_of(newest)):
            return self.suite_corpus(suite, to_freeze=to_freeze)
        assert newest
        return self.corpus([newest])

    def named(self, wanted: str) -> RecordedRelease:
        for release in self.releases:
            is_named = re.search(rf"[@=:]{re.escape(wanted)}(?![\w.])", release.target)
            if (
                is_named
                or wanted in (release.origin.version, release.server.get("version"))
                or (len(wanted) >= 4 and release.id.startswith(wanted.lower()))
            ):
                return release
        known = ", ".join(f"{release.id} ({release.version or '?'})" for release in self.releases)
        raise UsageError(f"No recorded release is called {wanted!r}. Recorded, newest first: {known or 'none'}.")


@contextmanager
def open_recordings(
    store: Path, name: str, *, suite_only: bool = False, suite: Suite | None = None
) -> Iterator[Recordings]:
    """While it is open, `prune` waits. `suite` stands in for the store's own."""
    folder = layout.traces_folder(store, name)
    with flock.holding(folder):
        releases = [] if suite_only else read_releases(folder)
        recordings = Recordings(releases, suite or read_suite(store, name))
        if not recordings.releases and not recordings.suite:
            raise NoCorpus(_nothing_there(store, name, suite_only))
        yield recordings


def _nothing_there(store: Path, name: str, suite_only: bool) -> str:
    if suite_only:
        return f"No suite for {name!r} in {store}. Write one with: upcanary freeze --name {name}\n{_WITHOUT}"
    names = ", ".join(layout.stored_names(store))
    found = f"Names found there: {names}." if names else "Nothing is recorded there."
    advice = "Calls are recorded when a client uses the server through `upcanary wrap` or `upcanary record`."
    return f"No recorded calls for {name!r} in {store}. {found}\n{advice}\n{_WITHOUT}"
