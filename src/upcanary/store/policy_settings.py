"""`[policy]` and `[servers.NAME.policy]` in `config.toml`: which calls `guard` refuses, and which it asks about."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from upcanary.model.calls import Effect
from upcanary.store import layout
from upcanary.store.settings import SERVER_KEYS, read_settings
from upcanary.store.settings_reader import SettingsReader

Action = Literal["deny", "confirm"]
ACTIONS: tuple[Action, ...] = ("deny", "confirm")
CHECKS = {
    "dangerous-shell": "a command that deletes the root, a home or a disk, runs a download, or is a fork bomb",
    "credentials": "a secret that is not the server's own",
    "personal-data": "a card, bank account or social security number",
    "destructive": "a call that may destroy data",
}
_LONGEST_WAIT_SECONDS = 86_400


@dataclass(frozen=True)
class OwnRule:
    name: str
    action: Action
    tool: str
    argument: str | None
    pattern: re.Pattern[str] | None


@dataclass(frozen=True)
class PolicySettings:
    checks: Mapping[str, Action] = field(default_factory=lambda: {"dangerous-shell": "deny"})
    rules: tuple[OwnRule, ...] = ()
    confirm_seconds: float = 300
    classes: Mapping[str, Effect] = field(default_factory=dict)

    @property
    def may_ask(self) -> bool:
        return "confirm" in (*self.checks.values(), *(rule.action for rule in self.rules))


def _rule(reader: SettingsReader, value: Any, where: str) -> OwnRule:
    entry = reader.table(value, where, ("name", "tool", "argument", "pattern", "action"))
    given = {key: reader.typed(item, f"{key} of {where}", str) for key, item in entry.items()}
    for key in (key for key in ("name", *given) if not given.get(key, "").strip()):
        raise reader.mistake(where, f"the {key} is missing.")
    if given.keys().isdisjoint(("tool", "argument", "pattern")):
        raise reader.mistake(where, 'it needs a tool, an argument or a pattern. For every call, write tool = "*".')
    try:
        pattern = re.compile(given["pattern"]) if "pattern" in given else None
    except (re.error, OverflowError, RecursionError) as error:
        raise reader.mistake(where, f"the pattern is not a regular expression: {error}.") from None
    action = reader.choice(given.get("action", "deny"), where, ACTIONS, "action")
    argument = given["argument"].strip() if "argument" in given else None
    return OwnRule(given["name"].strip(), action, given.get("tool", "*").strip(), argument, pattern)


def _on_top(reader: SettingsReader, below: PolicySettings, value: Any, name: str) -> PolicySettings:
    """A list that is given replaces the one from below. Rules add up."""
    table = reader.table(value, f"[{name}]", (*ACTIONS, "rules", "confirm_seconds"))
    checks = {check: action for check, action in below.checks.items() if action not in table}
    for action in reversed(ACTIONS):  # what is in both lists is denied
        listed = reader.strings(table.get(action, []), f"{action} of [{name}]")
        checks |= {reader.choice(each, f"{action} of [{name}]", CHECKS, "check"): action for each in listed}
    rules, where = list(below.rules), f"[[{name}.rules]]"
    for number, entry in enumerate(reader.typed(table.get("rules", []), f"rules, written as {where},", list), 1):
        rule = _rule(reader, entry, f"{where} number {number}")
        if rule.name in (*CHECKS, *(each.name for each in rules)):
            raise reader.mistake(f"{where} number {number}", f"another rule is called {rule.name!r}.")
        rules.append(rule)
    seconds = table.get("confirm_seconds", below.confirm_seconds)
    if type(seconds) not in (int, float) or not 0 < seconds <= _LONGEST_WAIT_SECONDS:
        raise reader.mistake(f"[{name}]", f"confirm_seconds must be above 0 and at most {_LONGEST_WAIT_SECONDS}.")
    return PolicySettings(checks, tuple(rules), seconds)


def read_policy(store: Path, name: str) -> PolicySettings:
    """Raises UsageError for any mistake that could leave one of this server's rules unenforced."""
    reader = SettingsReader(layout.settings_file(store))
    policy = _on_top(reader, PolicySettings(), reader.top.get("policy", {}), "policy")
    for key, value in reader.typed(reader.top.get("servers", {}), "servers", dict).items():
        if key.lower() == name.lower() and "policy" in (own := reader.table(value, f"[servers.{key}]", SERVER_KEYS)):
            if key != name:
                raise reader.mistake(f"[servers.{key}]", f"the server is called {name!r}, and letter case matters.")
            policy = _on_top(reader, policy, own["policy"], f"servers.{key}.policy")
    return replace(policy, classes=read_settings(store, name).classes) if "destructive" in policy.checks else policy
