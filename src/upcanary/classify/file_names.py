"""Finds the arguments that may name a file."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from upcanary.support.words import word_set, words_of

_PATH_WORDS = word_set("path paths file files filename filenames filepath dir directory folder")
_LONGEST_PATH = 4096


@lru_cache(maxsize=4096)
def is_path_key(key: str) -> bool:
    return not _PATH_WORDS.isdisjoint(words_of(key)[-1:])


def possible_files(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each string that is a full path or stands under a key for one, with its key."""
    if isinstance(value, str):
        is_path = is_path_key(key) or value.startswith("file://") or os.path.isabs(value)
        if is_path and 0 < len(value) < _LONGEST_PATH and "\0" not in value:
            yield key, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from possible_files(item, name)
