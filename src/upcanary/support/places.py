"""Where the store and the user's own data are."""

import os
import re
from contextlib import suppress
from pathlib import Path

from upcanary.support.errors import UsageError

STORE_FOLDER = ".upcanary"


def data_directory() -> Path:
    """The user's private directory, for the default store, tokens and backups."""
    import platformdirs

    return platformdirs.user_data_path("upcanary", appauthor=False)


def user_store() -> Path:
    return data_directory() / "store"


def chosen_store(given: str | os.PathLike[str] | None) -> Path | None:
    """The store that `--store` or UPCANARY_STORE names."""
    chosen = given or os.environ.get("UPCANARY_STORE")
    return Path(chosen).expanduser().absolute() if chosen else None


def find_store(given: str | os.PathLike[str] | None) -> Path:
    if chosen := chosen_store(given):
        return chosen
    here = Path.cwd()
    nearest = (folder / STORE_FOLDER for folder in (here, *here.parents))
    return next((store for store in nearest if store.is_dir()), None) or user_store()


def is_project_store(store: Path) -> bool:
    """The home folder is no project, so a store there is the user's own."""
    return store.name == STORE_FOLDER and store.parent.resolve() != Path.home().resolve()


def _memo(store: Path) -> Path:
    from hashlib import sha256

    return data_directory() / "stores" / sha256(bytes(store.absolute())).hexdigest()[:16]


def remember_store(store: Path) -> None:
    """Notes that the store exists, in a place that outlasts it."""
    with suppress(OSError):  # a recorder may have no home to write to
        if not (memo := _memo(store)).exists():
            data_directory().mkdir(0o700, parents=True, exist_ok=True)
            memo.parent.mkdir(exist_ok=True)
            memo.touch()


def has_vanished(store: Path) -> bool:
    """Whether a store that was remembered is gone, or the whole project around one. Any other is yet to be made."""
    if os.path.isdir(store):
        return False
    return (store.name == STORE_FOLDER and not os.path.isdir(store.parent)) or os.path.exists(_memo(store))


def project_root(store: Path) -> Path:
    return store.parent if store.name == STORE_FOLDER else Path.cwd()


def file_name(name: str) -> str:
    """A server's name as one path component. Client configs allow any name, such as `io.github/shop`."""
    escaped = re.sub(r"^\.|[^\w.@+ -]", lambda match: "".join(f"%{byte:02X}" for byte in os.fsencode(match[0])), name)
    if not name.strip() or len(escaped.encode()) > 200:
        raise UsageError("A server's name must have 1 to 200 bytes.")
    return escaped


def program_name(word: str) -> str:
    """`npx` for `/usr/bin/npx` and for `C:\\nodejs\\NPX.CMD`."""
    return re.sub(r"\.(exe|cmd|bat)$", "", re.split(r"[/\\]", word)[-1].lower())
