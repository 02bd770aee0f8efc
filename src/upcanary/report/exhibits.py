"""What `show` prints: a subject's findings, and each exhibit as a diff."""

import shlex
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import islice

from upcanary.model.evidence import Exhibit
from upcanary.model.reports import Finding
from upcanary.report import wording
from upcanary.support import codec
from upcanary.support.console import table
from upcanary.support.display import clip
from upcanary.support.words import count, listed

Line = tuple[str, str]  # a style, and a text that is yet to be escaped

_SAMPLE_LINES = 30
_WHOLE_LINES = 40  # up to here, a diff leaves nothing out
_ARGUMENTS_WIDTH = 2000
_STYLES = {"-": "red", "+": "green", "@": "cyan"}


def diff_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    context = _WHOLE_LINES if max(len(old), len(new)) <= _WHOLE_LINES else 3
    for line in islice(unified_diff(old, new, n=context, lineterm=""), 3, None):
        yield "@@" if line[0] == "@" else f"{line[0]} {line[1:]}"


def exhibit_lines(exhibit: Exhibit, subject: str) -> Iterator[Line]:
    """Each line of a server's text is behind a margin, so it cannot pass for one of ours."""
    old, new = exhibit.old, exhibit.new
    if call := exhibit.call:
        arguments = clip(codec.readable(call.arguments), _ARGUMENTS_WIDTH) if call.method != "resources/read" else ""
        yield "bold", f"{'Probe' if call.is_probe else 'Call'}: {call.name} {arguments}".rstrip()
    else:
        yield "bold", f"{exhibit.title.capitalize()}: {subject}"
    yield from (("dim", remark) for remark in exhibit.remarks)
    if old.lines == new.lines:
        hidden = ", apart from spelling, secrets and what was cut" * bool(exhibit.rules and exhibit.call)
        yield "dim", f"The same {exhibit.title} in {old.title} and {new.title}{hidden}:"
        yield from (("", f"  {line}") for line in new.lines[:_SAMPLE_LINES])
        if len(new.lines) > _SAMPLE_LINES:
            yield "dim", f"  … ({count(len(new.lines) - _SAMPLE_LINES, 'more line')})"
        return
    yield "bold red", f"--- {exhibit.title}, {old.title}"
    yield "bold green", f"+++ {exhibit.title}, {new.title}"
    yield from ((_STYLES.get(line[0], ""), line) for line in diff_lines(old.lines, new.lines))


def subject_lines(name: str, findings: dict[str, list[Finding]], others: Sequence[str]) -> Iterator[Line]:
    """The list of what can be shown. `others` have no finding."""
    rows = [
        (wording.label(own[0]).upper(), subject, listed(list(dict.fromkeys(found.rule.id for found in own)), 3))
        for subject, own in findings.items()
    ]
    yield from (("", line) for line in table(rows, ""))
    if others:
        yield "", f"No finding: {', '.join(others)}"
    yield "", ""
    yield "", f"To see one: upcanary show --name {shlex.quote(name)} SUBJECT"
