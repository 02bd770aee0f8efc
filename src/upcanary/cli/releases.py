"""The commands that try published releases."""

from typing import Annotated

import typer

from upcanary.check.options import ReplayOptions, sandbox_mode
from upcanary.cli import output
from upcanary.cli import parameters as p
from upcanary.cli.check_options import (
    Concurrency,
    Exclude,
    MinCoverage,
    NoBaseline,
    Offline,
    Sandbox,
    ServerArguments,
    ServerMode,
)
from upcanary.cli.parameters import option
from upcanary.model.reports import Summary
from upcanary.observe.procedure import CONCURRENCY
from upcanary.store.sample import MAX_CALLS
from upcanary.support.console import Console
from upcanary.support.errors import UsageError


def _name_and_version(words: list[str]) -> tuple[str, str | None]:
    if len(words) not in (1, 2):
        raise UsageError("Give one server, and a version unless you want the latest: upcanary bump NAME [VERSION]")
    return words[0], words[1] if words[1:] else None


def bump(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME [VERSION]", help="The default version is the latest.", show_default=False),
    ] = None,
    given_name: p.OptionalName = None,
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
    mode: ServerMode = None,
    min_coverage: MinCoverage = None,
    no_baseline: NoBaseline = False,
    exclude: Exclude = None,
    max_calls: p.MaxCalls = MAX_CALLS,
    concurrency: Concurrency = CONCURRENCY,
    timeout: p.Timeout = None,
    no_isolation: p.NoIsolation = False,
    yes: p.Yes = False,
) -> int:
    """Try another version of a server that a client config starts from a package."""
    given = dict(locals())  # the parameters, since nothing else is bound yet
    from upcanary.commands.arguments import options_of
    from upcanary.commands.bump import Attempt, try_version, write_bump

    name, version = _name_and_version([*filter(None, [given_name]), *(words or ())])
    to, selection = (
        output.destinations(formats, outputs, verbose),
        p.selection_of(
            [name], store, config, env_file, no_isolation=no_isolation, passed=passed or (), offline=offline
        ),
    )
    options = options_of(given, "off" if no_baseline else "default")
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
        ReplayOptions(only_used=only_used, timeout=timeout, sandbox=sandbox_mode(sandbox, offline, "default")),
    )
    return history(package, last, arguments or (), selection, options, Console())
