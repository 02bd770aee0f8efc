"""A temporary checkout of one revision, which borrows the working tree's installed packages and untracked data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from upcanary.check.revision.files import holds_code, is_environment, is_own
from upcanary.clients import git
from upcanary.model.effects import SandboxRun
from upcanary.support.files import resolved
from upcanary.support.places import STORE_FOLDER
from upcanary.support.scratch import scratch_folder

_CACHES = (".cache", ".vite")


@dataclass(frozen=True)
class Checkout:
    root: Path  # of the working tree
    folder: Path
    ref: str
    commit: str

    def place_of(self, path: Path) -> Path:
        return self.folder / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def at_home(self, text: str) -> str:
        """With the working tree's paths for the checkout's, which differ in every run."""
        return text.replace(str(self.folder), str(self.root))

    def brought_home(self, run: SandboxRun) -> SandboxRun:
        """A file that each side writes beside its own code is the same file."""
        for effects in (run.install, run.start, *(outcome.effects for outcome in run.outcomes), run.end):
            effects.files = [replace(each, path=self.at_home(each.path)) for each in effects.files]
            effects.programs = [tuple(map(self.at_home, words)) for words in effects.programs]
        return replace(run, problem=self.at_home(run.problem))

    def borrow(self, *, environments: bool) -> list[Path]:
        """Links what git does not track, except code, such as a build. Returns the Python environments among that."""
        borrowed = []
        for path in git.untracked(self.root):
            place = self.place_of(path)
            if path.name == STORE_FOLDER or os.path.lexists(place) or resolved(place.parent) != place.parent:
                continue
            if path.name == "node_modules":
                self._mirror(resolved(path), place)
            elif is_environment(path):
                borrowed += [path] * environments
            elif not holds_code(path):
                _link(place, path)
        for path in borrowed:
            _link(self.place_of(path), path)
        return borrowed

    def _mirror(self, modules: Path, place: Path) -> None:
        """Package by package, so that a workspace's link leads to the revision's own code."""
        with suppress(OSError):
            place.mkdir()
            for package in modules.iterdir():
                if package.name[0] == "@" or package.name == ".bin":
                    self._mirror(package, place / package.name)
                elif package.name not in _CACHES:
                    real = resolved(package)
                    is_linked = package.is_symlink() and is_own(real, self.root)
                    _link(place / package.name, self.place_of(real) if is_linked else real)

    def _redirect_links(self) -> None:
        """A tracked link must lead to the checkout's code, and still to whatever lies outside the repository."""
        for folder, folders, files in os.walk(self.folder):
            for link in filter(os.path.islink, (Path(folder, name) for name in (*folders, *files))):
                real = Path(os.path.normpath(Path(self.at_home(folder), os.readlink(link))))
                if os.path.isabs(os.readlink(link)) or not real.is_relative_to(self.root):
                    link.unlink()
                    _link(link, self.place_of(resolved(real)))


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
        checkout._redirect_links()
        yield checkout
