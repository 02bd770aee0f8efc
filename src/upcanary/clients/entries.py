"""Finding the servers that the user's clients are configured with."""

import difflib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.clients import catalog, git, switches
from upcanary.clients.catalog import CLAUDE_CODE, CLIENTS, CODEX, GEMINI, PLUGIN, Client
from upcanary.clients.document import Document
from upcanary.clients.entry import ConfigFile, Entry
from upcanary.clients.reading import URL_KEYS, read_table
from upcanary.clients.settings_files import SettingsFiles, project_folders
from upcanary.support import files
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonPath

__all__ = [
    "AbsentAtRevision",
    "Discovery",
    "Entry",
    "NoSuchEntry",
    "at_revision",
    "discover",
    "open_source",
    "private_table",
]

_TOML_START = re.compile(r"\s*+(?:#|\[++[ \t]*+[\w\"'][^\n,]*\][ \t]*+[\r\n#]|[\w.-]++[ \t]*+=)")


class NoSuchEntry(UsageError):
    pass


class AbsentAtRevision(UsageError):
    """The revision exists, but the entry or its file was not there yet."""


@dataclass(frozen=True)
class Discovery:
    entries: tuple[Entry, ...]  # the one that wins a name comes first
    broken: tuple[str, ...]
    searched: tuple[Path, ...]

    def unique(self) -> list[Entry]:
        """The first enabled entry of each name."""
        winners: dict[str, Entry] = {}
        for entry in self.entries:
            if not entry.disabled:
                winners.setdefault(entry.name, entry)
        return list(winners.values())

    def find(self, name: str) -> Entry:
        """The entry called `name`, or else the one that is recorded under that name. Enabled ones come first."""
        matches = [entry for entry in self.entries if name in (entry.name, entry.recorded_as)]
        if matches:
            return min(matches, key=lambda entry: (entry.name != name, entry.disabled))
        names = sorted({entry.name for entry in self.entries})
        nearest = "".join(f" Did you mean {match!r}?" for match in difflib.get_close_matches(name, names, 1))
        present = [path for path in self.searched if os.path.isfile(path)]
        others = len(self.searched) - len(present)
        places = ", ".join(map(str, present))
        if not present:
            places = f"{Path.cwd()} and {Path.home()}, and found no client config; name one with --config"
        elif others:
            places += f", and {others} other usual places"
        lines = [f"No configured server is called {name!r}.{nearest}", f"Looked in {places}."]
        if names:
            lines.append(f"Found: {', '.join(map(repr, names))}.")
        raise NoSuchEntry("\n".join([*lines, *self.broken]))


def discover(config: Path | None = None) -> Discovery:
    folders = project_folders(Path.cwd())
    if config:
        source = _open_named(Path(os.path.abspath(config.expanduser())))
        return Discovery(tuple(_with_switches(_read(source, folders))), (), (source.file,))
    places: dict[Path, tuple[Client, Path | None]] = {}
    for folder in folders:
        places |= {folder / name: (client, folder) for client in CLIENTS for name in client.project_files}
    for client in CLIENTS:
        for file in catalog.user_files(client):
            places.pop(file, None)  # the home folder is not a project
            places[file] = client, None
    entries: list[Entry] = []
    broken = []
    for file, (client, project) in places.items():
        try:
            if os.path.isfile(file):
                entries += _read(open_source(file, client, project), folders)
        except UsageError as error:
            broken.append(str(error))
    return Discovery(_in_priority_order(_with_switches(entries), folders), tuple(broken), tuple(places))


def _with_switches(entries: list[Entry]) -> list[Entry]:
    settings = SettingsFiles({entry.file: entry.source.document for entry in entries})
    return [replace(entry, why_disabled=switches.why_disabled(entry, settings)) for entry in entries]


def open_source(file: Path, dialect: Client, project: Path | None) -> ConfigFile:
    document = Document(files.read_text(file), str(file), toml=dialect is CODEX)
    document.check()
    return _source(file, dialect, project, document)


def _source(file: Path, dialect: Client, project: Path | None, document: Document) -> ConfigFile:
    if dialect in (CLAUDE_CODE, PLUGIN) and file.name != ".claude.json":
        is_plugins = _is_flat(file, document) or "${CLAUDE_PLUGIN_ROOT}" in document.text
        dialect = PLUGIN if is_plugins else CLAUDE_CODE
    return ConfigFile(file, dialect, project, document)


