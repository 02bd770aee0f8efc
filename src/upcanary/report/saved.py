"""Reads a JSON report back."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from upcanary.judge.rules import RULES
from upcanary.model.reports import BrokenDependency, Finding, Report
from upcanary.store import layout
from upcanary.support import codec
from upcanary.support.errors import LimitExceeded, UsageError, nearest

_TEXTS = ("target", "config", "reference", "candidate", "release", "baseline", "problem")


def saved_report(text: str, name: str, path: Path) -> Report:
    """One server's part of the text of `path`, without its coverage."""
    keys = {field.name for field in fields(Finding)}
    try:
        document = codec.loads(text.encode())
        layout.check_format(document["format"], path)
        reports = {report["name"]: report for report in document.get("servers", [document])}
        if name not in reports:
            raise UsageError(f"{path} has no report on {name!r}. {nearest(name, reports)}")
        given = (
            each | {"rule": RULES[each["rule"]], "named_in": tuple(map(str, each.get("named_in", ())))}
            for each in reports[name]["findings"]
        )
        found = tuple(Finding(**{key: each[key] for key in keys & each.keys()}) for each in given)
        if not all(each.fingerprint.isalnum() for each in found):
            raise ValueError
        texts: dict[str, Any] = {key: str(reports[name].get(key, "")) for key in _TEXTS}
        if broken := reports[name].get("dependency"):
            texts["dependency"] = BrokenDependency(**broken | {"limit": tuple(map(str, broken["limit"]))})
        return Report("diff" if reports[name].get("command") == "diff" else "replay", name, findings=found, **texts)
    except (ValueError, KeyError, TypeError, AttributeError, LimitExceeded):
        raise UsageError(f"{path} is not a report from upcanary's --format json.") from None
