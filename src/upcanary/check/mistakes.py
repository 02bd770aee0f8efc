"""Catches names and options that would silently do nothing."""

from collections.abc import Callable, Iterator

from upcanary.check.definition import Check
from upcanary.model.runs import Corpus
from upcanary.model.servers import Contract, Target
from upcanary.store.settings import Settings
from upcanary.support.errors import UsageError, nearest

_OWN_OPTIONS = (
    "--strict",
    "--baseline",
    "--baseline-ref",
    "--no-baseline",
    "--no-isolation",
    "--only-used",
    "--all-calls",
    "--max-ms",
    "--suite-only",
    "--probe",
    "--offline",
    "--min-coverage",
    "--dry-run",
)


def _known_names(corpus: Corpus, live: Contract) -> list[str]:
    listed = (name for each in (corpus.contract, live) for kind in each.listings for name in each.named(kind))
    return sorted({*listed, *corpus.tools})


def check_names(check: Check, corpus: Corpus, look: Callable[[], Contract]) -> None:
    """A misspelled --exclude would let through the very tool that it was meant to stop.

    `look` starts the candidate, which is needed only for a name that the recording does not have.
    """
    given = {name for name in (*check.options.include, *check.options.exclude) if "*" not in name}
    unknown = given.difference(_known_names(corpus, Contract())) if given and not check.is_one_of_many else set()
    if unknown and (unknown := unknown.difference(stored.name for stored in corpus.calls)):
        known = _known_names(corpus, look())
        for name in sorted(unknown.difference(known)):
            raise UsageError(f"{check.server.name} has no tool called {name!r}. {nearest(name, known)}")


def remarks_on_mistakes(settings: Settings, candidate: Target, corpus: Corpus, live: Contract) -> Iterator[str]:
    known = _known_names(corpus, live)
    for name in sorted(
        {*settings.classes, *settings.text_is_value, *(tool for tool, _ in settings.probes.calls)}.difference(known)
    ):
        yield f"config.toml names {name!r}, which is not listed. {nearest(name, known)}"
    for option in (word for word in candidate.command if word in _OWN_OPTIONS and not candidate.config):
        yield f"{option} stands after --, so it went to the server. Put upcanary's own options before --."
