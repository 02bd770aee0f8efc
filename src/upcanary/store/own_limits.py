"""The limits on dependencies that upcanary has written into entries. It never takes any other out."""

import json
from collections.abc import Sequence
from pathlib import Path

from upcanary.store import layout
from upcanary.support import files
from upcanary.support.errors import UsageError
from upcanary.support.places import is_project_store


class LimitRecord:
    """The record of one entry's limit."""

    def __init__(self, store: Path, name: str, config: str, package: str) -> None:
        self._path, self._package = layout.limits_file(store), package
        # The user's own store serves every project that has none.
        self._key = name if is_project_store(store) else f"{name} in {files.resolved(config)}"

    def read(self) -> tuple[str, ...]:
        """The launcher's options."""
        package, options = self._all().get(self._key, ("", ()))
        return options if package == self._package else ()

    def write(self, options: Sequence[str]) -> None:
        """With none, the entry is taken out."""
        before = self._all()
        limits = {
            key: limit for key, limit in (before | {self._key: (self._package, tuple(options))}).items() if limit[1]
        }
        if not limits:
            self._path.unlink(missing_ok=True)
        elif limits != before:
            servers = {key: {"package": package, "options": words} for key, (package, words) in limits.items()}
            text = json.dumps({"format": layout.FORMAT, "servers": servers}, indent=2, sort_keys=True)
            files.replace(self._path, f"{text}\n".encode())

    def _all(self) -> dict[str, tuple[str, tuple[str, ...]]]:
        if not self._path.exists():
            return {}
        try:
            document = json.loads(files.read_text(self._path))
            layout.check_format(document["format"], self._path)
            servers = document["servers"].items()
            return {key: (str(limit["package"]), tuple(map(str, limit["options"]))) for key, limit in servers}
        except (ValueError, LookupError, TypeError, AttributeError):
            remedy = "Delete it, and the limits in your entries count as your own."
            raise UsageError(f"{self._path} is damaged. {remedy}") from None
