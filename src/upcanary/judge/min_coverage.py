"""Fails a check that compared too little. No setting accepts or lowers that."""

from collections.abc import Iterator

from upcanary.judge import rules
from upcanary.model.reports import Finding, Report
from upcanary.support.words import count

_ROUNDING = 1e-9


def too_little(report: Report, least: float | None) -> Iterator[Finding]:
    """A check that broke off, or a candidate that does not start, has its own cause to show."""
    seen = report.coverage
    if not least or report.problem or seen.inconclusive or any(f.rule is rules.START_FAILS for f in report.findings):
        return
    if recorded := seen.distinct - seen.generated:
        done, total, noun = seen.recorded_compared, recorded, "recorded call"
    else:
        done, total, noun = seen.tools_replayed, seen.tools_listed, "tool"
    if done + _ROUNDING < least * max(total, 1):
        share = 100 * done // max(total, 1)
        message = f"compared {done:,} of {count(total, noun)} ({share}%), and the minimum is {100 * least:g}%"
        yield rules.COVERAGE_TOO_LOW.finding(report.name, message, failing=True)
