"""Where a baseline comes from: the command line, the client config at a git revision, or the recorded package."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from upcanary.experiment.servers import Selection, Server
from upcanary.model.observations import Corpus
from upcanary.model.servers import Origin, Target
from upcanary.packages.installed import installed_package
from upcanary.packages.naming import origin_of, spec_in, words_of_target
from upcanary.packages.specs import find_spec
from upcanary.support.command_words import split_command
from upcanary.support.errors import Problem, UsageError


class NoBaseline(UsageError):
    """Nothing is recorded, and there is no old release to probe. It says why, if there is a reason to give."""


@dataclass(frozen=True)
class Baseline:
    """The old release, to be run now."""

    target: Target
    must_be_recorded: bool = True  # its contract has to be the recorded one
    is_asked_for: bool = False  # then one that does not fit is an error, and no other is tried


# Gives the baselines to try for a corpus and a candidate, best first. A text is why one cannot be had.
BaselineFinder = Callable[[Corpus, Target], Iterator[Baseline | str]]


def given_baseline(text: str, candidate: Target) -> Baseline:
    """It gets the candidate's environment. It gets its headers only if it is on the same origin."""
    if text.lower().startswith(("http://", "https://")):
        same_origin = text.lower().split("/")[:3] == candidate.url.lower().split("/")[:3]
        target = replace(candidate, command=(), url=text, headers=candidate.headers if same_origin else {})
        return Baseline(target, is_asked_for=True)
    try:
        command = tuple(split_command(text))
    except ValueError as error:
        raise UsageError(f"--baseline is not a command that a shell could read: {error}.") from None
    if not command:
        raise UsageError("--baseline is empty.")
    return Baseline(replace(candidate, command=command, url="", headers={}), is_asked_for=True)


def _dated(
    model: Target, command: Sequence[str], origin: Origin, at: float, must_be_recorded: bool
) -> Iterator[Baseline | str]:
    """The release that `command` named at that time, started as `model` is."""
    if not (find_spec(model.command) or installed_package(model)):
        yield "The server is not a package whose old release can be fetched; --baseline names one."
        return
    from upcanary.packages.dated import RecordedPackage, old_releases

    try:
        recorded = RecordedPackage(tuple(command), origin.package, origin.version, at, origin.date_limit)
        yield from (Baseline(target, must_be_recorded) for target in old_releases(model, recorded))
    except Problem as problem:
        yield str(problem)


def recorded_release(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
    """The candidate's own command at the recorded version, with the dependencies of the day of the recording."""
    if not corpus.is_blank:
        yield from _dated(candidate, words_of_target(corpus.target), corpus.origin, corpus.since, True)


def earlier_entry(old: Target, at: float, corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
    """What a client config started at that time, which need not be the recorded release."""
    spec, recorded = find_spec(old.command), spec_in(corpus.target)
    if spec is None:
        is_same = (old.command, old.url) == (candidate.command, candidate.url)
        yield "The old entry starts the same code as the candidate." if is_same else Baseline(old, False)
    elif corpus.is_blank or not (spec.floating or (recorded and recorded.version == spec.version)):
        # An old release often no longer works with today's dependencies.
        yield from _dated(old, old.command, origin_of(old), at, False)
        yield Baseline(old, False)
    else:
        yield from recorded_release(corpus, old)
        yield from () if spec.floating else [Baseline(old, False)]


def has_changed(server: Server, git_ref: str) -> bool:
    """Whether the server's entry was there at that revision, and said something else."""
    from upcanary.clients.entries import at_revision

    with suppress(Problem):
        if entry := server.entry:
            was, now = at_revision(entry, git_ref).declared, (entry.committed or entry).declared
            return replace(was, config="") != replace(now, config="")
    return False


def finder(selection: Selection, server: Server, text: str | None, git_ref: str | None) -> BaselineFinder:
    """From --baseline, else from --baseline-ref, and else the recorded release."""

    def find(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
        if text is not None:
            yield replace(given_baseline(text, candidate), must_be_recorded=not corpus.is_blank)
            return
        if git_ref:
            from upcanary.clients import git
            from upcanary.clients.entries import AbsentAtRevision, at_revision, discover

            entry = server.entry or discover(selection.config).find(server.name)
            try:
                old = selection.target_of(at_revision(entry, git_ref))
            except AbsentAtRevision as absent:
                yield str(absent)
            else:
                yield from earlier_entry(old, git.time_of((entry.committed or entry).file, git_ref), corpus, candidate)
        yield from recorded_release(corpus, candidate)

    return find


def one_of(targets: Sequence[Target | str]) -> BaselineFinder:
    """For an old release that the user named, in each of the ways that it can be started."""
    baselines = [each if isinstance(each, str) else Baseline(each, False, is_asked_for=True) for each in targets]
    return lambda corpus, candidate: iter(baselines)


def no_baseline(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
    yield "It is turned off."
