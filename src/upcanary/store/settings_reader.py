"""Reads the parts of `config.toml`, and names the place of any mistake."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from upcanary.store import layout
from upcanary.support import files
from upcanary.support.errors import UsageError, nearest
from upcanary.support.json_values import JsonObject

_Choice = TypeVar("_Choice", bound=str)
_Typed = TypeVar("_Typed")
_TOP_KEYS = ("format", "min_coverage", "servers", "rules", "redact", "accept", "policy")
_TYPE_NAMES: dict[type, str] = {dict: "a table", list: "a list", str: "a string"}


class SettingsReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        text = files.read_text(path) if path.exists() else ""
        self.top = self.table(self._parse(text) if text else {}, "", _TOP_KEYS)
        layout.check_format(self.top.get("format", layout.FORMAT), path)

    def _parse(self, text: str) -> JsonObject:
        import tomllib

        try:
            return tomllib.loads(text)
        except (ValueError, RecursionError) as error:  # also for a number of thousands of digits
            raise UsageError(f"{self._path} is not valid TOML: {error}") from None

    def mistake(self, where: str, what: str) -> UsageError:
        return UsageError(f"{self._path}: {what}" + (f" (in {where})" if where else ""))

    def typed(self, value: Any, where: str, expected: type[_Typed]) -> _Typed:
        if not isinstance(value, expected):
            raise self.mistake("", f"{where} must be {_TYPE_NAMES[expected]}.")
        return value

    def choice(self, value: Any, where: str, known: Collection[_Choice], what: str) -> _Choice:
        spelled = self.typed(value, where, str).strip().lower().replace("_", "-")
        for option in known:
            if option.replace("_", "-") == spelled:
                return option
        raise self.mistake(where, f"unknown {what} {value!r}. {nearest(spelled, known)}")

    def table(self, value: Any, where: str, known: Collection[str], what: str = "key") -> JsonObject:
        given = self.typed(value, where, dict)
        table = {self.choice(key, where, known, what): item for key, item in given.items()}
        if len(table) < len(given):
            raise self.mistake(where, "a key is there twice, in two spellings.")
        return table

    def as_json(self, value: Any, where: str) -> bytes:
        """TOML's dates become strings."""
        try:
            return json.dumps(value, allow_nan=False, default=lambda moment: moment.isoformat()).encode()
        except ValueError:
            raise self.mistake(where, "it has nan or inf, which JSON cannot hold.") from None

    def strings(self, value: Any, where: str) -> list[str]:
        return [self.typed(item, f"each item of {where}", str) for item in self.typed(value, where, list)]
