"""Recognising upcanary's own command line in front of a server."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from upcanary.support.places import program_name

Mode = Literal["record", "guard"]

_LAUNCHERS = re.compile(r"upcanary|uvx?|pipx|py|python[\d.]*|cmd|env")
_UPCANARY = re.compile(r"upcanary(?:(?:@|==)[\w.+!]+)?")
_VALUED = ("--name", "--store", "--url", "--transport", "--header", "--header-env", "--env-file", "--listen")


@dataclass(frozen=True)
class Wrapper:
    mode: Mode
    launcher: tuple[str, ...]  # the words that start upcanary
    mode_at: int  # positions in the whole command line
    server_at: int
    options: tuple[tuple[str, str], ...]

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option]

    def value(self, option: str) -> str | None:
        return next(reversed(self.values(option)), None)


def find_wrapper(command: Sequence[str]) -> Wrapper | None:
    if not command or not _LAUNCHERS.fullmatch(program_name(command[0])):
        return None
    for at in range(1, len(command)):
        if command[at] in ("record", "guard") and _UPCANARY.fullmatch(program_name(command[at - 1])):
            wrapper = _read_options(command, at)
            return wrapper if wrapper.server_at < len(command) or wrapper.value("--url") else None
    return None


def _read_options(command: Sequence[str], mode_at: int) -> Wrapper:
    options = []
    at = mode_at + 1
    while at < len(command) and command[at].startswith("-"):
        name, equals, value = command[at].partition("=")
        at += 1
        if name == "--":
            break
        if name in _VALUED and not equals and at < len(command):
            value = command[at]
            at += 1
        options.append((name, value))
    return Wrapper(
        "guard" if command[mode_at] == "guard" else "record", tuple(command[:mode_at]), mode_at, at, tuple(options)
    )
