"""The files and folders that a local server works on, as values for its path parameters."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from upcanary.probes.candidates import FAR_FETCHED, LIKELY, PLAUSIBLE, Candidate
from upcanary.probes.caution import is_private_file
from upcanary.probes.slots import Slot
from upcanary.probes.subjects import Subject
from upcanary.support.grouping import grouped
from upcanary.support.limits import MIB
from upcanary.support.words import word_set

_DEEPEST = 3
_ENTRIES_OF_A_FOLDER = 200
_MOST_FOLDERS = 60
_LARGEST_FILE = 4 * MIB
_KINDS_TRIED = 5
_NOT_DATA = word_set("node_modules __pycache__ venv site-packages dist build target vendor")
_FOLDER_WORDS = word_set("dir directory folder dirpath dirname tree")
_ROOT_WORDS = word_set("repo repository root project workspace cwd workdir vault base working codebase")
_FILE_WORDS = word_set("file filename filepath document doc workbook image database db note pdf csv")
_TEXT = ".md .txt .rst .py .js .ts .json .csv .html"
_MEDIA = word_set("image media picture photo audio video")
# The words with which tools speak of a kind of file, where they do not give its suffix.
_KINDS = {
    r"excel|workbook|sheet": ".xlsx .xlsm",
    r"\bword\b|paragraph": ".docx",
    r"powerpoint|presentation|slide": ".pptx",
    r"image|media|picture|photo": ".png .jpg .jpeg .gif",
    r"audio|sound": ".wav .mp3",
    r"markdown|\bnote": ".md",
    r"sqlite|database": ".db .sqlite .sqlite3 .duckdb",
    r"notebook": ".ipynb",
    r"source|code|symbol|function": ".py .js .ts .go .rs .java",
}


@dataclass(frozen=True)
class Entry:
    path: Path
    root: Path
    size: int = 0

    def spellings(self, slot: Slot) -> list[str]:
        """Some servers want a full path, and some one within their folder. The likelier comes first."""
        said = slot.description.lower()
        both = [str(self.path), self.path.relative_to(self.root).as_posix()]
        return both[::-1] if "relative" in said and "absolute" not in said else both

    def beside(self, name: str) -> "Entry":
        """A place that is free, for a thing of the same kind."""
        is_file = bool(self.size) or self.path.is_file()
        return Entry(self.path.with_name(name + self.path.suffix) if is_file else self.path / name, self.root)


def is_a_place(slot: Slot) -> bool:
    """Whether it says where to work, and not what to do."""
    return slot.name in ("path", "schema", "database", "db") or not _ROOT_WORDS.isdisjoint(slot.words)


def wants_media(slot: Slot, subject: Subject) -> bool:
    """Such a tool gets no text file, which a later release may rightly refuse."""
    return not _MEDIA.isdisjoint((*slot.words, *subject.words))


def wants_a_path(slot: Slot) -> bool:
    last = set(slot.words[-1:])
    is_named_so = last & {"path", "file", "filename", "filepath", "cwd", "workdir", *_FOLDER_WORDS}
    is_told = re.search(r"(?i)\b(?:paths?|file ?names?|directory)\b", slot.description[:120])
    is_of_another_kind = re.search(r"(?i)json ?path|x-?path|dot[ -]notation|field path", slot.key + slot.description)
    is_a_place = (
        is_named_so
        or (is_told and last.isdisjoint({"pattern", "query", "id", "glob", "url", "uri"}))
        or "file_name" in slot.name
    )
    return slot.form.type == "string" and bool(is_a_place) and not is_of_another_kind


class Files:
    """`roots` are walked only when a value is first asked for. `are_named`: the server's entry gives them."""

    def __init__(self, roots: Sequence[Path], *, are_named: bool) -> None:
        self.roots, self.are_named = roots, are_named

    @cached_property
    def _found(self) -> tuple[list[Entry], list[Entry]]:
        files = [Entry(root, root.parent) for root in self.roots if root.is_file() and not is_private_file(str(root))]
        folders = [Entry(root, root) for root in self.roots if root.is_dir()]
        for folder in islice(folders, _MOST_FOLDERS):  # the list grows meanwhile, so this goes level by level
            is_deepest = len(folder.path.relative_to(folder.root).parts) >= _DEEPEST
            for entry in _entries(folder.path):
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=False) and not is_deepest and _entries(Path(entry.path)):
                        folders.append(Entry(Path(entry.path), folder.root))
                    elif entry.is_file(follow_symlinks=False) and 0 < entry.stat().st_size <= _LARGEST_FILE:
                        files.append(Entry(Path(entry.path), folder.root, entry.stat().st_size))
        return files, folders

    def files_for(self, told: str) -> list[Entry]:
        """Of the kinds that the words name, else of text, and then of any kind."""
        kinds = grouped(self._found[0], lambda entry: entry.path.suffix.lower())
        named = [suffix for suffix in kinds if suffix and re.search(rf"\b{re.escape(suffix[1:])}\b", told)]
        meant = [suffix for words, suffixes in _KINDS.items() if re.search(words, told) for suffix in suffixes.split()]
        wanted = sorted({*named, *meant} & kinds.keys(), key=lambda suffix: (_first_told(suffix, told), suffix))
        order = [suffix for suffix in dict.fromkeys([*wanted, *_TEXT.split(), *sorted(kinds)]) if suffix in kinds]
        first = kinds[order[0]][:3] if order else []
        return first + [kinds[suffix][0] for suffix in order[1:_KINDS_TRIED]]

    def folders_for(self, wants_the_root: bool) -> list[Entry]:
        """A folder within comes first, since a whole project can make a huge answer."""
        folders = self._found[1]
        repositories = [each for each in folders if wants_the_root and (each.path / ".git").exists()]
        roots, inner = ([each for each in folders if (each.path == each.root) is top] for top in (True, False))
        return [*repositories[:2], *roots[:2], *inner[:1]] if wants_the_root else [*inner[:1], *roots[:2]]

    def _by_likelihood(self, slot: Slot, subject: Subject) -> tuple[list[Entry], list[Entry]]:
        """The files and the folders, with those that the slot seems to want first."""
        told = f"{' '.join(slot.words)} {slot.description.lower()} {subject.told}"
        own, is_of_git = set(slot.words), "git" in subject.words and slot.name == "path"
        is_told = "repository" in slot.description and not own & _FILE_WORDS
        wants_the_root = bool(own & _ROOT_WORDS) or is_of_git or is_told
        searches = subject.words & {"list", "search", "find"} and not re.search("|".join(_KINDS), told)
        is_of_folders = searches or subject.words & _FOLDER_WORDS or "directory" in slot.description
        wants_a_folder = wants_the_root or own & _FOLDER_WORDS or (is_of_folders and not own & _FILE_WORDS)
        files, folders = self.files_for(told), self.folders_for(wants_the_root)
        if wants_media(slot, subject):
            files = [each for each in files if each.path.suffix.lower() not in _TEXT.split()]
        return (folders, files) if wants_a_folder else (files, folders)

    def likeliest(self, slot: Slot, subject: Subject) -> list[Entry]:
        first, second = self._by_likelihood(slot, subject)
        return first or second

    def for_slot(self, slot: Slot, subject: Subject) -> Iterator[Candidate]:
        is_sure = set(slot.words) & (_FOLDER_WORDS | _FILE_WORDS)
        costs = LIKELY, FAR_FETCHED if is_sure else PLAUSIBLE - 1
        for entries, cost in zip(self._by_likelihood(slot, subject), costs, strict=True):
            for place, entry in enumerate(entries):
                for other, spelled in enumerate(entry.spellings(slot)):
                    yield Candidate(spelled, cost + place * 0.3 + other * 0.5, is_lookup=True)

    def first_line(self, told: str) -> Iterator[str]:
        """Of the file that an edit is likeliest to be given."""
        for entry in self.files_for(told)[:1]:
            with suppress(OSError), entry.path.open(encoding="utf-8", errors="replace") as file:
                yield from islice(filter(None, map(str.strip, file.read(200).splitlines())), 1)

    def stems(self) -> list[Candidate]:
        """Words for a search by a file's name."""
        stems = dict.fromkeys(entry.path.stem for entry in self.files_for("") + self._found[0][-1:])
        return [Candidate(stem, LIKELY + 1, is_lookup=True) for stem in stems]

    def globs(self) -> list[Candidate]:
        suffixes = dict.fromkeys(entry.path.suffix for entry in self.files_for("")[:4] if entry.path.suffix)
        globs = [f"{lead}*{suffix}" for suffix in suffixes for lead in ("**/", "")]
        return [Candidate(glob, LIKELY, is_lookup=True) for glob in (*globs, "*")]

    @cached_property
    def words(self) -> list[Candidate]:
        """For a search by content: the commonest plain words of the first texts."""
        counts: Counter[str] = Counter()
        for entry in (each for each in self.files_for("") if each.path.suffix in (".md", ".txt", ".rst", ".py", ".js")):
            with suppress(OSError), entry.path.open(encoding="utf-8", errors="replace") as file:
                prose = (line for line in file.read(4000).splitlines() if not re.search(r"[=:]", line))
                counts.update(re.findall(r"(?<![\w-])[A-Za-z][a-z]{3,11}(?![\w-])", "\n".join(prose)))
        return [Candidate(word, LIKELY + 0.5, "your files", True) for word, _ in counts.most_common(2)]


def _first_told(suffix: str, told: str) -> int:
    patterns = [rf"\b{re.escape(suffix[1:])}\b", *(words for words, each in _KINDS.items() if suffix in each.split())]
    return min((found.start() for each in patterns if (found := re.search(each, told))), default=len(told))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
    usable = (each for each in entries if each.name.isprintable() and each.name not in _NOT_DATA)
    return list(islice((each for each in usable if not is_private_file(each.name)), _ENTRIES_OF_A_FOLDER))
