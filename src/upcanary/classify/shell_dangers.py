"""Finds the few shell commands that nobody means an agent to run. It guards against accidents, not against disguise."""

import re
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from upcanary.classify.shell_paths import Variables, follow, is_vital, starting_in
from upcanary.classify.shell_programs import Program, program_of, script_of
from upcanary.classify.shell_scripts import DEFINES, SUBSTITUTED, Command, Pipeline, ScriptReader, Word
from upcanary.support.errors import LimitExceeded
from upcanary.support.words import word_set

WIPES = "it wipes the root, a system folder or a home"
RUNS_A_DOWNLOAD = "it runs a download as a script"
OVERWRITES_A_DISK = "it overwrites a disk"
FORK_BOMB = "it is a fork bomb"

_DISK = re.compile(r"/dev/(?:(?:[shv]|xv)d[a-z]|nvme\d|mmcblk\d|r?disk[\d/]|md\d|dm-\d|mapper/)")
_REMOVERS = word_set("rm remove-item ri rd rmdir del")
_ERASERS = word_set("rm shred")
_RECURSIVE = re.compile(r"-[dfiIvx]*+[rR][dfiIrRvx]*+|--r[a-z]*+|(?i:-rec[a-z]*+|/s)")
_DOWNLOADERS = word_set("curl wget fetch iwr irm invoke-webrequest invoke-restmethod")
_DISK_WRITERS = word_set("mkfs mke2fs mkswap newfs shred blkdiscard tee")
_DRY_WITH_N = word_set("mke2fs mkfs.ext2 mkfs.ext3 mkfs.ext4")
_ERASING_OPTIONS = {
    "wipefs": r"-[fq]*a[fq]*|--all",
    "sgdisk": r"-[Zzo]|--zap(?:-all)?|--clear",
    "parted": "mklabel|mktable",
}
_FIND_SPARES_NOTHING = word_set("-delete -type -mindepth -maxdepth -depth -xdev -mount -print -print0 -L -H -P")
_RSYNC_DELETES = re.compile(r"--del(?:ete(?:-(?:before|during|delay|after))?)?")
_RSYNC_SPARES = re.compile(r"-[a-zA-Z]*[nRfF].*|--(?:dry-run|relative|list-only|include|exclude|filter|files-from).*")


class _Stdin(NamedTuple):
    words: list[Word]  # its text, where that is known
    is_download: bool
    is_all_of_a_vital_folder: bool = False  # as `find ~` lists it


def _wipes(program: Program, variables: Variables) -> bool:
    name, arguments = program
    if name in _REMOVERS:
        is_recursive = any(_RECURSIVE.fullmatch(word.text) for word in arguments)
        return is_recursive and any(is_vital(word, variables) for word in arguments if not word.text.startswith("-"))
    if name == "rsync":
        return _mirrors_onto_a_vital_folder(arguments, variables)
    if name != "find":
        return False
    search = [*takewhile(lambda word: word.text not in ("-exec", "-execdir"), arguments)]
    deletes = (
        any(word.text == "-delete" for word in search) or program_of(arguments[len(search) + 1 :]).name in _ERASERS
    )
    return deletes and _finds_all_of_a_vital_folder(search, variables)


def _finds_all_of_a_vital_folder(search: list[Word], variables: Variables) -> bool:
    options = {word.text for word in search if word.text.startswith("-")}
    starts = takewhile(lambda word: not word.text.startswith("-"), search)
    return options <= _FIND_SPARES_NOTHING and any(is_vital(word, variables) for word in starts)


def _mirrors_onto_a_vital_folder(arguments: list[Word], variables: Variables) -> bool:
    """A source without a slash at its end is copied into the folder, and only that copy loses files."""
    texts, operands = [word.text for word in arguments], [word for word in arguments if not word.text.startswith("-")]
    deletes = any(map(_RSYNC_DELETES.fullmatch, texts)) and not any(map(_RSYNC_SPARES.fullmatch, texts))
    is_mirror = len(operands) > 1 and f"/{operands[-2].text}".endswith(("/", "/."))
    return deletes and is_mirror and is_vital(operands[-1], variables)


