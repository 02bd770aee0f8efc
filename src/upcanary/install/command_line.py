"""Reads a server's command line and variables: its program, its package, and the paths of its code and its data."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from upcanary.install.installed import installed_package
from upcanary.install.shells import program_start, server_commands
from upcanary.install.specs import find_spec, normal_name
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError
from upcanary.support.file_kinds import has_code_suffix, is_program, is_script
from upcanary.support.files import resolved
from upcanary.support.places import program_name

# These start whatever they are given.
RUNNERS = r"python[\d.]*|py|node(?:js)?|npx|bunx?|deno|tsx|ts-node|uvx?|poetry|java|ruby|(?:ba|z)?sh"
# What may stand between a launcher and a folder that is its own, as in `uv run --with rich --directory FOLDER`.
_LAUNCHERS = rf"{RUNNERS}|npm|pnpm|pnpx|yarn|pipx|pdm|go|cargo|dotnet"
_LAUNCHER_WORD = r"run|tool|exec|--(?:with|python|from|directory|project|package|prefix|env-file|extra)\s+\S+|-\S+"
_CODE_VARIABLES = (
    r"(?i)PYTHON\w+|NODE_PATH|CLASSPATH|(?:DY)?LD_\w+|VIRTUAL_ENV|CONDA_PREFIX|(?:JAVA|CARGO|RUSTUP|GEM|HF|XDG_CACHE)_HOME"
    r"|GO(?:ROOT|PATH)|(?:UV|NPM_CONFIG|PIPX?|PNPM|YARN|BUN|DENO|NVM)_\w+|\w+_BROWSERS_PATH|TMPDIR|TE?MP|SYSTEMROOT"
)
_LONGEST_WORD = 32 << 10
_LONGEST_PATH = 4096
# The ways to read a word, likeliest first. The first group of each is a path.
_READINGS = (
    r"\b(?:sqlite|duckdb|file)[\w+]{0,20}:///([^?#\"']+)",  # SQLAlchemy takes what follows as relative
    r"\b(?:sqlite|duckdb|file|unix)[\w+]{0,20}:(?://(?:localhost)?)?([^?#\"']+)",
    r"^[\w.-]+=(.+)",
    r"^(.+)",
    r"^-[A-Za-z]([/~].*)",
    r"[\"']([^\"']+)[\"']",
    r"(?:^[\w.-]+=)?\s*([^,;]+)",
    r"(?:^[\w.-]+=)?([^:]+)",
    r"([^\s,;:=?\"']+)",
)
# What follows a drive's colon is no path of its own, though it would be found on the current drive.
_DRIVE = r"(?:(?<!\w)|(?<=^-\w))[A-Za-z]:(?=[\\/])"
_WINDOWS_READINGS = (*_READINGS, *(rf"({_DRIVE}[^{ends}:?\"]+)" for ends in (";", ",;'", r"\s,;'")))


class Mention(NamedTuple):
    """A stretch of an argument or of a variable's value that may be a path."""

    word: int | str  # the argument's position, or the variable's name
    span: range
    text: str
    path: Path  # absolute, with links resolved
    exists: bool

    def overlaps(self, other: "Mention") -> bool:
        return self.word == other.word and self.span.start < other.span.stop and other.span.start < self.span.stop


class Surroundings(NamedTuple):
    """What a server will take a path relative to."""

    env: Mapping[str, str]
    cwd: Path
    home: Path

    @classmethod
    def of(cls, target: Target) -> "Surroundings":
        home = target.env.get("HOME") or os.path.expanduser("~")
        return cls(target.environment, resolved(target.cwd or "."), resolved(home))

    def locate(self, text: str) -> Path:
        return resolved(self.spell_out(text))

    def spell_out(self, text: str) -> Path:
        """An absolute path, with its links left as they are."""
        expanded = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=[/\\]|$)", lambda _: str(self.home), text)
        return self.cwd / expanded

    def xdg(self, kind: str) -> Path:
        usual = {"CONFIG": "~/.config", "DATA": "~/.local/share", "STATE": "~/.local/state", "CACHE": "~/.cache"}
        return self.locate(self.env.get(f"XDG_{kind}_HOME") or usual[kind])


