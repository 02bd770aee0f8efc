"""Plans for `wrap`, `unwrap` and `bump --write`: which entries change, in which file, and which are left alone."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

from upcanary.clients import catalog, git, rewriting
from upcanary.clients.catalog import CLAUDE_CODE
from upcanary.clients.document import Document, literal
from upcanary.clients.edits import Change, Edit, backups_of
from upcanary.clients.entries import Discovery, open_source, private_table
from upcanary.clients.entry import Entry, Source
from upcanary.clients.reading import OVERRIDE_MARK, read_entry
from upcanary.clients.wrapper import Mode
from upcanary.model.servers import Target
from upcanary.packages.specs import find_spec
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonPath

_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|cookie|password", re.IGNORECASE)
_Rewrite = Callable[[Document, JsonPath], Document]


@dataclass(frozen=True)
class Plan:
    edits: tuple[Edit, ...]  # one for each file
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class _Step:
    """What is to happen to one name in one table."""

    source: Source
    table: JsonPath
    name: str
    summary: str
    rewrite: _Rewrite | None = None  # None removes the entry
    was: Entry | None = None


class _LeftAlone(Exception):
    """Holds why, and what to do."""


def plan_wrap(
    discovery: Discovery,
    names: Sequence[str],
    *,
    store: Path,
    mode: Mode,
    shared: bool,
    logged_in: Callable[[Target], bool],
) -> Plan:
    """With no names, covers every server."""
    home = cache(partial(_private_source, discovery))

    def prefix(entry: Entry, portable: bool) -> list[str]:
        words = [*rewriting.MODE_WORDS[mode], "--name", entry.name]
        return ["upcanary", *words] if portable else [*_executable(), *words, "--store", str(store.absolute())]

    def steps(entry: Entry) -> list[_Step]:
        if entry.disabled:
            raise _LeftAlone("it is disabled; enable it first")
        if entry.committed:
            return [_removal(entry)] if shared else []
        if entry.wrapper == mode:
            raise _LeftAlone(f"it is already wrapped with {mode}")
        _check_wrappable(entry, logged_in)
        tracked = git.is_tracked(entry.file)
        if tracked and not shared:
            return [_override(home, entry, mode, prefix(entry, portable=False))]
        if entry.wrapping:
            rewrite = partial(rewriting.switch_mode, entry=entry, wrapper=entry.wrapping, mode=mode)
            return [_in_place(entry, f"switch to {mode}", rewrite)]
        portable = tracked or (shared and entry.source.project is not None and entry.table[0] != "projects")
        rewrite = partial(rewriting.wrap, entry=entry, prefix=prefix(entry, portable))
        return [_in_place(entry, f"wrap with {mode}", rewrite)]

    return _plan(_chosen(discovery, names), steps)


def plan_unwrap(discovery: Discovery, names: Sequence[str], *, shared: bool) -> Plan:
    """With no names, covers every wrapped server."""
    home = cache(partial(_private_source, discovery))

    def steps(entry: Entry) -> list[_Step]:
        if entry.is_override:
            return [_removal(entry)]
        if not entry.wrapping:
            # With --config, the discovery does not have the private scope.
            if len(discovery.searched) == 1 and (override := _override_of(home, entry)):
                return [_removal(override)]
            if names and not any(other.wrapping for other in discovery.entries if other.name == entry.name):
                raise _LeftAlone("it is not wrapped")
            return []
        if reason := rewriting.why_not_unwrap(entry, entry.wrapping):
            raise _LeftAlone(reason)
        if not shared and git.is_tracked(entry.file):
            raise _LeftAlone("git tracks that file; add --shared to change it for the whole team")
        rewrite = _from_backup(entry) if entry.declared.url else None
        return [_in_place(entry, "unwrap", rewrite or partial(rewriting.unwrap, entry=entry, wrapper=entry.wrapping))]

    return _plan(_chosen(discovery, names), steps)


def plan_bump(entry: Entry, version: str) -> Edit:
    """For a private override, this edits the committed entry, and its companion edits the override."""
    edits = []
    for each in filter(None, (entry.committed, entry)):
        if not (spec := find_spec(each.declared.command)):
            raise UsageError(f"{each.label} does not start a package with npx, uvx, pipx run or docker run.")
        rewrite = partial(rewriting.set_command, entry=each, command=spec.with_version(version))
        edits.append(_edit([_in_place(each, f"{spec.package} {spec.version or 'unpinned'} → {version}", rewrite)]))
    if entry.committed:
        return replace(edits[0], summary=edits[0].summary + edits[1].summary, companion=edits[1])
    return edits[0]


def _chosen(discovery: Discovery, names: Sequence[str]) -> list[Entry]:
    """A name stands for that server in every client."""
    wanted = {discovery.find(name).name for name in names}
    return [entry for entry in discovery.entries if not names or entry.name in wanted]


def _plan(entries: list[Entry], steps_for: Callable[[Entry], list[_Step]]) -> Plan:
    by_file: dict[Path, list[_Step]] = {}
    remarks = []
    seen = set()
    for entry in entries:
        place = (entry.file.resolve(), entry.table, entry.name)  # one client's config may be a link to another's
        if place in seen:
            continue
        seen.add(place)
        try:
            for step in steps_for(entry):
                by_file.setdefault(step.source.file.resolve(), []).append(step)
        except _LeftAlone as reason:
            remarks.append(f"{entry.label} is left alone: {reason}.")
    return Plan(tuple(map(_edit, by_file.values())), tuple(remarks))


def _check_wrappable(entry: Entry, logged_in: Callable[[Target], bool]) -> None:
    if reason := rewriting.why_not_wrap(entry):
        raise _LeftAlone(reason)
    if entry.wrapping or not entry.declared.url or any(map(_CREDENTIAL_HEADER.search, entry.declared.headers)):
        return
    try:
        target = entry.target()
    except UsageError as error:
        raise _LeftAlone(str(error).replace(entry.label, "it").removesuffix(".")) from None
    if not logged_in(target):
        raise _LeftAlone(
            f"it needs a login of upcanary's own; run `upcanary login --name {entry.name}`, then wrap again"
        )


def _executable() -> list[str]:
    """Clients have a PATH of their own. Links are not followed, since their targets move with upgrades."""
    started = sys.argv[0] if Path(sys.argv[0]).stem == "upcanary" else "upcanary"
    found = shutil.which(started, path=Path(sys.executable).parent)
    return [os.path.abspath(found)] if found else [sys.executable, "-m", "upcanary"]


def _in_place(entry: Entry, summary: str, rewrite: _Rewrite) -> _Step:
    return _Step(entry.source, entry.table, entry.name, summary, rewrite, entry)


def _removal(entry: Entry) -> _Step:
    return _Step(entry.source, entry.table, entry.name, "remove the private override", was=entry)


def _override(open_home: Callable[[], Source], entry: Entry, mode: Mode, prefix: list[str]) -> _Step:
    """A wrapped copy of a committed entry in Claude Code's private scope, which wins over the committed one."""
    advice = "add --shared to change it for the whole team, who then need upcanary"
    if entry.source.dialect is not CLAUDE_CODE or entry.file.name not in CLAUDE_CODE.project_files:
        raise _LeftAlone(f"git tracks that file and {entry.client} has no private scope for it; {advice}")
    home = open_home()
    if git.is_tracked(home.file):
        raise _LeftAlone(f"git tracks both that file and {home.file}; {advice}")
    table = _table_above(entry)
    if entry.name in (home.document.value((*table[:-1], "disabledMcpjsonServers")) or ()):
        raise _LeftAlone("you declined it in Claude Code, and a private copy would start it; approve it first")
    was = read_entry(home, table, entry.name)
    if was and not was.is_override:
        raise _LeftAlone(f"your private entry of that name in {home.file} is the one in use")
    if was and was.wrapper == mode and was.declared == entry.declared:
        raise _LeftAlone(f"it is already wrapped with {mode}, privately in {home.file}")

    copy = Document(literal({entry.name: entry.source.document.value((*entry.table, entry.name))}), str(home.file))
    if entry.wrapping:
        copy = rewriting.switch_mode(copy, (), entry, entry.wrapping, mode)
    else:
        copy = rewriting.wrap(copy, (), entry, prefix)
    settings = copy.value((entry.name,))
    settings["env"] = {**(settings.get("env") or {}), OVERRIDE_MARK: entry.file.name}

    def rewrite(document: Document, at: JsonPath) -> Document:
        return (document.set if was else document.add)((*at, entry.name), literal(settings))

    summary = f"wrap with {mode} in your private scope, since git tracks {entry.file}"
    return _Step(home, table, entry.name, summary, rewrite, was)


