"""What can go wrong with a wrapper as its project and its machine change, and the edit that mends it."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from upcanary.clients import git, rewriting
from upcanary.clients.copies import differs_from_committed, why_unwanted
from upcanary.clients.entry import Entry
from upcanary.clients.steps import Rewrite
from upcanary.clients.stores import is_personal, written_store
from upcanary.clients.wrapper import Wrapper, WrapperKind, is_full_path
from upcanary.support.places import has_vanished, is_project_store, user_store


def flaw_of(entry: Entry, store: Path, is_chosen: bool) -> str | None:
    """Why `wrap` would mend this entry. `store` is the command's, and `is_chosen` says that the user named it."""
    if not (wrapper := entry.wrapping):
        return None
    if entry.is_override and (reason := why_unwanted(entry)):
        return reason
    if entry.is_override and differs_from_committed(entry):
        return "the committed entry has changed"
    if has_committed_paths(entry):
        return "git tracks its paths, which fit only one machine"
    if not wrapper.is_for_one_machine and git.is_tracked(entry.file):
        return None  # the team wrote it, perhaps for another machine
    if is_full_path(program := wrapper.launcher[0]):
        if not _can_start(program):
            return f"{program} has moved or cannot start"
        if "PYTHONHOME" in entry.declared.env and not wrapper.launcher[1:]:
            return "the server's PYTHONHOME reaches upcanary"
    return store_flaw(entry, store, is_chosen)


def has_committed_paths(entry: Entry) -> bool:
    is_for_one_machine = entry.wrapping is not None and entry.wrapping.is_for_one_machine
    return is_for_one_machine and not entry.is_override and not is_personal(entry) and git.is_tracked(entry.file)


def _can_start(program: str) -> bool:
    """A script outlives the Python that it names, as when its environment was moved."""
    if not (found := shutil.which(program)):
        return False
    try:
        with open(found, "rb") as file:
            interpreter = re.match(rb"#!(/\S+)\r?\n", file.readline(4096))
    except OSError:
        return True
    return not interpreter or os.path.exists(interpreter[1])


def store_flaw(entry: Entry, store: Path, is_chosen: bool) -> str | None:
    """What is wrong with the store that the wrapper names."""
    if not (written := written_store(entry)):
        return None
    if has_vanished(written) or (is_project_store(written) and not written.is_dir() and written != store):
        return f"its store {written} is gone"
    if written == user_store() and entry.source.project and is_project_store(store):
        return "it records into your own store, and the project has one now"
    if not is_project_store(written) or (is_chosen and written == store):
        return None
    if is_personal(entry):
        return f"this personal server records into a project's store, {written}"
    if entry.source.project and is_project_store(store) and written.resolve() != store.resolve():
        project, owner = entry.source.project.resolve(), written.parent.resolve()
        if not project.is_relative_to(owner) and not owner.is_relative_to(project):
            return f"it records into another project's store, {written}"
    return None


def rewrite_wrapper(
    entry: Entry, wrapper: Wrapper, launcher: Sequence[str], mode: WrapperKind, store: str | None
) -> Rewrite:
    """Gives the wrapper this launcher, mode and store, and keeps its other options and the server as they are."""
    words = rewriting.written_words(entry)
    end, kept = wrapper.mode_at + 1, []
    options = words[end : wrapper.server_at]
    at = next((at for at, word in enumerate(options) if word.partition("=")[0] == "--store"), None)
    if at is not None:
        end, kept = end + at + (1 if "=" in options[at] else 2), options[:at]
    mode_words = rewriting.MODE_WORDS[mode] if mode != wrapper.mode else (mode,)
    start = [*launcher, *mode_words, *kept, *(("--store", store) if store else ())]
    return partial(rewriting.set_first_words, entry=entry, count=end, words=start)
