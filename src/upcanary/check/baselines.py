"""Where the old release comes from, and the one loop that tries each way to start it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from upcanary.check.definition import Check, OldEntry, OldNamed, OldRecorded, OldRevision, OldTyped
from upcanary.install.installed import installed_package
from upcanary.install.installer import install
from upcanary.install.naming import origin_of, spec_in, words_of_target
from upcanary.install.specs import find_spec, spec_of
from upcanary.model.releases import Release, Source
from upcanary.model.runs import Corpus
from upcanary.model.servers import Origin, Target
from upcanary.servers.selection import Server
from upcanary.support.command_words import split_command
from upcanary.support.errors import Incomplete, Problem, UsageError

if TYPE_CHECKING:
    from upcanary.clients.entry import Entry

_Result = TypeVar("_Result")


class Unfit(Problem):
    """An old release does not start, or is not the one that it should be. The next way to get it is tried."""


class NotRecorded(Unfit):
    """Its contract is not the recorded one."""


class NothingToCompare(UsageError):
    """Nothing is recorded, and there is no old release to probe. It says why, if there is a reason to give."""


@dataclass(frozen=True)
class NoBaseline:
    """Why no old release runs."""

    reason: str = ""  # for the first that could not be had or did not fit
    failure: Unfit | None = None  # of the last that was tried
    was_asked_for: bool = False


def with_first_baseline(
    check: Check, ways: Iterable[Source | Problem], stack: ExitStack, attempt: Callable[[Release | NoBaseline], _Result]
) -> _Result:
    """The result for the first old release that fits, or else for none. A Problem is why one cannot be had."""
    absent, tried = NoBaseline(), []
    for source in ways:
        if isinstance(source, Problem):
            absent = replace(absent, reason=absent.reason or str(source))
        elif (source.target, source.as_of) not in tried:
            tried.append((source.target, source.as_of))
            try:
                old = _installed(check, source, stack)
                late = f"The old release ran with today's dependencies. {absent.reason}"
                return attempt(replace(old, remarks=(late,) if absent.reason and source.is_asked_for else ()))
            except Unfit as unfit:
                if isinstance(unfit, NotRecorded) and source.is_asked_for:
                    raise UsageError(str(unfit)) from None
                absent = NoBaseline(absent.reason or str(unfit).splitlines()[0], unfit, source.is_asked_for)
    return attempt(absent)


def _installed(check: Check, source: Source, stack: ExitStack) -> Release:
    try:
        return install(source, stack)
    except Problem as problem:
        raise did_not_start(check, source, str(problem)) from None


def did_not_start(check: Check, source: Source, why: str) -> Unfit:
    return Unfit(f"The baseline did not start. {check.shown(source.shown(why), source)}")


def ways_to_the_old(check: Check, corpus: Corpus, stack: ExitStack) -> Iterator[Source | Problem]:
    """Best first. A checkout lasts as long as `stack`."""
    candidate = check.candidate.target
    match check.old:
        case OldNamed(source):
            yield from (replace(way, is_asked_for=True) if isinstance(way, Source) else way for way in _named(source))
        case _ if check.options.no_baseline or check.only_starts:
            yield Incomplete("It is turned off.")
        case OldTyped(text):
            yield Source(_typed(text, candidate), must_be_recorded=not corpus.is_blank, is_asked_for=True)
        case OldEntry(worked_at, version):
            entry = check.server.target()
            if version and corpus.is_blank:
                entry = replace(entry, command=spec_of(entry.command).with_version(version))
            yield from earlier_entry(entry, lambda: worked_at, corpus, candidate)
        case OldRevision(ref):
            yield from _from_git(check, ref, stack, corpus)
            yield from _recorded(corpus, candidate)
        case OldRecorded():
            yield from _recorded(corpus, candidate)


def _named(source: Source) -> Iterator[Source | Problem]:
    from upcanary.install.dated import of_its_day, through_launcher
    from upcanary.install.sides import takes_a_date

    if takes_a_date(source):
        try:
            yield of_its_day(through_launcher(source.target))
        except Incomplete as problem:
            yield problem
    yield source


def _typed(text: str, candidate: Target) -> Target:
    """It gets the candidate's environment. It gets its headers only if it is on the same origin."""
    if text.lower().startswith(("http://", "https://")):
        return candidate.at_url(text)
    try:
        command = tuple(split_command(text))
    except ValueError as error:
        raise UsageError(f"--baseline is not a command that a shell could read: {error}.") from None
    if not command:
        raise UsageError("--baseline is empty.")
    return replace(candidate, command=command, url="", headers={})


