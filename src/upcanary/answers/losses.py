"""Whether data is gone from an answer, in prose, a table or JSON.

A word is data if the server's code does not have it. An answer that gained data as well may only have other values, or
spell them otherwise, so that is no loss.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from html import unescape
from typing import Any
from urllib.parse import unquote

from upcanary.answers.parts import SIDE_LIST, name_of
from upcanary.model.runs import OwnWords
from upcanary.schemas.likeness import undated
from upcanary.shapes.data_keys import is_paging_key
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set, words_of

_WORD = lazy_pattern(r"\d+(?:[.,]\d+)+|[a-z\d]+|[^\W\da-z_]+")
_NUMBER = lazy_pattern(r"[\d.,]+")
_ID = lazy_pattern(r"[a-z\d]*(?:[a-z]\d|\d[a-z])[a-z\d]*")
# Tags, colours, and the folders of an absolute path, which a relative one leaves out.
_PRESENTATION = lazy_pattern(
    r"</?[A-Za-z][\w:-]*(?:\s[^<>]{0,500})?/?>|\x1b\[[\d;]*m|```\w+|(?<![\w:/.])(?:[A-Za-z]:)?(?:[/\\][^\s/\\]+)+(?=[/\\])"
)
_NO_VALUE = word_set("none null undefined nan true false")  # languages print these, so no code need have them
_SHORTEST = 3
_SHORTEST_ID = 6
_MOST_LOOKED_UP = 200


def without_asides(value: Any) -> Any:
    """Without the cursors, warnings and blobs that come beside data."""
    if isinstance(value, list | tuple):
        return list(map(without_asides, value))
    if not isinstance(value, dict):
        return value
    if "mimeType" in value and value.keys() & {"data", "blob"}:
        return None
    kept = (key for key in value if not (is_paging_key(str(key)) or SIDE_LIST.fullmatch(name_of(key))))
    return {key: without_asides(value[key]) for key in kept}


def _words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(unicodedata.normalize("NFC", unescape(unquote(text))).casefold()))


def _missing_from(others: Iterable[str], words: Iterable[str]) -> list[str]:
    """A word that was only split, or joined to another, is not missing. The longest say most."""
    joined = "".join(others)
    telling = (word for word in words if len(word) >= _SHORTEST and word not in _NO_VALUE)
    longest = sorted(telling, key=lambda word: (-len(word), word))[:_MOST_LOOKED_UP]
    return [word for word in longest if word not in joined]


def _is_id(word: str) -> bool:
    return len(word) >= _SHORTEST_ID and _ID.fullmatch(word[:200]) is not None


def lost_words(old: Sequence[str], new: str, given: str, tool: str, own_words: OwnWords | None) -> Collection[str]:
    """Some of the data that each old text has and the new one lacks. `given` is what the server was told."""
    was, now, told = _words(old[0]), _words(new), _words(given)
    plain = {_PRESENTATION.sub(" ", text) for text in old}
    if undated(new) != new:  # a date has many spellings
        plain = {undated(text).replace("<date>", " ") for text in plain}
    always = set.intersection(*(set(_words(text)) for text in plain))
    gone = _missing_from([*now, " ", *told], always - now.keys() - told.keys())
    if not gone:
        return ()
    newcomers = now.keys() - was.keys() - told.keys()
    if len(newcomers) > _MOST_LOOKED_UP:
        return ()
    gained = _missing_from(was, newcomers)
    name = words_of(tool)
    own = own_words([*gone, *gained, *name]) if own_words else None
    if own is None or not all(word in own for word in name):  # so the tool is written elsewhere, as in a dependency
        own = {word for word in gone if not (_is_id(word) or _NUMBER.fullmatch(word))}
    if any(word not in own for word in gained):
        return ()
    # A number may turn into any other, or into a word such as "today".
    has_only_shrunk = (now - was).keys() <= _NO_VALUE
    return [word for word in gone if word not in own and (has_only_shrunk or not re.match(r"[\d.,]+[a-z]{0,3}$", word))]
