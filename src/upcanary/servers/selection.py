"""Which servers a command is about: the one on the command line, one from a client config, or all of those."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.launch.isolation import isolated
from upcanary.launch.launcher import Launcher, plainly
from upcanary.model.reports import Command, Report, Summary
from upcanary.model.servers import Approval, Target
from upcanary.servers.stores import lock_store_of, store_of, store_with
from upcanary.store import layout
from upcanary.store.lock import read_lock
from upcanary.store.settings import read_patterns
from upcanary.support.errors import UnsetVariable, UsageError
from upcanary.support.places import project_root

if TYPE_CHECKING:
    from upcanary.clients.entry import Entry


@dataclass(frozen=True)
class Selection:
    """What the command line says about which servers are meant."""

    store: Path
    names: Sequence[str] = ()
    target: Target | None = None
    config: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    is_isolated: bool = True
    is_store_chosen: bool = False

    @property
    def name(self) -> str | None:
        """If the command is about exactly one server."""
        return self.names[0] if len(self.names) == 1 else None


@dataclass(frozen=True)
class Server:
    """One server that a command is about: an entry of a client config, or else the selection's own target."""

    name: str
    selection: Selection
    lock_store: Path
    recordings_store: Path
    patterns: tuple[re.Pattern[str], ...]
    entry: "Entry | None" = None
    namesake: "Entry | None" = None  # the entry of its name, if it is not started as that one is
    makes_up_variables: bool = False  # those that are unset, since it is to get no real secret anyway

    @property
    def config(self) -> str:
        return str(self.entry.file) if self.entry else ""

    @property
    def as_configured(self) -> "Entry | None":
        """The entry that says under which name the client has its tools, and which of them are off."""
        return self.entry or self.namesake

    def target(self) -> Target:
        """Raises a UsageError if its entry's placeholders do not expand, which concerns only this server."""
        return self.target_of(self.entry) if self.entry else self.selection.target or Target(env=self.selection.env)

    def target_of(self, entry: "Entry") -> Target:
        env = dict(self.selection.env)
        while True:
            try:
                return entry.target(env)
            except UnsetVariable as unset:
                if not self.makes_up_variables or unset.name in env or unset.name in entry.declared.url:
                    raise
                from upcanary.launch.sandbox.unset_variables import made_up

                env[unset.name] = made_up(unset.name)

    def launch(self, target: Target) -> AbstractContextManager[Launcher]:
        return isolated(target, project_root(self.selection.store)) if self.selection.is_isolated else plainly(target)


def server_of(entry: "Entry", selection: Selection) -> Server:
    lock_store = lock_store_of(entry, selection.store, selection.is_store_chosen)
    recordings_store = store_of(entry, selection.store, selection.is_store_chosen)
    patterns = _patterns(lock_store, recordings_store)
    return Server(entry.recorded_as, selection, lock_store, recordings_store, patterns, entry)


def typed_server(name: str, selection: Selection) -> Server:
    stores = selection.store, store_with(name, selection.store, selection.is_store_chosen)
    return Server(name, selection, *stores, _patterns(*stores))


def configured_server(name: str, selection: Selection) -> Server | None:
    from upcanary.clients.entries import NoSuchEntry, discover

    try:
        return server_of(discover(selection.config).find(name), selection)
    except NoSuchEntry:
        return None


def _patterns(*stores: Path) -> tuple[re.Pattern[str], ...]:
    return tuple(pattern for store in dict.fromkeys(stores) for pattern in read_patterns(store))


def select(selection: Selection) -> tuple[list[Server], Sequence[str]]:
    """The servers, and a message for each client config that could not be read."""
    if (target := selection.target) is not None:
        if not selection.name:
            word = f" If {target.command[0]} is its name, write it before --." if len(target.command) == 1 else ""
            raise UsageError(f"A server on the command line needs one --name, or its name before --.{word}")
        return [typed_server(selection.name, selection)], ()
    from upcanary.clients.entries import discover

    found = discover(selection.config)
    if selection.names:
        return [server_of(found.find(name), selection) for name in selection.names], ()
    return [server_of(entry, selection) for entry in found.unique()], found.broken


def read_locks(selection: Selection, servers: Sequence[Server]) -> dict[Path, dict[str, Approval] | None]:
    """By store, each read once. For a single server, only its own entry is checked."""
    stores = {*(server.lock_store for server in servers), *(() if selection.names else [selection.store])}
    return {store: read_lock(store, selection.name and servers[0].name) for store in stores}


def summary_of_all(command: Command, reports: Sequence[Report], broken: Sequence[str]) -> Summary:
    """A config that cannot be read may hold any server, so the run is incomplete."""
    unread = (Report(command, "client config", problem=message) for message in broken)
    return Summary((*sorted(reports, key=lambda report: report.name), *unread), every_server=True)


def unused_suites(selection: Selection, servers: Sequence[Server]) -> Iterator[Report]:
    """After an entry is renamed, its suite would check nothing and nobody would know."""
    from upcanary.clients.entries import discover

    suites = {
        name for name in layout.stored_names(selection.store) if layout.suite_file(selection.store, name).exists()
    }
    if unused := suites - {server.name for server in servers}:
        # Disabled entries count, and so do those of the configs that --config leaves out.
        entries = (entry for config in {selection.config, None} for entry in discover(config).entries)
        for name in sorted(unused - {entry.recorded_as for entry in entries}):
            problem = (
                f"No configured server uses the suite {layout.suite_file(selection.store, name)}. If its entry was "
                "renamed, rename the file too. If the server is gone, delete it."
            )
            yield Report("replay", name, problem=problem)


def summary_of_named(reports: Sequence[Report]) -> Summary:
    """A server that was asked for by name and has nothing to verify must not pass beside one that has."""
    has_verdict = not all(report.is_unverifiable for report in reports)
    return Summary(
        tuple(replace(each, is_unverifiable=False) if has_verdict else each for each in reports), every_server=True
    )
