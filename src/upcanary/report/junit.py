"""JUnit XML: a suite for each server, a case for each tool, prompt or resource, and one for the run itself."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from upcanary.judge import rules
from upcanary.model.reports import Finding, Report, Summary
from upcanary.report import blocks, standings, wording
from upcanary.support.display import one_line, visible


def _case(report: Report, name: str, outcome: str, message: str, details: str) -> Element:
    case = Element("testcase", classname=one_line(f"upcanary.{report.command}.{report.name}"), name=one_line(name))
    if outcome:
        SubElement(case, outcome, message=one_line(message)).text = visible(details)
    elif details:
        SubElement(case, "system-out").text = visible(details)
    return case


def _run_case(report: Report, summary: Summary) -> Element:
    """Makes a run with no verdict red, and keeps a clean one from having no tests."""
    outcome = "error" if wording.is_unfinished(report) else ""
    if report.skipped or (wording.is_idle(report, summary) and summary.exit_code != 2):
        outcome = "skipped"
    facts = (report.problem, *report.remark_texts, *wording.coverage(report, None), wording.conclusion(report))
    message = report.problem.partition("\n")[0] or wording.conclusion(report)
    return _case(report, "(run completed)", outcome, message, "\n".join(filter(None, facts)))


def _subject_cases(report: Report) -> Iterator[Element]:
    found: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        found[finding.subject].append(finding)
    unchecked = {*report.coverage.tools_unchecked, *(s.name for s in report.coverage.subjects if not s.replayed)}
    for name in sorted({*found, *unchecked, *(subject.name for subject in report.coverage.subjects)}):
        grouped = blocks.group(found[name])
        details = "\n\n".join(f"{b.label} {b.rule.id}\n{blocks.body_text(b, blocks.EVERYTHING)}" for b in grouped)
        if failed := [block.rule.id for block in grouped if block.findings[0].failing]:
            yield _case(report, name, "failure", ", ".join(failed), details)
        elif any(block.label == "unchecked" for block in grouped):
            yield _case(report, name, "error", rules.CALL_INCONCLUSIVE.id, details)
        else:
            yield _case(report, name, "skipped" if name in unchecked else "", "no call was replayed", details)


def _count(element: Element) -> None:
    for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        element.set(key, str(sum(1 for _ in element.iter(tag))))


def render(summary: Summary) -> str:
    root = Element("testsuites", name="upcanary")
    for report in summary.reports:
        suite = SubElement(root, "testsuite", name=one_line(report.name), time=f"{report.seconds:.3f}")
        suite.extend([_run_case(report, summary), *_subject_cases(report)])
        _count(suite)
    for row in (row for row in summary.standings if not standings.report_on(row, summary)):
        suite, said = SubElement(root, "testsuite", name=one_line(row.name)), standings.verdict(row, summary)
        outcome = "" if row.latest else "skipped"
        suite.append(_case(Report("outdated", row.name), "(run completed)", outcome, said, said))
        _count(suite)
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
