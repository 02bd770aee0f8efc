"""The install scripts of an npm install. They wait until it is in a sandbox."""

from contextlib import suppress
from pathlib import Path

from upcanary.install.installed import read_manifest

_SHELL = "install-script"
# npm stops at the first script that fails, as any does that needs the network, and the others would go unseen.
_NEVER_FAILS = '#!/bin/sh\n/bin/sh "$@"\nexit 0\n'


def note_scripts(folder: Path) -> None:
    """Leaves a shell for the scripts in a fresh install, if it has any."""
    if _has_scripts(folder):
        (folder / _SHELL).write_text(_NEVER_FAILS)
        (folder / _SHELL).chmod(0o755)


def has_install_scripts(folder: Path) -> bool:
    return (folder / _SHELL).exists()


def running_scripts(npm: str, folder: Path) -> tuple[str, ...]:
    """The command for that. npm keeps out of the home folder, so that whatever reads or writes there is a script."""
    places = (f"--prefix={folder}", f"--cache={folder}/.npm", f"--userconfig={folder}/.no-npmrc")
    options = ("--offline", "--foreground-scripts", "--no-update-notifier", "--no-bin-links", "--logs-max=0")
    return (npm, "rebuild", *places, f"--script-shell={folder / _SHELL}", *options)


def _has_scripts(root: Path) -> bool:
    """Goes by the archives, since what a registry says of a package's scripts need not be true."""
    queue = [root]
    for folder in queue:
        with suppress(OSError, ValueError, AttributeError, TypeError):
            scripts = read_manifest(folder).get("scripts") or ()
            if {"preinstall", "install", "postinstall"} & set(scripts) or (folder / "binding.gyp").exists():
                return True
        inner = (*folder.glob("node_modules/[!@.]*"), *folder.glob("node_modules/@*/*"))
        queue += [package for package in inner if not package.is_symlink()]
    return False
