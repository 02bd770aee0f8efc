"""The store's paths, and the check that every format in it shares."""

import os
from pathlib import Path
from typing import Any

from upcanary.support.errors import UsageError
from upcanary.support.places import file_name, has_vanished

FORMAT = 1
_COUNTED = (".json", ".jsonl", ".ndjson")


def traces_folder(store: Path, name: str) -> Path:
    return store / "traces" / file_name(name)


def suite_file(store: Path, name: str) -> Path:
    return store / "suites" / f"{file_name(name)}.jsonl"


def lock_file(store: Path) -> Path:
    return store / "lock.json"


def private_lock_file(store: Path) -> Path:
    """For the servers that only this user has in the project. No server's folder starts with a dot."""
    return store / "traces" / ".private" / "lock.json"


def settings_file(store: Path) -> Path:
    return store / "config.toml"


def last_report_file(store: Path, name: str) -> Path:
    return traces_folder(store, name) / "last-report.json"


def evidence_file(store: Path, name: str) -> Path:
    return traces_folder(store, name) / "last-evidence.json"


def check_folder_file(store: Path, name: str) -> Path:
    """It names the folder in which the last check ran."""
    return traces_folder(store, name) / "last-folder.txt"


def verdicts_file(store: Path, name: str) -> Path:
    return traces_folder(store, name) / "verdicts.ndjson"


def last_worked_file(store: Path, name: str) -> Path:
    return traces_folder(store, name) / "last-worked.json"


def limits_file(store: Path) -> Path:
    return store / "limits.json"


def contract_file(folder: Path, digest: str) -> Path:
    return folder / "contracts" / f"{file_name(digest)}.json"


def check_not_vanished(store: Path) -> None:
    """Made again, a store would lack its settings, and the next run would record what they redact."""
    if has_vanished(store):
        raise FileNotFoundError(
            f"the store {store} is gone. If its project has moved, run upcanary wrap there; "
            "to start afresh, create that folder."
        )


def make_private(folder: Path) -> None:
    """Creates a folder of traces, below one that git ignores."""
    check_not_vanished(folder.parent.parent)
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    ignore = folder.parent / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n")
    folder.mkdir(0o700, exist_ok=True)


def stored_names(store: Path) -> list[str]:
    from urllib.parse import unquote

    names = {path.parent.name for path in store.glob("traces/*/*.jsonl")}
    return sorted(map(unquote, names | {path.stem for path in store.glob("suites/*.jsonl")}))


def checked_names(store: Path) -> list[str]:
    """A server may have a verdict and no recordings, as after `compare`."""
    from urllib.parse import unquote

    paths = (*store.glob("traces/*/last-report.json"), *store.glob("traces/*/verdicts.ndjson"))
    return sorted({unquote(path.parent.name) for path in paths})


def disk_use(folder: Path) -> int:
    """Without the drafts of other commands."""
    files = ((place, name) for place, _, names in os.walk(folder) for name in names)
    return sum(os.path.getsize(os.path.join(place, name)) for place, name in files if name.endswith(_COUNTED))


def check_format(version: Any, path: os.PathLike[str]) -> None:
    if type(version) is int and version > FORMAT:
        raise UsageError(f"{path} has format {version}, and this upcanary reads format {FORMAT}. Upgrade upcanary.")
    if version != FORMAT:
        raise UsageError(f"{path} does not state a format that upcanary knows. It should say format {FORMAT}.")
