"""`replay` on the command line."""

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
    NoBaseline,
    Offline,
    Sandbox,
    ServerMode,
    min_coverage_of,
    sandbox_mode,
)
from upcanary.cli.parameters import option
from upcanary.experiment.options import MAX_CALLS, ReplayOptions
from upcanary.observe.procedure import CONCURRENCY
from upcanary.support.console import Console
from upcanary.support.errors import UsageError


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
    header_variables: p.HeaderVariables = None,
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
    all_calls: Annotated[bool, option("--all-calls", "Replay writes too. For a sandbox.")] = False,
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
    from upcanary.commands.replay import Replay

    names, command = _names_and_command(words or [], names)
    options = ReplayOptions(
        strict=strict,
        only_used=only_used,
        all_calls=all_calls,
        include=tuple(include or ()),
        exclude=tuple(exclude or ()),
        max_calls=max_calls,
        concurrency=concurrency,
        timeout=timeout,
        max_ms=max_ms,
        suite_only=suite_only,
        release=release,
        probes=probe,
        sandbox=sandbox_mode(sandbox, offline, "off"),
        mode=mode,
        min_coverage=min_coverage_of(min_coverage),
        runs_baseline=not no_baseline,
    )

    def check(options: ReplayOptions) -> Replay:
        if no_baseline and probe:
            raise UsageError("--probe needs the old release to run, so it excludes --no-baseline.")
        if no_baseline and baseline is not None:
            raise UsageError("--baseline and --no-baseline exclude each other.")
        if baseline is not None and (baseline_ref or len(set(names)) != 1):
            raise UsageError("--baseline needs one --name, and excludes --baseline-ref.")
        selection = p.selection_of(
            names,
            store,
            config,
            env_file,
            command,
            url,
            headers,
            header_variables,
            transport,
            no_isolation=no_isolation,
            offline=offline,
        )
        return Replay(selection, options, baseline, baseline_ref)

    to = output.destinations(formats, outputs, verbose)
    if dry_run:
        return output.deliver_rehearsals(check(options), to)
    return output.deliver_check(", ".join(names), check, options, Console(yes or no_isolation), to)
