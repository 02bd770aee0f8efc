"""Adds to `config.toml`, and keeps its comments, its byte order mark and its line ends."""

import codecs
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tomlkit

from upcanary.store.settings import TEMPLATE
from upcanary.support import files


def _edit(path: Path, change: Callable[[str], str]) -> None:
    """Raises TOMLDecodeError, and changes nothing, if the result would not be TOML."""
    old = path.read_bytes() if path.exists() else TEMPLATE.encode()
    mark = codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8)
    text = old.removeprefix(mark).decode()
    new = change(text)
    if "\r\n" in text:
        kept = text if new.startswith(text) else ""
        new = kept + re.sub(r"(?<!\r)\n", "\r\n", new.removeprefix(kept))
    tomllib.loads(new)
    files.replace(path, mark + new.encode(errors="replace"))


def _appended(text: str, tables: str) -> str:
    return text + "\n" * (1 if text.endswith("\n") else 2) + tables


def append_tables(path: Path, tables: str) -> None:
    """Adds at the end, so that every byte that was there stays. Raises as `_edit` does."""
    _edit(path, lambda text: _appended(text, tables))


def read_classes_table(name: str, tools: Iterable[str]) -> str:
    """The settings that make these tools reads."""
    return tomlkit.dumps({"servers": {name: {"classes": dict.fromkeys(tools, "read")}}})


def _member(table: Any, key: str) -> Any:
    """The settings' own keys may be spelled in any letter case."""
    return next((table[each] for each in table or () if each.strip().lower() == key), None)


def add_read_classes(path: Path, name: str, tools: list[str]) -> None:
    def change(text: str) -> str:
        document = tomlkit.parse(text)
        server = (_member(document, "servers") or {}).get(name)
        if (classes := _member(server, "classes")) is not None:
            classes.update(dict.fromkeys(tools, "read"))
            return tomlkit.dumps(document)
        spelling = next((key for key in document if key.strip().lower() == "servers"), "servers")
        addition = {"classes": dict.fromkeys(tools, "read")}
        try:
            tomllib.loads(longer := _appended(text, tomlkit.dumps({spelling: {name: addition}})))
        except tomllib.TOMLDecodeError:  # an inline table takes no header
            holder, added = (document[spelling], {name: addition}) if server is None else (server, addition)
            holder.update(added)
            return tomlkit.dumps(document)
        return longer

    _edit(path, change)
