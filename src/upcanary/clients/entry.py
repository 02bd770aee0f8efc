"""One server in a client's config."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from upcanary.clients import git
from upcanary.clients.catalog import CLAUDE_CODE, PLUGIN, SHELL_STYLE, Client
from upcanary.clients.document import Document
from upcanary.clients.placeholders import Scope, variable
from upcanary.clients.wrapper import Wrapper, WrapperKind, is_own_launcher
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject, JsonPath

TOOLS_OFF_KEYS = ("excludeTools", "disabled_tools", "disabledTools")
_ONLY_TOOLS_KEYS = ("includeTools", "enabled_tools")


@dataclass(frozen=True)
class ConfigFile:
    """A config file as it was read."""

    file: Path
    dialect: Client
    project: Path | None  # None for a user's own config
    document: Document


@dataclass(frozen=True)
class Entry:
    name: str
    declared: Target = field(repr=False)  # as written, seen through the wrapper, placeholders not expanded
    why_disabled: str  # where the user declined it or turned it off; empty if they did not
    source: ConfigFile
    table: JsonPath  # where the file has its servers
    body: JsonPath  # from there to the object with the command or URL
    fields: JsonObject = field(repr=False)  # that object
    wrapping: Wrapper | None
    is_override: bool  # a private copy that `wrap` made of a committed entry
    committed: "Entry | None" = None  # the entry that it is a copy of, while that exists

    @property
    def is_in_private_scope(self) -> bool:
        """Whether it is among those that Claude Code's user config keeps for one project."""
        return self.table[:1] == ("projects",)

    @property
    def disabled(self) -> bool:
        return bool(self.why_disabled)

    @property
    def tool_filters(self) -> dict[str, list[str]]:
        """The lists of tools that it turns off, or outside of which it turns all off, by their keys."""
        given = ((key, self.fields.get(key)) for key in (*TOOLS_OFF_KEYS, *_ONLY_TOOLS_KEYS))
        return {key: list(map(str, names)) for key, names in given if isinstance(names, list)}

    def turns_off(self, tool: str) -> bool:
        """Whether the client hides that tool from the model."""
        for key, names in self.tool_filters.items():
            # Gemini's list of allowed tools may give one with its parameters, as `read(path)`.
            is_listed = any(name.partition("(")[0] == tool for name in names)
            if is_listed == (key in TOOLS_OFF_KEYS):
                return True
        return False

    @property
    def obstacle(self) -> str | None:
        """Why upcanary may not or cannot run this server, and what to do."""
        if self.disabled:
            return f"{self.why_disabled}; enable it first"
        if self.declared.command and self.fields.get("sandboxEnabled"):
            return f'it has "sandboxEnabled", and upcanary cannot confine it as {self.client} does'
        if scheme := re.match(r"(?i)(?!https?:)[a-z]++(?=://)", self.declared.url):
            return f"upcanary cannot connect to a {scheme[0]}:// address; use the server's HTTP address or its command"
        return None

    @property
    def client(self) -> str:
        return self.source.dialect.name

    @property
    def file(self) -> Path:
        return self.source.file

    @property
    def label(self) -> str:
        return f"{self.name!r} in {self.source.document.label}"

    @property
    def wrapper(self) -> WrapperKind | None:
        return self.wrapping.mode if self.wrapping else None

    @property
    def store(self) -> str | None:
        return self.wrapping.value("--store") if self.wrapping else None

    @property
    def recorded_as(self) -> str:
        return (self.wrapping and self.wrapping.value("--name")) or self.name

    @property
    def is_outdated_copy(self) -> bool:
        return self.committed is not None and self.committed.declared != self.declared

    @property
    def unusual_launcher(self) -> tuple[str, ...]:
        """The words that start the wrapper, if they could start something other than the installed upcanary."""
        launcher = self.wrapping.launcher if self.wrapping else ("upcanary",)
        # A pull request can change only what git tracks, and there `wrap` writes the bare name.
        return (
            launcher
            if launcher != ("upcanary",) and not is_own_launcher(launcher) and git.is_tracked(self.file)
            else ()
        )

    def target(self, extra: Mapping[str, str] | None = None) -> Target:
        """The server as its client would start it. `extra` feeds placeholders and overrides the entry's own env."""
        if self.obstacle:
            raise UsageError(f"{self.label} is not started: {self.obstacle}.")
        extra = extra or {}
        declared, dialect = self.declared, self.source.dialect
        project = (self.committed or self).source.project
        provided = self._client_variables(project or Path.cwd())
        scope = Scope(self.label, {**os.environ, **extra}, project or Path.cwd(), self.file, provided)

        def expand(text: str) -> str:
            return scope.expand(dialect.placeholders, text)

        def expand_remote(text: str) -> str:
            # A client without placeholders still has variables here: Codex's own, and those of the wrapper.
            return replace(scope, environment={**os.environ, **env}).expand(dialect.placeholders or SHELL_STYLE, text)

        env = provided | self._forwarded_variables() if declared.command else {}
        env_files = [self.fields.get("envFile"), *(self.wrapping.values("--env-file") if self.wrapping else ())]
        for name in filter(None, env_files):
            from upcanary.support.env_file import read_env_file

            env |= read_env_file(scope.project / expand(name))
        env |= {name: expand(value) for name, value in declared.env.items() if variable(extra, name) is None}
        env |= extra
        cwd = scope.project / os.path.expanduser(expand(declared.cwd)) if declared.cwd else project or dialect.starts_in
        headers = {name: expand_remote(value) for name, value in declared.headers.items()}
        return replace(
            declared,
            command=tuple(map(expand, declared.command)),
            url=expand_remote(declared.url),
            headers={name: value for name, value in headers.items() if value.strip()},
            env=env,
            cwd=str(cwd) if cwd else None,
            config=str(self.file),
        )

    def _client_variables(self, project: Path) -> dict[str, str]:
        """What Claude Code tells each server that it starts."""
        if self.source.dialect is PLUGIN:
            return {"CLAUDE_PROJECT_DIR": str(Path.cwd()), "CLAUDE_PLUGIN_ROOT": str(self.file.parent)}
        is_claudes = self.source.dialect is CLAUDE_CODE and (self.source.project or self.file.name == ".claude.json")
        return {"CLAUDE_PROJECT_DIR": str(project)} if is_claudes else {}

    def _forwarded_variables(self) -> dict[str, str]:
        """Those of the shell that a Codex entry asks for. They are its own, even where the rest is withheld."""
        if not isinstance(listed := self.fields.get("env_vars"), list):
            return {}
        names = (str(each.get("name") if isinstance(each, dict) else each) for each in listed)
        return {name: os.environ[name] for name in names if name in os.environ}
