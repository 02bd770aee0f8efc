"""The limits on dependencies that upcanary has written into entries. It never takes any other out."""

import json
from collections.abc import Sequence
from pathlib import Path

from upcanary.store import layout
from upcanary.support import files
from upcanary.support.errors import UsageError


def read_own_limits(store: Path) -> dict[str, tuple[str, ...]]:
    """The launcher's options, by the server's name."""
    if not (path := layout.limits_file(store)).exists():
        return {}
    try:
        document = json.loads(files.read_text(path))
        layout.check_format(document["format"], path)
        return {name: tuple(map(str, words)) for name, words in document["servers"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged. Delete it, and the limits in your entries count as your own.") from None


def write_own_limit(store: Path, name: str, limit: Sequence[str]) -> None:
    """An empty one takes the server out."""
    before, path = read_own_limits(store), layout.limits_file(store)
    limits = {server: words for server, words in (before | {name: tuple(limit)}).items() if words}
    if not limits:
        path.unlink(missing_ok=True)
    elif limits != before:
        text = json.dumps({"format": layout.FORMAT, "servers": limits}, indent=2, sort_keys=True)
        files.replace(path, f"{text}\n".encode())
