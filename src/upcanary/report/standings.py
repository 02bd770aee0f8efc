"""The table of `outdated`. It may hold a registry's text, so each format escapes it."""

import shlex

from upcanary.model.reports import Report, Standing, Summary
from upcanary.support.console import table

_WORDS = {
    "current": "current",
    "ahead": "newer than the latest",
    "remote": "remote, so it has no version: diff watches it",
    "local": "local, so no launcher names a version",
    "image": "an image: give bump the tag to try",
    "git": "from git: give bump the ref to try",
    "skipped": "its mode is skip",
    "unapproved": "NOT CHECKED: the lock does not approve it",
    "unknown": "NOT CHECKED",
}


def report_on(row: Standing, summary: Summary) -> Report | None:
    return next((report for report in summary.reports if report.name == row.name), None)


def verdict(row: Standing, summary: Summary) -> str:
    if row.state == "current" and row.floats_as:
        return "floats, so each release runs unchecked"
    if row.state != "behind" or not (report := report_on(row, summary)):
        return _WORDS[row.state]
    if report.exit_code:
        return "DO NOT UPGRADE" if report.exit_code == 1 else _WORDS["unknown"]
    if not (report.coverage.compared or report.coverage.errors_only):
        return "passes on the contract only" + ": bump also asks the real service" * row.is_sandbox_only
    return "passes" + " in the sandbox: bump also asks the real service" * row.is_sandbox_only


def table_lines(summary: Summary) -> list[str]:
    """Empty for the other commands."""
    rows = [("Server", "In use", "Latest", "Verdict")]
    for row in summary.standings:
        in_use = f"{row.in_use} (as {row.floats_as})" if row.floats_as and row.latest else row.in_use
        rows.append((row.name, in_use or "-", row.latest or "-", verdict(row, summary)))
    return list(table(rows, "")) if summary.standings else []


def next_step(report: Report) -> tuple[str, str]:
    name = shlex.quote(report.name)
    if report.exit_code == 1:
        return "To allow one:", f"upcanary accept --name {name}"
    if report.exit_code == 0:
        return "To check it in full and move:", f"upcanary bump --name {name} {shlex.quote(report.candidate)} --write"
    return "", ""
