"""Applies the user's settings to findings, and says which of them fail."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from upcanary.judge.rules import RULES
from upcanary.model.reports import LEVELS, Acceptance, Finding, Level
from upcanary.model.servers import Approval
from upcanary.support.grouping import grouped
from upcanary.support.words import matches

FAILING: tuple[Level, ...] = ("breaking", "suspicious")
FAILING_WHEN_STRICT: tuple[Level, ...] = (*FAILING, "warning", "cosmetic")


@dataclass(frozen=True)
class Policy:
    """What the user's options and settings say about one server's findings."""

    server: str = ""
    failing: Collection[Level] = FAILING
    levels: Mapping[str, Level] = field(default_factory=dict)
    accepted: Sequence[Acceptance] = ()
    only_used: bool = False
    max_ms: float | None = None
    text_is_value: Collection[str] = ()
    approval: Approval | None = None
    min_coverage: float | None = None
    is_unchanged: bool = False  # the base revision has the same entry, for one exact release
    goes_back_from: str = ""  # the version in use, if the candidate is an earlier one
    turns_off: Callable[[str], bool] = lambda tool: False  # the entry hides that tool from the model
    portable: Callable[[bytes], bytes] = bytes  # makes fingerprints equal in every checkout


def _reason(found: Finding, policy: Policy) -> str:
    for entry in policy.accepted:
        if entry.fingerprint:
            applies = entry.fingerprint.lower() in (found.fingerprint, found.former_fingerprint)
        else:
            applies = all(
                map(matches, (entry.rule, entry.subject, entry.path), (found.rule.id, found.subject, found.path))
            )
        if applies and matches(entry.server.strip().lower(), policy.server.lower()):
            return entry.reason
    return ""


def _level(found: Finding, policy: Policy) -> Level:
    level = policy.levels.get(found.rule.id, found.level)
    if found.level != found.rule.level:  # lowered for a reason of its own, which a setting does not undo
        level = max(level, found.level, key=LEVELS.index)
    if policy.only_used and found.rule.only_if_used and not found.calls:
        level = max(level, "warning", key=LEVELS.index)
    return level


def settle(findings: Iterable[Finding], policy: Policy) -> tuple[Finding, ...]:
    """The findings at their final levels, worst first, and those that hit recorded calls before the others."""
    settled = set()
    for found in findings:
        reason = _reason(found, policy)
        level = "note" if reason else _level(found, policy)
        breaks, failing = found.breaks or found.level == "breaking", level in policy.failing and not reason
        settled.add(found.but(level=level, accepted=reason, failing=failing, breaks=breaks))
    order = {rule: position for position, rule in enumerate(RULES.values())}
    places = grouped(settled, lambda f: (LEVELS.index(f.level), not f.calls, order[f.rule], f.subject, f.path))
    tied = (places[place] for place in sorted(places))
    return tuple(found for alike in tied for found in (sorted(alike, key=repr) if alike[1:] else alike))
