"""Whether the user declined a server or turned it off. Most clients keep that outside the server's entry.

Each client's function yields the files that turn the entry off.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from upcanary.clients import catalog
from upcanary.clients.catalog import AMP, CLAUDE_CODE, CODEX, COPILOT, CURSOR, GEMINI, PLUGIN, VS_CODE, Client
from upcanary.clients.entry import Entry
from upcanary.clients.reading import is_enabled
from upcanary.clients.settings_files import SettingsFiles, bare_list, mentions, project_folders
from upcanary.support.errors import UsageError
from upcanary.support.words import matches


@dataclass
class _Inquiry:
    """The search for one entry's switches."""

    entry: Entry
    settings: SettingsFiles
    folders: list[Path]  # the project's, nearest first
    doubts: list[str] = field(default_factory=list)

    def value(self, file: Path, *path: str) -> Any:
        try:
            return self.settings.value(file, *path)
        except UsageError as error:
            if mentions(file, self.entry.name):
                self.doubts.append(f"a file that may turn it off is broken ({str(error).removesuffix('.')})")
            return None

    def items(self, file: Path, *path: str) -> list[Any]:
        return value if isinstance(value := self.value(file, *path), list) else []

    def in_project(self, *names: str) -> list[Path]:
        return [folder / name for folder in self.folders for name in names]

    def configs(self, client: Client) -> list[Path]:
        """The one that overrules the others comes first."""
        return self.in_project(*client.project_files) + catalog.user_files(client)


def why_disabled(entry: Entry, settings: SettingsFiles) -> str:
    """Empty for a server that is on."""
    if entry.disabled:
        return entry.why_disabled
    here, project = Path.cwd(), entry.source.project
    start = project if project and not here.is_relative_to(project) else here
    inquiry = _Inquiry(entry, settings, project_folders(start))
    file = next(_switched_off_in(inquiry), None)
    return f"it is turned off in {file}" if file else next(iter(inquiry.doubts), "")


def _switched_off_in(inquiry: _Inquiry) -> Iterator[Path]:
    entry, dialect = inquiry.entry, inquiry.entry.source.dialect
    if not entry.source.project and entry.file not in catalog.user_files(dialect):
        # No client reads a file in this place, so only the file itself has a say.
        if entry.name in inquiry.items(entry.file, "mcp", "excluded"):
            yield entry.file
        return
    searches = {
        CLAUDE_CODE: _claude_code,
        PLUGIN: _claude_code,
        CODEX: _codex,
        GEMINI: _gemini,
        COPILOT: _copilot,
        VS_CODE: _vs_code,
        CURSOR: _cursor,
        AMP: _amp,
    }
    if dialect.merges_files:
        yield from _merged(inquiry)
    if dialect in searches:
        yield from searches[dialect](inquiry)


def _merged(inquiry: _Inquiry) -> list[Path]:
    """The nearest file that says on or off decides."""
    entry = inquiry.entry
    for file in inquiry.configs(entry.source.dialect):
        for table in entry.source.dialect.tables:
            if (is_on := is_enabled(inquiry.value(file, *map(str, table), entry.name))) is not None:
                return [] if is_on else [file]
    return []


def claude_code_lists(folder: str, *, is_projects: bool = True) -> list[tuple[str, ...]]:
    """Where Claude Code's user config names the servers that are off in a folder, or declined from its `.mcp.json`."""
    keys = ("disabledMcpServers", "disabledMcpjsonServers") if is_projects else ("disabledMcpServers",)
    return [("projects", folder, key) for key in keys]


def _claude_code(inquiry: _Inquiry) -> Iterator[Path]:
    entry = inquiry.entry
    is_projects = entry.is_override or entry.file.name in CLAUDE_CODE.project_files
    [state] = catalog.user_files(CLAUDE_CODE)
    for folder in inquiry.folders:
        for path in claude_code_lists(folder.as_posix(), is_projects=is_projects):
            if entry.name in inquiry.items(state, *path):
                yield state
    for file in inquiry.in_project(".claude/settings.local.json", ".claude/settings.json") + catalog.locate(
        "claude-settings/settings.json",
        "claude-settings/settings.local.json",
        "claude-system/managed-settings.json",
        "claude-system/managed-settings.d/*.json",
    ):
        is_declined = is_projects and entry.name in inquiry.items(file, "disabledMcpjsonServers")
        if is_declined or any(_denies(rule, entry) for rule in inquiry.items(file, "deniedMcpServers")):
            yield file
    if is_projects:  # these two read the same file
        yield from _copilot(inquiry)
        yield from _vs_code(inquiry)