def _table_above(committed: Entry) -> JsonPath:
    return private_table(git.repository_root(committed.file.parent) or committed.file.parent)


def _override_of(open_home: Callable[[], Source], entry: Entry) -> Entry | None:
    if entry.file.name not in CLAUDE_CODE.project_files:
        return None
    found = read_entry(open_home(), _table_above(entry), entry.name)
    return found if found and found.is_override else None


def _private_source(discovery: Discovery) -> Source:
    [file] = catalog.user_files(CLAUDE_CODE)
    if known := next((entry.source for entry in discovery.entries if entry.file == file), None):
        return known
    try:
        return (
            open_source(file, CLAUDE_CODE, None)
            if file.exists()
            else Source(file, CLAUDE_CODE, None, Document("", str(file)))
        )
    except UsageError as error:
        raise _LeftAlone(f"its private scope cannot be read: {error}".removesuffix(".")) from None


def _from_backup(entry: Entry) -> _Rewrite | None:
    """Undoes the very edit that wrapped a remote entry, if that is still in place.

    A wrapped command line cannot say whether the entry had `url` or `serverUrl`, or how it spelled its type.
    """
    for backup in backups_of(entry.file):
        try:
            source = open_source(backup, entry.source.dialect, entry.source.project)
            earlier = read_entry(source, entry.table, entry.name)
        except UsageError:
            continue
        if earlier and not earlier.wrapping:
            break
    else:
        return None
    if earlier.declared != entry.declared:
        return None
    words = rewriting.written_words(entry)
    prefix = words[: words.index("--url")] if "--url" in words else words
    before = source.document.within(entry.table, partial(rewriting.wrap, entry=earlier, prefix=prefix))
    wrapped, original = _difference(_table_text(before, entry.table), _table_text(source.document, entry.table))
    if _table_text(entry.source.document, entry.table).count(wrapped) != 1:
        return None
    return lambda document, _: replace(document, text=document.text.replace(wrapped, original))


