"""An Atom feed (RFC 4287) with an entry for each new release. It may be published, so it quotes no evidence."""

import re
from datetime import UTC, datetime
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from upcanary.model.reports import Report, Standing, Summary
from upcanary.report import blocks, standings, wording
from upcanary.support.display import clip, one_line

_UNDATED = datetime.fromtimestamp(0, UTC)
_URL_OR_PATH = re.compile(r"""(https?://\S++)|(?<![\w}])(?:[A-Za-z]:|~)?[/\\][^\s"']++""")
_MOST_LINES = 40


def _id(*key: str) -> str:
    return uuid5(NAMESPACE_URL, ascii(("upcanary", *key))).urn


def _published(row: Standing) -> datetime:
    """The time of the check would change with each run that has no cache."""
    try:
        return datetime.fromisoformat(row.published).astimezone(UTC)
    except (ValueError, OverflowError):
        return _UNDATED


def _line(text: str) -> str:
    return one_line(_URL_OR_PATH.sub(lambda found: found[1] or "<path>", clip(text, blocks.SCREEN.characters)))


def _content(row: Standing, report: Report) -> str:
    shown, folded = blocks.arrange(report.findings, blocks.SCREEN)
    lines = [
        f"{block.label.upper()} {found.subject}: {wording.located(found.message, found.path)} ({found.rule.id})"
        for block in shown
        for found in block.findings
    ]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"And {len(lines) - _MOST_LINES:,} more."]
    lines += (f"{label.upper()} {counts}" for label, counts in folded)
    if row.is_sandbox_only and not report.problem:
        lines.append("Only the sandbox ran, so no real service answered. upcanary bump asks it too.")
    lines.append("For the cause, run upcanary outdated." if report.problem else wording.conclusion(report))
    return "\n".join(map(_line, lines))


def _fill(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = text


def render(summary: Summary) -> str:
    rows = sorted((row for row in summary.standings if row.state in ("behind", "moved")), key=_published, reverse=True)
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max(map(_published, rows), default=_UNDATED)
    _fill(feed, id=_id("outdated"), title="New releases of MCP servers", updated=updated.isoformat())
    _fill(SubElement(feed, "author"), name="upcanary")
    for row in rows:
        report = standings.report_on(row, summary)
        assert report
        _fill(
            SubElement(feed, "entry"),
            id=_id(row.name, row.package, row.latest),
            title=_line(
                f"{row.name} {report.reference or row.in_use} → {row.latest}: {standings.verdict(row, summary)}"
            ),
            updated=_published(row).isoformat(),
            content=_content(row, report),
        )
    indent(feed)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(feed, encoding="unicode")}\n'
