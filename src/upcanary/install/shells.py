"""Finds the server's own command behind `env`, `cmd /c` or `sh -c`, and writes changes back into a script.

Nothing is expanded or run. A script with more than lists, pipes and redirections is not read at all.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from upcanary.support.places import program_name

_POSIX_SHELLS = ("sh", "bash", "zsh", "dash", "ash", "ksh", "fish")
_WINDOWS_SWITCHES = {"cmd": ("/c",), "powershell": ("-c", "-command"), "pwsh": ("-c", "-command")}
_POSIX_WORD = r"""(?:\$\([^()]*+\)|`[^`]*+`|'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|<>()'"`\\])++"""
_WINDOWS_WORD = r"""(?:"[^"]*+"|[^\s;&|<>()"])++"""
_TOKEN = (
    r"(?s)(?P<skipped>[ \t\r]++|\\\n|#[^\n]*+|[\d&]?(?:>>?|<)&?[ \t]*+{word})"
    r"|(?P<operator>&&|\|\||[;&|\n])|(?P<word>{word})|."
)
_ASSIGNMENT = r"[A-Za-z_]\w*+="


class Script(NamedTuple):
    """One simple command within the script that a shell is given."""

    command: tuple[str, ...]  # the shell's own
    position: int  # of the script in it
    words: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]  # where each word is in the script
    earlier: tuple[tuple[str, ...], ...]  # the commands that run before it
    is_posix: bool

    def rewritten(self, words: Sequence[str], added: Sequence[str], added_at: int) -> tuple[str, ...]:
        """The shell's command with other words in the same places, and `added` before one. The rest stays as it is."""
        text = self.command[self.position]
        for at, (start, end) in reversed(list(enumerate(self.spans))):
            if words[at] != self.words[at]:
                text = text[:start] + self._quoted(words[at], text[start]) + text[end:]
            if at == added_at:
                text = text[:start] + "".join(f"{self._quoted(word)} " for word in added) + text[start:]
        return (*self.command[: self.position], text, *self.command[self.position + 1 :])

    def without(self, first: int, end: int) -> tuple[str, ...]:
        """The shell's command, less the words from `first` up to the one at `end`."""
        text = self.command[self.position]
        text = text[: self.spans[first][0]] + text[self.spans[end][0] :]
        return (*self.command[: self.position], text, *self.command[self.position + 1 :])

    def starting_with(self, words: Sequence[str], last: int) -> tuple[str, ...]:
        """The shell's command with `words` in place of those up to `last`. One that stays keeps its spelling."""
        text = self.command[self.position]
        spellings = {word: text[start:end] for word, (start, end) in zip(self.words, self.spans, strict=True)}
        head = " ".join(spellings.get(word) or self._quoted(word) for word in words)
        text = text[: self.spans[0][0]] + head + text[self.spans[last][1] :]
        return (*self.command[: self.position], text, *self.command[self.position + 1 :])

    def _quoted(self, word: str, old_start: str = "") -> str:
        if old_start not in ("'", '"') and re.fullmatch(r"[\w@=+:,./\[\]#!-]+", word):
            return word
        if not self.is_posix or (old_start == '"' and not re.search(r'["$`\\]', word)):
            return f'"{word}"'
        name = match[0] if (match := re.match(_ASSIGNMENT, word)) and old_start not in ("'", '"') else ""
        return name + "'" + word[len(name) :].replace("'", r"'\''") + "'"


def is_windows_shell(command: Sequence[str]) -> bool:
    return bool(command) and program_name(command[0]) in _WINDOWS_SWITCHES


def program_start(command: Sequence[str]) -> int:
    """The position of the program, past a leading `cmd /c`, `env A=1` or `exec`."""
    start = 0
    if is_windows_shell(command):
        switches = _WINDOWS_SWITCHES[program_name(command[0])]
        start = next((at + 1 for at, word in enumerate(command) if word.lower() in switches), 0)
        start = max((at + 1 for at, word in enumerate(command) if word == "&&"), default=start)
    while start < len(command) and (
        program_name(command[start]) in ("env", "exec", "call") or re.match(r"[\w.:@-]++=", command[start])
    ):
        start += 1
    return start


def server_commands(command: tuple[str, ...]) -> list[Script]:
    """Those of the script's last pipeline, since what comes before it only prepares. Empty if there is no script."""
    if not (position := _script_position(command)):
        return []
    is_posix = not is_windows_shell(command)
    pipelines: list[list[list[re.Match[str]]]] = [[[]]]
    is_fallback = False
    for token in re.finditer(_TOKEN.format(word=_POSIX_WORD if is_posix else _WINDOWS_WORD), command[position]):
        if token.lastgroup is None:
            return []
        if token["word"] and not is_fallback:
            pipelines[-1][-1].append(token)
        elif token["operator"] == "|":
            pipelines[-1].append([])
        elif token["operator"]:
            is_fallback = token[0] == "||"
            pipelines.append([[]])

    def words(tokens: list[re.Match[str]]) -> tuple[str, ...]:
        return tuple(_unquoted(token[0]) if is_posix else token[0].replace('"', "") for token in tokens)

    *before, last = [pipeline for pipeline in pipelines if any(pipeline)] or [[]]
    earlier = tuple(words(tokens) for pipeline in before for tokens in pipeline if tokens)
    return [
        Script(command, position, words(tokens), tuple(token.span() for token in tokens), earlier, is_posix)
        for tokens in last
    ]


def assignments(words: Sequence[str]) -> dict[str, str]:
    """The variables that a command sets before its program, or with `export` or `set`."""
    end = len(words) if words and words[0].lower() in ("export", "set") else program_start(words)
    return dict(word.split("=", 1) for word in words[:end] if "=" in word)


def _script_position(command: tuple[str, ...]) -> int:
    start = program_start(command)
    if is_windows_shell(command):
        return start if start == len(command) - 1 else 0
    if start == len(command) or program_name(command[start]) not in _POSIX_SHELLS:
        return 0
    has_script = False
    for at, word in enumerate(command[start + 1 :], start + 1):
        if not word.startswith("-") and not re.fullmatch(r"-[a-z]*o", command[at - 1]):
            return at if has_script else 0
        has_script = has_script or bool(re.match(r"-[a-z]*c", word))
    return 0


def _unquoted(word: str) -> str:
    def content(match: re.Match[str]) -> str:
        return re.sub(r'\\([$`"\\])', r"\1", match[2]) if match[2] else match[1] or match[3] or ""

    return re.sub(r"""(?s)'([^']*+)'|"((?:\\.|[^"\\])*+)"|\\(.)""", content, word)