class CommandLine:
    """Nothing is run, and each part is worked out when it is first asked for."""

    def __init__(self, target: Target, around: Surroundings | None = None) -> None:
        self.target, self.around = target, around or Surroundings.of(target)

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Those of the server's own command, without the shell, `env` or `cmd /c` that starts it."""
        words = next((script.words for script in server_commands(self.target.command)), self.target.command)
        return words[program_start(words) :]

    @cached_property
    def program(self) -> str:
        """Where an interpreter is started, the script or the module that it is given."""
        first, *rest = self.words or ("",)
        if not re.fullmatch(RUNNERS, program_name(first)):
            return first
        pairs = list(pairwise((first, *rest)))
        scripts = (word for before, word in pairs if before == "-m" or is_script(word) or has_code_suffix(word))
        operands = (word for before, word in pairs if "-" not in (word[:1], before[:1]) and word != "run")
        return next(chain(scripts, operands), first)

    @cached_property
    def package(self) -> str:
        """The name of the package that is the server, be it fetched or installed; else ""."""
        if not (spec := find_spec(self.target.command)):
            return package.name if (package := installed_package(self.target)) else ""
        return normal_name(spec.ecosystem, spec.package)

    @cached_property
    def paths(self) -> list[Mention]:
        """Those in its arguments and its variables. Those that exist come first."""
        return _mentions(self.target, self.around)

    @cached_property
    def code(self) -> list[Mention]:
        return [each for each in self.paths if "node_modules" in each.path.parts or _is_program_file(each.path)]

    @cached_property
    def data(self) -> list[Mention]:
        """Folders, and files that are no programs. Some are yet to be made."""
        code = set(self.code)
        return [each for each in self.paths if each not in code and not _is_device(each.path)]

    @cached_property
    def paths_in_env_files(self) -> list[Mention]:
        """Those in a file that the command loads by itself, as in `node --env-file=.env`."""
        found = []
        for option, name in pairwise(part for word in self.target.command for part in word.split("=", 1)):
            if option in ("--env-file", "--env-file-if-exists") and os.path.isfile(file := self.around.locate(name)):
                from upcanary.support.env_file import read_env_file

                with suppress(UsageError):
                    found += _mentions(Target(env=read_env_file(file)), self.around)
        return found

    def label(self, mention: Mention) -> str:
        """The variable or the option whose value it is in, or ""."""
        if isinstance(mention.word, str):
            return mention.word
        option = re.search(r"(?<!\S)(-[\w.-]+|\w+(?==))[= ][\"']?$", self._text_before(mention))
        return option[1] if option else ""

    def is_for_code(self, mention: Mention) -> bool:
        """Whether it is a folder that the launcher or the runtime is given, and not the server."""
        if os.path.isfile(mention.path):
            return False
        if re.fullmatch(_CODE_VARIABLES, self.label(mention)):
            return True
        before = self._text_before(mention)
        if re.search(r"(?<![\w-])cd\s+[\"']?$", before):
            return True
        if not (self.words and re.fullmatch(_LAUNCHERS, program_name(self.words[0]))):
            return False
        since_launcher = before.partition(self.words[0])[2]
        return re.fullmatch(rf"(?:\s+(?:{_LAUNCHER_WORD}))*[\s=][\"']?", since_launcher) is not None

    def after_changing_directory(self) -> "CommandLine":
        """The same, with relative paths taken from where `uv --directory` starts the server."""
        for each in self.paths:
            if self.label(each) == "--directory" and each.exists and self.is_for_code(each):
                return CommandLine(self.target, self.around._replace(cwd=each.path))
        return self

    def _text_before(self, mention: Mention) -> str:
        if isinstance(mention.word, str):
            return ""
        command = self.target.command
        return " ".join([*command[: mention.word], command[mention.word][: mention.span.start]])


def _is_program_file(path: Path) -> bool:
    return not os.path.isdir(path) and is_program(path)


def _is_device(path: Path) -> bool:
    return os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path))


def words_by_place(target: Target) -> dict[int | str, str]:
    variables = {name: value for name, value in target.env.items() if name.upper() != "PATH"}
    return dict([*list(enumerate(target.command))[1:], *variables.items()])


def _mentions(target: Target, around: Surroundings) -> list[Mention]:
    found = []
    for place, word in words_by_place(target).items():
        readings = list(_read(place, word[:_LONGEST_WORD], around))
        existing: list[Mention] = []
        taken: set[int] = set()
        for mention in readings:
            if mention.exists and not taken.issuperset(mention.span):
                existing.append(mention)
                taken.update(mention.span)
        found += existing + [each for each in readings if not each.exists and _may_be_created(each, taken)]
    return sorted(found, key=lambda mention: not mention.exists)


def _read(place: int | str, word: str, around: Surroundings) -> Iterator[Mention]:
    readings = _WINDOWS_READINGS if sys.platform == "win32" else _READINGS
    spans = dict.fromkeys(range(*match.span(1)) for reading in readings for match in re.finditer(reading, word))
    after_drives = {match.end() for match in re.finditer(_DRIVE, word)} if sys.platform == "win32" else set()
    for span in (span for span in spans if span.start not in after_drives):
        text = word[span.start : span.stop]
        is_path = re.search(r"[/\\]|^~$|^\.\.?$|\.\w+$", text) or len(spans) == 1
        if is_path and len(text) < _LONGEST_PATH and not re.match(r"//|-|[\w+]+://", text):
            path = around.locate(unquote(text) if "file:" in word[: span.start] else text)
            yield Mention(place, span, text, path, os.path.exists(path))


def _may_be_created(mention: Mention, taken: set[int]) -> bool:
    """Whether it names something that is yet to be made, and is not just a piece or a list of paths that exist."""
    if taken.issuperset(mention.span):
        return False
    return taken.isdisjoint(mention.span) or os.path.isdir(mention.path.parent)
