"""`explain`: the rules, for a terminal and as the rule reference."""

import textwrap

from upcanary.judge.rules import RULES
from upcanary.model.reports import LEVELS, Level
from upcanary.store.policy_settings import CHECKS
from upcanary.support.errors import UsageError, nearest

_FAILS: dict[Level, str] = {
    "breaking": "Fails the run.",
    "suspicious": "Fails the run.",
    "warning": "Fails a replay with --strict. As drift, it always fails diff.",
    "cosmetic": "Fails a replay with --strict. As drift, it always fails diff.",
    "note": "Never fails a replay. As drift, it fails diff.",
}


def rule_id(typed: str) -> str:
    return typed.strip().lower().replace("_", "-")


def about_check(check: str) -> str:
    return (
        f"{check} is a check of the call policy of `upcanary guard`, and plays no part in a verdict. It matches "
        f"{CHECKS[check]}. The user turns it on or off with deny and confirm, under [policy] in config.toml."
    )


def explain(typed: str | None) -> str:
    if typed is None:
        return "\n".join(f"{rule.level:<12}{rule.id}" for rule in RULES.values())
    if rule := RULES.get(wanted := rule_id(typed)):
        paragraphs = [f"{rule.id} ({rule.level}). {_FAILS[rule.level]}", rule.why, f"What to do: {rule.what_to_do}"]
    elif wanted in CHECKS:
        paragraphs = [about_check(wanted)]
    else:
        raise UsageError(f"There is no rule {typed!r}. {nearest(wanted, [*RULES, *CHECKS])}")
    return "\n\n".join(textwrap.fill(paragraph, 96, break_on_hyphens=False) for paragraph in paragraphs)


def reference() -> str:
    lines = ["# Rules", "", "This page is the output of `upcanary explain --markdown`."]
    for level in LEVELS:
        lines += ["", f"## {level.capitalize()}", "", _FAILS[level], "", "| Rule | Why | What to do |", "|---|---|---|"]
        lines += (f"| `{rule.id}` | {rule.why} | {rule.what_to_do} |" for rule in RULES.values() if rule.level == level)
    return "\n".join(lines)
