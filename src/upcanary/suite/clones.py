"""Tells which reads cannot work in a fresh clone, because git ignores their file or it is gone."""

import os
from pathlib import Path
from urllib.parse import unquote

from upcanary.classify.file_names import is_path_key, possible_files
from upcanary.clients import git
from upcanary.model.calls import Call
from upcanary.support.places import is_project_store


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
        is_named_so = is_path_key(key)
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
        files = possible_files(call.params) if self._is_known else ()
        return next(filter(None, (self._lack(key, text) for key, text in files)), "")
