"""Reads the files in which clients keep what the user turned off. None of them is ever written."""

import json
import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from upcanary.clients import git, spans
from upcanary.clients.document import Document
from upcanary.support import files, limits
from upcanary.support.errors import UsageError


def project_folders(start: Path) -> list[Path]:
    """From `start` up to the root of its repository."""
    folders = [start, *start.parents]
    return folders[: folders.index(git.repository_root(start) or start) + 1]


class SettingsFiles:
    """Opens each file once, however many entries ask about it."""

    def __init__(self, opened: dict[Path, Document]) -> None:
        self._documents: dict[Path, Document | UsageError] = dict(opened)
        self._states: dict[tuple[Path, str], list[Any]] = {}
        self._workspaces: dict[Path, dict[str, list[Path]]] = {}

    def value(self, file: Path, *path: str) -> Any:
        """None if there is no such file or key. Raises UsageError for a broken file."""
        if not os.path.isfile(file):
            return None
        if file not in self._documents:
            try:
                self._documents[file] = document = Document(files.read_text(file), str(file), file.suffix == ".toml")
                document.check()
            except UsageError as error:
                self._documents[file] = error
        if isinstance(found := self._documents[file], UsageError):
            raise found
        return found.value(path)

    def editor_state(self, database: Path, key: str) -> list[Any]:
        """A list that VS Code, or an editor built on it, keeps in its SQLite storage."""
        if (database, key) not in self._states:
            self._states[database, key] = _stored_list(database, key) if os.path.isfile(database) else []
        return self._states[database, key]

    def editor_databases(self, user_folder: Path, folders: list[Path]) -> list[Path]:
        """The storage for the workspaces at `folders`, and then the editor's global one, which those overrule."""
        if user_folder not in self._workspaces:
            by_address = self._workspaces[user_folder] = {}
            for file in sorted(user_folder.glob("workspaceStorage/*/workspace.json")):
                with suppress(UsageError):
                    address = _comparable(str(self.value(file, "folder")))
                    by_address.setdefault(address, []).append(file.with_name("state.vscdb"))
        known = self._workspaces[user_folder]
        own = [database for folder in folders for database in known.get(_comparable(folder.as_uri()), ())]
        return [*own, user_folder / "globalStorage/state.vscdb"]


def mentions(file: Path, name: str) -> bool:
    """Whether a file that cannot be parsed has that name in it, in UTF-8 or UTF-16."""
    with suppress(OSError), file.open("rb") as stream:
        content = stream.read(limits.CONFIG_BYTES).replace(b"\0", b"").lower()
        word = name.encode(errors="replace").lower()
        return (word if file.suffix == ".toml" else b'"%s"' % word) in content
    return False


def bare_list(file: Path) -> list[Any]:
    """The content of a file that is one JSON array."""
    with suppress(UsageError, ValueError, RecursionError):
        if isinstance(value := json.loads(spans.plain_json(files.read_text(file))), list):
            return value
    return []


def _comparable(address: str) -> str:
    """The editor writes `c%3A` where Python has `C:`."""
    return os.path.normcase(unquote(address))


def _stored_list(database: Path, key: str) -> list[Any]:
    import sqlite3

    # Even a read-only connection would create a write-ahead log where there is none.
    mode = "mode=ro" if os.path.exists(f"{database}-wal") else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?{mode}", uri=True, timeout=1)) as connection:
            row = connection.execute("SELECT value FROM ItemTable WHERE key = ?", (key,)).fetchone()
        value = json.loads(row[0]) if row else []
    except (sqlite3.Error, ValueError, TypeError, RecursionError):
        return []
    return value if isinstance(value, list) else []
