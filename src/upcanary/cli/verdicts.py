"""The commands that judge a server."""

from pathlib import Path
from typing import Annotated

import typer

from upcanary.cli import output
from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.experiment.options import MAX_CALLS, ReplayOptions, SandboxMode
from upcanary.model.reports import Summary
from upcanary.observe.procedure import CONCURRENCY
from upcanary.support.console import Console
from upcanary.support.errors import UsageError

Exclude = Annotated[list[str] | None, option("--exclude", "Do not replay this tool. * is a wildcard.", "TOOL")]
NoBaseline = Annotated[bool, option("--no-baseline", "Compare with the recording, and do not run the old version.")]
Concurrency = Annotated[int, option("--concurrency", "Reads at once.", "N", min=1, show_default=True)]
Sandbox = Annotated[
    bool | None,
    option("--sandbox/--no-sandbox", "Whether to send writes too, in a sandbox, and compare their effects."),
]
Offline = Annotated[bool, option("--offline", "Run only the sandbox, which needs no credentials.")]
DryRun = Annotated[bool, option("--dry-run", "List what would be sent, and send nothing.")]
MaxMs = Annotated[float | None, option("--max-ms", "Fail on a call that takes longer alone.", "MS", min=0)]
ServerArguments = Annotated[
    list[str] | None, typer.Argument(metavar="-- ARGS", help="For the server.", show_default=False)
]
_SIDE = "npm:PACKAGE@VERSION, pypi:PACKAGE@VERSION, a URL or a quoted command."


def _sandbox_mode(sandbox: bool | None, offline: bool, usual: SandboxMode) -> SandboxMode:
    if offline and sandbox is False:
        raise UsageError("--offline runs only the sandbox, so it excludes --no-sandbox.")
    return "alone" if offline else usual if sandbox is None else "asked" if sandbox else "off"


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
        sandbox=_sandbox_mode(sandbox, offline, "default"),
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


def replay(
    command: p.Command = None,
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
        sandbox=_sandbox_mode(sandbox, offline, "off"),
        runs_baseline=not no_baseline,
    )

    def check(options: ReplayOptions) -> Replay:
        if no_baseline and probe:
            raise UsageError("--probe needs the old release to run, so it excludes --no-baseline.")
        if no_baseline and baseline is not None:
            raise UsageError("--baseline and --no-baseline exclude each other.")
        if baseline is not None and (baseline_ref or len(set(names or ())) != 1):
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
    return output.deliver_check(", ".join(names or ()), check, options, Console(yes or no_isolation), to)


def accept(
    name: p.Name,
    fingerprints: Annotated[
        list[str] | None, typer.Argument(help="Default: all that fail.", show_default=False)
    ] = None,
    rules: Annotated[list[str] | None, option("--rule", "Only findings of this rule.", "RULE")] = None,
    subjects: Annotated[list[str] | None, option("--subject", "Only findings on this tool or prompt.", "NAME")] = None,
    reason: Annotated[str | None, option("--reason", "Why it is fine.", "TEXT")] = None,
    report: Annotated[Path | None, option("--from", "A JSON report. Default: the last replay.", "REPORT")] = None,
    store: p.Store = None,
    yes: p.Yes = False,
) -> None:
    """Accept findings of the last replay, with a reason. A later, different change fails again."""
    from upcanary.commands.accept import Choice, accept
    from upcanary.support.places import chosen_store, find_store

    accept(
        find_store(store),
        name,
        report,
        Choice(fingerprints or (), rules or (), subjects or ()),
        reason,
        Console(yes),
        is_chosen=bool(chosen_store(store)),
    )


