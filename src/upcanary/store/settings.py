"""`config.toml`. A mistake in it is an error that names the place, never a setting that silently does nothing."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upcanary.model.calls import EFFECTS, Effect
from upcanary.model.reports import LEVELS, Acceptance, Level
from upcanary.redaction.timed_patterns import TimeLimit, timed_pattern
from upcanary.store import layout
from upcanary.store.gate_settings import MODES, Mode, min_coverage_from
from upcanary.store.settings_reader import SettingsReader
from upcanary.support import codec
from upcanary.support.json_values import JsonObject

if TYPE_CHECKING:
    from upcanary.model.effects import Route

SERVER_KEYS = ("classes", "text_is_value", "probes", "stub", "mode", "min_coverage", "policy")
TEMPLATE = """\
# upcanary's settings. Commit this file.
format = 1

# [servers.NAME]
# mode = "offline"                    # live, offline, contract or skip
# text_is_value = ["read_document"]   # tools whose text is your own data

# [servers.NAME.classes]
# run_report = "read"                 # read, write or destructive

# [servers.NAME.probes.values]
# order_id = 1042                     # for any parameter of this name

# [rules]
# tool-added = "note"                 # breaking, suspicious, warning, cosmetic or note

# [redact]
# patterns = ['ACME-[0-9]{8}']
"""


@dataclass(frozen=True)
class ProbeSettings:
    values: JsonObject = field(default_factory=dict)  # by a parameter's name
    calls: tuple[tuple[str, JsonObject], ...] = ()  # each a tool with its arguments


@dataclass(frozen=True)
class Settings:
    """The settings that apply to one server."""

    classes: Mapping[str, Effect] = field(default_factory=dict)
    text_is_value: frozenset[str] = frozenset()
    probes: ProbeSettings = field(default_factory=ProbeSettings)
    routes: "tuple[Route, ...]" = ()
    mode: Mode | None = None  # as written. The default is live, but only a written one is consent
    min_coverage: float | None = None  # a fraction
    configured: frozenset[str] = frozenset()  # the servers that have a section
    levels: Mapping[str, Level] = field(default_factory=dict)
    accepted: tuple[Acceptance, ...] = ()
    patterns: tuple[re.Pattern[str], ...] = ()


def _patterns(reader: SettingsReader, limit: TimeLimit | None = None) -> tuple[re.Pattern[str], ...]:
    redact = reader.table(reader.top.get("redact", {}), "[redact]", ("patterns",))
    written = reader.strings(redact.get("patterns", []), "redact.patterns")
    try:
        return tuple(timed_pattern(pattern, limit or TimeLimit()) for pattern in written)
    except re.error as error:
        raise reader.mistake("redact.patterns", f"{error.pattern!r} is not a regular expression: {error}.") from None
    except (OverflowError, RecursionError) as error:
        raise reader.mistake("redact.patterns", f"a pattern is too large: {error}.") from None


def _object(reader: SettingsReader, value: Any, where: str) -> JsonObject:
    plain: JsonObject = codec.loads(reader.as_json(reader.typed(value, where, dict), where))
    return plain


def _probes(reader: SettingsReader, name: str, value: Any) -> ProbeSettings:
    table = reader.table(value, f"[servers.{name}.probes]", ("values", "calls"))
    calls, where = [], f"[[servers.{name}.probes.calls]]"
    for entry in reader.typed(table.get("calls", []), f"calls, written as {where},", list):
        call = reader.table(entry, where, ("tool", "arguments"))
        if "tool" not in call:
            raise reader.mistake(where, "the tool is missing.")
        arguments = _object(reader, call.get("arguments", {}), f"arguments of {where}")
        calls.append((reader.typed(call["tool"], f"tool of {where}", str), arguments))
    return ProbeSettings(_object(reader, table.get("values", {}), f"[servers.{name}.probes.values]"), tuple(calls))


def _server(reader: SettingsReader, name: str, value: Any) -> Settings:
    from upcanary.store.route_settings import routes_from

    where = f"[servers.{name}]"
    server = reader.table(value, where, SERVER_KEYS)
    classes = reader.typed(server.get("classes", {}), f"classes of {where}", dict)
    return Settings(
        {tool: reader.choice(effect, f"the class of {tool}", EFFECTS, "class") for tool, effect in classes.items()},
        frozenset(reader.strings(server.get("text_is_value", []), f"text_is_value of {where}")),
        _probes(reader, name, server.get("probes", {})),
        routes_from(reader, server.get("stub", []), f"[[servers.{name}.stub]]"),
        reader.choice(server["mode"], f"mode of {where}", MODES, "mode") if "mode" in server else None,
        min_coverage_from(reader, server.get("min_coverage"), where),
    )


def _acceptance(reader: SettingsReader, number: int, value: Any, rules: Collection[str]) -> Acceptance:
    where = f"[[accept]] number {number}"
    entry = reader.table(value, where, ("server", "rule", "subject", "path", "fingerprint", "reason"))
    entry = {key: reader.typed(item, f"{key} of {where}", str) for key, item in entry.items()}
    for key in ("rule", "reason"):
        if not entry.get(key, "").strip():
            raise reader.mistake(where, f"the {key} is missing.")
    rule = entry["rule"] if "*" in entry["rule"] else reader.choice(entry["rule"], where, rules, "rule")
    return Acceptance(**entry | {"rule": rule})


def read_patterns(store: Path, limit: TimeLimit | None = None) -> tuple[re.Pattern[str], ...]:
    """All that a proxy needs. A mistake in another section does not stop a recording."""
    return _patterns(SettingsReader(layout.settings_file(store)), limit)


def read_settings(store: Path, name: str) -> Settings:
    from upcanary.judge.rules import RULES

    reader = SettingsReader(layout.settings_file(store))
    top = reader.top
    servers = {
        key: _server(reader, key, value) for key, value in reader.typed(top.get("servers", {}), "servers", dict).items()
    }
    for key in servers:
        if key != name and key.lower() == name.lower():
            raise reader.mistake(f"[servers.{key}]", f"the server is called {name!r}, and letter case matters.")
    rules = reader.table(top.get("rules", {}), "[rules]", RULES, "rule")
    entries = reader.typed(top.get("accept", []), "accept, written as [[accept]],", list)
    own, usual = servers.get(name, Settings()), min_coverage_from(reader, top.get("min_coverage"), "")
    return replace(
        own,
        min_coverage=usual if own.min_coverage is None else own.min_coverage,
        configured=frozenset(servers),
        levels={rule: reader.choice(level, f"the level of {rule}", LEVELS, "level") for rule, level in rules.items()},
        accepted=tuple(_acceptance(reader, number, entry, RULES) for number, entry in enumerate(entries, 1)),
        patterns=_patterns(reader),
    )
