"""An entry's variables, env files, folder and header names, as the lock keeps them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from upcanary.model.servers import Setup, Target
from upcanary.redaction.public_values import PLACEHOLDER, public_value, repeats_of_secrets, without_matches
from upcanary.support.errors import UsageError

if TYPE_CHECKING:
    from upcanary.clients.entry import Entry

_Patterns = Sequence[re.Pattern[str]]
_NO_PLACEHOLDERS = "(?!)"


def _spelled(placeholder: re.Match[str], name: str, patterns: _Patterns) -> str:
    """One spelling for a variable, whichever client's config has it."""
    variable, default = map(placeholder.groupdict().get, ("env", "default"))
    if default and variable:
        default = ":-" + public_value(name, public_value(variable, default, patterns))
    return f"${{{variable}{default or ''}}}" if variable else placeholder[0]


def _public(variables: Mapping[str, str], syntax: str, patterns: _Patterns) -> Iterator[tuple[str, str]]:
    literals = {name: re.sub(syntax, PLACEHOLDER, value) for name, value in variables.items()}
    patterns = [*patterns, *repeats_of_secrets(literals)]
    for name, value in variables.items():
        placeholders = [_spelled(each, name, patterns) for each in re.finditer(syntax, value)]
        texts = public_value(name, literals[name], patterns).split(PLACEHOLDER)
        yield name, "".join(text + after for text, after in zip(texts, [*placeholders, ""], strict=False))


def _path(written: str, patterns: _Patterns) -> str:
    return without_matches(str(PurePosixPath(written.replace("\\", "/"))), patterns)


def _env_file(entry: "Entry", written: str, approved: Setup, patterns: _Patterns) -> Setup:
    """Only a committed file is the same for everyone. Once it is approved, it counts in a copy without git too."""
    from upcanary.clients import git
    from upcanary.clients.placeholders import Scope
    from upcanary.support.env_file import read_env_file

    label, variables = f"envFile {_path(written, patterns)}", {}
    scope = Scope(entry.label, os.environ, (entry.committed or entry).source.project or Path.cwd(), entry.file)
    with suppress(UsageError):  # the start reports it
        file = scope.project / scope.expand(entry.source.dialect.placeholders, written)
        if any(key.startswith(f"{label}: ") for key in approved) or git.is_tracked(file):
            variables = read_env_file(file)
    return {label: ""} | {f"{label}: {name}": text for name, text in _public(variables, _NO_PLACEHOLDERS, patterns)}


def header_names(target: Target) -> Setup:
    return {f"header {name.lower()}": "" for name in target.headers}


def setup_of(entry: "Entry", approved: Setup, patterns: _Patterns) -> Setup:
    declared, syntax = entry.declared, entry.source.dialect.placeholders or _NO_PLACEHOLDERS
    setup = header_names(declared) | {f"env {name}": text for name, text in _public(declared.env, syntax, patterns)}
    if declared.cwd:
        setup["cwd"] = _path(declared.cwd, patterns)
    env_files = [entry.fields.get("envFile"), *(entry.wrapping.values("--env-file") if entry.wrapping else ())]
    for written in filter(None, env_files):
        setup |= _env_file(entry, written, approved, patterns)
    return setup