def _dated(
    model: Target, command: Sequence[str], origin: Origin, at: float, must_be_recorded: bool
) -> Iterator[Source | Problem]:
    """The release that `command` named at that time, started as `model` is."""
    if not (find_spec(model.command) or installed_package(model)):
        yield Incomplete("The server is not a package whose old release can be fetched; --baseline names one.")
        return
    from upcanary.install.dated import RecordedPackage, old_releases

    try:
        recorded = RecordedPackage(tuple(command), origin.package, origin.version, at, origin.date_limit)
        yield from (replace(source, must_be_recorded=must_be_recorded) for source in old_releases(model, recorded))
    except Problem as problem:
        yield problem


def _recorded(corpus: Corpus, candidate: Target) -> Iterator[Source | Problem]:
    """The candidate's own command at the recorded version, with the dependencies of the day of the recording."""
    if not corpus.is_blank:
        yield from _dated(candidate, words_of_target(corpus.target), corpus.origin, corpus.since, True)


def earlier_entry(
    old: Target, at: Callable[[], float], corpus: Corpus, candidate: Target
) -> Iterator[Source | Problem]:
    """What a client config started at the time that `at` gives, which need not be the recorded release."""
    spec, recorded = find_spec(old.command), spec_in(corpus.target)
    if spec is None:
        is_same = (old.command, old.url) == (candidate.command, candidate.url)
        yield Incomplete("The old entry starts the same code as the candidate.") if is_same else Source(old)
    elif corpus.is_blank or not (spec.floating or (recorded and recorded.version == spec.version)):
        # An old release often no longer works with today's dependencies.
        yield from _dated(old, old.command, origin_of(old), at(), False)
        yield Source(old)
    else:
        yield from _recorded(corpus, old)
        if not spec.floating:
            yield Source(old)


def _entry_at(entry: "Entry", git_ref: str) -> "Entry | Incomplete":
    """Or why there is none: the config may be newer than the revision, untracked or outside any repository."""
    from upcanary.clients import git
    from upcanary.clients.entries import AbsentAtRevision, at_revision

    file = (entry.committed or entry).file.resolve()
    if not git.repository_root(file.parent):
        return Incomplete(f"{file} is not in a git repository, so it has no revision {git_ref!r}.")
    try:
        return at_revision(entry, git_ref)
    except AbsentAtRevision as absent:
        return Incomplete(str(absent))


def has_changed(server: Server, git_ref: str) -> bool:
    """Whether the server was there at that revision, with another entry or other code."""
    from upcanary.check.revision.own_code import own_code

    with suppress(Problem):
        if entry := server.entry:
            earlier, now = _entry_at(entry, git_ref), (entry.committed or entry).declared
            if not isinstance(earlier, Problem) and replace(earlier.declared, config="") != replace(now, config=""):
                return True
            if (code := own_code(server.target())) and (not isinstance(earlier, Problem) or code.was_there(git_ref)):
                return code.has_changed(git_ref)
    return False


def is_as_at(server: Server, git_ref: str) -> bool:
    """Whether the revision is known to have the server, just as it is now."""
    with suppress(Problem):
        if server.entry and not isinstance(_entry_at(server.entry, git_ref), Problem):
            return not has_changed(server, git_ref)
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


def _from_git(check: Check, git_ref: str, stack: ExitStack, corpus: Corpus) -> Iterator[Source | Problem]:
    """The revision's code if that is in the repository, and else what the revision's entry starts."""
    from upcanary.check.revision.own_code import CannotRun, own_code
    from upcanary.clients.entries import discover

    server, candidate = check.server, check.candidate.target
    code, entry = own_code(candidate), server.entry
    if not entry and not (code and code.was_there(git_ref)):
        try:
            entry = discover(server.selection.config).find(server.name)
        except UsageError:
            if not code:
                raise
    earlier = _entry_at(entry, git_ref) if entry else Incomplete("")
    absence = (
        earlier
        if isinstance(earlier, Problem)
        else Incomplete(f"Its entry and its code are as they were at {git_ref}.")
    )
    old = None if isinstance(earlier, Problem) else server.target_of(earlier)
    if code := own_code(old) if old else code:
        if not server.selection.names and (corpus.is_blank or not old) and not has_changed(server, git_ref):
            yield absence
            return
        try:
            target, checkout = code.at(git_ref, stack)
        except CannotRun as reason:
            if corpus.is_blank:
                raise
            yield reason
        else:
            yield Source(target, checkout=checkout)
    elif entry and old:
        yield from earlier_entry(
            old, partial(_pinned_at, (entry.committed or entry).file, git_ref, old), corpus, candidate
        )
    else:
        yield absence