def _table_text(document: Document, table: JsonPath) -> str:
    return document.text if document.toml else document.source(table)


def _difference(one: str, other: str) -> tuple[str, str]:
    """The two texts without their common start and end."""

    def agreeing(left: str, right: str) -> int:
        return sum(takewhile(bool, map(str.__eq__, left, right)))

    start = agreeing(one, other)
    end = agreeing(one[start:][::-1], other[start:][::-1])
    return one[start : len(one) - end], other[start : len(other) - end]


def _edit(steps: list[_Step]) -> Edit:
    source = steps[0].source
    document = source.document
    if not document.text.strip():
        document = replace(document, text="{}\n")
    changes: list[Change] = []

    def rewrite_table(part: Document, at: JsonPath, steps: list[_Step]) -> Document:
        for step in steps:
            part = step.rewrite(part, at) if step.rewrite else part.remove((*at, step.name))
            part.check()  # a fault of ours must never reach the user's file
            now = read_entry(replace(source, document=part), at, step.name)
            changes.append(Change(step.name, step.was.fields if step.was else {}, now.fields if now else {}))
        return part

    for table in dict.fromkeys(step.table for step in steps):
        document = document.within(table, partial(rewrite_table, steps=[s for s in steps if s.table == table]))
    summary = tuple(f"{step.name} ({source.dialect.name}): {step.summary}" for step in steps)
    return Edit(source.file, source.document.text, document.text, summary, tuple(changes))
