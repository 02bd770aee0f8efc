"""`replay` on the command line."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, cast

import typer

from upcanary.cli import output
from upcanary.cli import parameters as p
from upcanary.cli.check_options import (
    Concurrency,
    DryRun,
    Exclude,
    MaxMs,
    MinCoverage,
    NoBaseline,
    Offline,
    Sandbox,
    ServerMode,
)
from upcanary.cli.parameters import option
from upcanary.observe.procedure import CONCURRENCY
from upcanary.store.sample import MAX_CALLS
from upcanary.support.console import Console

if TYPE_CHECKING:
    from upcanary.commands.arguments import ReplayArguments


def _names_and_command(words: list[str], names: list[str] | None) -> tuple[list[str], list[str]]:
    """The words before -- are names. Beside --name they are a command, which then needs no --."""
    at = words.index("--") if "--" in words else len(words)
    return (names, words[:at] + words[at + 1 :]) if names else (words[:at], words[at + 1 :])


def replay(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]... [-- COMMAND]", help="Servers; a stdio candidate.", show_default=False),
    ] = None,
    names: p.Names = None,
    url: p.Url = None,
    headers: p.Headers = None,
    header_env: p.HeaderVariables = None,
    transport: p.Transport = "auto",
    config: p.Config = None,
    env_file: p.EnvFile = None,
    store: p.Store = None,
    formats: p.Formats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
    strict: p.Strict = False,
    only_used: p.OnlyUsed = False,
    sandbox: Sandbox = None,
    offline: Offline = False,
    mode: ServerMode = None,
    min_coverage: MinCoverage = None,
    baseline: Annotated[
        str | None, option("--baseline", "The old version. Default: the recorded package.", "'COMMAND or URL'")
    ] = None,
    baseline_ref: Annotated[str | None, option("--baseline-ref", "The old version, from git.", "GIT_REF")] = None,
    no_baseline: NoBaseline = False,
    probe: Annotated[bool, option("--probe", "Also make up calls for the tools that have no recording.")] = False,
    dry_run: DryRun = False,
    include: Annotated[list[str] | None, option("--include", "Replay this tool even if it writes.", "TOOL")] = None,
    exclude: Exclude = None,
    all_calls: Annotated[bool, option("--all-calls", "Send writes too, for real. For a dev instance.")] = False,
    max_calls: p.MaxCalls = MAX_CALLS,
    max_ms: MaxMs = None,
    timeout: p.Timeout = None,
    no_isolation: p.NoIsolation = False,
    concurrency: Concurrency = CONCURRENCY,
    suite_only: Annotated[bool, option("--suite-only", "Leave local traces out, as a fresh clone would.")] = False,
    release: p.ReleaseId = None,
    yes: p.Yes = False,
) -> int:
    """Replay recorded reads against a candidate, and say whether you can upgrade."""
    given = cast("ReplayArguments", dict(locals()))  # the parameters, since nothing else is bound yet
    from upcanary.commands.arguments import options_of, replay_of

    names, command = _names_and_command(words or [], names)

    check, options = partial(replay_of, names, command, given), options_of(given, "off")
    to = output.destinations(formats, outputs, verbose)
    if dry_run:
        return output.deliver_rehearsals(check(options), to)
    return output.deliver_check(", ".join(names), check, options, Console(yes or no_isolation), to)
