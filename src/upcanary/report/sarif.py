"""SARIF 2.1.0, within what GitHub code scanning reads."""

from urllib.parse import quote

from upcanary import __version__
from upcanary.judge.rules import RULES
from upcanary.model.reports import Finding, Report, Rule, Summary
from upcanary.report import blocks, wording
from upcanary.report.json import dumps
from upcanary.report.locations import file_of
from upcanary.support.display import one_line, visible
from upcanary.support.json_values import JsonObject, digest

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"breaking": "error", "suspicious": "error", "warning": "warning", "cosmetic": "note", "note": "note"}


def _message(text: str) -> JsonObject:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link."""
    return {"text": visible(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _rule(rule: Rule) -> JsonObject:
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.id.replace("-", " ").capitalize()},
        "fullDescription": _message(rule.why),
        "help": _message(f"{rule.why} {rule.what_to_do}"),
        "defaultConfiguration": {"level": _LEVELS[rule.level]},
    }


def _result(report: Report, finding: Finding, uri: str) -> JsonObject:
    name = f"{report.name}: {finding.subject}"
    fingerprint = digest([report.name, finding.rule.id, finding.subject, finding.path, finding.fingerprint])[:32]
    return {
        "ruleId": finding.rule.id,
        "level": "error" if finding.failing else _LEVELS[finding.level],
        "message": _message(f"{name}: {blocks.body_text(blocks.Block((finding,)), blocks.SCREEN)}"),
        "locations": [
            {
                "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}},
                "logicalLocations": [{"name": one_line(finding.subject), "fullyQualifiedName": one_line(name)}],
            }
        ],
        # GitHub tells alerts apart by this key. Left to itself it hashes line 1, which all results share.
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
    }


def _results(report: Report) -> list[JsonObject]:
    """Accepted findings are left out: GitHub ignores `suppressions`, and closes an alert only once it is gone."""
    uri = quote(file_of(report), errors="backslashreplace")
    return [_result(report, finding, uri) for finding in report.findings if not finding.accepted]


def render(summary: Summary) -> str:
    unfinished = [report for report in summary.reports if wording.is_unfinished(report)]
    notifications = [
        {
            "level": "note" if wording.is_idle(report, summary) else "error",
            "message": _message(f"{report.name}: {report.problem or wording.conclusion(report)}"),
        }
        for report in unfinished
    ]
    invocation = {
        "executionSuccessful": summary.exit_code < 2 and all(wording.is_idle(r, summary) for r in unfinished),
        "exitCode": summary.exit_code,
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": {"name": "upcanary", "version": __version__, "rules": [_rule(r) for r in RULES.values()]}},
        "invocations": [invocation],
        "results": [result for report in summary.reports for result in _results(report)],
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})
