"""Whether two listings may be one release's, though they differ: by today's date, or by the client that asked."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS, Contract
from upcanary.schemas.hashes import split
from upcanary.support import codec
from upcanary.support.json_values import JsonObject, digest

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DATE = (
    r"\b(?:20\d\d[-/]\d\d?(?:[-/]\d\d?)?(?:T[\d:.+Z-]{1,24})?|\d\d?[/.]\d\d?[/.]20\d\d"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?"
    rf"|(?:\d\d? )?{_MONTH}\.?(?: \d\d?(?:st|nd|rd|th)?,?)? 20\d\d|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|20\d\d)\b"
)


class Likeness(NamedTuple):
    """Two hashes of a definition, both blind to dates."""

    whole: str
    schemas: str


def undated(text: str) -> str:
    return re.sub(_DATE, "<date>", text)


def likenesses(kind: str, listing: Iterable[JsonObject]) -> dict[str, Likeness]:
    def blind(value: Any) -> str:
        return digest(undated(codec.dumps(value, sort=True).decode()))

    parts = {str(item.get(NAME_KEYS[kind])): split(kind, item) for item in listing}
    return {name: Likeness(blind(each), blind([each["schema"], each["output"]])) for name, each in parts.items()}


def are_alike(one: Mapping[str, Likeness], other: Mapping[str, Likeness], *, same_audience: bool) -> bool:
    """Another client may be shown more or fewer items, and other words for them."""
    if same_audience:
        return one == other
    return all(one[name].schemas == other[name].schemas for name in one.keys() & other.keys())


def may_be_one_release(one: Contract, other: Contract, *, same_audience: bool = True) -> bool:
    """A listing that one side never saw does not tell them apart, and nor does what `one`, from a suite, left out."""
    other = one.comparable(other)
    shared = ((kind, one.listings.get(kind), other.listings.get(kind)) for kind in APPROVED_KINDS)
    return all(
        a is None
        or b is None
        or a == b
        or are_alike(likenesses(kind, a), likenesses(kind, b), same_audience=same_audience)
        for kind, a, b in shared
    )
