"""Finds the few shell commands that nobody means an agent to run. It guards against accidents, not against disguise."""

import posixpath
import re
from itertools import dropwhile, takewhile

from upcanary.classify.shell_programs import Program, interprets_stdin, program_of, script_of
from upcanary.classify.shell_scripts import DEFINES, SUBSTITUTED, Command, Pipeline, ScriptReader, Word
from upcanary.support.errors import LimitExceeded
from upcanary.support.words import word_set

WIPES = "it wipes the root, a system folder or a home"
RUNS_A_DOWNLOAD = "it runs a download as a script"
OVERWRITES_A_DISK = "it overwrites a disk"
FORK_BOMB = "it is a fork bomb"

_LONGEST_PATH = 4096
_HOME = re.compile(r"(?:~(?:[a-z_][\w-]*+)?|\$HOME|\$\{HOME(?::?[?-][^}]*+)?\}|(?i:\$env:USERPROFILE))(?=/|$)")
_ALL_WITHIN = re.compile(r"(?:/(?:\*{1,2}|\.\*|\*\.\*|\.\[[!^]\.\]\*|\{[.,*]{1,6}\})){1,3}$")
_VITAL = re.compile(r"/(?:(?:home|Users)(?:/[^/]+)?|root|s?bin|boot|etc|lib(?:64)?|usr|var|System|Library)?")
_VITAL_ON_WINDOWS = re.compile(r"(?i)(?:[a-z]:(?:[\\/]?(?:windows|users))?|%USERPROFILE%)[\\/]?(?:\*|\*\.\*)?")
_DISK = re.compile(r"/dev/(?:(?:[shv]|xv)d[a-z]|nvme\d|mmcblk\d|r?disk[\d/]|md\d|dm-\d|mapper/)")
_REMOVERS = word_set("rm remove-item ri rd rmdir del")
_RECURSIVE = re.compile(r"-[dfiIvx]*+[rR][dfiIrRvx]*+|--r[a-z]*+|(?i:-rec[a-z]*+|/s)")
_DOWNLOADERS = word_set("curl wget fetch iwr irm invoke-webrequest invoke-restmethod")
_DISK_WRITERS = word_set("mkfs mke2fs mkswap newfs shred blkdiscard tee")
_ERASING_OPTIONS = {"wipefs": r"-[fq]*a[fq]*|--all", "sgdisk": r"-[Zzo]|--zap(?:-all)?|--clear"}
_FIND_SPARES_NOTHING = word_set("-delete -type -mindepth -maxdepth -depth -xdev -mount -print -L -H -P")


def _resolved(path: str, folder: str) -> str:
    """The absolute path, with one made-up folder for every home. Empty if it is not known."""
    if not path or len(path) > _LONGEST_PATH:
        return ""
    path = posixpath.join(folder, "/home/~" + path[home.end() :] if (home := _HOME.match(path)) else path)
    is_known = path.startswith("/") and "$" not in path.replace("/home/$USER", "") and SUBSTITUTED not in path
    return posixpath.normpath("/" + path.lstrip("/")) if is_known and len(path) <= _LONGEST_PATH else ""


def _is_vital(word: Word, folder: str) -> bool:
    path = _resolved(word.active, folder)
    is_vital = path and _VITAL.fullmatch(_ALL_WITHIN.sub("", path) or "/")
    return bool(is_vital or _VITAL_ON_WINDOWS.fullmatch(word.text))


def _wipes(program: Program, folder: str) -> bool:
    name, arguments = program
    if name in _REMOVERS:
        is_recursive = any(_RECURSIVE.fullmatch(word.text) for word in arguments)
        return is_recursive and any(_is_vital(word, folder) for word in arguments if not word.text.startswith("-"))
    if name != "find":
        return False
    search = [*takewhile(lambda word: word.text not in ("-exec", "-execdir"), arguments)]
    options = {word.text for word in search if word.text.startswith("-")}
    deletes = "-delete" in options or program_of(arguments[len(search) + 1 :]).name in ("rm", "shred")
    starts = takewhile(lambda word: not word.text.startswith("-"), search)
    return deletes and options <= _FIND_SPARES_NOTHING and any(_is_vital(word, folder) for word in starts)


