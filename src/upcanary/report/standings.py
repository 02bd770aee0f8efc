"""The table of `outdated`. It may hold a registry's text, so each format escapes it."""

from upcanary.model.reports import Report, Standing, Summary
from upcanary.support.console import table

_WORDS = {
    "current": "current",
    "ahead": "newer than the latest",
    "remote": "remote, so it has no version",
    "local": "local, so it has no latest",
    "image": "an image, so it has no latest",
    "git": "from git, so it has no latest",
    "skipped": "its mode is skip",
    "unapproved": "NOT CHECKED: the lock lacks it",
    "unknown": "NOT CHECKED",
}
_STARTS = {"": "-", "yes": "starts", "no": "FAILS", "unknown": "not known"}


def report_on(row: Standing, summary: Summary) -> Report | None:
    return next((report for report in summary.reports if report.name == row.name), None)


def verdict(row: Standing, summary: Summary) -> str:
    report = report_on(row, summary)
    if not report or row.state in ("unapproved", "unknown"):
        if row.limit_is_spare:
            return "no longer needs its limit"
        return "floats" if row.state == "current" and row.floats_as else _WORDS.get(row.state, "")
    if report.exit_code > 1:
        return _WORDS["unknown"]
    if report.exit_code and (broken := report.dependency):
        return f"BROKEN by {broken.name} {broken.now}" if broken.name else "BROKEN by its dependencies"
    if report.exit_code:
        return "BROKEN" if report.is_in_use else "DO NOT UPGRADE"
    if not (report.coverage.compared or report.coverage.errors_only):
        return "passes on the contract only"
    return "passes in the sandbox" if row.is_sandbox_only else "passes"


def table_lines(summary: Summary) -> list[str]:
    """Empty for the other commands."""
    rows: list[tuple[str, ...]] = [("Server", "In use", "Fresh install", "Latest", "Verdict", "Next")]
    for row in summary.standings:
        in_use = f"{row.in_use} (as {row.floats_as})" if row.floats_as and row.latest else row.in_use
        cells = (in_use, _STARTS[row.starts], row.latest, verdict(row, summary), row.next_command)
        rows.append((row.name, *(cell or "-" for cell in cells)))
    return list(table(rows, "")) if summary.standings else []
