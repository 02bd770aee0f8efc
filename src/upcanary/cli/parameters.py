"""The parameters that several commands have, and the values that they make."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from upcanary.cli import shared_options as shared
from upcanary.commands.selecting import target_of as target_of
from upcanary.report import FORMATS
from upcanary.support.errors import UsageError
from upcanary.support.places import chosen_store, find_store


def option(name: str, help: str, metavar: str | None = None, *, show_default: bool = False, **settings: Any) -> Any:
    return typer.Option(name, help=help, metavar=metavar, show_default=show_default, **settings)


def _shared(flag: shared.Flag, **settings: Any) -> Any:
    return option(flag.name, flag.help, flag.metavar, **settings)


def _names() -> list[str]:
    from upcanary.clients.entries import discover
    from upcanary.store.layout import stored_names

    return sorted({*stored_names(find_store(None)), *(entry.name for entry in discover().entries)})


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False, autocompletion=_names)


NamesAndCommand = Annotated[list[str] | None, argument("[NAME]... [-- COMMAND]", "Servers; a stdio command.")]
Name = Annotated[str, _shared(shared.NAME, autocompletion=_names)]
OptionalName = Annotated[str | None, _shared(shared.NAME, autocompletion=_names)]
Names = Annotated[
    list[str] | None, option("--name", "A server. Repeat it for several. Default: all.", "NAME", autocompletion=_names)
]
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
ReleaseId = Annotated[str | None, option("--release", "The recorded release to use, as `status` names it.", "ID")]
MaxCalls = Annotated[
    int, option("--max-calls", "Distinct calls for each tool; 0 for all.", "N", min=0, show_default=True)
]


def store_named(name: str, store: str | None) -> Path:
    from upcanary.servers.stores import store_with

    return store_with(name, find_store(store), bool(chosen_store(store)))


def names_and_command(words: list[str] | None, names: list[str] | None) -> tuple[list[str], list[str]]:
    """The words before -- are names. Beside --name they are a command, which then needs no --."""
    words = words or []
    at = words.index("--") if "--" in words else len(words)
    return (names, words[:at] + words[at + 1 :]) if names else (words[:at], words[at + 1 :])


def name_and_rest(words: list[str] | None, name: str | None, usage: str) -> tuple[str, list[str]]:
    """The server's name is the first word, unless --name gives it."""
    if not (words := [*([name] if name else []), *(words or ())]):
        raise UsageError(f"Give the server's name: upcanary {usage}")
    return words[0], words[1:]
