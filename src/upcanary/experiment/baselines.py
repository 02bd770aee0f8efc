"""Where a baseline comes from: the command line, or the client config at a git revision. None is ever guessed."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace

from upcanary.experiment.servers import Selection, Server
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError


@dataclass(frozen=True)
class Baseline:
    """The old release, to be run now."""

    target: Target
    is_asked_for: bool = True  # one that was derived from a config is left out when it does not fit, not refused


# Gives a server's baseline, or the reason why it has none.
BaselineFinder = Callable[[Server, Target], Baseline | str | None]


def given_baseline(text: str, candidate: Target) -> Baseline:
    """It gets the candidate's environment. It gets its headers only if it is on the same origin."""
    if text.lower().startswith(("http://", "https://")):
        same_origin = text.lower().split("/")[:3] == candidate.url.lower().split("/")[:3]
        return Baseline(replace(candidate, command=(), url=text, headers=candidate.headers if same_origin else {}))
    try:
        command = tuple(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"--baseline is not a command that a shell could read: {error}.") from None
    if not command:
        raise UsageError("--baseline is empty.")
    return Baseline(replace(candidate, command=command, url="", headers={}))


def derived_baseline(old: Target, candidate: Target) -> Baseline | str:
    """A baseline that could be the candidate itself would explain every break away."""
    from upcanary.packages.specs import find_spec

    spec = find_spec(old.command)
    if spec and spec.floating:
        return "The old entry does not name an exact version, so it could start the candidate itself."
    if not spec and (old.command, old.url) == (candidate.command, candidate.url):
        return "The old entry starts the same code as the candidate."
    return Baseline(old, is_asked_for=False)


def baseline_at(git_ref: str, selection: Selection, server: Server, candidate: Target) -> Baseline | str:
    from upcanary.clients.entries import AbsentAtRevision, at_revision, discover

    try:
        earlier = at_revision(server.entry or discover(selection.config).find(server.name), git_ref)
    except AbsentAtRevision as absent:
        return str(absent)
    return derived_baseline(earlier.target(selection.env), candidate)


def finder(text: str | None, git_ref: str | None, selection: Selection) -> BaselineFinder:
    def find(server: Server, candidate: Target) -> Baseline | str | None:
        if text is not None:
            return given_baseline(text, candidate)
        return baseline_at(git_ref, selection, server, candidate) if git_ref else None

    return find
