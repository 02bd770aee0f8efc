"""Finds the user's own files of secrets that a sandbox would show, and the named values in them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from upcanary.install.command_line import CommandLine, Surroundings
from upcanary.launch.sandbox.unset_variables import names_a_secret
from upcanary.model.servers import Target
from upcanary.redaction.patterns import Span
from upcanary.support.file_kinds import has_code_suffix
from upcanary.support.files import resolved

_LARGEST = 128 << 10
_OF_VARIABLES = r"\.env(?:rc|[.-].*)?|.*\.env|\.dev\.vars"
_BY_NAME = r".*(?:credential|secret|token|service.?account).*\.json|.*\.(?:pem|key)|\.(?:npmrc|pypirc)"
_CLIENT_CONFIGS = (".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json", ".codex/config.toml")
_HINT = r"credential|secret|token|key|auth|account|config|settings|env"
# A name and its value, as JSON, YAML, TOML, INI and shells write them.
_SETTING = r"""(?x)
    (?<![\w.-]) ([\w.-]{1,100}+) ["']?+ [ \t]*+ (?:=|:(?=[ \t"])) [ \t]*+
    (?: "((?:[^"\\]|\\.)*+)" | '([^']*+)' | ([^\s"'{\[|>](?:[^\s,]|,(?=\S)|[ \t]++(?![\s\#]|$))*+) )
"""


def _is_small_file(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK) and path.stat().st_size <= _LARGEST


def text_in(file: Path) -> str:
    """It turns back into the same bytes, whatever they are."""
    return os.fsdecode(file.read_bytes())


def named_values(text: str) -> Iterator[tuple[str, Span]]:
    for found in re.finditer(_SETTING, text):
        yield found[1], found.span(found.lastindex or 0)


def _named_by(target: Target, around: Surroundings) -> Iterator[tuple[Path, str]]:
    """Each path, with the variable or the option that leads to it."""
    for each in CommandLine(target, around).paths:
        if isinstance(each.word, str):
            yield each.path, each.word
        else:
            words = target.command[each.word - 1 : each.word + 1]
            yield each.path, next((word.partition("=")[0] for word in reversed(words) if word.startswith("-")), "")


def secret_files(target: Target, project: Path, home: Path) -> dict[Path, str]:
    """Each with the name of what it holds, if it is one bare secret, as in `API_TOKEN_FILE=/run/token`."""
    around = Surroundings(target.environment, resolved(target.cwd or "."), home)
    named = list(_named_by(target, around))
    found: dict[Path, str] = {}
    for folder in {resolved(project), around.cwd, *(path for path, _ in named)}:
        with suppress(OSError):
            names = [name for name in os.listdir(folder) if re.fullmatch(f"(?i){_OF_VARIABLES}|{_BY_NAME}", name)]
            found |= {resolved(folder / name): "" for name in (*names, *_CLIENT_CONFIGS)}
    for file in {*found, *(path for path, _ in named)}:
        if re.fullmatch(f"(?i){_OF_VARIABLES}", file.name) and _is_small_file(file):
            text = text_in(file)
            named += _named_by(Target(env={name: text[slice(*span)] for name, span in named_values(text)}), around)
    for path, name in named:
        if re.search(f"(?i){_HINT}|{_BY_NAME}", f"{name} {path.name}") and not has_code_suffix(path):
            held = re.sub(r"(?i)[_-](?:file|path)$", "", name)
            found[path] = held if names_a_secret(held) else ""
    return {path: name for path, name in sorted(found.items()) if _is_small_file(path)}
