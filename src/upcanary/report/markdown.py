"""The report for a step summary or a pull request comment.

A server's text goes only into code, where GitHub makes no links, mentions or HTML. Blocks are indented, not fenced, and
spans hold no backticks, because its parser miscounts long runs of them.
"""

import textwrap
from collections.abc import Iterator

from upcanary.model.reports import Report, Summary
from upcanary.report import blocks, standings, wording
from upcanary.report.blocks import Room
from upcanary.support.display import clip, one_line, visible

_CHARACTERS = 60_000  # a comment holds 65,536
_WRAPPER = textwrap.TextWrapper(110, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
_SIGNS = {0: "✅", 1: "❌"}


def span(text: str) -> str:
    return "` " + one_line(text).replace("`", "<U+0060>") + " `"


def _code(text: str) -> str:
    return "\n".join(f"    {visible(piece)}" for line in visible(text).split("\n") for piece in _WRAPPER.wrap(line))


def _paragraphs(report: Report, room: Room, heading: str) -> Iterator[str]:
    sign = _SIGNS.get(report.exit_code, "⚠️")
    title = clip(f"{report.name} {wording.versions(report)}".rstrip(), room.characters)
    notes = f" · [release notes]({link})" if (link := wording.release_link(report)) else ""
    yield f"{heading} {sign} {span(title)}{notes}"
    lead, command = wording.next_step(report)
    yield " ".join(
        filter(None, (f"**{wording.lead_in(report)}**", wording.reason(report), lead, command and span(command)))
    )
    yield from wording.needed_version(report)
    if report.problem:
        yield _code(report.problem)
    shown, folded = blocks.arrange(report.findings, room)
    for block in shown:
        yield f"**{block.label.capitalize()}** {span(blocks.heading(block, room))} · {block.rule.id}"
        yield _code(blocks.body_text(block, room))
    for label, counts in folded:
        yield f"**{label.capitalize()}** {counts} (`--verbose` lists them)"
    verbose = room is blocks.EVERYTHING
    rows = [] if verbose else [f"{name:<12}{value}" for name, value in wording.coverage_table(report, room.items)]
    sources = [f"{name}: {value}" for name, value in wording.heading_facts(report, verbose=verbose)]
    if facts := [*rows, *(wording.coverage(report, None) if verbose else ()), *report.remark_texts, *sources]:
        yield "**Coverage**"
        yield _code("\n".join(clip(fact, room.characters) for fact in facts))


def render(summary: Summary, verbose: bool) -> str:
    room = blocks.EVERYTHING if verbose else blocks.SCREEN
    paragraphs = []
    if summary.every_server:
        paragraphs += [f"## {_SIGNS.get(summary.exit_code, '⚠️')} upcanary", _code(wording.overall(summary))]
    if table := standings.table_lines(summary):
        paragraphs.append("\n".join(f"    {one_line(line)}" for line in table))
    for report in summary.reports:
        if not wording.is_idle(report, summary):
            paragraphs += _paragraphs(report, room, "###" if summary.every_server else "##")
    if idle := wording.idle_lines(summary):
        paragraphs += ["### Not verified", _code("\n".join(idle))]
    text = "\n\n".join(paragraphs)
    if not verbose and len(text) > _CHARACTERS:
        whole_paragraphs = text[:_CHARACTERS].rpartition("\n\n")[0]
        text = f"{whole_paragraphs}\n\nThe report is cut short here. `--verbose` gives all of it."
    return f"{text}\n"