def _denies(rule: Any, entry: Entry) -> bool:
    return isinstance(rule, dict) and (
        rule.get("serverName") == entry.name
        or (not entry.declared.url and rule.get("serverCommand") == list(entry.declared.command))
        or _fits(entry.declared.url, rule.get("serverUrl"))
    )


def _fits(text: str, pattern: Any) -> bool:
    return bool(text) and isinstance(pattern, str) and matches(pattern, text)


def _codex(inquiry: _Inquiry) -> Iterator[Path]:
    if project := inquiry.entry.source.project:
        [file] = catalog.user_files(CODEX)
        levels = (inquiry.value(file, "projects", str(folder), "trust_level") for folder in project_folders(project))
        if next(filter(None, levels), None) == "untrusted":
            yield file


def _gemini(inquiry: _Inquiry) -> Iterator[Path]:
    name = inquiry.entry.name.strip().lower()
    system = catalog.locate("gemini-system/settings.json", "gemini-system/system-defaults.json")
    for file in inquiry.configs(GEMINI) + system:
        allowed, excluded = (
            [str(each).strip().lower() for each in inquiry.items(file, "mcp", key)] for key in ("allowed", "excluded")
        )
        if name in excluded or (allowed and name not in allowed):
            yield file
    enablement, trust = catalog.locate(
        "gemini/.gemini/mcp-server-enablement.json", "gemini/.gemini/trustedFolders.json"
    )
    if inquiry.value(enablement, name, "enabled") is False:
        yield enablement
    if project := inquiry.entry.source.project:
        levels = (inquiry.value(trust, str(folder)) for folder in (project, *project.parents))
        if next(filter(None, levels), None) == "DO_NOT_TRUST":
            yield trust


def _copilot(inquiry: _Inquiry) -> Iterator[Path]:
    shared = inquiry.in_project(".github/copilot/settings.local.json", ".github/copilot/settings.json")
    for file in shared + catalog.locate("copilot/settings.json", "copilot/config.json"):
        if inquiry.entry.name in inquiry.items(file, "disabledMcpServers"):
            yield file


def _vs_code(inquiry: _Inquiry) -> Iterator[Path]:
    entry, settings = inquiry.entry, inquiry.settings
    collection = "mcp.config.ws0" if entry.source.dialect is VS_CODE else "workspace-dot-mcp.0"
    identifier = f"{collection if entry.source.project else 'mcp.config.usrlocal'}.{entry.name}"
    for user_folder in catalog.locate("apps/Code/User", "apps/Code - Insiders/User"):
        databases = settings.editor_databases(user_folder, inquiry.folders)
        if not entry.source.project:
            if not entry.file.is_relative_to(user_folder):
                continue
            databases.insert(-1, entry.file.parent / "globalStorage/state.vscdb")  # its profile's
        for database in databases:
            states = settings.editor_state(database, "mcp.enablement")
            if [identifier, False] in states:
                yield database
            if [identifier, True] in states:
                break


def _cursor(inquiry: _Inquiry) -> Iterator[Path]:
    entry, settings = inquiry.entry, inquiry.settings
    project = entry.source.project
    identifier = f"project-0-{project.name}-{entry.name}" if project else f"user-{entry.name}"
    user_folder, projects = catalog.locate("apps/Cursor/User", "home/.cursor/projects")
    for database in settings.editor_databases(user_folder, inquiry.folders):
        for key in ("cursor/disabledMcpServers", "cursor/disabledGlobalMcpServers"):
            if identifier in settings.editor_state(database, key):
                yield database
    for folder in inquiry.folders:  # its command-line agent has a list of its own
        file = projects / re.sub(r"[^A-Za-z0-9]+", "-", str(folder)).strip("-") / "mcp-disabled.json"
        if entry.name in bare_list(file):
            yield file


def _amp(inquiry: _Inquiry) -> Iterator[Path]:
    """In each file, the first rule that matches decides."""
    command, url = inquiry.entry.declared.command, inquiry.entry.declared.url
    texts = {"command": [*command[:1], " ".join(command)], "args": [" ".join(command[1:])], "url": [url]}
    for file in inquiry.configs(AMP):
        for rule in inquiry.items(file, "amp.mcpPermissions"):
            if not isinstance(rule, dict) or not isinstance(wanted := rule.get("matches"), dict):
                continue
            if all(any(_fits(text, pattern) for text in texts.get(key, ())) for key, pattern in wanted.items()):
                if rule.get("action") == "reject":
                    yield file
                break
