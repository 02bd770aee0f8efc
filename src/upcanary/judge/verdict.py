"""Applies the user's settings to findings, and says which of them fail."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from upcanary.judge.rules import RULES
from upcanary.model.reports import LEVELS, Acceptance, Finding, Level
from upcanary.support.words import matches

FAILING: tuple[Level, ...] = ("breaking", "suspicious")
FAILING_WHEN_STRICT: tuple[Level, ...] = (*FAILING, "warning", "cosmetic")


def _reason(found: Finding, server: str, accepted: Sequence[Acceptance]) -> str:
    for entry in accepted:
        if entry.fingerprint:
            applies = entry.fingerprint.lower() == found.fingerprint
        else:
            applies = all(
                map(matches, (entry.rule, entry.subject, entry.path), (found.rule.id, found.subject, found.path))
            )
        if applies and matches(entry.server.strip().lower(), server.lower()):
            return entry.reason
    return ""


def _level(found: Finding, levels: Mapping[str, Level], only_used: bool) -> Level:
    level = levels.get(found.rule.id, found.level)
    if found.level != found.rule.level:  # lowered for a reason of its own, which a setting does not undo
        level = max(level, found.level, key=LEVELS.index)
    if only_used and found.rule.only_if_used and not found.calls:
        level = max(level, "warning", key=LEVELS.index)
    return level


def settle(
    findings: Iterable[Finding],
    server: str,
    *,
    failing: Collection[Level],
    levels: Mapping[str, Level],
    accepted: Sequence[Acceptance],
    only_used: bool = False,
) -> tuple[Finding, ...]:
    """The findings at their final levels, worst first, and those that hit recorded calls before the others."""
    settled = set()
    for found in findings:
        reason = _reason(found, server, accepted)
        level = "note" if reason else _level(found, levels, only_used)
        settled.add(replace(found, level=level, accepted=reason, failing=level in failing and not reason))
    order = {rule: position for position, rule in enumerate(RULES.values())}
    return tuple(
        sorted(settled, key=lambda f: (LEVELS.index(f.level), not f.calls, order[f.rule], f.subject, f.path, repr(f)))
    )
