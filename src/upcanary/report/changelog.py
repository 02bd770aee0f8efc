"""Release notes in Markdown. They get published, so no change is told with an argument or an answer."""

import re
from collections.abc import Iterator, Sequence

from upcanary.judge import rules
from upcanary.judge.effects import rules as effects
from upcanary.judge.semver import Kind, kind_of, semver_of
from upcanary.model.reports import Finding, Report, Summary
from upcanary.report import wording
from upcanary.report.markdown import span
from upcanary.support.display import clip
from upcanary.support.grouping import grouped
from upcanary.support.words import count, listed

_SECTIONS: tuple[Kind, ...] = ("Breaking", "Added", "Changed", "Fixed")
_MOST_LINES, _MOST_NAMES, _LONGEST = 40, 12, 200
# The messages of these rules are made from definitions alone, which every client is shown.
_PUBLIC = (
    *(rules.TOOL_REMOVED, rules.PROMPT_REMOVED, rules.UNUSED_PROMPT_REMOVED, rules.UNUSED_RESOURCE_REMOVED),
    *(rules.TOOL_ADDED, rules.ITEM_ADDED, rules.INPUT_NARROWED, rules.INPUT_WIDENED, rules.OUTPUT_SCHEMA_CHANGED),
    *(rules.ANNOTATIONS_CHANGED, rules.METADATA_CHANGED, rules.PROSE_CHANGED, rules.DEFINITION_INVALID),
)
_OWN_CALLS = r"; (?:your 1 call is|\w+ of your [\d ]*calls) [a-z ]+$"
_SENTENCES = {
    rules.ARGUMENTS_REJECTED: "some arguments that fitted the input schema no longer do",
    rules.SCHEMA_UNCLASSIFIED: "the input schema changed",
    rules.CALL_NOW_FAILS: "calls that worked now return an error",
    rules.CALL_CRASHES: "some calls end the server",
    rules.CALL_HANGS: "some calls get no answer",
    rules.RESPONSE_FIELD_LOST: "the answer no longer has {field}",
    rules.RESPONSE_FIELD_RETYPED: "{field} in the answer has another type",
    rules.RESPONSE_FIELD_ADDED: "the answer has the new field {field}",
    rules.ANSWER_CHANGED: "the answer has other values",
    rules.ANSWER_EMPTIED: "the answer no longer has data",
    rules.ERROR_FIXED: "calls that returned an error now work",
    effects.EFFECT_LOST: "it no longer sends or writes anything",
    effects.REQUEST_CHANGED: "it sends another request",
    effects.FILE_CHANGED: "it writes other files or other content",
}
_FIELD_HOLDER = r"^(?:structuredContent|content\[[^]]*\]\.text)[^.\[]*\.?"


def _quoted(text: str) -> str:
    """Plain words stay prose. Anything that Markdown or GitHub could act on becomes code."""
    is_plain = re.fullmatch(r"[A-Za-z\d ,;?()→]*", re.sub(r"(?<=[A-Za-z\d])_(?=[A-Za-z\d])", "", text))
    return text if is_plain and len(text) <= _LONGEST else span(clip(text, _LONGEST))


def _field(found: Finding) -> str:
    return re.sub(_FIELD_HOLDER, "", found.path) or found.path


def _sentence(found: Finding) -> str:
    if found.rule in _PUBLIC:
        return _quoted(re.sub(_OWN_CALLS, "", found.message))
    why = found.rule.why.partition(". ")[0].removesuffix(".")
    field = span(clip(_field(found), _LONGEST))
    return _SENTENCES.get(found.rule, why[0].lower() + why[1:]).replace("{field}", field)


def _without_repeats(findings: Sequence[Finding]) -> Iterator[Finding]:
    """A field that changed in the answers has often changed in the output schema too."""
    fields = {(each.subject, _field(each)) for each in findings if "{field}" in _SENTENCES.get(each.rule, "")}
    for found in findings:
        named = re.findall(r"\bfield (\S+)", found.message) if found.rule is rules.OUTPUT_SCHEMA_CHANGED else []
        if len(named) != 1 or (found.subject, named[0]) not in fields:
            yield found


def _names(names: Sequence[str]) -> str:
    """A resource's address is the argument of its read, and may be a path."""
    shown = ("a resource" if re.match(r"[\w+.-]+:/[^{]*$", name) else span(clip(name, _LONGEST)) for name in names)
    return listed(list(dict.fromkeys(shown)), _MOST_NAMES)


def _unchecked(report: Report) -> Iterator[str]:
    seen = report.coverage
    if semver_of(report) is None or wording.is_unfinished(report):
        why = span(clip(report.problem.partition("\n")[0], 2 * _LONGEST)) if report.problem else ""
        yield f"The check was not completed, so there may be other changes. {why}".rstrip()
    if seen.tools_unchecked:
        yield f"Compared by their definitions alone: {_names(seen.tools_unchecked)}."
    if missed := seen.skipped + seen.inconclusive + seen.stale:
        yield f"Not compared: {missed:,} of {count(seen.distinct, 'call')}."
    if seen.errors_only:
        yield f"Checked only for an error: {count(seen.errors_only, 'answer')} in prose."
    if seen.tools_with_effects is None and seen.tools_listed:
        yield "What tools send or write, which only the sandbox compares."


def _paragraphs(report: Report) -> Iterator[str]:
    yield f"## {span(clip(f'{report.name} {wording.versions(report)}'.strip(), _LONGEST))}"
    sections, needed = grouped(report.findings, kind_of), semver_of(report)
    if needed:
        where = "" if report.coverage.compared else " in the definitions"
        yield f"This is a {needed} release." + f" No change was found{where}." * sections.keys().isdisjoint(_SECTIONS)
    for kind in (kind for kind in _SECTIONS if kind in sections):
        alike = grouped(_without_repeats(sections[kind]), _sentence).items()
        lines = [f"- {_names([each.subject for each in found])}: {sentence}" for sentence, found in alike]
        more = [f"- and {len(lines) - _MOST_LINES:,} more"] * (len(lines) > _MOST_LINES)
        yield from (f"### {kind}", "\n".join(lines[:_MOST_LINES] + more))
    if unchecked := list(_unchecked(report)):
        yield from ("### Not checked", "\n".join(f"- {line}" for line in unchecked))


def render(summary: Summary) -> str:
    paragraphs = [paragraph for report in summary.reports for paragraph in _paragraphs(report)]
    return "\n\n".join(paragraphs or ["No server was checked."]) + "\n"
