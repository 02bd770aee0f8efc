"""Where a baseline comes from: the command line, a git revision, or the recorded package."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.install.installed import installed_package
from upcanary.install.naming import origin_of, spec_in, words_of_target
from upcanary.install.specs import find_spec
from upcanary.model.runs import Corpus
from upcanary.model.servers import Origin, Target
from upcanary.servers.selection import Selection, Server
from upcanary.support.command_words import split_command
from upcanary.support.errors import Problem, UsageError

if TYPE_CHECKING:
    from upcanary.check.revision.checkout import Checkout
    from upcanary.clients.entry import Entry


class NoBaseline(UsageError):
    """Nothing is recorded, and there is no old release to probe. It says why, if there is a reason to give."""


@dataclass(frozen=True)
class Baseline:
    """The old release, to be run now."""

    target: Target
    must_be_recorded: bool = True  # its contract has to be the recorded one
    is_asked_for: bool = False  # then one that does not fit is an error, and no other is tried
    checkout: "Checkout | None" = None  # the temporary one that it runs from

    def shown(self, text: str) -> str:
        """Its command or its last words, for a report that is the same in every run."""
        return f"{self.checkout.at_home(text)} (at {self.checkout.ref})" if self.checkout else text


# Gives the baselines to try for a corpus and a candidate, best first. A text is why one cannot be had.
BaselineFinder = Callable[[Corpus, Target], Iterator[Baseline | str]]


def given_baseline(text: str, candidate: Target) -> Baseline:
    """It gets the candidate's environment. It gets its headers only if it is on the same origin."""
    if text.lower().startswith(("http://", "https://")):
        return Baseline(candidate.at_url(text), is_asked_for=True)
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
    from upcanary.install.dated import RecordedPackage, old_releases

    try:
        recorded = RecordedPackage(tuple(command), origin.package, origin.version, at, origin.date_limit)
        yield from (Baseline(target, must_be_recorded) for target in old_releases(model, recorded))
    except Problem as problem:
        yield str(problem)


def recorded_release(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
    """The candidate's own command at the recorded version, with the dependencies of the day of the recording."""
    if not corpus.is_blank:
        yield from _dated(candidate, words_of_target(corpus.target), corpus.origin, corpus.since, True)


def earlier_entry(old: Target, at: Callable[[], float], corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
    """What a client config started at the time that `at` gives, which need not be the recorded release."""
    spec, recorded = find_spec(old.command), spec_in(corpus.target)
    if spec is None:
        is_same = (old.command, old.url) == (candidate.command, candidate.url)
        yield "The old entry starts the same code as the candidate." if is_same else Baseline(old, False)
    elif corpus.is_blank or not (spec.floating or (recorded and recorded.version == spec.version)):
        # An old release often no longer works with today's dependencies.
        yield from _dated(old, old.command, origin_of(old), at(), False)
        yield Baseline(old, False)
    else:
        yield from recorded_release(corpus, old)
        yield from () if spec.floating else [Baseline(old, False)]


def _entry_at(entry: "Entry", git_ref: str) -> "Entry | str":
    """Or why there is none: the config may be newer than the revision, untracked or outside any repository."""
    from upcanary.clients import git
    from upcanary.clients.entries import AbsentAtRevision, at_revision

    file = (entry.committed or entry).file.resolve()
    if not git.repository_root(file.parent):
        return f"{file} is not in a git repository, so it has no revision {git_ref!r}."
    try:
        return at_revision(entry, git_ref)
    except AbsentAtRevision as absent:
        return str(absent)


def has_changed(server: Server, git_ref: str) -> bool:
    """Whether the server was there at that revision, with another entry or other code."""
    from upcanary.check.revision.own_code import own_code

    with suppress(Problem):
        if entry := server.entry:
            earlier, now = _entry_at(entry, git_ref), (entry.committed or entry).declared
            if not isinstance(earlier, str) and replace(earlier.declared, config="") != replace(now, config=""):
                return True
            if (code := own_code(server.target())) and (not isinstance(earlier, str) or code.was_there(git_ref)):
                return code.has_changed(git_ref)
    return False


def _pinned_at(config: Path, git_ref: str, old: Target) -> float:
    """When that release was last known to work. At the revision's own time, a dependency may have broken it already."""
    from upcanary.clients import git
    from upcanary.install.standing import own_day

    if (spec := find_spec(old.command)) and not spec.floating and not spec.is_git and spec.ecosystem != "docker":
        with suppress(Problem):
            if at := git.time_of_text(config, git_ref, spec.command[spec.position]) or own_day(old, spec, spec.version):
                return at
    return git.time_of(config, git_ref)


def _from_git(
    selection: Selection, server: Server, git_ref: str, stack: ExitStack, corpus: Corpus, candidate: Target
) -> Iterator[Baseline | str]:
    """The revision's code if that is in the repository, and else what the revision's entry starts."""
    from upcanary.check.revision.own_code import CannotRun, own_code
    from upcanary.clients.entries import discover

    code, entry = own_code(candidate), server.entry
    if not entry and not (code and code.was_there(git_ref)):
        with suppress(*[UsageError] if code else []):
            entry = discover(selection.config).find(server.name)
    earlier = _entry_at(entry, git_ref) if entry else ""
    old = None if isinstance(earlier, str) else selection.target_of(earlier)
    if code := own_code(old) if old else code:
        if not selection.names and (corpus.is_blank or not old) and not has_changed(server, git_ref):
            yield f"Its entry and its code are as they were at {git_ref}." if old else str(earlier)
            return
        try:
            target, checkout = code.at(git_ref, stack)
        except CannotRun as reason:
            if corpus.is_blank:
                raise
            yield str(reason)
        else:
            yield Baseline(target, False, checkout=checkout)
    elif entry and old:
        yield from earlier_entry(
            old, partial(_pinned_at, (entry.committed or entry).file, git_ref, old), corpus, candidate
        )
    else:
        yield str(earlier)


@contextmanager
def finder(selection: Selection, server: Server, text: str | None, git_ref: str | None) -> Iterator[BaselineFinder]:
    """From --baseline, else from --baseline-ref, and else the recorded release. A checkout lasts for the block."""

    def find(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
        if text is not None:
            yield replace(given_baseline(text, candidate), must_be_recorded=not corpus.is_blank)
            return
        if git_ref:
            yield from _from_git(selection, server, git_ref, stack, corpus, candidate)
        yield from recorded_release(corpus, candidate)

    with ExitStack() as stack:
        yield find


def one_of(targets: Sequence[Target | str]) -> BaselineFinder:
    """For an old release that the user named, in each of the ways that it can be started."""
    baselines = [each if isinstance(each, str) else Baseline(each, False, is_asked_for=True) for each in targets]
    return lambda corpus, candidate: iter(baselines)


def no_baseline(corpus: Corpus, candidate: Target) -> Iterator[Baseline | str]:
    yield "It is turned off."