def _overwrites_a_disk(program: Program, command: Command) -> bool:
    name, texts = program.name, [word.text for word in program.arguments]
    written = [word.text for word in command.outputs]
    if name == "dd":
        written += (text[3:] for text in texts if text.startswith("of="))
    elif name == "cp":
        written += texts[-1:]
    elif name.partition(".")[0] in _DISK_WRITERS or (
        name in _ERASING_OPTIONS and any(re.fullmatch(_ERASING_OPTIONS[name], text[:20]) for text in texts)
    ):
        written += texts
    elif name == "diskutil" and texts:
        return texts[0].lower() in ("erasedisk", "zerodisk", "randomdisk", "secureerase")
    elif name == "format" and texts:
        return bool(re.fullmatch(r"[A-Za-z]:", texts[0]))
    return any(map(_DISK.match, written))


def _is_download(word: Word) -> bool:
    """Whether the whole word is what a downloader prints."""
    commands = (command for pipeline in word.inner for command in pipeline)
    return word.text.strip() == SUBSTITUTED and any(program_of(each.words).name in _DOWNLOADERS for each in commands)


def _has_fork_bomb(pipelines: list[Pipeline]) -> bool:
    """A function that starts by calling itself twice."""
    name, calls = "", 0
    for command in (command for pipeline in pipelines for command in pipeline if command.words):
        texts = [word.text for word in command.words if word.text != "{"]
        if texts[1:] and (texts[0] == "function" or texts[1] == DEFINES):
            name, calls = texts[texts[0] == "function"], 0
            texts = [text for text in texts[2:] if text != DEFINES]
        if texts:
            name, calls = (name, calls + 1) if name and texts == [name] else ("", 0)
        if calls == 2:
            return True
    return False


class _Search:
    def __init__(self) -> None:
        self._reader = ScriptReader()

    def in_script(self, script: str, folder: str, depth: int) -> str | None:
        return self._in_pipelines(self._reader.read(script, depth), folder, depth)

    def _in_pipelines(self, pipelines: list[Pipeline], folder: str, depth: int) -> str | None:
        for pipeline in pipelines:
            piped: list[Word] = []  # the text that the command before prints, where that is known
            is_downloaded = False
            for command in pipeline:
                program = program_of(command.words)
                if danger := self._in_command(command, program, piped, is_downloaded, folder, depth + 1):
                    return danger
                printed = [*dropwhile(lambda word: word.text.startswith("-"), program.arguments)]
                piped = printed if program.name in ("echo", "printf") else command.texts * (program.name == "cat")
                is_downloaded |= program.name in _DOWNLOADERS or any(map(_is_download, (*piped, *command.words[:1])))
                if program.name in ("cd", "pushd", "popd"):
                    is_home = program.name == "cd" and not program.arguments
                    folder = _resolved("~" if is_home else printed[0].active if printed else "", folder)
        return FORK_BOMB if _has_fork_bomb(pipelines) else None

    def _in_command(
        self, command: Command, program: Program, piped: list[Word], is_downloaded: bool, folder: str, depth: int
    ) -> str | None:
        for word in (*command.words, *command.outputs, *command.sources, *command.texts):
            if word.inner and (danger := self._in_pipelines(word.inner, folder, depth)):
                return danger
        if _wipes(program, folder):
            return WIPES
        if _overwrites_a_disk(program, command):
            return OVERWRITES_A_DISK
        if not (script := script_of(program)):
            return RUNS_A_DOWNLOAD if is_downloaded and not command.texts and interprets_stdin(program) else None
        code = (command.texts or piped) if script.is_stdin else script.words
        files = command.sources if script.is_stdin else [script.file] if script.file else []
        if (script.is_stdin and is_downloaded) or any(map(_is_download, (*code[:1], *files))):
            return RUNS_A_DOWNLOAD
        return self.in_script(" ".join(word.text for word in code), folder, depth) if code else None


def danger_in(script: str, folder: str = "") -> str | None:
    """Why a script that starts in `folder` must not run, in words that quote nothing of it."""
    try:
        return _Search().in_script(script, _resolved(folder, ""), 0)
    except LimitExceeded as limit:
        return str(limit)
