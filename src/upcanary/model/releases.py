"""A release of a server: where it comes from, and what is started for it."""

from dataclasses import dataclass
from pathlib import Path

from upcanary.model.servers import Target


@dataclass(frozen=True)
class Checkout:
    """A temporary copy of one revision of a git repository."""

    root: Path  # of the working tree
    folder: Path
    ref: str
    commit: str

    def place_of(self, path: Path) -> Path:
        return self.folder / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def at_home(self, text: str) -> str:
        """With the working tree's paths for the checkout's, which differ in every run."""
        return text.replace(str(self.folder), str(self.root))


@dataclass(frozen=True)
class Source:
    """Where a release comes from."""

    target: Target  # as its user would start it
    as_of: str = ""  # the date limit for its dependencies, in place of the command's own
    held: tuple[str, ...] = ()  # requests for exact versions of dependencies
    is_published: bool = False  # it is the registry's, even where the launcher would start a copy that is installed
    afresh: bool = False  # a kept install is replaced, in case the registry has other bytes under its version
    checkout: Checkout | None = None  # the one that it runs from
    must_be_recorded: bool = False  # as a baseline, its contract has to be the recorded one
    is_asked_for: bool = False  # the user named it as the baseline, so there is no verdict without it

    def shown(self, text: str) -> str:
        """Its command or its last words, for a report that is the same in every run."""
        return f"{self.checkout.at_home(text)} (at {self.checkout.ref})" if self.checkout else text


@dataclass(frozen=True)
class Release:
    """A release that is ready to start. The sandbox and the live stage start the same `target`."""

    source: Source
    target: Target  # with the installed program in place of a launcher
    version: str = ""  # of its package, if that is known
    package: Path | None = None  # the package's own folder for npm, and the environment for Python
    install: Path | None = None  # the folder in upcanary's cache, if it is installed there
    needed: frozenset[Path] = frozenset()  # what a sandbox must show for it to start
    sandbox_scripts: tuple[str, ...] = ()  # the commands that run its install scripts
    live_scripts: tuple[str, ...] = ()
    is_new_here: bool = False  # it is a configured entry's next release, which has never run on that entry's data
    obstacle: str = ""  # why it could not be installed, so that its launcher starts it and no sandbox can
    remarks: tuple[str, ...] = ()
