"""Tells a repository's code from its data."""

import os
import re
from itertools import islice
from pathlib import Path

from upcanary.support.file_kinds import LOCKS, MANIFESTS, is_program

_BUILD_SETTINGS = r"[jt]sconfig.*\.json|Makefile|fastmcp\.json"
_MOST_SEARCHED = 5000


def is_code(file: Path) -> bool:
    """Whether a file is a program, or says how one is built. It need not exist."""
    return is_program(file) or file.name in MANIFESTS | LOCKS or bool(re.fullmatch(_BUILD_SETTINGS, file.name))


def holds_code(path: Path) -> bool:
    """As far as a quick search of a folder goes."""
    if not os.path.isdir(path):
        return is_code(path)
    files = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return any(map(is_code, islice(files, _MOST_SEARCHED)))


def is_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def folders_up(path: Path, root: Path) -> list[Path]:
    """`path` and the folders above it, up to `root`."""
    return [each for each in (path, *path.parents) if each.is_relative_to(root)]


def is_own(path: Path, root: Path) -> bool:
    """Whether it is in the repository, and not among the packages that are installed there."""
    folders = folders_up(path, root)
    return bool(folders) and not any(each.name == "node_modules" or is_environment(each) for each in folders)


def project_of(path: Path, root: Path) -> Path:
    """The nearest folder with a manifest, or else the path's own."""
    projects = (each for each in folders_up(path, root) if any(os.path.isfile(each / name) for name in MANIFESTS))
    return next(projects, path if os.path.isdir(path) else path.parent)
