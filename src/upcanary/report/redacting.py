"""The one place where a report loses its secrets. Evidence is cut short only here, since half a secret is not found."""

from dataclasses import replace

from upcanary.model.reports import Finding, Report
from upcanary.redaction.redactor import MASK, Redactor
from upcanary.support import codec

_ERROR_WIDTH = 300


def redacted(report: Report, redactor: Redactor) -> Report:
    def masked(text: str) -> str:
        clean: str = redactor.data(text, mask=MASK)[0]
        return clean

    def cleaned(found: Finding) -> Finding:
        # An example token in a definition is part of what a person reviews.
        clean = redactor.definitions if found.rule.quotes == "definition" else masked
        now = clean(found.now)
        return replace(
            found,
            message=clean(found.message),
            path=clean(found.path),
            was=clean(found.was),
            now=codec.brief(now, _ERROR_WIDTH) if found.rule.quotes == "error" else now,
            example=codec.brief(masked(found.example)),
        )

    subjects = tuple(
        replace(each, shape_was=masked(each.shape_was), shape_now=masked(each.shape_now))
        for each in report.coverage.subjects
    )
    return replace(
        report,
        findings=tuple(map(cleaned, report.findings)),
        coverage=replace(report.coverage, subjects=subjects),
        remarks=tuple(map(masked, report.remarks)),
        problem=masked(report.problem),
    )
