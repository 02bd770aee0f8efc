"""Notes each verdict in the store, for receipts and the server mode."""

from pathlib import Path

from upcanary.model.reports import Report, Summary
from upcanary.report import render
from upcanary.store.verdicts import append_verdict
from upcanary.support.errors import UsageError


def logged(store: Path, report: Report, *, kept: bytes = b"") -> Report:
    """Bad usage, or nothing to verify, is no verdict, unless its report is kept as the last one, as `kept`."""
    if kept or not (report.skipped or report.exit_code == UsageError.exit_code):
        rendered = kept or render(Summary((report,)), "json").encode()
        append_verdict(store, report.name, report.command, report.verdict, rendered)
    return report
