"""`config.toml`. A mistake in it is an error that names the place, never a setting that silently does nothing."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from upcanary.model.calls import EFFECTS, Effect
from upcanary.model.reports import LEVELS, Acceptance, Level
from upcanary.store import layout
from upcanary.support import files
from upcanary.support.errors import UsageError, nearest
from upcanary.support.json_values import JsonObject

_Choice = TypeVar("_Choice", bound=str)
_Typed = TypeVar("_Typed")
_TYPE_NAMES: dict[type, str] = {dict: "a table", list: "a list", str: "a string"}

TEMPLATE = """\
# upcanary's settings. Commit this file.
format = 1

# [servers.NAME]
# text_is_value = ["read_document"]   # tools whose text is your own data

# [servers.NAME.classes]
# run_report = "read"                 # read, write or destructive

# [rules]
# tool-added = "note"                 # breaking, suspicious, warning, cosmetic or note

# [redact]
# patterns = ['ACME-[0-9]{8}']
"""


@dataclass(frozen=True)
class Settings:
    """The settings that apply to one server."""

    classes: Mapping[str, Effect] = field(default_factory=dict)
    text_is_value: frozenset[str] = frozenset()
    levels: Mapping[str, Level] = field(default_factory=dict)
    accepted: tuple[Acceptance, ...] = ()
    patterns: tuple[re.Pattern[str], ...] = ()


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        text = files.read_text(path) if path.exists() else ""
        self.top = self.table(self._parse(text) if text else {}, "", ("format", "servers", "rules", "redact", "accept"))
        layout.check_format(self.top.get("format", layout.FORMAT), path)

    def _parse(self, text: str) -> JsonObject:
        import tomllib

        try:
            return tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"{self._path} is not valid TOML: {error}") from None

    def mistake(self, where: str, what: str) -> UsageError:
        return UsageError(f"{self._path}: {what}" + (f" (in {where})" if where else ""))

    def typed(self, value: Any, where: str, expected: type[_Typed]) -> _Typed:
        if not isinstance(value, expected):
            raise self.mistake("", f"{where} must be {_TYPE_NAMES[expected]}.")
        return value

    def choice(self, value: Any, where: str, known: Collection[_Choice], what: str) -> _Choice:
        spelled = self.typed(value, where, str).strip().lower().replace("_", "-")
        for option in known:
            if option.replace("_", "-") == spelled:
                return option
        raise self.mistake(where, f"unknown {what} {value!r}. {nearest(spelled, known)}")

    def table(self, value: Any, where: str, known: Collection[str], what: str = "key") -> JsonObject:
        given = self.typed(value, where, dict)
        table = {self.choice(key, where, known, what): item for key, item in given.items()}
        if len(table) < len(given):
            raise self.mistake(where, "a key is there twice, in two spellings.")
        return table

    def strings(self, value: Any, where: str) -> list[str]:
        return [self.typed(item, f"each item of {where}", str) for item in self.typed(value, where, list)]

    def patterns(self) -> tuple[re.Pattern[str], ...]:
        redact = self.table(self.top.get("redact", {}), "[redact]", ("patterns",))
        try:
            return tuple(map(re.compile, self.strings(redact.get("patterns", []), "redact.patterns")))
        except re.error as error:
            raise self.mistake("redact.patterns", f"{error.pattern!r} is not a regular expression: {error}.") from None

    def server(self, name: str, value: Any) -> tuple[dict[str, Effect], frozenset[str]]:
        where = f"[servers.{name}]"
        server = self.table(value, where, ("classes", "text_is_value"))
        classes = self.typed(server.get("classes", {}), f"classes of {where}", dict)
        return (
            {tool: self.choice(effect, f"the class of {tool}", EFFECTS, "class") for tool, effect in classes.items()},
            frozenset(self.strings(server.get("text_is_value", []), f"text_is_value of {where}")),
        )

    def acceptance(self, number: int, value: Any, rules: Collection[str]) -> Acceptance:
        where = f"[[accept]] number {number}"
        entry = self.table(value, where, ("server", "rule", "subject", "path", "fingerprint", "reason"))
        entry = {key: self.typed(item, f"{key} of {where}", str) for key, item in entry.items()}
        for key in ("rule", "reason"):
            if not entry.get(key, "").strip():
                raise self.mistake(where, f"the {key} is missing.")
        rule = entry["rule"] if "*" in entry["rule"] else self.choice(entry["rule"], where, rules, "rule")
        return Acceptance(**entry | {"rule": rule})


def read_patterns(store: Path) -> tuple[re.Pattern[str], ...]:
    """All that a proxy needs. A mistake in another section does not stop a recording."""
    return _Reader(layout.settings_file(store)).patterns()


def read_settings(store: Path, name: str) -> Settings:
    from upcanary.judge.rules import RULES

    reader = _Reader(layout.settings_file(store))
    top = reader.top
    servers = {
        key: reader.server(key, value) for key, value in reader.typed(top.get("servers", {}), "servers", dict).items()
    }
    for key in servers:
        if key != name and key.lower() == name.lower():
            raise reader.mistake(f"[servers.{key}]", f"the server is called {name!r}, and letter case matters.")
    rules = reader.table(top.get("rules", {}), "[rules]", RULES, "rule")
    entries = reader.typed(top.get("accept", []), "accept, written as [[accept]],", list)
    return Settings(
        *servers.get(name, ({}, frozenset())),
        levels={rule: reader.choice(level, f"the level of {rule}", LEVELS, "level") for rule, level in rules.items()},
        accepted=tuple(reader.acceptance(number, entry, RULES) for number, entry in enumerate(entries, 1)),
        patterns=reader.patterns(),
    )
