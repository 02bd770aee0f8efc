"""upcanary's own command line in front of a server: how it starts, and how it is recognised."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal

from upcanary.support.places import program_name

WrapperKind = Literal["record", "guard"]

# Python then takes no module from the server's variables or its working directory.
SHIELDED_MODULE = ("-E", "-P", "-m", "upcanary")
_LAUNCHERS = re.compile(r"upcanary|uvx?|pipx|py|python[\d.]*|cmd|env")
_UPCANARY = re.compile(r"upcanary(?:(?:@|==)[\w.+!]+)?")
_VALUED = ("--name", "--store", "--url", "--transport", "--header", "--header-env", "--env-file", "--listen")


@dataclass(frozen=True)
class Wrapper:
    mode: WrapperKind
    launcher: tuple[str, ...]  # the words that start upcanary
    mode_at: int  # positions in the whole command line
    server_at: int
    options: tuple[tuple[str, str], ...]

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option]

    def value(self, option: str) -> str | None:
        return next(reversed(self.values(option)), None)

    @property
    def is_for_one_machine(self) -> bool:
        """Whether it is what `wrap` writes into a file that git does not track."""
        is_direct = self.launcher[1:] in ((), SHIELDED_MODULE, ("-m", "upcanary"))
        return is_direct and is_full_path(self.launcher[0]) and is_full_path(self.value("--store") or "")


def is_full_path(word: str) -> bool:
    """On any system, since a committed config may come from another."""
    return word.startswith("/") or PureWindowsPath(word).is_absolute()


def own_launcher(variables: Collection[str] = ()) -> tuple[str, ...]:
    """The words that start this upcanary in front of a server that is given these variables.

    Clients have a PATH of their own. Links are not followed, since their targets move with upgrades.
    """
    started = sys.argv[0] if Path(sys.argv[0]).stem == "upcanary" else "upcanary"
    found = shutil.which(started, path=Path(sys.executable).parent)
    if found and "PYTHONPATH" not in variables and "PYTHONHOME" not in variables:
        return (os.path.abspath(found),)
    return (sys.executable, *SHIELDED_MODULE)


def is_own_launcher(launcher: tuple[str, ...]) -> bool:
    if launcher[1:]:
        return launcher == (sys.executable, *SHIELDED_MODULE)
    own = own_launcher()
    return not own[1:] and os.path.isabs(launcher[0]) and os.path.realpath(launcher[0]) == os.path.realpath(own[0])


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
