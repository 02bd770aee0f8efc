"""`compare` on the command line."""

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
    Offline,
    Sandbox,
    ServerArguments,
)
from upcanary.cli.parameters import option
from upcanary.observe.procedure import CONCURRENCY
from upcanary.store.sample import MAX_CALLS
from upcanary.support.console import Console

if TYPE_CHECKING:
    from upcanary.commands.arguments import CompareArguments

_SIDE = "npm:PACKAGE@VERSION, pypi:PACKAGE@VERSION, a URL or a quoted command."


def compare(
    old: Annotated[str, typer.Argument(help=_SIDE, show_default=False)],
    new: Annotated[str, typer.Argument(help="The same, for the candidate.", show_default=False)],
    arguments: ServerArguments = None,
    name: Annotated[str | None, option("--name", "Add this server's recordings and settings.", "NAME")] = None,
    headers: p.Headers = None,
    header_env: p.HeaderVariables = None,
    transport: p.Transport = "auto",
    config: p.Config = None,
    env_file: p.EnvFile = None,
    pass_env: p.PassEnv = None,
    store: p.Store = None,
    formats: p.Formats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
    strict: p.Strict = False,
    only_used: p.OnlyUsed = False,
    sandbox: Sandbox = None,
    offline: Offline = False,
    min_coverage: MinCoverage = None,
    dry_run: DryRun = False,
    exclude: Exclude = None,
    max_calls: p.MaxCalls = MAX_CALLS,
    max_ms: MaxMs = None,
    timeout: p.Timeout = None,
    no_isolation: p.NoIsolation = False,
    concurrency: Concurrency = CONCURRENCY,
    yes: p.Yes = False,
) -> int:
    """Compare two releases, with nothing recorded, and say whether you can upgrade."""
    given = cast("CompareArguments", dict(locals()))  # the parameters, since nothing else is bound yet
    from upcanary.commands.arguments import comparison_of, options_of

    check, options = partial(comparison_of, old, new, arguments or (), given), options_of(given, "default")
    to = output.destinations(formats, outputs, verbose)
    if dry_run:
        return output.deliver_rehearsals(check(options), to)
    return output.deliver_check(name or "", check, options, Console(yes or no_isolation), to)
