"""Reads a text that is one table, with at most a few lines around it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from upcanary.support.lazy_patterns import lazy_pattern

_LINES_AROUND = 6
_HEAD_CHARACTERS = 8000
_WIDEST_ALIGNED = 50  # each row is cut once for each column
_STROKES = "-=─━═"
_RULE = lazy_pattern(r"[-=+|: \u2500-\u257f]++")
_HAS_RULE = lazy_pattern(
    r"(?:.*+\n){1,10}?[+|: \u2502-\u254f\u2551-\u257f]*+[-=─━═][-=+|: \u2500-\u257f]{2,}+\r?(?:\n|$)"
)
_BAR = lazy_pattern(r"(?<!\\)[|│┃║┆]")
_STROKE_RUN = lazy_pattern(f"[{_STROKES}]+")
_NAME = r"[^\W\d][\w.()*%#/-]{0,63}+(?:[ ][\w.()*%#/-]{1,30}+){0,3}+"
_CAPITALS = r"[A-Z][A-Z\d_()%/-]*+(?:[ ][A-Z\d_()%/-]++)?+"
_UNRULED_HEADER = lazy_pattern(
    rf"""(?:[^\n]{{0,200}}:\r?\n\s{{0,4}})?
    (?P<header>"?{_NAME}"?(?P<delimiter>[,\t])"?{_NAME}"?(?:(?P=delimiter)"?{_NAME}"?)*+
    |{_CAPITALS}(?:[ ]{{2,}}+{_CAPITALS})++[ ]*+)\r?(?:\n|$)""",
    re.VERBOSE,
)
_ALIGNED_NAME = lazy_pattern(r"\S+(?: \S+)*")
_COMMON_COLUMN = lazy_pattern(
    r"(?i)(?:.*[_ ])?(?:id|name|type|status|title|count|date|email|description|size|value|at)"
)
_FIGURE = lazy_pattern(r"[-+$]?\d[\d.,:/TZ +-]*[A-Za-z%]{0,3}")


@dataclass(frozen=True)
class Table:
    style: str  # "markdown", "ascii", "csv" or "tsv"
    columns: list[str]
    rows: list[list[str]]
    header_is_sure: bool = True  # otherwise the first line may be a row, or prose


def _is_rule(line: str) -> bool:
    return len(line) > 2 and bool(_RULE.fullmatch(line) and _STROKE_RUN.search(line))


def _between_bars(line: str) -> list[str]:
    cells = [cell.strip() for cell in _BAR.split(line.strip())]
    return cells[not cells[0] : len(cells) - (not cells[-1])]


def _aligned(lines: list[str], starts: list[int]) -> list[list[str]]:
    spans = list(pairwise([0, *starts[1:_WIDEST_ALIGNED], None]))
    return [[line[start:end].strip() for start, end in spans] for line in lines]


def _underlined_table(lines: list[str], rule: int) -> Table | None:
    """Columns that spaces keep apart, each with a stroke under its name."""
    header, body = lines[rule - 1], lines[rule + 1 :]
    starts = [run.start() for run in _STROKE_RUN.finditer(lines[rule])]
    end = body.index("") if "" in body else len(body)
    columns, *rows = _aligned([header, *body[:end]], starts)
    fits = len(starts) > 1 and columns == _ALIGNED_NAME.findall(header) and len(body) - end <= _LINES_AROUND
    return Table("ascii", columns, rows) if fits else None


def _ruled_table(lines: list[str]) -> Table | None:
    """A table with a line drawn under its header."""
    rules = [n for n, line in enumerate(lines[: _LINES_AROUND + 4]) if _is_rule(line)]
    rule = next((n for n in rules if n and _BAR.search(lines[n - 1])), None)
    if rule is None:
        return _underlined_table(lines, rules[0]) if rules and rules[0] else None
    top = next((n for n in (rule - 2, rule - 3) if n in rules and lines[n][0] not in _STROKES), None)
    header, body = lines[rule - 1 if top is None else top + 1], lines[rule + 1 :]  # a box may give types below names
    columns = _between_bars(header)
    end = max((n for n, line in enumerate(body, 1) if _BAR.search(line)), default=0)
    is_markdown = top is None and not lines[rule].strip("-|: ")
    has_another = any(not above and _BAR.search(line) for above, line in pairwise(body[:end]))
    if has_another or len(body) - end > _LINES_AROUND or len(_STROKE_RUN.findall(lines[rule])) not in (1, len(columns)):
        return None
    rows = [_between_bars(line) for line in body[:end] if _BAR.search(line) and (is_markdown or not _is_rule(line))]
    return Table("markdown" if is_markdown else "ascii", columns, rows, not any(map(_FIGURE.fullmatch, columns)))


def _delimited(text: str, delimiter: str) -> list[list[str]]:
    import csv
    import io

    for quote in ('"', None):  # a table that was joined by hand has stray quotes
        with suppress(csv.Error):
            return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, quotechar=quote, strict=True))
    return [[]]


def _unruled_table(text: str, header: re.Match[str]) -> Table | None:
    """Nothing marks the header of such a table, so its names must be common ones or stand over figures."""
    text, delimiter = text[header.start("header") :], header["delimiter"]
    if delimiter:
        columns, *rows = _delimited(text, delimiter)
    else:
        columns, *rows = _aligned(text.split("\n"), [name.start() for name in _ALIGNED_NAME.finditer(header["header"])])
    end = next((n for n, row in enumerate(rows) if len(row) != len(columns) or not any(row)), len(rows))
    rows, footer = rows[:end], rows[end:]
    if (
        len(set(columns)) < max(len(columns), 2)
        or len(footer) > _LINES_AROUND
        or (footer and len(footer[0]) > 1 and any(footer[0]))
    ):
        return None
    is_named = any(map(_COMMON_COLUMN.fullmatch, columns))
    if not rows and (footer or not is_named):
        return None
    has_figures = any(all(map(_FIGURE.fullmatch, cells)) for cells in zip(*rows, strict=True))
    style = {",": "csv", "\t": "tsv"}.get(delimiter, "ascii")
    return Table(style, columns, rows, bool(rows) and (is_named or has_figures))


def table_in(text: str) -> Table | None:
    if _HAS_RULE.match(text, 0, _HEAD_CHARACTERS) and (
        table := _ruled_table([line.rstrip() for line in text.split("\n")])
    ):
        return table
    header = _UNRULED_HEADER.match(text)
    return _unruled_table(text, header) if header else None
