"""Which store an entry belongs to. A user's personal servers stay out of a project's, which gets committed."""

from pathlib import Path

from upcanary.clients import catalog, git
from upcanary.clients.entry import Entry
from upcanary.support.places import is_project_store, user_store


def is_personal(entry: Entry) -> bool:
    """Whether it is in a client's user-level config, and not meant for one project."""
    if entry.source.project or not catalog.recognise(entry.file):
        return False
    here = Path.cwd()
    is_in_project = entry.file.is_relative_to(git.repository_root(here) or here)
    return not is_in_project or entry.file in catalog.user_files(entry.source.dialect)


def is_private(entry: Entry) -> bool:
    """Whether teammates lack it: it is personal, in Claude Code's private scope, or in a file that git ignores."""
    if entry.is_override:
        return False
    return is_personal(entry) or entry.is_in_private_scope or git.is_ignored(entry.file)


def written_store(entry: Entry) -> Path | None:
    """The store that the entry's wrapper names, unless only its client can tell where that is."""
    store = Path(entry.store or "").expanduser()
    return store if store.is_absolute() else None


def store_for(entry: Entry | None, project_store: Path, *, is_chosen: bool = False) -> Path:
    """Where the entry's lock, settings and recordings go. `is_chosen`: the user named `project_store` explicitly."""
    if is_chosen or entry is None or not is_personal(entry):
        return project_store
    own = (store for store in (written_store(entry), project_store) if store and not is_project_store(store))
    return next(own, None) or user_store()
