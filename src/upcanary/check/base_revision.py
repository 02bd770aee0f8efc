"""What a check owes to the revision that a change is based on: its suite, and the entries that are left alone."""

import tomllib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from upcanary.install.installed import runs_own_code
from upcanary.install.specs import find_spec
from upcanary.servers.selection import Server
from upcanary.store import layout
from upcanary.store.suites import Suite, suite_from
from upcanary.support import files
from upcanary.support.errors import Problem, UsageError
from upcanary.support.json_values import JsonObject, member

_BOTH_SUITES = "The suite is not the base's. The figures are for the base's suite, and the new one was replayed too."
_DECIDE_A_VERDICT = ("mode", "classes", "text_is_value", "min_coverage", "stub")
_DELETED = "The suite is deleted, so the base's was replayed."


def is_left_alone(server: Server, git_ref: str, is_offline: bool) -> bool:
    """Whether the entry starts one exact release of a package, just as it does at that revision.

    Which files a server in the repository loads is a guess. That may skip an offline check, and never passes one.
    """
    from upcanary.check.revision.own_code import own_code
    from upcanary.clients.entries import at_revision

    with suppress(Problem):
        if server.entry and not server.entry.is_outdated_copy:
            was, now = at_revision(server.entry, git_ref).declared, server.entry.declared
            if replace(was, config="") != replace(now, config=""):
                return False
            if is_offline and (code := own_code(server.target())):
                return code.was_there(git_ref) and not code.has_changed(git_ref)
            if spec := find_spec(now.command):
                is_exact = spec.is_self_contained and not (spec.floating or spec.is_git)
                return is_exact and not runs_own_code(spec.arguments, server.target().cwd)
    return False


class Suites(NamedTuple):
    """Which suites a check replays."""

    base: Suite | None = None  # in place of the store's own
    has_own_too: bool = False
    remarks: tuple[str, ...] = ()


def suites_to_replay(server: Server, git_ref: str) -> Suites:
    """The base's suite counts where it is not the same as the store's, so that no edit to a suite hides a break."""
    from upcanary.clients import git
    from upcanary.clients.entries import at_revision

    store, former_name = server.recordings_store, server.name
    with suppress(Problem):
        former_name = at_revision(server.entry, git_ref).recorded_as if server.entry else former_name
    path = layout.suite_file(store, server.name)
    if (content := git.blob(store.parent, layout.suite_file(Path(store.name), former_name), git_ref)) is None:
        return Suites()
    text = content.decode("utf-8-sig", "replace")
    if path.exists() and {*text.splitlines(), ""} == {*files.read_text(path).splitlines(), ""}:
        return Suites()
    try:
        base = suite_from(text, store, server.name)
    except UsageError as damage:
        return Suites(remarks=(f"The base's suite was not replayed, since there it reads: {damage}",))
    return Suites(base, True, (_BOTH_SUITES,)) if path.exists() else Suites(base, False, (_DELETED,))


def changed_settings(server: Server, git_ref: str | None) -> tuple[str, ...]:
    """A remark, if the change under review also changes how it is judged. Acceptances show as findings."""
    if not git_ref:
        return ()
    from upcanary.clients import git

    def bearing(text: str) -> JsonObject:
        top = tomllib.loads(text)
        own = member(member(top, "servers"), server.name)
        general = {key: top.get(key) for key in ("rules", "min_coverage")}
        return general | {key: own[key] for key in _DECIDE_A_VERDICT if key in own}

    path = layout.settings_file(server.recordings_store)
    with suppress(Problem, ValueError):
        if git.repository_root(path.parent.resolve()) and path.exists():
            content = git.blob(path.parent.parent, Path(*path.parts[-2:]), git_ref) or b""
            was, now = bearing(content.decode("utf-8-sig")), bearing(files.read_text(path))
            if keys := sorted(key for key in was | now if was.get(key) != now.get(key)):
                return (f"This verdict rests on settings that the base does not have: {', '.join(keys)}. Review them.",)
    return ()
