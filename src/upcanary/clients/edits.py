"""A change to one of the user's files: shown first, then backed up and written atomically."""

import codecs
import difflib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from upcanary.clients.document import literal
from upcanary.model.servers import Target
from upcanary.redaction.patterns import is_secret_option
from upcanary.redaction.redactor import Redactor
from upcanary.support import files, places
from upcanary.support.display import clip, one_line
from upcanary.support.errors import UsageError
from upcanary.support.json_values import JsonObject

_SECRET_HOLDERS = re.compile(r"env|environment|\w*headers|o?auth|settings|bearer_token")
_ONLY_A_PLACEHOLDER = re.compile(r" ?(?:Bearer )?\$?\{(?:env:|input:)?[\w-]+\}")
_PAIR_OPTIONS = {"--header": ":", "-H": ":", "--env": "=", "-e": "="}
_LINE_WIDTH = 400


@dataclass(frozen=True)
class Change:
    """The settings of one server before and after an edit; empty where it does not exist."""

    name: str
    before: JsonObject = field(repr=False)
    after: JsonObject = field(repr=False)


@dataclass(frozen=True)
class Edit:
    path: Path
    before: str = field(repr=False)  # without a byte-order mark; "" for a file that does not exist yet
    after: str = field(repr=False)
    summary: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()

    def preview(self) -> str:
        """A diff of the changed servers' settings, not of the text, whose neighbouring bytes may hold anything."""
        lines = [f"--- {self.path}", f"+++ {self.path}"]
        for change in self.changes:
            diff = difflib.unified_diff(_setting_lines(change.before), _setting_lines(change.after), n=0, lineterm="")
            lines += [f"@@ {change.name} @@", *(line for line in list(diff)[2:] if not line.startswith("@@"))]
        return "\n".join(one_line(clip(line, _LINE_WIDTH)) for line in lines)


def _setting_lines(settings: JsonObject) -> list[str]:
    return [f"  {literal(key)}: {literal(_masked(key, value))}" for key, value in settings.items()]


def _masked(key: str, value: Any) -> Any:
    if _SECRET_HOLDERS.fullmatch(key):
        return _hidden(value)
    if isinstance(value, list):
        words = [str(word) for word in value]
        return [_masked_word(option, word) for option, word in zip(["", *words], words, strict=False)]
    return _masked_word("", value) if isinstance(value, str) else value


def _masked_word(option: str, word: str) -> str:
    if option == "--header-env":
        return word  # two names and no value
    if (separator := _PAIR_OPTIONS.get(option)) and separator in word:
        name, _, value = word.partition(separator)
        return f"{name}{separator}{_hidden(value)}"
    if word.startswith(("http://", "https://")):
        return Redactor(Target(url=word)).shown_target()
    if is_secret_option(option) and not word.startswith("-"):
        return str(_hidden(word))
    return Redactor(Target()).shown(word)


def _hidden(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hidden(inner) for name, inner in value.items()}
    return value if isinstance(value, str) and _ONLY_A_PLACEHOLDER.fullmatch(value) else "…"


def apply(edit: Edit) -> Path:
    """Returns the backup."""
    return apply_together([edit])[0]


def apply_together(edits: Sequence[Edit]) -> list[Path]:
    """Writes all, or none if a file changed meanwhile. Returns their backups."""
    for edit in edits:
        if (files.read_text(edit.path) if edit.path.exists() else "") != edit.before:
            raise UsageError(f"{edit.path} changed after it was read, so it was left alone. Run the command again.")
    return [_write(edit) for edit in edits]


def _write(edit: Edit) -> Path:
    folder = _backup_folder(edit.path)
    backup = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{edit.path.name}"
    try:
        original = edit.path.read_bytes() if edit.path.exists() else b""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files.replace(folder.parent / ".gitignore", b"*\n")  # some people keep their home folder in git
        files.replace(backup, original, mode=0o600)
        mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
        files.replace(edit.path, mark + edit.after.encode(errors="backslashreplace"), mode=0o600)
    except OSError as error:
        raise UsageError(
            f"Cannot write {error.filename or edit.path}: {error.strerror}. {edit.path} is unchanged."
        ) from None
    return backup


def _backup_folder(path: Path) -> Path:
    return places.data_directory() / "backups" / hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]


def backups_of(path: Path) -> list[Path]:
    """Newest first."""
    return sorted(_backup_folder(path).glob("[0-9]*"), reverse=True)
