"""Finds the paths that an entry's settings files give. One scan serves JSON, YAML, TOML, INI and `.env`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upcanary.install.command_line import CommandLine, Mention
from upcanary.model.servers import Target
from upcanary.support.file_kinds import SETTINGS_SUFFIXES, start_of

_LARGEST = 256 << 10
_MOST_FILES = 20
_BY_NAME = r"(?i)\.env.*|.*\.(?:env|properties|json5)|\..+rc"
_BY_OPTION = r"(?i)conf|settings|env.?file|^-c$"
_TOKEN = r"""(?xm)
    (?:^|[ \t]) (?:\#|//|;) .*
    | (["']?) (?P<key>[\w.-]{1,100}+) \1 [ \t]*+ (?:=|:(?=[\s"'\[{]))
    | "(?P<escaped>(?:[^"\\\n]|\\.)*+)" | '(?P<quoted>[^'\n]*+)'
    | ^[ \t]*+ (?:-|export) [ \t]
    | (?P<bare> [^\s"'\[\]{},] (?: [^\s\[\]{},] | (?<=\$)\{\w+\} | [ \t]++(?![\s\#;]|$) )*+ )
"""


class Setting(NamedTuple):
    """A path in a settings file. A relative one is found twice: from the file's folder, and from the working one."""

    file: Path
    span: range  # of the whole value, in the file's text
    value: str
    is_escaped: bool
    mention: Mention  # in the value. Its `word` is the key


def text_of(file: Path) -> str:
    return start_of(file, _LARGEST).decode(errors="surrogateescape")


def paths_in_settings(line: CommandLine) -> list[Setting]:
    """Those in the files that the entry names, and in the files that these name in turn."""
    found: list[Setting] = []
    files = list(dict.fromkeys(each.path for each in line.data if _is_settings_file(each.path, line.label(each))))
    for file in files:
        for setting in _settings_in(file, line):
            found.append(setting)
            path = setting.mention.path
            if path not in files and len(files) < _MOST_FILES and _is_settings_file(path, str(setting.mention.word)):
                files.append(path)
    return found


def names_a_place(label: str) -> bool:
    """Whether an option, a variable or a key is named like one that takes a path."""
    return re.search(r"(?i)(?:dir|directory|folder|file|path|root|data|database|db|store|storage)$", label) is not None


def _is_settings_file(path: Path, label: str) -> bool:
    if not (
        path.suffix.lower() in SETTINGS_SUFFIXES or re.fullmatch(_BY_NAME, path.name) or re.search(_BY_OPTION, label)
    ):
        return False
    return os.path.isfile(path) and path.stat().st_size <= _LARGEST and b"\0" not in start_of(path)


def _settings_in(file: Path, line: CommandLine) -> Iterator[Setting]:
    key = ""
    for token in re.finditer(_TOKEN, text_of(file)):
        key = token["key"] or key
        if (kind := token.lastgroup) in (None, "key"):
            continue
        value, is_escaped = token[kind], False
        if kind == "escaped":
            with suppress(ValueError):  # INI and `.env` files leave a backslash as it is
                value, is_escaped = json.loads(f'"{value}"'), True
        for folder in dict.fromkeys((line.around.cwd, file.parent)):
            if not (re.search(r"[/\\]", value) or names_a_place(key) or os.path.exists(os.path.join(folder, value))):
                continue
            for mention in CommandLine(Target(("", value)), line.around._replace(cwd=folder)).data:
                if mention.path.name:  # a lone slash is nearly always a URL's path
                    yield Setting(file, range(*token.span(kind)), value, is_escaped, mention._replace(word=key))