def _wipes_what_it_is_fed(command: Command, program: Program, stdin: _Stdin, variables: Variables) -> bool:
    """Through `xargs`, which adds its input to the arguments, or with -I puts it in the place of a mark."""
    before = [word.text for word in command.words[: len(command.words) - len(program.arguments)]]
    if "xargs" not in before or program.name not in _ERASERS:
        return False
    marks = {text[2:] or after for text, after in pairwise(before) if text.startswith("-I")}
    if marks and marks.isdisjoint(word.text for word in program.arguments):
        return False
    fed = program._replace(arguments=[*program.arguments, *stdin.words])
    return stdin.is_all_of_a_vital_folder or _wipes(fed, variables)


def _overwrites_a_disk(program: Program, command: Command) -> bool:
    name, texts = program.name, [word.text for word in program.arguments]
    written = [word.text for word in command.outputs]
    if name == "dd":
        written += (text[3:] for text in texts if text.startswith("of="))
    elif name == "cp":
        written += texts[-1:]
    elif (name.partition(".")[0] in _DISK_WRITERS and not (name in _DRY_WITH_N and "-n" in texts)) or (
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


def _printed(command: Command, program: Program, stdin: _Stdin, variables: Variables) -> _Stdin:
    """What the next command of a pipeline reads."""
    if program.name == "cat" and not program.arguments:
        return stdin
    words = []
    if program.name in ("echo", "printf"):
        words = [*dropwhile(lambda word: word.text.startswith("-"), program.arguments)]
    downloads = program.name in _DOWNLOADERS or any(map(_is_download, (*words, *command.words[:1])))
    lists_all = program.name == "find" and _finds_all_of_a_vital_folder(program.arguments, variables)
    return _Stdin(words, stdin.is_download or downloads, lists_all)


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

    def in_script(self, script: str, variables: Variables, stdin: _Stdin, depth: int) -> str | None:
        return self._in_pipelines(self._reader.read(script, depth), variables, stdin, depth)

    def _in_pipelines(self, pipelines: list[Pipeline], outer: Variables, given: _Stdin, depth: int) -> str | None:
        variables = outer.new_child()
        for pipeline in pipelines:
            stdin = _Stdin([], given.is_download)
            for command in pipeline:
                program = program_of(command.words)
                if command.texts or command.sources:
                    stdin = _Stdin(command.texts, any(map(_is_download, (*command.texts, *command.sources))))
                if danger := self._in_command(command, program, variables, stdin, depth + 1):
                    return danger
                stdin = _printed(command, program, stdin, variables)
                if len(pipeline) == 1:
                    follow(command.words, program, variables)
        return FORK_BOMB if _has_fork_bomb(pipelines) else None

    def _in_command(
        self, command: Command, program: Program, variables: Variables, stdin: _Stdin, depth: int
    ) -> str | None:
        for word in (*command.words, *command.outputs, *command.sources, *command.texts):
            if word.inner and (danger := self._in_pipelines(word.inner, variables, stdin, depth)):
                return danger
        if _wipes(program, variables) or _wipes_what_it_is_fed(command, program, stdin, variables):
            return WIPES
        if _overwrites_a_disk(program, command):
            return OVERWRITES_A_DISK
        if not (script := script_of(program)):
            return None
        if (
            stdin.is_download
            if script.is_stdin
            else any(map(_is_download, filter(None, (*script.words[:1], script.file))))
        ):
            return RUNS_A_DOWNLOAD
        code = " ".join(word.text for word in (stdin.words if script.is_stdin else script.words))
        there = starting_in("") if program.name == "ssh" else variables
        return self.in_script(code, there, stdin, depth) if code and script.is_shell_code else None


def danger_in(script: str, folder: str = "") -> str | None:
    """Why a script that starts in `folder` must not run, in words that quote nothing of it."""
    try:
        return _Search().in_script(script, starting_in(folder), _Stdin([], False), 0)
    except LimitExceeded as limit:
        return str(limit)
