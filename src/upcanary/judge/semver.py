"""What a change needs in its version number. Settings say what fails a check, and play no part in this."""

import re
from typing import Literal

from upcanary.judge import rules
from upcanary.model.reports import Finding, Report

Semver = Literal["major", "minor", "patch"]
Kind = Literal["Breaking", "Added", "Changed", "Fixed"]

# These tell of the check, its data or its settings, and not of the release.
_OF_THE_CHECK = (
    *(rules.TOO_SLOW, *rules.NEED_A_PIN, rules.DIFFERS_FROM_LOCK, rules.FLOATING_VERSION),
    *(rules.EXPECTED_TOOL_MISSING, rules.FORBIDDEN_TOOL_PRESENT, rules.TOOL_NAME_SHARED, rules.COVERAGE_TOO_LOW),
    *(rules.CHANGED_BY_OWN_WRITE, rules.VARIES_WITH_DATA, rules.FLAKY_CALL, rules.STALE_DATA),
    *(rules.FAILS_ON_THIS_RELEASE, rules.CALL_SKIPPED, rules.CALL_INCONCLUSIVE, rules.SCHEMA_RESPELLED),
    *(rules.DATA_LEFT_BEHIND, rules.DENY_RULE_UNMATCHED),
)
_ADDITIONS = (rules.TOOL_ADDED, rules.ITEM_ADDED, rules.INPUT_WIDENED, rules.RESPONSE_FIELD_ADDED)


def kind_of(found: Finding) -> Kind | None:
    """Its section in release notes. None if it is no change, as with a flaw that the old release had too."""
    rule = found.rule
    if rule in _OF_THE_CHECK or found.is_inherited:
        return None
    is_template = rule is rules.UNUSED_RESOURCE_REMOVED and "{" in found.subject  # resources come and go with the data
    breaks = found.breaks or found.level == rule.level == "breaking"
    if breaks or is_template or rule is rules.UNUSED_PROMPT_REMOVED:
        return "Breaking"
    if rule in _ADDITIONS or (rule is rules.OUTPUT_SCHEMA_CHANGED and re.search(r"is new|was added", found.message)):
        return "Added"
    return "Fixed" if rule is rules.ERROR_FIXED else "Changed"


def semver_of(report: Report) -> Semver | None:
    """None where the check was not completed, unless it found a break: nothing unchecked could ask for more."""
    if "Breaking" in map(kind_of, report.findings):
        return "major"
    checked_little = any(each.rule in (*rules.NEED_A_PIN, rules.COVERAGE_TOO_LOW) for each in report.findings)
    broke_off = report.problem or report.coverage.inconclusive or report.is_suspicious
    if checked_little or broke_off or report.verdict == "unknown":
        return None
    return "minor" if "Added" in map(kind_of, report.findings) else "patch"
