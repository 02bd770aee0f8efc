"""One self-contained page. Its policy allows its own style sheet and nothing else."""

from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from itertools import groupby, zip_longest

from jinja2 import Environment, StrictUndefined

from upcanary import __version__
from upcanary.model.reports import Summary, ToolCoverage
from upcanary.report import blocks, changes, standings, wording
from upcanary.support.display import visible


def _pieces(line: str) -> Iterator[tuple[str, str]]:
    """A marked line as runs of one kind each."""
    done = 0
    for change in changes.MARKERS.finditer(line):
        kind = str(change.lastgroup)
        yield "same", line[done : change.start()]
        yield kind, change[kind]
        done = change.end()
    yield "same", line[done:]


def _side_by_side(subject: ToolCoverage) -> Iterator[tuple[bool, str, str]]:
    """Rows of the two outlines, with whether they differ."""
    aligned = changes.align(subject.shape_was.splitlines(), subject.shape_now.splitlines())
    for differs, stretch in groupby(aligned, key=lambda run: run[0] != "same"):
        runs = list(stretch)
        was, now = ([line for kind, line in runs if kind != other] for other in ("added", "removed"))
        yield from ((differs, old, new) for old, new in zip_longest(was, now, fillvalue=""))


def _slowest(subjects: tuple[ToolCoverage, ...]) -> float:
    return max((ms for subject in subjects for ms in (subject.recorded_ms, subject.replayed_ms) if ms), default=1.0)


def _shown(value: object) -> object:
    """Markup, which is a subclass of str, is the template's own output."""
    return visible(value) if type(value) is str else value


def render(summary: Summary) -> str:
    style, page = (files("upcanary.report").joinpath(name).read_text("utf-8") for name in ("page.css", "page.html"))
    environment = Environment(
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.from_string(page).render(
        summary=summary,
        style=style,
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
        version=__version__,
        blocks=blocks,
        wording=wording,
        table="\n".join(standings.table_lines(summary)),
        pieces=_pieces,
        side_by_side=_side_by_side,
        slowest=_slowest,
    )
