"""The parameters that several commands have, and the values that they make."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from upcanary.cli import shared_options as shared
from upcanary.clients.placeholders import variable
from upcanary.model.servers import Target
from upcanary.report import FORMATS
from upcanary.support.errors import UsageError
from upcanary.support.places import chosen_store, find_store

if TYPE_CHECKING:
    from upcanary.experiment.servers import Selection


def option(name: str, help: str, metavar: str | None = None, *, show_default: bool = False, **settings: Any) -> Any:
    return typer.Option(name, help=help, metavar=metavar, show_default=show_default, **settings)


def _shared(flag: shared.Flag, **settings: Any) -> Any:
    return option(flag.name, flag.help, flag.metavar, **settings)


def _names() -> list[str]:
    from upcanary.clients.entries import discover
    from upcanary.store.layout import stored_names

    return sorted({*stored_names(find_store(None)), *(entry.name for entry in discover().entries)})


Name = Annotated[str, _shared(shared.NAME, autocompletion=_names)]
OptionalName = Annotated[str | None, _shared(shared.NAME, autocompletion=_names)]
Names = Annotated[
    list[str] | None, option("--name", "A server. Repeat it for several. Default: all.", "NAME", autocompletion=_names)
]
PassEnv = Annotated[list[str] | None, option("--pass-env", "Give the server this variable of your shell too.", "NAME")]
Store = Annotated[str | None, _shared(shared.STORE)]
EnvFile = Annotated[str | None, _shared(shared.ENV_FILE)]
Command = Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND", help="A stdio server.", show_default=False)]
Url = Annotated[str | None, option("--url", "A remote server.", "URL")]
Headers = Annotated[list[str] | None, option("--header", "A header for a remote server. ${VAR} is expanded.", "'K: V'")]
HeaderVariables = Annotated[list[str] | None, option("--header-env", "A header whose value a variable holds.", "K=VAR")]
Transport = Annotated[Literal["auto", "sse"], option("--transport", "sse goes straight to the legacy HTTP+SSE.")]
Config = Annotated[Path | None, option("--config", "The client config to use. Default: all that are found.", "FILE")]
NoIsolation = Annotated[bool, option("--no-isolation", "Let the server change your real files.")]
Yes = Annotated[bool, option("--yes", "Do not ask.")]
Timeout = Annotated[
    float | None, option("--timeout", "How long to wait for a start or an answer.", "SECONDS", min=0.001, max=86400)
]
Formats = Annotated[
    list[str] | None,
    option(
        "--format",
        f"One of {', '.join(FORMATS)}. It goes to stdout; with an --output for each --format, to those files.",
        "FORMAT",
        autocompletion=lambda: FORMATS,
    ),
]
Outputs = Annotated[
    list[Path] | None,
    option(
        "--output", "Also write a report: in the --format that is paired with it, or else by its extension.", "FILE"
    ),
]
Verbose = Annotated[bool, option("--verbose", "List cosmetic findings and notes too.")]
Strict = Annotated[bool, option("--strict", "Fail on warnings and cosmetic changes too.")]
OnlyUsed = Annotated[bool, option("--only-used", "Lower contract breaks that hit no recorded call to warnings.")]
ReleaseId = Annotated[str | None, option("--release", "The recorded release to use, as `status` names it.", "ID")]
MaxCalls = Annotated[
    int, option("--max-calls", "Distinct calls for each tool; 0 for all.", "N", min=0, show_default=True)
]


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
    command: list[str] | None,
    url: str | None,
    headers: list[str] | None,
    header_variables: list[str] | None,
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


def selection_of(
    names: Sequence[str] | None,
    store: str | None,
    config: Path | None,
    env_file: str | None,
    command: list[str] | None = None,
    url: str | None = None,
    headers: list[str] | None = None,
    header_variables: list[str] | None = None,
    transport: Literal["auto", "sse"] = "auto",
    *,
    no_isolation: bool,
    passed: Sequence[str] | None = None,
    offline: bool = False,
) -> "Selection":
    """Given `passed`, servers get a minimal environment with those variables, and not the whole shell's."""
    from upcanary.experiment.servers import Selection
    from upcanary.launch.environment import minimal_environment

    env = shared.environment(env_file)
    target = target_of(command, url, headers, header_variables, transport, env)
    shell = None if passed is None else minimal_environment(os.environ, passed)
    names, is_chosen = [*dict.fromkeys(names or ())], bool(chosen_store(store))
    return Selection(find_store(store), names, target, config, env, not no_isolation, shell, is_chosen, offline)


def store_named(name: str, store: str | None) -> Path:
    from upcanary.experiment.stores import store_with

    return store_with(name, find_store(store), bool(chosen_store(store)))
