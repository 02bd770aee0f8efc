"""Which servers a command is about: the one on the command line, one from a client config, or all of those."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.launch.isolation import isolated
from upcanary.launch.launcher import Launch, Launcher, plainly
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
    from upcanary.install.specs import PackageSpec


@dataclass(frozen=True)
class Selection:
    """What the command line says."""

    store: Path
    names: Sequence[str] = ()
    target: Target | None = None
    config: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    is_isolated: bool = True
    shell: Mapping[str, str] | None = None  # what a server gets of the shell's environment, if not all
    is_store_chosen: bool = False
    is_offline: bool = False  # no server gets a real secret, so an entry's unset variables are made up

    @property
    def name(self) -> str | None:
        """If the command is about exactly one server."""
        return self.names[0] if len(self.names) == 1 else None

    def target_of(self, entry: "Entry") -> Target:
        env = dict(self.env)
        while True:
            try:
                return entry.target(env)
            except UnsetVariable as unset:
                if not self.is_offline or unset.name in env or unset.name in entry.declared.url:
                    raise
                from upcanary.launch.sandbox.unset_variables import made_up

                env[unset.name] = made_up(unset.name)

    def launch(self, target: Target) -> AbstractContextManager[Launcher]:
        target = replace(target, shell=self.shell)
        return isolated(target, project_root(self.store)) if self.is_isolated else plainly(target)


@dataclass(frozen=True)
class Server:
    """One server that a command is about."""

    name: str
    target: Callable[[], Target]  # an entry's placeholders may fail to expand, which concerns only that server
    patterns: tuple[re.Pattern[str], ...]
    launch: Launch
    lock_store: Path
    recordings_store: Path
    entry: "Entry | None" = None

    @property
    def config(self) -> str:
        return str(self.entry.file) if self.entry else ""


def server_of(entry: "Entry", selection: Selection) -> Server:
    lock_store = lock_store_of(entry, selection.store, selection.is_store_chosen)
    recordings_store = store_of(entry, selection.store, selection.is_store_chosen)
    patterns = _patterns(lock_store, recordings_store)
    target = partial(selection.target_of, entry)
    return Server(entry.recorded_as, target, patterns, selection.launch, lock_store, recordings_store, entry)


def _patterns(*stores: Path) -> tuple[re.Pattern[str], ...]:
    return tuple(pattern for store in dict.fromkeys(stores) for pattern in read_patterns(store))


def select(selection: Selection) -> tuple[list[Server], Sequence[str]]:
    """The servers, and a message for each client config that could not be read."""
    if (target := selection.target) is not None:
        if not selection.name:
            word = f" If {target.command[0]} is its name, write --name before it." if len(target.command) == 1 else ""
            raise UsageError(f"A server on the command line needs one --name.{word}")
        stores = selection.store, store_with(selection.name, selection.store, selection.is_store_chosen)
        return [Server(selection.name, lambda: target, _patterns(*stores), selection.launch, *stores)], ()
    from upcanary.clients.entries import discover

    found = discover(selection.config)
    if selection.names:
        return [server_of(found.find(name), selection) for name in selection.names], ()
    return [server_of(entry, selection) for entry in found.unique()], found.broken


def configured_setup(selection: Selection) -> tuple[Target, "PackageSpec | None"]:
    """The named entry's variables and folder, with its package's arguments as the command, and that package."""
    from upcanary.clients.entries import NoSuchEntry, discover
    from upcanary.install.specs import find_spec

    with suppress(NoSuchEntry):
        if selection.name:
            target = selection.target_of(discover(selection.config).find(selection.name))
            spec = find_spec(target.command)
            return replace(target, command=spec.arguments if spec else (), url=""), spec
    return Target(env=selection.env), None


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
