"""Finds the secrets that a text's layout gives away: a table's column, or the data of a Kubernetes Secret."""

import re
from collections.abc import Iterator

from upcanary.redaction.patterns import Span, secret_columns
from upcanary.redaction.values import looks_secret
from upcanary.support.lazy_patterns import compiled, lazy_pattern

_HEADING = lazy_pattern(r"[\w.-]*+(?: [\w.-]++)?")
_RULE = " -+=\r─┼├┤┌┬┐└┴┘"
_ALIGNED_HEADINGS = lazy_pattern(r"(?m)^ *+[A-Za-z_]++(?: ++[A-Za-z_]++){1,30}+ *+\r?\n")
_ALIGNED_NAME = lazy_pattern(r"\w+(?: \w+)*")
_CELL = lazy_pattern(r"(?<= )\S+")
_DATA = lazy_pattern(r"""(?m)^( *+)(?:data|stringData):\r?((?:\n\1 .*)++)|"(?:data|stringData)": ?\{([^{}]*)""")
_ENTRY = lazy_pattern(r"""(?m)^ ++(?:[\w.-]++: )?(\S.*)|": ?"([^"]+)""")


def cells_under_secret_headings(text: str) -> Iterator[Span]:
    """In a table drawn with bars, or written with tabs, commas or semicolons."""
    separator, columns, position = "", set[int](), 0
    for line in text.split("\n"):
        if columns and separator in line:
            cells = compiled(rf'(?:^|(?<=[{separator}]))(?:"[^"]*+"|[^{separator}]*+)').finditer(line)
            for at, cell in enumerate(cells):
                if at in columns and cell[0].strip(" -:+=\r"):
                    yield position + cell.start(), position + cell.end()
        elif line.strip(_RULE):
            for separator in "|│\t,;\0":
                if separator in line:
                    break
            is_row = separator in line and len(line) < 2000
            names = [cell.strip(' "\r') for cell in line.split(separator)] if is_row else []
            is_heading = names and (names[-1] or separator != ";") and all(map(_HEADING.fullmatch, names))
            columns = secret_columns(names) if is_heading else set()
        position += len(line) + 1


def aligned_cells(text: str) -> Iterator[Span]:
    """In a table that is laid out with spaces. Such a heading is easily mistaken, so the cell must look the part."""
    position = 0
    while headings := _ALIGNED_HEADINGS.search(text, position):
        names, position = list(_ALIGNED_NAME.finditer(headings[0])), headings.end()
        columns = [names[at] for at in secret_columns([name[0] for name in names]) if at]
        while columns and (line := compiled(r".*\S.*\n?").match(text, position)):
            for name in columns:
                cell = _CELL.match(text, position + name.start(), line.end())
                if cell and looks_secret(cell[0], is_password="pass" in name[0].lower()):
                    yield cell.span()
            position = line.end()


def kubernetes_data(text: str) -> Iterator[Span]:
    """Every value of a Secret is one, whatever its key."""
    position = 0
    for document in text.split("\n---"):
        if re.search(r"""kind"?: ?["']?Secret\b""", document):
            for data in _DATA.finditer(text, position, position + len(document)):
                entries = _ENTRY.finditer(text, *data.span(data.lastindex or 0))
                yield from (entry.span(entry.lastindex or 0) for entry in entries)
        position += len(document) + len("\n---")
