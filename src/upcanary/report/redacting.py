"""The one place where a report loses its secrets and personal data.

Evidence is cut short only here, since half a secret is not found.
"""

from dataclasses import replace
from functools import cache

from upcanary.model.reports import Finding, Report
from upcanary.redaction.personal import without_personal_data
from upcanary.redaction.redactor import MASK, Redactor
from upcanary.support import codec

_ERROR_WIDTH = 300


def redacted(report: Report, redactor: Redactor) -> Report:
    @cache
    def masked(text: str, *, spare_words: bool = False) -> str:
        clean: str = redactor.data(text, mask=MASK, spare_words=spare_words)[0]
        return clean

    @cache
    def quoted(text: str) -> str:
        return without_personal_data(masked(text))

    @cache
    def named(text: str) -> str:
        """A field or an argument may be spelled like a password that is a common word."""
        return without_personal_data(masked(text, spare_words=True))

    impersonal = cache(without_personal_data)

    @cache
    def exemplary(arguments: str) -> str:
        return codec.brief(named(arguments))

    def cleaned(found: Finding) -> Finding:
        # An example token in a definition is part of what a person reviews, and so is the address in a poisoned one.
        quotes = found.rule.quotes
        clean = redactor.definitions if quotes == "definition" else masked if quotes == "data" else quoted
        now = clean(found.now)
        return found.but(
            subject=impersonal(found.subject),
            message=clean(found.message),
            path=(clean if quotes == "definition" else named)(found.path),
            was=clean(found.was),
            now=codec.brief(now, _ERROR_WIDTH) if quotes == "error" else now,
            example=exemplary(found.example),
        )

    subjects = tuple(
        replace(
            each,
            name=impersonal(each.name),
            shape_was=named(each.shape_was),
            shape_now=named(each.shape_now),
        )
        for each in report.coverage.subjects
    )
    return replace(
        report,
        findings=tuple(map(cleaned, report.findings)),
        coverage=replace(report.coverage, subjects=subjects),
        remarks=tuple(replace(remark, text=quoted(remark.text)) for remark in report.remarks),
        problem=quoted(report.problem),
    )
