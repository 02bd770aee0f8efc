"""The report for programs. Strings are exact, and only `seconds` and the keys ending in `_ms` vary between runs."""

import codecs
import json
from dataclasses import asdict
from typing import Any

from upcanary.judge.semver import semver_of
from upcanary.model.reports import Finding, Report, Summary
from upcanary.support import codec
from upcanary.support.json_values import JsonObject

VERSION = 1
_ESCAPE = "upcanary-json-escape"
_INTERNAL = (
    "is_unverifiable",
    "former_fingerprint",
    "breaks",
    "is_inherited",
    "run",
    "is_in_use",
    "is_own_code",
    "advice",
)


def _escaped(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


codecs.register_error(_ESCAPE, _escaped)


def dumps(value: Any) -> str:
    """Printable ASCII only, and a CI runner finds no `##[command]` in it. A line of JSON never starts with `::`."""
    text = codec.dumps(value, indent=True).decode().encode("ascii", _ESCAPE).decode().replace("\x7f", "\\u007f")
    return text.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[") + "\n"


def _public(value: Report | Finding) -> JsonObject:
    public = vars(value).copy()
    for key in _INTERNAL:
        public.pop(key, None)
    return public


def _server(report: Report) -> JsonObject:
    head = {"format": VERSION, "name": report.name, "verdict": report.verdict, "exit_code": report.exit_code}
    findings = [_public(found) | {"rule": found.rule.id} for found in report.findings]
    filled = {"findings": findings, "coverage": report.coverage, "seconds": round(report.seconds, 3)}
    filled["remarks"] = report.remark_texts
    return head | {"semver": semver_of(report)} | _public(report) | filled


def render(summary: Summary) -> str:
    servers = [_server(report) for report in summary.reports]
    if not summary.every_server:
        return dumps(servers[0])
    head = {"format": VERSION, "verdict": summary.verdict, "exit_code": summary.exit_code}
    table = {"versions": list(map(asdict, summary.standings))} if summary.standings else {}
    return dumps(head | table | {"servers": servers})
