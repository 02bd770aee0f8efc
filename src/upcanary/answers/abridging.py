"""Makes a large response small enough to store. What is left is for a person, and for the ids in it."""

from itertools import islice
from typing import Any

from upcanary.support.json_text import find_json
from upcanary.support.words import shortened

_KEPT_CHARACTERS = 400
_KEPT_ELEMENTS = 3
_KEPT_KEYS = 100
_LONGEST_ROW = 50  # redaction goes by position in a table's row or a command line, so those stay whole


def abridged(value: Any) -> Any:
    if type(value) is str and len(value) > _KEPT_CHARACTERS:
        found = find_json(value)  # redaction looks into it, if it parses
        return found.rebuilt(abridged(found.documents)) if found else shortened(value, _KEPT_CHARACTERS)
    if type(value) is list:
        is_row = len(value) <= _LONGEST_ROW and not any(type(item) is dict or type(item) is list for item in value)
        return [abridged(item) for item in (value if is_row else value[:_KEPT_ELEMENTS])]
    if type(value) is dict:
        return {key: abridged(item) for key, item in islice(value.items(), _KEPT_KEYS)}
    return value
