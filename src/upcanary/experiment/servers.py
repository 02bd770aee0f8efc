"""Which servers a command is about: the one on the command line, one from a client config, or all of those."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from upcanary.judge import rules
from upcanary.model.reports import Finding, Report, Summary
from upcanary.model.servers import Approval, Target
from upcanary.redaction.redactor import Redactor
from upcanary.store import layout
from upcanary.store.settings import read_patterns
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject
from upcanary.wire.channel import close_all

if TYPE_CHECKING:
    from upcanary.clients.entry import Entry
    from upcanary.packages.specs import PackageSpec

_Result = TypeVar("_Result")
_SERVERS_AT_ONCE = 20
_SIGNAL_CHECK_SECONDS = 0.1


@dataclass(frozen=True)
class Selection:
    """What the command line says."""

    store: Path
    name: str | None = None
    target: Target | None = None
    config: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Server:
    name: str
    target: Callable[[], Target]  # an entry's placeholders may fail to expand, which concerns only that server
    patterns: tuple[re.Pattern[str], ...]
    entry: "Entry | None" = None

    @property
    def config(self) -> str:
        return str(self.entry.file) if self.entry else ""

    def written_target(self) -> str:
        """As the lock keeps it: with placeholders, which are the same on every machine."""
        return self.described(self.entry.declared if self.entry else self.target())

    def described(self, target: Target) -> str:
        launcher = self.entry.unusual_launcher if self.entry else ()
        return (f"{shlex.join(launcher)} -- " if launcher else "") + Redactor(target, self.patterns).shown_target()


def server_of(entry: "Entry", selection: Selection) -> Server:
    return Server(entry.recorded_as, lambda: entry.target(selection.env), read_patterns(selection.store), entry)


def select(selection: Selection) -> tuple[list[Server], Sequence[str]]:
    """The servers, and a message for each client config that could not be read."""
    if (target := selection.target) is not None:
        if not selection.name:
            word = f" If {target.command[0]} is its name, write --name before it." if len(target.command) == 1 else ""
            raise UsageError(f"A server on the command line needs --name.{word}")
        return [Server(selection.name, lambda: target, read_patterns(selection.store))], ()
    from upcanary.clients.entries import discover

    found = discover(selection.config)
    if selection.name:
        return [server_of(found.find(selection.name), selection)], ()
    return [server_of(entry, selection) for entry in found.unique()], found.broken


def store_of(entry: "Entry | None", store: Path) -> Path:
    """A wrapper may record somewhere else than where this command looks."""
    if entry and entry.store and entry.recorded_as not in layout.stored_names(store):
        return Path(entry.store).expanduser()
    return store


def store_with(name: str | None, store: Path) -> Path:
    """The same, for a command that takes only a name."""
    if name is None or name in layout.stored_names(store):
        return store
    from upcanary.clients.entries import discover

    return next((store_of(each, store) for each in discover().entries if each.recorded_as == name), store)


def spec_in(target: str) -> "PackageSpec | None":
    from upcanary.packages.specs import find_spec

    return find_spec(target.replace("'", "").split())


def version_of(identity: JsonObject, target: str) -> str:
    """A package's version comes first, since many servers report one version in every release."""
    return (spec.version or "latest") if (spec := spec_in(target)) else str(identity.get("version", ""))


def for_each(servers: Sequence[Server], job: Callable[[Server], _Result]) -> list[_Result]:
    if len(servers) <= 1:
        return [job(server) for server in servers]
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(_SERVERS_AT_ONCE)
    try:
        results = []
        for future in [pool.submit(job, server) for server in servers]:
            # A signal that the system hands to a worker does not wake this thread, which alone can act on it.
            while not future.done():
                wait([future], _SIGNAL_CHECK_SECONDS)
            results.append(future.result())
        return results
    except BaseException:
        close_all()
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def summary_of_all(command: Literal["replay", "diff"], reports: Sequence[Report], broken: Sequence[str]) -> Summary:
    """A config that cannot be read may hold any server, so the run is incomplete."""
    unread = (Report(command, "client config", 3, problem=message) for message in broken)
    return Summary((*sorted(reports, key=lambda report: report.name), *unread), every_server=True)


def _same_but_for_version(approved: str, current: str) -> bool:
    from upcanary.packages.specs import without_version

    try:
        was, now = (
            [without_version(shlex.split(part)) for part in text.split(" -- ", 1)] for text in (approved, current)
        )
    except ValueError:
        return approved == current
    return was == now


def unapproved(server: Server, lock: Mapping[str, Approval] | None) -> Finding | None:
    """Once a lock exists, this is why an entry from a config must not be started."""
    if lock is None or server.entry is None:
        return None
    current = server.written_target()
    if server.name not in lock:
        message = "it is not in the lock, so it was not started"
        return rules.SERVER_NOT_APPROVED.finding(server.name, message, now=current, failing=True)
    approved = lock[server.name].target
    if _same_but_for_version(approved, current):
        return None
    try:
        if _same_but_for_version(approved, server.described(server.target())):
            return None
    except UsageError:
        pass  # its placeholders do not expand here, so only its written form can be compared
    message = "its command or URL changed by more than a version, so it was not started"
    return rules.SERVER_NOT_APPROVED.finding(server.name, message, was=approved, now=current, failing=True)
