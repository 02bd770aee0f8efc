"""Takes this machine's paths and its user's name out of text that is meant for strangers."""

import getpass
import json
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from upcanary.redaction.personal import without_personal_data
from upcanary.support.words import word_set

_PATH = re.compile(r"(?:(?<![\w.~/$}-])|(?<=file://))(?:/[\w.@+-]+|[A-Za-z]:[\\/])[^\s\"'`<>|*?,;:()\[\]{}]{0,1000}")
# These name nobody, and are words in many messages.
_COMMON_USERS = word_set("root user admin administrator runner ubuntu node app dev test home guest")


def _user_names() -> set[str]:
    names = {Path.home().name}
    with suppress(OSError, KeyError):
        names.add(getpass.getuser())
    return {name for name in names if len(name) > 2 and name.lower() not in _COMMON_USERS}


def _is_local(path: str) -> bool:
    """Unlike a route such as /v1/orders, it starts with a folder that is here."""
    parts = Path(path).parts
    return os.path.isabs(path) and len(parts) > 1 and os.path.isdir(Path(*parts[:2])) and parts[1] != "dev"


class Anonymiser:
    """Each folder becomes a shell variable: `PWD` for the one that the server ran in, and `DIR`, `DIR2`… for others."""

    def __init__(self, folder: str, texts: Iterable[str]) -> None:
        """`texts` are all that will be shown, with the server's command first."""
        self._variables: dict[str, str] = {}  # by each spelling of a folder
        self._folders = 0
        if Path(folder).parent != Path(folder):
            self._add(folder, "PWD")
        for text in texts:
            for path in filter(_is_local, [text] if os.path.exists(text) else _PATH.findall(text)):
                self._learn(path.rstrip("./\\"))
        self._add(str(Path.home()), "HOME")
        spellings = "|".join(map(re.escape, sorted(self._variables, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?:(?<![\w.~-])|(?<=\\[nt]))({spellings})(?![\w-]|\.\w)")
        names = "|".join(map(re.escape, _user_names())) or "(?!)"
        self._user = re.compile(rf"(?<![^\W_]|@)(?:{names})(?![^\W_])", re.IGNORECASE)

    def _learn(self, path: str) -> None:
        if not any(Path(path).is_relative_to(known) for known in self._variables):
            self._folders += 1
            folder = path if os.path.isdir(path) else os.path.dirname(path)
            self._add(folder, f"DIR{self._folders}" if self._folders > 1 else "DIR")

    def _add(self, folder: str, variable: str) -> None:
        for path in (folder, os.path.realpath(folder)) if Path(folder).parent != Path(folder) else ():
            posix = Path(path).as_posix()
            for spelling in (
                path,
                posix,
                quote(posix),
                json.dumps(path)[1:-1],
                json.dumps(path, ensure_ascii=False)[1:-1],
            ):
                self._variables.setdefault(spelling, variable)

    def _pieces(self, text: str) -> list[str]:
        """Plain text and the names of variables, in turn."""
        pieces = self._pattern.split(text)
        return [self._variables[each] if at % 2 else self._user.sub("user", each) for at, each in enumerate(pieces)]

    def text(self, text: str) -> str:
        pieces = self._pieces(text)
        return without_personal_data("".join(f"${each}" if at % 2 else each for at, each in enumerate(pieces)))

    def word(self, word: str) -> str:
        """Quoted for a POSIX shell."""
        pieces = enumerate(self._pieces(word))
        return "".join(f'"${each}"' if at % 2 else shlex.quote(each) for at, each in pieces if each) or "''"