def _is_flat(file: Path, document: Document) -> bool:
    """Whether its servers are at the top level. Under another name, a file must hold nothing else."""
    if document.span(("mcpServers",)):
        return False
    names = [name for name in document.members(()) if name != "$schema"]
    servers = [name for name in names if any(key in document.members((name,)) for key in ("command", *URL_KEYS))]
    return bool(servers) and (file.name.endswith("mcp.json") or servers == names)


def _open_named(file: Path) -> ConfigFile:
    if known := catalog.recognise(file):
        source = open_source(file, *known)
        if any(map(source.document.span, source.dialect.tables)) or not source.project:
            return source
    text = files.read_text(file)
    document = Document(text, str(file), toml=file.suffix == ".toml" or bool(_TOML_START.match(text)))
    document.check()
    return _source(file, _dialect_by_content(document), known[1] if known else None, document)


def _dialect_by_content(document: Document) -> Client:
    if document.toml:
        return CODEX
    fitting = [client for client in CLIENTS if any(table and document.span(table) for table in client.tables)]
    if not fitting:
        return CLAUDE_CODE
    servers = document.source(next(filter(document.span, fitting[0].tables)))

    def evidence(client: Client) -> int:
        placeholders = len(re.findall(client.placeholders, servers)) if client.placeholders else 0
        return placeholders + (client.url_key != "url" and f'"{client.url_key}"' in servers)

    # Several clients share `mcpServers`. Only Gemini reads `$NAME`, which is as likely to be meant for a shell.
    fitting = [client for client in fitting if client is not GEMINI or '"httpUrl"' in servers]
    return max(fitting, key=evidence)


def private_table(folder: Path) -> JsonPath:
    """Where Claude Code's user config keeps the servers that are private to one project."""
    return ("projects", folder.as_posix(), "mcpServers")


def _read(source: ConfigFile, folders: list[Path]) -> list[Entry]:
    entries = []
    if source.dialect is CLAUDE_CODE and not source.project:
        for folder in folders:
            entries += read_table(replace(source, project=folder), private_table(folder))
    tables = [table for table in source.dialect.tables if table or _is_flat(source.file, source.document)]
    return entries + [entry for table in tables for entry in read_table(source, table)]


def _in_priority_order(entries: list[Entry], folders: list[Path]) -> tuple[Entry, ...]:
    committed = {entry.name: entry for entry in reversed(entries) if entry.file.name in CLAUDE_CODE.project_files}
    entries = [replace(entry, committed=committed.get(entry.name)) if entry.is_override else entry for entry in entries]

    entries = [
        replace(entry, why_disabled=entry.committed.why_disabled)
        if entry.committed and entry.committed.disabled
        else entry
        for entry in entries
    ]

    def rank(entry: Entry) -> int:
        if entry.source.project is None:
            return len(folders) + 1
        if entry.is_outdated_copy:
            return len(folders)  # an outdated copy must not hide the change that is to be checked
        return -1 if entry.is_in_private_scope else folders.index(entry.source.project)

    return tuple(sorted(entries, key=rank))


def at_revision(entry: Entry, git_ref: str) -> Entry:
    """The entry as a git revision has it. For a private override, that is the committed entry behind it."""
    entry = entry.committed or entry
    content = git.show(entry.file, git_ref)
    if content is None:
        raise AbsentAtRevision(f"The revision {git_ref!r} does not have {entry.file}.")
    text = content.decode("utf-8-sig", "replace")
    document = replace(entry.source.document, text=text, label=f"{entry.file} at {git_ref}")
    document.check()
    source = _source(entry.file, entry.source.dialect, entry.source.project, document)
    entries = _with_switches(_read(source, project_folders(Path.cwd())))
    if not (earlier := next((each for each in entries if each.name == entry.name), None) or _renamed(entry, entries)):
        raise AbsentAtRevision(f"{document.label} has no server called {entry.name!r}.")
    if earlier.obstacle:
        raise AbsentAtRevision(f"{earlier.label} is not started: {earlier.obstacle}.")
    return earlier


def _renamed(entry: Entry, earlier: list[Entry]) -> Entry | None:
    """The one earlier entry that is gone, and that started the same but for a version."""
    from upcanary.install.specs import without_version

    def start(each: Entry) -> object:
        return without_version(each.declared.command), each.declared.url

    names = {each.name for each in _read(entry.source, project_folders(Path.cwd()))}
    alike = [each for each in earlier if each.name not in names and start(each) == start(entry)]
    return alike[0] if len(alike) == 1 else None