def bump(
    name: p.Name,
    version: Annotated[str | None, typer.Argument(help="Default: the latest.", show_default=False)] = None,
    write: Annotated[bool, option("--write", "If it passes, update the config, the lock and the suite.")] = False,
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
    no_baseline: NoBaseline = False,
    exclude: Exclude = None,
    max_calls: p.MaxCalls = MAX_CALLS,
    concurrency: Concurrency = CONCURRENCY,
    timeout: p.Timeout = None,
    no_isolation: p.NoIsolation = False,
    yes: p.Yes = False,
) -> int:
    """Try another version of a server that a client config starts from a package."""
    from upcanary.commands.bump import Attempt, try_version, write_bump

    to, selection = (
        output.destinations(formats, outputs, verbose),
        p.selection_of(
            [name], store, config, env_file, no_isolation=no_isolation, passed=passed or (), offline=offline
        ),
    )
    options = ReplayOptions(
        strict=strict,
        only_used=only_used,
        exclude=tuple(exclude or ()),
        max_calls=max_calls,
        concurrency=concurrency,
        timeout=timeout,
        runs_baseline=not no_baseline,
        sandbox=_sandbox_mode(sandbox, offline, "off" if no_baseline else "default"),
    )
    attempts: list[Attempt] = []  # stays empty if there was only a problem to report

    def job() -> Summary:
        with output.attended(options, Console(yes or no_isolation)) as attended:
            attempts.append(try_version(selection, version, attended))
        return Summary((attempts[0].checked.report,))

    exit_code = output.deliver(output.summary_or_problem("replay", name, job), to)
    console = Console(yes, on_stderr=to.stdout != "terminal")
    if attempts and write:
        return write_bump(selection, attempts[0], timeout, console)
    if attempts and not exit_code:
        console.say("The config has that version." if attempts[0].is_current else "To move to it, add --write.")
    return exit_code


def history(
    package: Annotated[str, typer.Argument(help="NAME, npm:NAME or pypi:NAME.", show_default=False)],
    arguments: ServerArguments = None,
    last: Annotated[
        int | None, option("--last", "Releases; 0 for all. Default: 10, or since yours.", "N", min=0)
    ] = None,
    name: p.OptionalName = None,
    config: p.Config = None,
    env_file: p.EnvFile = None,
    passed: p.PassEnv = None,
    store: p.Store = None,
    only_used: p.OnlyUsed = False,
    sandbox: Sandbox = None,
    offline: Offline = False,
    timeout: p.Timeout = None,
    no_isolation: p.NoIsolation = False,
) -> int:
    """Run a package's releases, and compare each with the one before. With --name, replay your calls too."""
    from upcanary.commands.history import history

    selection, options = (
        p.selection_of(
            [name] if name else None,
            store,
            config,
            env_file,
            no_isolation=no_isolation,
            passed=passed or (),
            offline=offline,
        ),
        ReplayOptions(only_used=only_used, timeout=timeout, sandbox=_sandbox_mode(sandbox, offline, "default")),
    )
    return history(package, last, arguments or (), selection, options, Console())


def pin(
    command: p.Command = None,
    names: p.Names = None,
    url: p.Url = None,
    headers: p.Headers = None,
    header_variables: p.HeaderVariables = None,
    transport: p.Transport = "auto",
    config: p.Config = None,
    env_file: p.EnvFile = None,
    store: p.Store = None,
    timeout: p.Timeout = None,
    no_isolation: p.NoIsolation = False,
    yes: p.Yes = False,
) -> int:
    """Review what a server shows, and approve it into the lock."""
    from upcanary.commands.pin import pin

    selection = p.selection_of(
        names, store, config, env_file, command, url, headers, header_variables, transport, no_isolation=no_isolation
    )
    return pin(selection, timeout, Console(yes))


def diff(
    command: p.Command = None,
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
    schema_only: Annotated[
        bool, option("--schema-only", "Ignore rewording, unless it gains a poisoning signal.")
    ] = False,
    prose_only: Annotated[bool, option("--prose-only", "Ignore changes to schemas and annotations.")] = False,
    expected: Annotated[list[str] | None, option("--expect-tool", "Fail unless this tool is listed.", "TOOL")] = None,
    forbidden: Annotated[list[str] | None, option("--forbid-tool", "Fail if this tool is listed.", "TOOL")] = None,
    chameleon: Annotated[bool, option("--chameleon", "List again as well-known clients, and compare.")] = False,
    timeout: p.Timeout = None,
    no_isolation: p.NoIsolation = False,
) -> int:
    """Compare live servers with the lock."""
    from upcanary.commands.diff import DiffOptions, diff

    def job() -> Summary:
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
        )
        options = DiffOptions(
            schema_only, prose_only, tuple(expected or ()), tuple(forbidden or ()), chameleon, timeout
        )
        return diff(selection, options)

    to = output.destinations(formats, outputs, verbose)
    return output.deliver(output.summary_or_problem("diff", ", ".join(names or ()), job), to)
