"""Takes a result of a tool, a resource or a prompt apart into the values that it holds."""

import re
from typing import Any

from upcanary.shapes.text_formats import data_in
from upcanary.support.json_values import JsonObject, member, objects
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import words_of

# The lists that come beside an answer's data.
SIDE_LIST = re.compile(r"(?:\w+_)?(?:warnings?|errors?|notices|hints?|tips?|suggestions|debug|next_steps)")
TIMING = re.compile(r"(?:\w+_)?(?:took|elapsed|duration|latency|timings?|time|timestamp|ms|request_id)(?:_\w+)?")
_HEADING = lazy_pattern(r"#{1,6} .*|.*:\**|\*\*[^*]*\*\*|={2,} [^=]* ={2,}")


def name_of(key: Any) -> str:
    """A key in one spelling: `pageSize` is `page_size`."""
    return "_".join(words_of(str(key)[:100]))


def is_heading(line: str) -> bool:
    return len(line) <= 200 and _HEADING.fullmatch(line.strip()) is not None


def _part(block: JsonObject) -> str | JsonObject:
    inner = member(block, "resource") or member(block, "content") or block
    text = inner.get("text")
    return text if type(text) is str else {key: inner[key] for key in inner.keys() - {"_meta", "annotations"}}


def parts_of(result: JsonObject) -> list[str | JsonObject]:
    """The text of each block, or the block itself for an image, a blob or a link."""
    return [_part(block) for key in ("content", "contents", "messages") for block in objects(result.get(key))]


def texts_of(result: JsonObject) -> list[str]:
    return [part for part in parts_of(result) if isinstance(part, str)]


def value_in(part: Any) -> Any:
    """The data that a text is printed from; prose and other values stay as they are."""
    data = data_in(part) if isinstance(part, str) else None
    return part if data is None else data
