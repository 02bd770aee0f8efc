"""Which program a simple command starts, and where a shell or an interpreter takes its script from."""

import re
from itertools import pairwise
from typing import NamedTuple

from upcanary.classify.shell_scripts import DEFINES, Word
from upcanary.support.places import program_name
from upcanary.support.words import word_set

SHELLS = word_set("sh bash zsh dash ash ksh fish csh tcsh")
_WINDOWS_SHELLS = word_set("cmd powershell pwsh")
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node|php")
_NO_SCRIPT = word_set("--version --help --check")
_EVALUATORS = word_set("eval iex invoke-expression")
_KEYWORDS = word_set("if then elif else while until do ! { function") | {DEFINES}
# The programs that start another, each with those of its options that take a value.
_WRAPPERS = {
    "sudo": word_set("-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir"),
    "doas": word_set("-u -C"),
    "env": word_set("-u -C --unset --chdir"),
    "nice": word_set("-n --adjustment"),
    "ionice": word_set("-c -n"),
    "timeout": word_set("-s -k --signal --kill-after"),
    "stdbuf": word_set("-i -o -e"),
    "xargs": word_set("-I -n -P -d -L"),
    "docker exec": word_set("-u -w -e --user --workdir --env --env-file"),
    "kubectl exec": word_set("-n -c --namespace --container --context"),
    "wsl": word_set("-d -u"),
    **dict.fromkeys(word_set("command builtin exec nohup setsid time busybox pkexec"), word_set("")),
}
_ASSIGNMENT_OR_DURATION = re.compile(r"[A-Za-z_]\w*+=|[\d.]++[smhd]?$")
_SPLIT_STRING = re.compile(r"-[iv]?S|--split-string=?")  # the value of this option of `env` is a command line


class Program(NamedTuple):
    name: str
    arguments: list[Word]


class Script(NamedTuple):
    """Where a program finds the code that it runs."""

    words: list[Word]  # the code itself
    file: Word | None = None
    is_stdin: bool = False
    is_shell_code: bool = True


def _takes_value(option: str, valued: frozenset[str]) -> bool:
    return option in valued or (len(option) == 3 and option[1] != "-" and f"-{option[2]}" in valued)


def program_of(words: list[Word]) -> Program:
    """Looks past keywords, assignments and programs such as `sudo` and `env`."""
    at, wrapper, lacks_container = 0, "", False
    while at < len(words):
        text = words[at].text
        at += 1
        if wrapper and text.startswith("-"):
            if wrapper == "command" and text in ("-v", "-V"):
                break
            if wrapper == "env" and (option := _SPLIT_STRING.match(text)):
                joined = text[option.end() :]
                return Program("eval", [Word(joined, joined, []), *words[at:]])
            at += _takes_value(text, _WRAPPERS[wrapper])
        elif lacks_container:
            lacks_container = False
        elif at < len(words) and f"{text} {words[at].text}" in _WRAPPERS:
            at, wrapper, lacks_container = at + 1, f"{text} exec", True
        elif text == "function" or (at < len(words) and words[at].text == DEFINES):
            at += 1
        elif text not in _KEYWORDS and not _ASSIGNMENT_OR_DURATION.match(text):
            if (name := program_name(text)) not in _WRAPPERS:
                return Program(name, words[at:])
            wrapper = name
    is_root_shell = wrapper == "sudo" and words[-1].text in ("-s", "-i")
    return Program("sh" if is_root_shell else "", [])


def _split_options(arguments: list[Word], valued: str) -> tuple[str, list[Word]]:
    """The letters of the leading options, and the words after them."""
    at, letters = 0, []
    while at < len(arguments) and (text := arguments[at].text).startswith(("-", "+")):
        is_short = not text.startswith("--")
        letters.append(text[1:] or "s" if is_short else "")  # a lone dash is stdin, as -s is
        at += 2 if is_short and text[-1] in valued else 1
        if text == "-":
            break
    return "".join(letters), arguments[at:]


def script_of(program: Program) -> Script | None:
    """For a program that runs code."""
    name, arguments = program
    is_shell = name in SHELLS or name in ("$shell", "${shell}")
    if is_shell or _INTERPRETER.fullmatch(name):
        letters, rest = _split_options(arguments, "oO")
        if not set(letters).isdisjoint("n" if is_shell else "mnpVv") or any(
            word.text in _NO_SCRIPT for word in arguments[:1]
        ):
            return None
        if not set(letters).isdisjoint("c" if is_shell else "ceEr"):
            return Script(rest[:1], is_shell_code=is_shell)
        is_stdin = "s" in letters or not rest or rest[0].text == "/dev/stdin"
        return Script([], None if is_stdin else rest[0], is_stdin, is_shell)
    if name in ("trap", "watch"):
        rest = _split_options(arguments, "n")[1]
        return Script(rest if name == "watch" else rest[:1])
    if name in ("source", ".") and arguments:
        return Script([], arguments[0], arguments[0].text == "/dev/stdin")
    if name in _EVALUATORS:
        return Script(arguments, is_stdin=not arguments)
    if name == "ssh":
        remote = _split_options(arguments, "bcDEeFIiJLlmOopQRSWw")[1][1:]
        return Script(remote, is_stdin=not remote)
    if name == "su":
        given = [word for flag, word in pairwise(arguments) if re.fullmatch(r"-[lm]?c|--command", flag.text)]
        return Script(given[:1], is_stdin=not given)
    if name in _WINDOWS_SHELLS:
        flags = (at for at, word in enumerate(arguments, 1) if word.text.lower() in ("/c", "/k", "-c", "-command"))
        code = arguments[next(flags, len(arguments)) :]
        return Script(code, is_stdin=not arguments or arguments[-1].text == "-")
    return None
