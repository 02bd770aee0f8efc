"""Expanding placeholders as a client would."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from upcanary.support import files
from upcanary.support.errors import UnsetVariable


def variable(environment: Mapping[str, str], name: str) -> str | None:
    """A variable's value. Windows ignores the letter case of its name, and there the last spelling wins."""
    if sys.platform != "win32":
        return environment.get(name)
    return {key.upper(): value for key, value in environment.items()}.get(name.upper())


@dataclass(frozen=True)
class Scope:
    """What the placeholders of one entry can refer to."""

    owner: str  # names the entry in messages
    environment: Mapping[str, str]
    project: Path
    config: Path
    provided: Mapping[str, str] = field(default_factory=dict)  # what the client sets for the server alone

    def expand(self, syntax: str, text: str) -> str:
        return re.sub(syntax, self._value, text) if syntax else text

    def _value(self, match: re.Match[str]) -> str:
        groups = match.groupdict()
        if file := groups.get("file"):
            return files.read_text(self.config.parent / os.path.expanduser(file)).strip()
        if name := groups.get("editor"):
            return self._editor_value(name)
        value = variable(self.environment, groups["env"])
        if not value and groups.get("default") is not None:
            return groups["default"]
        if (value := self.provided.get(groups["env"], value)) is None:
            raise UnsetVariable(
                groups["env"],
                f"{self.owner} needs the variable {groups['env']}, which is not set. "
                "Export it, or give it in a file with --env-file.",
            )
        return value

    def _editor_value(self, name: str) -> str:
        known = {
            "workspaceFolder": self.project,
            "workspaceRoot": self.project,
            "cwd": self.project,
            "workspaceFolderBasename": self.project.name,
            "userHome": Path.home(),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if name in known:
            return str(known[name])
        stand_in = re.sub(r"\W", "_", name).upper()
        if (value := variable(self.environment, stand_in)) is None:
            raise UnsetVariable(
                stand_in,
                f"{self.owner} uses ${{{name}}}, which only the editor knows. "
                f"Give its value as the variable {stand_in}, exported or in a file with --env-file.",
            )
        return value
