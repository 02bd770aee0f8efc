"""Wrapped copies of committed entries in Claude Code's private scope, which wins over the committed file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from upcanary.clients import catalog, git
from upcanary.clients.catalog import CLAUDE_CODE
from upcanary.clients.document import Document, literal
from upcanary.clients.entries import Discovery, open_source, private_table
from upcanary.clients.entry import ConfigFile, Entry
from upcanary.clients.reading import OVERRIDE_MARK, URL_KEYS, read_entry, read_table
from upcanary.clients.steps import Rewrite, Step
from upcanary.clients.switches import claude_code_lists
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject, JsonPath

_COMMITTED_FILE = ".mcp.json"
_REWRITTEN_KEYS = {"command", "args", "env", "type", "headers", *URL_KEYS}
_SHARING = "add --shared to change it for the whole team, who then need upcanary"


class PrivateScope:
    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery

    @cached_property
    def _home(self) -> ConfigFile:
        [file] = catalog.user_files(CLAUDE_CODE)
        if known := next((entry.source for entry in self._discovery.entries if entry.file == file), None):
            return known
        if file.exists():
            return open_source(file, CLAUDE_CODE, None)
        return ConfigFile(file, CLAUDE_CODE, None, Document("", str(file)))

    @cached_property
    def _entries(self) -> list[Entry]:
        """With the copies that a discovery misses: those of one named file, or of projects that have moved."""
        entries = list(self._discovery.entries)
        with suppress(UsageError):  # `why_not_copy` tells of a private scope that cannot be read
            named, *others = self._discovery.searched
            if others:
                entries += self._orphans
            elif named.name == _COMMITTED_FILE:
                committed = {entry.name: entry for entry in entries}
                copies = self._in(_root_above(named).as_posix())
                entries += (replace(copy, committed=committed.get(copy.name)) for copy in copies)
        return entries

    @cached_property
    def _orphans(self) -> list[Entry]:
        """The copies of projects that are no longer where they were."""
        with suppress(UsageError):  # `why_not_copy` tells of a private scope that cannot be read
            projects = ("projects",)
            folders = self._home.document.members(projects) if self._home.document.is_object(projects) else ()
            return [copy for each in folders if not os.path.isdir(str(each)) for copy in self._in(str(each))]
        return []

    def orphans_like(self, entry: Entry) -> list[Entry]:
        """The copies that this entry may have had before its project moved."""
        return [copy for copy in self._orphans if copy.name == entry.name] if _can_have_copy(entry) else []

    def _in(self, folder: str) -> Iterator[Entry]:
        table = ("projects", folder, "mcpServers")
        return (entry for entry in read_table(replace(self._home, project=Path(folder)), table) if entry.is_override)

    def chosen(self, names: Sequence[str]) -> list[Entry]:
        """A name stands for that server in every client, and no name for all."""
        everything = replace(self._discovery, entries=tuple(self._entries))
        wanted = {everything.find(name).name for name in names}
        return [entry for entry in self._entries if not names or entry.name in wanted]

    def copy_of(self, entry: Entry) -> Entry | None:
        copies = (each for each in self._entries if each.name == entry.name)
        return next((copy for copy in copies if copy.committed and copy.committed.file == entry.file), None)

    def why_not_copy(self, entry: Entry) -> str | None:
        if not _can_have_copy(entry):
            return f"git tracks that file and {entry.client} has no private scope for it; {_SHARING}"
        table = private_table(_root_above(entry.file))
        try:
            home, taken = self._home, read_entry(self._home, table, entry.name)
        except UsageError as error:
            return f"its private scope cannot be read: {error}"
        if git.is_tracked(home.file):
            return f"git tracks both that file and {home.file}; {_SHARING}"
        if _is_turned_off(home, table, entry.name):
            return "you declined it or turned it off in Claude Code, and a private copy would start it"
        if taken and not taken.is_override:
            return f"your private entry of that name in {home.file} is the one in use"
        if taken and not self.copy_of(entry):
            return f"another {_COMMITTED_FILE} has a server of that name"
        return None

    def copying(self, entry: Entry, wrap: Rewrite, summary: str) -> Step:
        written = literal({entry.name: entry.source.document.value((*entry.table, entry.name))})
        settings = wrap(Document(written, str(self._home.file)), ()).value((entry.name,))
        settings["env"] = {**(settings.get("env") or {}), OVERRIDE_MARK: entry.file.name}
        was = self.copy_of(entry)

        def rewrite(document: Document, at: JsonPath) -> Document:
            return (document.set if was else document.add)((*at, entry.name), literal(settings))

        table = was.table if was else private_table(_root_above(entry.file))
        return Step(self._home, table, entry.name, summary, rewrite, was)


def _can_have_copy(entry: Entry) -> bool:
    return entry.source.dialect is CLAUDE_CODE and entry.file.name == _COMMITTED_FILE


def _root_above(file: Path) -> Path:
    return git.repository_root(file.parent) or file.parent


def _is_turned_off(home: ConfigFile, table: JsonPath, name: str) -> bool:
    lists = map(home.document.value, claude_code_lists(str(table[1])))
    return any(isinstance(names, list) and name in names for names in lists)


def why_unwanted(copy: Entry) -> str | None:
    """Why the copy should go, with nothing in its place."""
    root = Path(str(copy.table[1]))
    if not os.path.isdir(root):
        return f"its project is no longer at {root}"
    if copy.disabled or (copy.committed and copy.committed.disabled):
        return "the server is disabled"
    if _is_turned_off(copy.source, copy.table, copy.name):
        return "you declined the server or turned it off"
    if copy.committed:
        return None
    # A discovery leaves out the files below the working directory, and those that it cannot read.
    files = {root / _COMMITTED_FILE, *git.tracked_files_named(root, _COMMITTED_FILE)}
    return None if any(_may_have(file, copy.name) for file in files) else f"{_COMMITTED_FILE} no longer has the server"


def _may_have(file: Path, name: str) -> bool:
    try:
        return file.exists() and bool(read_entry(open_source(file, CLAUDE_CODE, file.parent), ("mcpServers",), name))
    except UsageError:
        return True


def differs_from_committed(copy: Entry) -> bool:
    def others(entry: Entry) -> JsonObject:
        return {key: value for key, value in entry.fields.items() if key not in _REWRITTEN_KEYS}

    return copy.is_outdated_copy or (copy.committed is not None and others(copy) != others(copy.committed))
