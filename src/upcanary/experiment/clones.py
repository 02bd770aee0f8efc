"""Tells which reads cannot work in a fresh clone, because git ignores their file or it is gone."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from upcanary.clients import git
from upcanary.model.calls import Call
from upcanary.support.places import is_project_store
from upcanary.support.words import word_set, words_of

_PATH_WORDS = word_set("path paths file files filename filenames filepath dir directory folder")
_LONGEST_PATH = 4096


def _named_strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _named_strings(item, name)


class Clone:
    """What others get of the project that a store is in. Outside git, nothing is known to be missing."""

    def __init__(self, store: Path) -> None:
        self._root = store.parent.resolve()
        self._spellings = (self._root, store.parent)
        self._is_known = is_project_store(store) and bool(git.repository_root(self._root))
        self._ignored = git.ignored_paths(self._root) if self._is_known else set()

    def _in_project(self, path: Path) -> Path | None:
        below = (path.relative_to(root) for root in self._spellings if path.is_relative_to(root))
        return next((self._root / each for each in below), None)

    def _lack(self, key: str, text: str) -> str:
        given = Path(unquote(text[len("file://") :]) if text.startswith("file://") else text)
        # A relative path may be one in another folder or on another machine, so it counts only if it is there.
        is_named_so = bool(_PATH_WORDS.intersection(words_of(key)[-1:]))
        if not (given.is_absolute() or (is_named_so and os.path.lexists(self._root / given))):
            return ""
        if not (path := self._in_project(Path(os.path.normpath(self._root / given)))):
            return ""
        shown = path.relative_to(self._root).as_posix()
        if not os.path.lexists(path):
            is_more_than_a_path = any(sign in shown for sign in "*?[{:#\n") or (" " in shown and not is_named_so)
            return "" if is_more_than_a_path else f"{shown} is gone"
        return f"git ignores {shown}" if self._ignored.intersection((path, *path.parents)) else ""

    def lacks(self, call: Call) -> str:
        """What the read needs and a clone will not have, or ""."""
        strings = _named_strings(call.params) if self._is_known else ()
        lacks = (self._lack(key, text) for key, text in strings if 0 < len(text) < _LONGEST_PATH and "\0" not in text)
        return next(filter(None, lacks), "")
