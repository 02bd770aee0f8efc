"""The report for a terminal: worst first, one block for each problem, the next step at the end."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from textwrap import TextWrapper

from upcanary.model.reports import Finding, Report, Summary
from upcanary.report import blocks, changes, standings, wording
from upcanary.report.blocks import Block, Room
from upcanary.support.display import clip, one_line
from upcanary.support.words import count, listed

_MARGIN = 12
_WIDTH = 96
_FEW = 3
_LABEL_STYLES = {"breaking": "bold red", "suspicious": "bold magenta", "warning": "bold yellow", "unchecked": "yellow"}
_EXIT_STYLES = {0: "bold green", 1: "bold red"}


@dataclass(frozen=True)
class _Row:
    text: str = ""
    label: str = ""
    aside: str = ""  # at the right edge
    style: str = ""
    indented: bool = False
    marked: bool = False  # holds the markers of a word diff

    @property
    def margin(self) -> str:
        return self.label.upper().ljust(_MARGIN) if self.label or self.indented else ""

    @property
    def content(self) -> str:
        text = one_line(self.text)
        return f"{text}  {one_line(self.aside).rjust(_WIDTH - _MARGIN - 2 - len(text))}" if self.aside else text

    @property
    def plain(self) -> str:
        return (self.margin + self.content).rstrip()


def _block(block: Block, room: Room) -> Iterator[_Row]:
    subjects = blocks.heading(block, room)
    lines = blocks.body(block, room)
    if block.label == "skipped":
        yield _Row(f"{subjects}: {lines.pop(0)[1]}", block.label)
    else:
        yield _Row(subjects, block.label, block.rule.id, "bold")
    for kind, text in lines:
        first, *rest = text.rstrip("\n").split("\n")
        # The bar keeps a server's own lines from passing for lines of the report.
        for line in (first, *(f"| {line}" for line in rest)):
            yield _Row(line, style="dim" if kind == "aside" else "", indented=True, marked=kind == "change")


def _brief_rule(block: Block) -> str | None:
    """The rule of a warning that fits on one line. Several of those share a block."""
    is_brief = block.label == "warning" and not block.findings[0].failing
    return block.rule.id if is_brief and len(blocks.body(block, blocks.SCREEN)) == 1 else None


def _problems(shown: list[Block], room: Room) -> Iterator[list[_Row]]:
    for rule, group in groupby((block for block in shown if block.label != "skipped"), _brief_rule):
        alike = list(group)
        subjects = {subject for block in alike for subject in block.subjects}
        if rule is None or room is blocks.EVERYTHING or (len(alike) == 1 and len(subjects) <= _FEW):
            yield from (list(_block(block, room)) for block in alike)
            continue
        lines = (f"{listed(block.subjects, _FEW - 1)}: {blocks.body_text(block, room)}" for block in alike)
        head = _Row(count(len(subjects), "item"), "warning", rule, "bold")
        yield [head, *(_Row(clip(line, room.characters), indented=True) for line in lines)]


def _coverage_rows(report: Report, room: Room) -> Iterator[_Row]:
    for name, value in wording.coverage_table(report, room.items):
        why = "(--verbose says why)" if name == "Not checked" else ""
        yield _Row(f"{name:<{_MARGIN}}{clip(value, room.characters)}  {why}".rstrip())


def _paragraphs(report: Report, room: Room) -> Iterator[list[_Row]]:
    title, verbose = clip(f"{report.name}  {wording.versions(report)}", room.characters), room is blocks.EVERYTHING
    yield [
        _Row(f"{title}{' ' * 8}{wording.release_link(report)}".rstrip(), style="bold"),
        *(
            _Row(f"{name:<8} {clip(value, room.characters)}", style="dim")
            for name, value in wording.heading_facts(report, verbose=verbose)
        ),
    ]
    shown, folded = blocks.arrange(report.findings, room)
    yield from _problems(shown, room)
    yield [
        *(_Row(counts, label, "(--verbose lists them)") for label, counts in folded if label != "skipped"),
        *(row for block in shown if block.label == "skipped" for row in _block(block, room)),
        *(_Row(counts, label, "(--verbose lists them)") for label, counts in folded if label == "skipped"),
    ]
    if report.problem:
        first, *rest = report.problem.rstrip("\n").split("\n")
        yield [_Row(first, "problem"), *(_Row(line, indented=True) for line in rest)]
    yield [
        *(_Row(remark) for remark in report.remark_texts),
        *(map(_Row, wording.coverage(report, None)) if verbose else _coverage_rows(report, room)),
    ]
    yield [
        *map(_Row, wording.needed_version(report)),
        *(_Row(line) for line in wording.where_to_look(report)),
        _Row(wording.conclusion(report), style=_EXIT_STYLES.get(report.exit_code, "bold yellow")),
    ]


def _rows(summary: Summary, verbose: bool) -> list[_Row]:
    room = blocks.EVERYTHING if verbose else blocks.SCREEN
    paragraphs: list[list[_Row]] = [list(map(_Row, standings.table_lines(summary)))]
    for report in summary.reports:
        if wording.is_idle(report, summary):
            continue
        paragraphs += _paragraphs(report, room)
        if summary.every_server:
            paragraphs.append([_Row("─" * _WIDTH, style="dim")])
    if summary.every_server:
        idle = [_Row(line, "unverified") for line in wording.idle_lines(summary)]
        paragraphs += [idle, [_Row(wording.overall(summary), style=_EXIT_STYLES.get(summary.exit_code, "bold yellow"))]]
    return [row for paragraph in paragraphs if paragraph for row in (_Row(), *paragraph)][1:]


def render(summary: Summary, verbose: bool) -> str:
    return "".join(f"{row.plain}\n" for row in _rows(summary, verbose))


def finding_lines(finding: Finding) -> list[str]:
    """One finding with nothing clipped, for a person who is about to approve it. A terminal gets whole words."""
    lines = [row.plain for row in _block(Block((finding,)), blocks.EVERYTHING)]
    if not sys.stdout.isatty():
        return lines
    width = max(shutil.get_terminal_size().columns, 2 * _MARGIN)
    wrapper = TextWrapper(width, subsequent_indent=" " * _MARGIN, break_on_hyphens=False)
    return [piece for line in lines for piece in wrapper.wrap(line)]


def show_findings(findings: Iterable[Finding]) -> None:
    """With nothing clipped."""
    _print([row for block in blocks.group(findings) for row in _block(block, blocks.EVERYTHING)])


def show(summary: Summary, *, verbose: bool) -> None:
    _print(_rows(summary, verbose))


def show_lines(lines: Iterable[tuple[str, str]]) -> None:
    """Each is a style and a text."""
    _print([_Row(text, style=style) for style, text in lines])


def _print(rows: list[_Row]) -> None:
    if not sys.stdout.isatty():
        print("".join(f"{row.plain}\n" for row in rows), end="", flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    console = Console()
    width = max(console.width, 2 * _MARGIN)
    for row in rows:
        room = width - len(row.margin)
        text = Text(one_line(row.text))
        text.stylize(row.style)
        for change in changes.MARKERS.finditer(text.plain) if row.marked else ():
            text.stylize("red" if change.lastgroup == "removed" else "green", *change.span())
        if aside := one_line(row.aside):
            text.append(f"  {aside.rjust(min(room, _WIDTH - _MARGIN) - 2 - text.cell_len)}", "dim")
        margin = Text(row.margin, _LABEL_STYLES.get(row.label, "cyan"))
        # Rows at the left edge hold commands to copy, so the terminal wraps those itself.
        for line in text.wrap(console, room) if row.margin else [text]:
            guard = "\\" if line.plain.lstrip().startswith("::") else ""
            console.print(Text.assemble(margin, guard, line), soft_wrap=True)
            margin = Text(" " * _MARGIN)
