"""Where there is no view: decides which of the named files and folders are copied. It only looks."""

import os
import re
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from upcanary.install.command_line import CommandLine, Mention
from upcanary.launch.caches import package_caches
from upcanary.launch.layers import LARGEST_COPY, SQLITE_SIDE_FILES
from upcanary.launch.settings_files import Setting, names_a_place, paths_in_settings
from upcanary.support.file_kinds import DATA_SUFFIXES, is_code_folder, is_program, start_of
from upcanary.support.files import resolved
from upcanary.support.limits import MIB
from upcanary.support.places import program_name

MOST_COPIED_FILES = 10_000
_SIDE_FILES = (*(side for side in SQLITE_SIDE_FILES if side != "-shm"), ".wal")  # SQLite rebuilds that one
# These find a project by the working directory, and would build or install it anew in another.
_PROJECT_TOOLS = r"uv|poetry|pdm|pipenv|hatch|pixi|pnpm|yarn|cargo|go|dotnet|mvnw?|gradlew?"


class _TooMuch(Exception):
    """Says which bound a path is past."""


class CopyPlan:
    """With `within`, only what lies in those folders is copied, since a view covers the rest."""

    def __init__(self, line: CommandLine, within: Collection[Path] | None = None) -> None:
        self.line = line = line.after_changing_directory()
        self.roots: set[Path] = set()  # each is copied with all that is in it. Some are yet to be made
        self.contents: set[Path] = set()  # the files and folders to copy
        self.links: set[Path] = set()  # what is in a copied folder, and gets a link in place of a copy
        self.uncovered: dict[Path, str] = {}  # with the reason
        self._within, self._caches = within, package_caches((), line.around)
        self._temporary = resolved(tempfile.gettempdir())

        settings = [each for each in paths_in_settings(line) if self._is_data(each.mention, str(each.mention.word))]
        files = {each.file for each in settings}
        named = [each for each in line.data if each.path in files or self._is_data(each, line.label(each))]
        named = [each for each in named if not line.is_for_code(each)]
        mentions = [*named, *(each.mention for each in settings)]
        for path in sorted({each.path for each in mentions} | files):
            self._add(path)
        self.mentions = [each for each in mentions if self.covers(each.path)]
        self.moves_directory = self._should_move_directory()
        self.in_words = [each for each in named if self.covers(each.path) and self._needs_new_spelling(each)]
        self.in_settings = [
            each for each in settings if self.covers(each.mention.path) and self._is_edited(each, settings)
        ]

    def covers(self, path: Path) -> bool:
        nearest = next((each for each in (path, *path.parents) if each in self.roots or each in self.links), None)
        return nearest in self.roots

    def _is_data(self, mention: Mention, label: str) -> bool:
        path = mention.path
        if self._within is not None and not any(map(path.is_relative_to, self._within)):
            return False
        if os.path.isfile(path):
            is_database = start_of(path, 16).startswith(b"SQLite format 3")
            is_path = not mention.text.isidentifier() or is_database or re.search(r"(?i)conf|file|path", label)
            return bool(is_path) and os.access(path, os.R_OK)
        if mention.exists:
            return not self._is_code(path)
        # A list, or a value that the server fills in.
        if re.search(r"[=,;:$*{]", os.path.splitdrive(mention.text)[1].removeprefix("$HOME").removeprefix("${HOME}")):
            return False
        if not os.path.exists(Path(*path.parts[:2])) or self._is_code(path):  # such as a URL's path, `/api/v1`
            return False
        is_likely = path.suffix.lower() in DATA_SUFFIXES or ("/" in mention.text and os.path.isdir(path.parent))
        return is_likely or _is_surely_a_path(mention) or names_a_place(label)

    def _is_code(self, path: Path) -> bool:
        return is_code_folder(path) or any(map(path.is_relative_to, self._caches))

    def _add(self, root: Path) -> None:
        """Plans its copy, and then that of whatever the links in it lead to."""
        pending = [root]
        while pending:
            if self.covers(path := pending.pop()) or path in self.uncovered:
                continue
            try:
                contents, links = self._survey(path)
            except (_TooMuch, OSError) as error:
                self.uncovered[path] = str(getattr(error, "strerror", error))
                continue
            self.roots.add(path)
            self.contents |= contents
            self.links |= links
            targets = {resolved(link) for link in links if link.is_symlink()}
            pending += [each for each in sorted(targets) if self._is_linked_data(each)]

    def _is_linked_data(self, path: Path) -> bool:
        is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
        return not (
            is_special or os.path.islink(path) or self._is_code(path) or (os.path.isfile(path) and is_program(path))
        )

    def _survey(self, root: Path) -> tuple[set[Path], set[Path]]:
        """What to copy of it, and what to link."""
        contents, links, size = set[Path](), set[Path](), 0
        sides = [] if os.path.isdir(root) else [Path(f"{root}{side}") for side in _SIDE_FILES]
        pending = list(filter(os.path.exists, (root, *sides)))
        while pending:
            try:
                status = (path := pending.pop()).lstat()
            except FileNotFoundError:
                continue
            is_folder = stat.S_ISDIR(status.st_mode)
            is_plain = (is_folder or stat.S_ISREG(status.st_mode)) and os.access(path, os.R_OK)
            if path != root and (not is_plain or (is_folder and (path in self._caches or is_code_folder(path)))):
                links.add(path)
            elif is_folder:
                contents.add(path)
                pending += [each for each in path.iterdir() if not self._is_our_scratch(each)]
            else:
                contents.add(path)
                size += status.st_size
            if size > LARGEST_COPY:
                raise _TooMuch(f"it is larger than {LARGEST_COPY // MIB} MiB")
            if len(contents) + len(links) + len(pending) > MOST_COPIED_FILES + 1:
                raise _TooMuch(f"it has more than {MOST_COPIED_FILES:,} files")
        return contents, links

    def _is_our_scratch(self, path: Path) -> bool:
        return path.name.startswith("upcanary-") and path.parent == self._temporary

    def _should_move_directory(self) -> bool:
        """Whether the server starts in the copy of its working directory, where relative paths lead to the copies."""
        line, cwd = self.line, self.line.around.cwd
        is_bound = self._within is not None or (
            line.words and re.fullmatch(_PROJECT_TOOLS, program_name(line.words[0]))
        )
        if is_bound or not os.path.isdir(cwd) or any(map(os.path.isdir, self.uncovered)):
            return False
        near = [each for each in self.mentions if is_relative(each) or each.path.is_relative_to(cwd)]
        return self.covers(cwd) or any(each not in line.data or not _is_file(each) for each in near)

    def _needs_new_spelling(self, mention: Mention) -> bool:
        """A relative folder is left as it is where that is safe, since a server may repeat it in its answers."""
        label = self.line.label(mention)
        may_be_a_word = mention.text.isidentifier() and label and not names_a_place(label)  # as in `MODE=test`
        if may_be_a_word and os.path.isdir(mention.path) and not self.moves_directory:
            self.uncovered[mention.path] = f"{label} may not mean the folder; if it does, write ./{mention.text}"
            return False
        if not (self.moves_directory and is_relative(mention)) or _is_file(mention):
            return mention.exists or _is_surely_a_path(mention)
        has_code_here = any(self.line.around.cwd in each.path.parents for each in self.line.code)
        return has_code_here and _is_surely_a_path(mention)  # it may take the path from its own, real, folder

    def _is_edited(self, setting: Setting, settings: list[Setting]) -> bool:
        """Whether the file's copy must name the path's copy. Where that could be wrong, the path is uncovered."""
        mention = setting.mention
        if is_relative(mention) and (self.moves_directory or mention.path != self.line.around.locate(mention.text)):
            return False
        if is_relative(mention):
            readings = {each.mention.path for each in settings if each[:2] == setting[:2] and each.mention.exists}
            if not mention.exists:
                return False
            if len(readings) > 1 or mention.text.isidentifier():
                self.uncovered[mention.path] = f"{setting.file.name} names it by a relative path"
                return False
        return True


def is_relative(mention: Mention) -> bool:
    return not (os.path.isabs(mention.text) or mention.text.startswith(("~", "$", "/")))


def _is_file(mention: Mention) -> bool:
    if mention.exists:
        return os.path.isfile(mention.path)
    return mention.path.suffix.lower() in DATA_SUFFIXES and os.path.isdir(mention.path.parent)


def _is_surely_a_path(mention: Mention) -> bool:
    return _is_file(mention) or not is_relative(mention) or bool(re.match(r"\.\.?(?:[/\\]|$)", mention.text))
