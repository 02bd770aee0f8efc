"""Where there is no view: swaps the files and folders that an entry names for copies.

The copy of `/srv/data` is `SCRATCH/srv/data`. So the copies lie to each other as the real ones do, and relative paths
and nested names need no care.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from upcanary.install.command_line import Mention, words_by_place
from upcanary.launch.copy_plan import CopyPlan
from upcanary.launch.layers import LARGEST_COPY, copy
from upcanary.launch.path_map import PathMap
from upcanary.launch.settings_files import Setting, text_of
from upcanary.model.servers import Target
from upcanary.support.file_kinds import SETTINGS_SUFFIXES, is_program
from upcanary.support.files import resolved
from upcanary.support.grouping import grouped

_MOST_NEIGHBOURS = 2000


class Copies:
    """Raises OSError if a copy cannot be made. `target` is the server's entry, pointed at the copies."""

    def __init__(self, plan: CopyPlan, scratch: Path) -> None:
        self._plan, self._scratch, self._room_for_neighbours = plan, scratch, LARGEST_COPY
        self._around = plan.line.around
        spellings = {
            self._spelled(each.text) for each in plan.mentions if resolved(self._spelled(each.text)) == each.path
        }
        self.paths = PathMap(plan, spellings, scratch)
        self._copy_of = self.paths.copy_of
        cwd = [self._around.cwd] if plan.moves_directory else []
        for path in sorted({*plan.roots, *spellings, *(folder / "_" for folder in cwd)}):
            self._make_way_to(path)
        self._copy_contents()
        for file, settings in grouped(plan.in_settings, lambda setting: setting.file).items():
            self._edit(file, settings)
        # Settings may name code relative to themselves, and a command relative to its working directory.
        bases = [*cwd, *(path.parent for path in plan.roots if path.suffix.lower() in SETTINGS_SUFFIXES)]
        for folder in sorted({each for base in bases for each in (base, *base.parents) if not plan.covers(each)}):
            self._add_neighbours(folder)
        self._as_made = dict(self._files())
        self.target = self._with_copies(plan.line.target)

    def touched(self) -> Iterator[tuple[Path, Path]]:
        """Each real path that may have been changed, with what stands in for it. Either may not exist."""
        for written in {path for path, _ in self._as_made.items() ^ dict(self._files()).items()}:
            yield Path(os.fsdecode(self.paths.outward(os.fsencode(written)))), written

    def _files(self) -> Iterator[tuple[Path, tuple[int, ...]]]:
        pending = [str(self._scratch)]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    status = entry.stat(follow_symlinks=False)
                    if entry.is_file(follow_symlinks=False):
                        yield Path(entry.path), (status.st_mtime_ns, status.st_size, status.st_ino)
                    elif entry.is_dir(follow_symlinks=False) and not getattr(status, "st_reparse_tag", 0):
                        pending.append(entry.path)

    def _spelled(self, text: str) -> Path:
        return Path(os.path.normpath(self._around.spell_out(text)))

    def _make_way_to(self, path: Path) -> None:
        """Makes the folders above it that exist, and repeats the links among them."""
        for step in (*reversed(path.parents), path):
            real, target = resolved(step.parent) / step.name, resolved(step)
            if step != path and os.path.isdir(target):
                self._copy_of(target).mkdir(parents=True, exist_ok=True)
            if real != target and not os.path.lexists(self._copy_of(real)):
                self._link(self._copy_of(real), self._copy_of(target), target)

    def _copy_contents(self) -> None:
        contents = sorted(self._plan.contents)
        for path in contents:
            with suppress(FileNotFoundError):
                copy(path, self._copy_of(path))
        for path in self._plan.links - self._plan.contents:
            self._stand_in_for(path)
        for folder in filter(os.path.isdir, contents):  # to fill it has changed its times
            copy(folder, self._copy_of(folder))

    def _add_neighbours(self, folder: Path) -> None:
        """Links what else is in the folder. A file that may be the journal or the backup of a copied one is copied."""
        stems = {path.name.partition(".")[0] for path in self._plan.roots if path.parent == folder} - {""}
        with suppress(OSError):
            for path in islice(folder.iterdir(), _MOST_NEIGHBOURS):
                if path.name == ".git":  # git would take the links for changes, and might commit them
                    continue
                with suppress(OSError):
                    if path.name.partition(".")[0] not in stems or not path.is_file() or is_program(path):
                        self._stand_in_for(path)
                    elif not (path.name.endswith("-shm") or os.path.lexists(self._copy_of(path))):
                        self._copy_if_room(path, self._copy_of(path))

    def _stand_in_for(self, path: Path) -> None:
        """A link to the real thing, or to its copy if it has one."""
        link, target = self._copy_of(path), resolved(path)
        if link.is_symlink() or link.exists():
            return
        self._link(link, self._copy_of(target) if self._plan.covers(target) else path, target)

    def _link(self, link: Path, target: Path, real: Path) -> None:
        """On Windows a symbolic link takes a privilege. A folder can be a junction there, and a file is copied."""
        if sys.platform != "win32":
            link.symlink_to(target)
        elif real.is_dir():
            import _winapi

            target.mkdir(parents=True, exist_ok=True)
            _winapi.CreateJunction(str(target), str(link))
        elif real.is_file():
            self._copy_if_room(real, link)

    def _copy_if_room(self, real: Path, scratch: Path) -> None:
        if (size := real.stat().st_size) <= self._room_for_neighbours:
            copy(real, scratch)
            self._room_for_neighbours -= size

    def _edit(self, file: Path, settings: list[Setting]) -> None:
        text = text_of(file)
        for span, alike in sorted(grouped(settings, lambda each: each.span).items(), key=lambda each: -each[0].start):
            value = self._respelled(alike[0].value, [each.mention for each in alike])
            value = json.dumps(value, ensure_ascii=False)[1:-1] if alike[0].is_escaped else value
            text = text[: span.start] + value + text[span.stop :]
        if self._plan.covers(file):
            (edited := self._copy_of(file)).chmod(0o600)
            edited.write_bytes(text.encode(errors="surrogateescape"))

    def _respelled(self, word: str, mentions: Iterable[Mention]) -> str:
        """Of readings that overlap, the first counts."""
        chosen: list[Mention] = []
        for mention in mentions:
            if not any(map(mention.overlaps, chosen)):
                chosen.append(mention)
        for mention in sorted(chosen, key=lambda mention: -mention.span.start):
            path = self._spelled(mention.text)
            spelled = self._copy_of(path if resolved(path) == mention.path else mention.path).as_posix()
            before, after = word[: mention.span.start], word[mention.span.stop :]
            spelled += "/" if mention.text.endswith(("/", "\\")) else ""
            spelled = quote(spelled, safe="/:") if "file:" in before else spelled
            word = before + (spelled.removeprefix("/") if before.endswith("file:///") else spelled) + after
        return word

    def _with_copies(self, target: Target) -> Target:
        words = words_by_place(target)
        for place, mentions in grouped(self._plan.in_words, lambda mention: mention.word).items():
            words[place] = self._respelled(words[place], mentions)
        command = tuple(words.get(position, word) for position, word in enumerate(target.command))
        env = {name: words.get(name, text) for name, text in target.env.items()}
        if not self._plan.moves_directory:
            return replace(target, command=command, env=env)
        cwd = str(self._copy_of(self._around.cwd))
        return replace(target, command=command, env=env | {"PWD": cwd}, cwd=cwd)
