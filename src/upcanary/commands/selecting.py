"""Turns what a person gives for a server, on the command line or through the API, into a target and a selection."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from upcanary.clients.placeholders import variable
from upcanary.model.servers import Target
from upcanary.support.errors import UsageError
from upcanary.support.places import chosen_store, find_store

if TYPE_CHECKING:
    from upcanary.check.options import Options
    from upcanary.servers.selection import Selection


def _variable(name: str, default: str | None, environment: dict[str, str]) -> str:
    if (value := variable(environment, name) or default) is not None:
        return value
    raise UsageError(f"The variable {name} is not set or is empty, and a header or the URL needs it.")


def expanded(text: str, env: Mapping[str, str]) -> str:
    environment = {**os.environ, **env}
    if (bare := re.search(r"(?:^| )\$([A-Z_][A-Z\d_]*)$", text)) and bare[1] in environment:
        raise UsageError(f"Write ${{{bare[1]}}}, with braces, for the variable to be expanded.")
    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", lambda match: _variable(match[1], match[2], environment), text)


def _header_in(name: str, environment: dict[str, str]) -> str:
    """`wrap` moves a header's value to such a variable, and that may be empty, as it was for the client."""
    may_be_empty = name.startswith("UPCANARY_HEADER_") and name in environment
    return _variable(name, "" if may_be_empty else None, environment)


def _pair(text: str, separator: str, usage: str) -> tuple[str, str]:
    name, found, value = text.partition(separator)
    if not found or not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name.strip(), re.ASCII):
        raise UsageError(f"Write it as {usage}.")  # the text itself may be a secret
    return name.strip(), value.strip()


def target_of(
    command: Sequence[str] | None,
    url: str | None,
    headers: Sequence[str] | None,
    header_variables: Sequence[str] | None,
    transport: Literal["auto", "sse"],
    env: dict[str, str],
) -> Target | None:
    if command and url:
        raise UsageError("Give the server either as -- COMMAND or as --url, not both.")
    if not url:
        if headers or header_variables:
            raise UsageError("A header needs a remote server: --url, or a URL to compare.")
        return Target(tuple(command), env=env) if command else None
    environment = {**os.environ, **env}
    given = {k: expanded(v, env) for k, v in (_pair(h, ":", "--header 'Name: value'") for h in headers or ())}
    named = (_pair(each, "=", "--header-env Name=VARIABLE") for each in header_variables or ())
    given |= {name: _header_in(holder.strip("${}"), environment) for name, holder in named}
    given = {name: value for name, value in given.items() if value.strip()}
    return Target(url=expanded(url, env), headers=given, transport=transport, env=env)


def selection_of(options: "Options", names: Sequence[str] = (), command: Sequence[str] = ()) -> "Selection":
    from upcanary.servers.selection import Selection
    from upcanary.support.env_file import read_env_file

    env = read_env_file(Path(options.env_file)) if options.env_file else {}
    return Selection(
        find_store(options.store),
        [*dict.fromkeys(names)],
        target_of(command, options.url, options.headers, options.header_env, options.transport, env),
        Path(options.config) if options.config else None,
        env,
        is_isolated=not options.no_isolation,
        is_store_chosen=bool(chosen_store(options.store)),
    )
