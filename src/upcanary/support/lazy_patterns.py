"""Regular expressions that cost nothing until they are used. Most runs need few of them."""

import re
from functools import cache
from typing import Any, cast

# Quicker than the cache inside `re`, which matters for a check that runs on every call.
compiled = cache(re.compile)


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self._pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self._pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Use it through its own methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Lazy(pattern, flags))
