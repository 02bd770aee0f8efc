"""Tells when a text is the user's own document passed through, so that its layout is data and not the server's."""

import re
from typing import Any

from upcanary.shapes.text_formats import FORMAT_NAMES, TABLES
from upcanary.support.lazy_patterns import lazy_pattern

EVERY_FORM = frozenset(FORMAT_NAMES)
_IN_ANY_DOCUMENT = TABLES | {"<yaml>"}
_FORMS_BY_ENDING = {
    ending: frozenset(forms)
    for endings, forms in (
        ("json jsonl jsonc json5 ndjson geojson ipynb", EVERY_FORM),
        ("csv tsv tab-separated-values", ("<csv>", "<tsv>")),
        ("yaml yml", ("<yaml>",)),
        ("py pyi python", ("<python>",)),
        ("md mdx markdown txt rst adoc org log", _IN_ANY_DOCUMENT | {"<python>"}),
        ("db sqlite sqlite3 duckdb mdb accdb parquet arrow feather avro xls xlsx xlsm ods zip", ()),  # never passed on
    )
    for ending in endings.split()
}
_ENDING = lazy_pattern(r"\S\.([a-z\d]{1,8})$", re.IGNORECASE)
_DOCUMENT_PARAMETER = lazy_pattern(
    r"(?i)(?!.*(?:repo|project|workspace|dir|folder|db|database|cwd|profile))"
    r".*(?:path|file|url|uri|doc|document|note|page)[_-]?(?:name|id)?s?$"
)
_NOT_A_FILE = lazy_pattern(r"(?!file:|https?:)[a-z][\w+.-]{1,30}://")


def forms_named_in(value: Any, parameter: str = "") -> frozenset[str]:
    """The forms of text that the documents named anywhere in `value` may be written in."""
    if type(value) is dict:
        return frozenset().union(*(forms_named_in(item, key) for key, item in value.items()))
    if type(value) is list:
        return frozenset().union(*(forms_named_in(item, parameter) for item in value))
    if type(value) is not str:
        return frozenset()
    ending = _ENDING.search(value[-10:])
    if ending and ending[1].lower() in _FORMS_BY_ENDING:
        return _FORMS_BY_ENDING[ending[1].lower()]
    is_document = _DOCUMENT_PARAMETER.match(parameter[-40:]) and not _NOT_A_FILE.match(value)
    return _IN_ANY_DOCUMENT if is_document else frozenset()


def forms_declared_by(resource: dict[str, Any]) -> frozenset[str]:
    """As `forms_named_in`, for a resource's address and media type. A server's own data is `application/json` too."""
    subtype = str(resource.get("mimeType")).partition(";")[0].rpartition("/")[2].removeprefix("x-")
    declared = () if subtype == "json" else _FORMS_BY_ENDING.get(subtype, ())
    return forms_named_in(resource.get("uri"), "uri").union(declared)
