"""The private note of the last release of a server that was seen to work."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upcanary.store import layout
from upcanary.support import files


class LastWorked(NamedTuple):
    package: str
    version: str
    at: float  # the Unix time of its dependencies


def read_last_worked(store: Path, name: str, package: str) -> LastWorked | None:
    """None also if the note is damaged, or is of another package."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        note = json.loads(layout.last_worked_file(store, name).read_bytes())
        if note["format"] == layout.FORMAT and note["package"] == package:
            return LastWorked(package, str(note["version"]), float(note["at"]))
    return None


def write_last_worked(store: Path, name: str, note: LastWorked) -> None:
    with suppress(OSError):  # a read-only checkout still gets its verdict
        layout.make_private(layout.traces_folder(store, name))
        content = json.dumps({"format": layout.FORMAT, **note._asdict()}).encode()
        files.replace(layout.last_worked_file(store, name), content, 0o600, durable=False)
