"""Where a release's own code is, and which words it has. Dependencies are left out: together they have every word."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from itertools import islice
from pathlib import Path

from upcanary.install.command_line import CommandLine
from upcanary.install.installed import installed_package, site_packages
from upcanary.install.specs import find_spec
from upcanary.model.releases import Release
from upcanary.model.runs import OwnWords
from upcanary.support import limits
from upcanary.support.file_kinds import MANIFESTS, has_code_suffix, is_code_folder, start_of

_MOST_BYTES = 32 * limits.MIB
_MOST_FILES = 20_000
_MOST_CONSTANTS = 2
_COMPARISON = rb"""["'\])]{0,2} ?[!=]==? ?(?:["']([A-Za-z0-9_]{1,30})["']|(\d{1,5})\b)"""
_PROJECT_DEPTH = 3  # how far above a script its manifest may be


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        # An installed package lies in node_modules itself, so only the name of a folder below it counts.
        folders[:] = sorted(name for name in folders if name[0] != "." and not is_code_folder(Path(name)))
        if "pyvenv.cfg" in names:
            folders.clear()
        yield from (Path(parent, name) for name in sorted(names))


def _distribution_files(name: str, folders: list[Path]) -> list[Path]:
    """Nothing for an editable install, whose code is elsewhere."""
    installs = metadata.distributions(name=name, path=list(map(str, folders)))
    files = (file for install in installs for file in install.files or ())
    own = (file for file in files if file.parts[0] != ".." and not file.parts[0].endswith(".dist-info"))
    return [Path(str(file.locate())) for file in own if file.suffix not in (".pyc", ".pth")]


def _package_files(release: Release) -> Iterator[Path]:
    """All that was published, since bundled data and translations belong to a release as much as its code does."""
    spec = find_spec(release.source.target.command)
    if spec and release.package and spec.ecosystem == "npm":
        yield from _files_below(release.package)
    elif spec and release.package:
        yield from _distribution_files(spec.package, site_packages(release.package))
    elif (package := installed_package(release.target)) and package.ecosystem == "pypi":
        yield from _distribution_files(package.name, [package.folder])
    elif package and "node_modules" in package.folder.parts:
        yield from _files_below(package.folder)


def _project_of(script: Path) -> Path:
    above = script.parents[:_PROJECT_DEPTH]
    return next((folder for folder in above if any((folder / name).is_file() for name in MANIFESTS)), script.parent)


def _local_code(release: Release) -> tuple[list[Path], list[Path]]:
    """The scripts that its command names, and the folders of the code that it may load."""
    line = CommandLine(release.target).after_changing_directory()
    named = [mention.path for mention in line.code if mention.exists]
    scripts = [path for path in (*named, line.around.locate(line.program)) if os.path.isfile(path)]
    folders = [mention.path for mention in line.paths if isinstance(mention.word, int) and line.is_for_code(mention)]
    if line.program.isidentifier() and os.path.isdir(module := line.around.locate(line.program)):
        folders.append(module)
    return scripts, [*map(_project_of, scripts), *folders]


def local_projects(release: Release) -> list[Path]:
    """The folders that may hold its manifest. A runner such as `uv run` finds that in its working folder."""
    scripts, folders = _local_code(release)
    cwd = CommandLine(release.target).after_changing_directory().around.cwd
    is_elsewhere = any(not script.is_relative_to(cwd) for script in scripts)
    return folders if is_elsewhere else [*folders, cwd]


def _local_files(release: Release) -> Iterator[Path]:
    """Only code, since the user's data may lie beside it."""
    scripts, folders = _local_code(release)
    yield from scripts
    for folder in dict.fromkeys(folders):
        yield from filter(has_code_suffix, islice(_files_below(folder), _MOST_FILES))


def _code_of(release: Release) -> bytes | None:
    """None if it is not on this machine, or is too much to read."""
    if not release.target.command:
        return None
    files = list(islice(_package_files(release), _MOST_FILES)) or list(islice(_local_files(release), _MOST_FILES))
    texts, room = [], _MOST_BYTES
    for file in dict.fromkeys(files):
        # A wrapper's README tells of tools that a dependency writes, and a source map only repeats the code.
        if file.stem.lower() != "readme" and file.suffix != ".map":
            content = start_of(file, room + 1)
            if (room := room - len(content)) < 0:
                return None
            texts.append(content)
    return b"\n".join(texts) if 0 < len(files) < _MOST_FILES else None


def words_in_code(old: Release, *others: Release) -> OwnWords:
    """Reads nothing until it is asked. With the candidate's code too, its new wording is not taken for new data."""

    @cache
    def code() -> list[bytes] | None:
        with suppress(OSError, ValueError):
            if own := _code_of(old):
                texts = (own, *filter(None, map(_code_of, others)))
                return [text.decode(errors="replace").casefold().encode() for text in texts]
        return None

    @cache
    def is_in_code(word: str) -> bool:
        stem = word.removesuffix("s")  # code often adds the plural
        spellings = {stem.encode(errors="replace"), stem.encode("unicode_escape")}  # as bundlers write it
        return any(spelling in text for text in code() or () for spelling in spellings)

    def own_words(words: Collection[str]) -> Collection[str] | None:
        return set(filter(is_in_code, words)) if code() else None

    return own_words


def constants_in_code(release: Release) -> Callable[[str], list[str | int]]:
    """Gives the words and numbers that the code compares a key with, the commonest first."""

    @cache
    def code() -> bytes:
        with suppress(OSError, ValueError):
            return _code_of(release) or b""
        return b""

    @cache
    def constants(key: str) -> list[str | int]:
        found = Counter(re.findall(re.escape(key.encode(errors="replace")) + _COMPARISON, code()))
        return [word.decode() or int(number) for (word, number), _ in found.most_common(_MOST_CONSTANTS)]

    return constants


def install_paths(old: Release, new: Release) -> frozenset[str]:
    """The files and folders of code that only one of the two runs from, and that an answer may name."""

    def paths(release: Release) -> set[Path]:
        scripts, folders = _local_code(release) if release.target.command else ([], [])
        if checkout := release.source.checkout:
            folders += [checkout.folder, checkout.root]
        folders += filter(None, (release.package, release.install))
        return {*scripts, *(script.parent for script in scripts), *folders}

    return frozenset(str(path) for path in paths(old) ^ paths(new) if path != path.parent)
