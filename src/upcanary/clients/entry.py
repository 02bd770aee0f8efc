"""One server in a client's config."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from upcanary.clients import git
from upcanary.clients.catalog import SHELL_STYLE, Client
from upcanary.clients.document import Document
from upcanary.clients.placeholders import Scope
from upcanary.clients.wrapper import Mode, Wrapper
from upcanary.model.servers import Target
from upcanary.support.json_values import JsonObject, JsonPath


@dataclass(frozen=True)
class Source:
    """A config file as it was read."""

    file: Path
    dialect: Client
    project: Path | None  # None for a user's own config
    document: Document


@dataclass(frozen=True)
class Entry:
    name: str
    declared: Target = field(repr=False)  # as written, seen through the wrapper, placeholders not expanded
    disabled: bool
    source: Source
    table: JsonPath  # where the file has its servers
    body: JsonPath  # from there to the object with the command or URL
    fields: JsonObject = field(repr=False)  # that object
    wrapping: Wrapper | None
    is_override: bool  # a private copy that `wrap` made of a committed entry
    committed: "Entry | None" = None  # the entry that it is a copy of, while that exists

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
    def wrapper(self) -> Mode | None:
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
        return launcher if launcher != ("upcanary",) and git.is_tracked(self.file) else ()

    def target(self, extra: Mapping[str, str] | None = None) -> Target:
        """The server as its client would start it. `extra` feeds placeholders and overrides the entry's own env."""
        extra = extra or {}
        declared, dialect = self.declared, self.source.dialect
        project = (self.committed or self).source.project
        scope = Scope(self.label, {**os.environ, **extra}, project or Path.cwd(), self.file)

        def expand(text: str) -> str:
            return scope.expand(dialect.placeholders, text)

        def expand_remote(text: str) -> str:
            # A client without placeholders still has variables here: Codex's own, and those of the wrapper.
            return replace(scope, environment={**os.environ, **env}).expand(dialect.placeholders or SHELL_STYLE, text)

        env: dict[str, str] = {}
        env_files = [self.fields.get("envFile"), *(self.wrapping.values("--env-file") if self.wrapping else ())]
        for name in filter(None, env_files):
            from upcanary.support.env_file import read_env_file

            env |= read_env_file(scope.project / expand(name))
        env |= {name: expand(value) for name, value in declared.env.items() if name not in extra}
        env |= extra
        cwd = scope.project / os.path.expanduser(expand(declared.cwd)) if declared.cwd else project or dialect.starts_in
        return replace(
            declared,
            command=tuple(map(expand, declared.command)),
            url=expand_remote(declared.url),
            headers={name: expand_remote(value) for name, value in declared.headers.items()},
            env=env,
            cwd=str(cwd) if cwd else None,
            config=str(self.file),
        )
