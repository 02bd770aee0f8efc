"""`compare` on the command line."""

from typing import Annotated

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
    min_coverage_of,
    sandbox_mode,
)
from upcanary.cli.parameters import option
from upcanary.experiment.options import MAX_CALLS, ReplayOptions
from upcanary.observe.procedure import CONCURRENCY
from upcanary.support.console import Console
from upcanary.support.errors import UsageError

_SIDE = "npm:PACKAGE@VERSION, pypi:PACKAGE@VERSION, a URL or a quoted command."


def compare(
    old: Annotated[str, typer.Argument(help=_SIDE, show_default=False)],
    new: Annotated[str, typer.Argument(help="The same, for the candidate.", show_default=False)],
    arguments: ServerArguments = None,
    name: Annotated[str | None, option("--name", "Add this server's recordings and settings.", "NAME")] = None,
    headers: p.Headers = None,
    header_variables: p.HeaderVariables = None,
    transport: p.Transport = "auto",
    config: p.Config = None,
    env_file: p.EnvFile = None,
    passed: p.PassEnv = None,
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
    from upcanary.commands.compare import Comparison

    options = ReplayOptions(
        strict=strict,
        only_used=only_used,
        exclude=tuple(exclude or ()),
        max_calls=max_calls,
        concurrency=concurrency,
        timeout=timeout,
        max_ms=max_ms,
        min_coverage=min_coverage_of(min_coverage),
        sandbox=sandbox_mode(sandbox, offline, "default"),
    )

    def check(options: ReplayOptions) -> Comparison:
        if only_used and not name:
            raise UsageError("--only-used needs the --name of a server with recordings.")
        url = next((side for side in (new, old) if side.lower().startswith(("http://", "https://"))), None)
        selection = p.selection_of(
            [name] if name else None,
            store,
            config,
            env_file,
            None,
            url,
            headers,
            header_variables,
            transport,
            no_isolation=no_isolation,
            passed=passed or (),
            offline=offline,
        )
        sides = (p.expanded(side, selection.env) if side.lower().startswith("http") else side for side in (old, new))
        return Comparison(next(sides), next(sides), arguments or (), selection, options)

    to = output.destinations(formats, outputs, verbose)
    if dry_run:
        return output.deliver_rehearsals(check(options), to)
    return output.deliver_check(name or "", check, options, Console(yes or no_isolation), to)
