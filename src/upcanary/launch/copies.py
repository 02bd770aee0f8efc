"""Where there is no view: swaps the files that an entry names for copies."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from upcanary.install.command_line import Mention, words_by_place
from upcanary.launch.layers import LARGEST_COPY, SQLITE_SIDE_FILES, Layer, copy
from upcanary.model.servers import Target
from upcanary.support.file_kinds import DATA_SUFFIXES, SETTINGS_SUFFIXES, start_of
from upcanary.support.limits import MIB

_SIDE_FILES = (*SQLITE_SIDE_FILES, ".wal")
_MOST_NEIGHBOURS = 500


class Copies:
    def __init__(self, target: Target, mentions: Iterable[Mention], scratch: Path) -> None:
        self.layers: dict[Path, Layer] = {}
        self.uncovered: dict[Path, str] = {}  # with the reason
        self._scratch, self._room_for_neighbours = scratch, LARGEST_COPY
        swapped: list[Mention] = []
        for mention in filter(is_swappable, mentions):
            if not any(map(mention.overlaps, swapped)) and self._copy(mention.path):
                swapped.append(mention)
        for path in {mention.path for mention in swapped if mention.path.suffix.lower() in SETTINGS_SUFFIXES}:
            stems = {mention.path.stem for mention in swapped if mention.path.parent == path.parent}
            self._link_neighbours(self.layers[path.parent], stems)
        self.target = self._with_copies(target, swapped)

    def _copy(self, path: Path) -> bool:
        layer = self.layers.setdefault(path.parent, Layer(path.parent, self._scratch / str(len(self.layers))))
        files = [file for side in ("", *_SIDE_FILES) if os.path.isfile(file := Path(f"{path}{side}"))]
        try:
            if sum(file.stat().st_size for file in files) > LARGEST_COPY:
                self.uncovered[path] = f"it is larger than {LARGEST_COPY // MIB} MiB"
                return False
            layer.scratch.mkdir(exist_ok=True)
            for file in files:
                if file.name not in layer.copied and not file.name.endswith("-shm"):  # SQLite rebuilds that one
                    copy(file, layer.scratch / file.name)
                    layer.copied.add(file.name)
        except OSError as error:
            self.uncovered[path] = str(error.strerror)
            return False
        return True

    def _link_neighbours(self, layer: Layer, copied_stems: set[str]) -> None:
        """Settings may name files relative to themselves. Journals and backups of a copied file are left out."""
        with suppress(OSError):
            for neighbour in islice(layer.real.iterdir(), _MOST_NEIGHBOURS):
                if neighbour.name.rsplit(".", 2)[0] not in copied_stems and neighbour.stem not in copied_stems:
                    with suppress(OSError):
                        self._link(neighbour, layer.scratch / neighbour.name)

    def _link(self, real: Path, link: Path) -> None:
        """On Windows a symbolic link takes a privilege. A folder can be a junction there, and a file is copied."""
        if sys.platform != "win32":
            link.symlink_to(real)
        elif real.is_dir():
            import _winapi

            _winapi.CreateJunction(str(real), str(link))
        elif (size := real.stat().st_size) <= self._room_for_neighbours and self._copy(real):
            self._room_for_neighbours -= size

    def _with_copies(self, target: Target, swapped: list[Mention]) -> Target:
        words = words_by_place(target)
        for mention in sorted(swapped, key=lambda mention: -mention.span.start):
            path = self.layers[mention.path.parent].scratch / mention.path.name
            before, after = words[mention.word][: mention.span.start], words[mention.word][mention.span.stop :]
            spelled = quote(path.as_posix(), safe="/:") if "file:" in before else path.as_posix()
            if before.endswith("file:///"):
                spelled = spelled.removeprefix("/")
            words[mention.word] = before + spelled + after
        command = tuple(words.get(position, word) for position, word in enumerate(target.command))
        return replace(target, command=command, env={name: words.get(name, text) for name, text in target.env.items()})


def is_swappable(mention: Mention) -> bool:
    """Whether a path of data is surely a file, and not a word that happens to be a file's name."""
    path = mention.path
    if not mention.exists:
        return path.suffix.lower() in DATA_SUFFIXES and os.path.isdir(path.parent) and "=" not in mention.text
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    return not mention.text.isidentifier() or start_of(path, 16).startswith(b"SQLite format 3")
