"""Where a word of a script points, after the `cd`s and assignments before it."""

import posixpath
import re
from collections import ChainMap

from upcanary.classify.shell_programs import Program
from upcanary.classify.shell_scripts import SUBSTITUTED, Word

Variables = ChainMap[str, str]  # a subshell has a layer of its own

_HOME = "/home/~"  # stands for every home
_LONGEST_PATH = 500
_EXPANSION = re.compile(r"^~(?P<user>[a-z_][\w-]*+)?(?=/|$)|\$(?P<bare>\w++)|\$\{(?P<braced>\w++)(?::?[?-][^${}]*+)?\}")
_CHOICES = re.compile(r"\{([^{},]*+(?:,[^{},]*+){1,15})\}")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)=")
_ALL_WITHIN = re.compile(r"(?:/(?:\*{1,2}|\.\*|\*\.\*|\.\[[!^]\.\]\*)){1,3}$")
_VITAL = re.compile(r"/(?:(?:home|Users)(?:/[^/*]+)?|root|s?bin|boot|etc|lib(?:64)?|usr|var|System|Library)?")
_VITAL_ON_WINDOWS = re.compile(
    r"(?i)(?:[a-z]:(?:[\\/]?(?:windows|users))?|%USERPROFILE%|\$env:USERPROFILE)[\\/]?(?:\*|\*\.\*)?"
)


def _expanded(text: str, variables: Variables) -> str:
    def value(found: re.Match[str]) -> str:
        return _HOME if found["user"] else variables.get(found["bare"] or found["braced"] or "HOME", SUBSTITUTED)

    expanded = _EXPANSION.sub(value, text) if len(text) <= _LONGEST_PATH else SUBSTITUTED
    return expanded if len(expanded) <= _LONGEST_PATH else SUBSTITUTED


def _absolute(text: str, variables: Variables) -> str:
    """SUBSTITUTED stands for each part that is not known."""
    path = _expanded(text, variables)
    if not path or path.startswith(SUBSTITUTED):
        return SUBSTITUTED
    path = posixpath.join(variables.get("PWD", SUBSTITUTED), path)
    is_known = path.startswith("/") and len(path) <= _LONGEST_PATH and not (SUBSTITUTED in path and ".." in path)
    return posixpath.normpath("/" + path.lstrip("/")) if is_known else SUBSTITUTED


def starting_in(folder: str) -> Variables:
    variables = ChainMap({"HOME": _HOME})
    variables["PWD"] = _absolute(folder, variables)
    return variables


def follow(words: list[Word], program: Program, variables: Variables) -> None:
    """Takes in what a command does to the working folder and the variables."""
    operands = [word.active for word in program.arguments if word.text == "-" or not word.text.startswith("-")]
    if program.name in ("cd", "pushd", "popd"):
        target = operands[0] if operands else "~" if program.name == "cd" else ""
        variables["PWD"] = _absolute("" if target == "-" else target, variables)
    elif program.name in ("for", "read", "unset"):
        variables.update(dict.fromkeys(operands, SUBSTITUTED))
    elif program.name in ("", "export", "local", "declare", "readonly"):
        for found in filter(None, (_ASSIGNMENT.match(word.active) for word in words)):
            variables[found[1]] = _expanded(found.string[found.end() :], variables)


def is_vital(word: Word, variables: Variables) -> bool:
    """Whether it is the root, a system folder or a home, or all that is in one."""
    text = word.active
    choices = _CHOICES.search(text) if len(text) <= _LONGEST_PATH else None
    texts = [text.replace(choices[0], each, 1) for each in choices[1].split(",")] if choices else [text]
    paths = (_ALL_WITHIN.sub("", _absolute(each, variables)) or "/" for each in texts)
    return any(map(_VITAL.fullmatch, paths)) or bool(_VITAL_ON_WINDOWS.fullmatch(word.text))
