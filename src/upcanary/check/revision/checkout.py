"""A temporary checkout of one revision, which borrows the working tree's installed packages and untracked data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from upcanary.check.revision.files import holds_code, is_environment, is_own
from upcanary.clients import git
from upcanary.model.effects import SandboxRun
from upcanary.model.releases import Checkout
from upcanary.support.files import resolved
from upcanary.support.places import STORE_FOLDER
from upcanary.support.scratch import scratch_folder

_CACHES = (".cache", ".vite")


def brought_home(checkout: Checkout, run: SandboxRun) -> SandboxRun:
    """A file that each side writes beside its own code is the same file."""
    for effects in (run.install, run.start, *(outcome.effects for outcome in run.outcomes), run.end):
        effects.files = [replace(each, path=checkout.at_home(each.path)) for each in effects.files]
        effects.programs = [tuple(map(checkout.at_home, words)) for words in effects.programs]
    return replace(run, problem=checkout.at_home(run.problem))


def borrow(checkout: Checkout, *, environments: bool) -> list[Path]:
    """Links what git does not track, except code, such as a build. Returns the Python environments among that."""
    borrowed = []
    for path in git.untracked(checkout.root):
        place = checkout.place_of(path)
        if path.name == STORE_FOLDER or os.path.lexists(place) or resolved(place.parent) != place.parent:
            continue
        if path.name == "node_modules":
            _mirror(checkout, resolved(path), place)
        elif is_environment(path):
            borrowed += [path] * environments
        elif not holds_code(path):
            _link(place, path)
    for path in borrowed:
        _link(checkout.place_of(path), path)
    return borrowed


def _mirror(checkout: Checkout, modules: Path, place: Path) -> None:
    """Package by package, so that a workspace's link leads to the revision's own code."""
    with suppress(OSError):
        place.mkdir()
        for package in modules.iterdir():
            if package.name[0] == "@" or package.name == ".bin":
                _mirror(checkout, package, place / package.name)
            elif package.name not in _CACHES:
                real = resolved(package)
                is_linked = package.is_symlink() and is_own(real, checkout.root)
                _link(place / package.name, checkout.place_of(real) if is_linked else real)


def _redirect_links(checkout: Checkout) -> None:
    """A tracked link must lead to the checkout's code, and still to whatever lies outside the repository."""
    for folder, folders, files in os.walk(checkout.folder):
        for link in filter(os.path.islink, (Path(folder, name) for name in (*folders, *files))):
            real = Path(os.path.normpath(Path(checkout.at_home(folder), os.readlink(link))))
            if os.path.isabs(os.readlink(link)) or not real.is_relative_to(checkout.root):
                link.unlink()
                _link(link, checkout.place_of(resolved(real)))


def _link(place: Path, to: Path) -> None:
    with suppress(OSError):  # the revision has no such folder, or Windows allows no links. The start will tell
        place.symlink_to(to, to.is_dir())


@contextmanager
def checked_out(root: Path, ref: str) -> Iterator[Checkout]:
    commit = git.commit_of(root, ref)
    with scratch_folder() as scratch:
        (scratch / "tree").mkdir()
        checkout = Checkout(root, scratch / "tree" / root.name, ref, commit)
        git.export(root, commit, checkout.folder, scratch / "index")
        _redirect_links(checkout)
        yield checkout
