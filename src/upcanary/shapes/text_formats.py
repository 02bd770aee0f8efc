"""Finds the data in a text, whatever format it is printed in. Nothing is ever evaluated."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from upcanary.shapes.nested_yaml import is_outline, yaml_in
from upcanary.shapes.python_literals import literals_in
from upcanary.shapes.tables import Table, table_in
from upcanary.support.json_text import find_json
from upcanary.support.lazy_patterns import lazy_pattern

FORMAT_NAMES = {
    "<json>": "JSON",
    "<embedded>": "JSON",
    "<python>": "a Python literal",
    "<yaml>": "YAML",
    "<markdown>": "a Markdown table",
    "<ascii>": "an ASCII table",
    "<csv>": "a comma-separated table",
    "<tsv>": "a tab-separated table",
}
TABLES = frozenset(("<markdown>", "<ascii>", "<csv>", "<tsv>"))
LONGEST_TEXT = 500_000  # characters, of any format but JSON; several times what a client accepts

_FENCED = lazy_pattern(r"[^`]{0,200}+```\w{0,12}\r?\n([^`]*+(?:`(?!``)[^`]*+)*+)```[^`]{0,200}")


@dataclass(frozen=True)
class Printed:
    """Data in a format other than JSON."""

    form: str  # a key of FORMAT_NAMES
    documents: list[Any]
    table: Table | None = None  # in place of documents
    is_sure: bool = True  # otherwise its keys or columns may be data


def printed_in(text: str, ignored: Collection[str] = ()) -> Printed | None:
    """The literal, table or YAML that the text consists of, unless its form is `ignored`."""
    if len(text) > LONGEST_TEXT:
        return None
    fenced = _FENCED.fullmatch(text) if "```" in text[:203] else None
    text = (fenced[1] if fenced else text).lstrip("\ufeff\r\n").rstrip("\r\n ")
    # YAML goes first, because it may end in `[]` and hold a table in a string.
    if "<yaml>" not in ignored and (documents := yaml_in(text)):
        return Printed("<yaml>", documents, is_sure=not is_outline(documents[0]))
    if "<python>" not in ignored and (documents := literals_in(text)):
        return Printed("<python>", documents)
    if (table := table_in(text)) and f"<{table.style}>" not in ignored:
        return Printed(f"<{table.style}>", [], table, table.header_is_sure)
    return None


def data_in(text: str) -> Any | None:
    """The value that a text holds in any known format, or None for prose.

    A table is a list of dictionaries of strings. Several documents, such as JSON Lines, are a list.
    """
    json = find_json(text)
    found = json if json and not json.before else printed_in(text) or json
    if found is None:
        return None
    if isinstance(found, Printed) and found.table:
        return [dict(zip(found.table.columns, row, strict=False)) for row in found.table.rows]
    return found.documents[0] if len(found.documents) == 1 else found.documents
