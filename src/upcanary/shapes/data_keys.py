"""Tells the keys that a programmer chose from the keys that are data."""

import re
from functools import lru_cache
from typing import Any

from upcanary.support.lazy_patterns import lazy_pattern

_ID = lazy_pattern(
    r"\d[\d\-:.,/_ TZWQ+]*$"  # numbers, dates, times
    r"|v?\d+\.\d|[\da-f]*:[\da-f]*:[\da-f:]*$"  # versions, network addresses
    r"|[A-Za-z][A-Za-z_-]*[-:#]\d+$"  # ticket keys
    r"|[A-Za-z]+_\d{3,}$|[A-Z]\d{3,}$"
    r"|(?=.*\d)[\da-fA-F-]{7,}$"  # hashes and UUIDs
    r"|.*\d{4}"
    r"|(?=.{8}).*\d[A-Za-z]+\d+[A-Za-z]"  # random ids mix digits into letters
    r"|[a-z]{2,8}_(?=.*\d)(?=.*[A-Z])[A-Za-z\d]{10,}$"
    r"|[^@\s]+@[^@\s]+$"
)
_PATH = lazy_pattern(
    r".*[/\\]|\.\w"
    r"|.+\.(?:md|txt|rst|py|[cm]?[jt]sx?|jsonl?|ya?ml|toml|ini|cfg|lock|html?|s?css|rs|go|rb|java|[ch](?:pp)?|cs|php"
    r"|sh|sql|csv|tsv|xml|pdf|png|jpe?g|gif|svg|log|zip|gz|docx?|xlsx?|com|org|net|io|dev)$",
    re.IGNORECASE,
)
_PAGING = lazy_pattern(
    r"(?:@odata)?(?:(?:next|prev|previous|continuation|continue)(?:\w{0,20}(?:page|cursor|token|link|url|offset|marker))?"
    r"|(?:start|end|page|paging|pagination|after|before)?cursor|(?:page|pagination)token|nextkey|nexturi|lastevaluatedkey)$"
)
_LONGEST_NAME = 100
_USUAL_VARIABLES = frozenset(
    ("HOME", "PWD", "OLDPWD", "SHELL", "SHLVL", "LOGNAME", "TERM", "LANG", "HOSTNAME", "TMPDIR", "TEMP", "USERPROFILE")
)
_SEARCH_PATH = lazy_pattern(r"(?i)(?:/s?bin|system32)(?:[:;]|$)")


@lru_cache(maxsize=16384)
def key_kind(key: str) -> str:
    """ "path", "id" (also dates and addresses) or "name"."""
    if len(key) > _LONGEST_NAME or _ID.match(key):
        return "id"
    return "path" if _PATH.match(key) else "name"


def is_paging_key(key: str) -> bool:
    """Such a key is there only while there is another page."""
    return bool(_PAGING.match(key.lower().replace("_", "").replace(".", "").replace("-", "")))


def is_environment(value: dict[str, Any]) -> bool:
    """A process's variables differ from one start to the next. They are all strings, and say where programs are."""
    search_path = value.get("PATH")
    return (
        type(search_path) is str
        and all(type(item) is str for item in value.values())
        and (not _USUAL_VARIABLES.isdisjoint(value) or _SEARCH_PATH.search(search_path) is not None)
    )
