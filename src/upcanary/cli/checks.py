"""The commands that check an upgrade."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from upcanary.check.options import Onlooker, Options
from upcanary.cli import output
from upcanary.cli import parameters as p
from upcanary.cli.check_options import ANY_CHECK, OF_A_REPLAY, REMOTE, takes
from upcanary.cli.parameters import option
from upcanary.model.reports import Summary
from upcanary.report import FORMATS
from upcanary.support.console import Console
from upcanary.support.errors import UsageError

_SIDE = "npm:PACKAGE@VERSION, pypi:PACKAGE@VERSION, a URL or a quoted command."
_FEED_FORMATS = (*FORMATS, "atom")
_FeedFormats = Annotated[
    list[str] | None,
    option("--format", f"One of {', '.join(_FEED_FORMATS)}.", "FORMAT", autocompletion=lambda: _FEED_FORMATS),
]
_DryRun = Annotated[bool, option("--dry-run", "List what would be sent, and send nothing.")]
_Arguments = Annotated[list[str] | None, typer.Argument(metavar="-- ARGS", help="For the server.", show_default=False)]


@takes({*ANY_CHECK, *REMOTE, "pass_env"})
def compare(
    options: Options,
    old: Annotated[str, typer.Argument(help=_SIDE, show_default=False)],
    new: Annotated[str, typer.Argument(help="The same, for the candidate.", show_default=False)],
    arguments: _Arguments = None,
    name: Annotated[str | None, option("--name", "Add this server's recordings and settings.", "NAME")] = None,
    formats: p.Formats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
    dry_run: _DryRun = False,
) -> int:
    """Compare two releases, with nothing recorded, and say whether you can upgrade."""
    from upcanary.commands.compare import compare, compare_check

    to, given = output.destinations(formats, outputs, verbose), (old, new, arguments or (), name, options)
    if dry_run:
        return output.deliver_dry_run(lambda: [compare_check(*given, Onlooker())], to)
    return output.deliver(output.watched("replay", name, partial(compare, *given), options.yes), to)


@takes(ANY_CHECK | REMOTE | OF_A_REPLAY)
def replay(
    options: Options,
    words: p.NamesAndCommand = None,
    names: p.Names = None,
    formats: p.Formats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
    dry_run: _DryRun = False,
) -> int:
    """Replay recorded reads against a candidate, and say whether you can upgrade."""
    from upcanary.commands.replay import replay, replay_checks

    to, given = output.destinations(formats, outputs, verbose), (*p.names_and_command(words, names), options)
    if dry_run:
        return output.deliver_dry_run(lambda: replay_checks(*given, Onlooker())[1], to)
    summary = output.watched("replay", ", ".join(given[0]), partial(replay, *given), options.yes)
    return output.deliver(summary, to)


@takes({*ANY_CHECK, "pass_env", "no_baseline"})
def bump(
    options: Options,
    words: Annotated[list[str] | None, p.argument("[NAME [VERSION]]", "Default: every server, at its latest.")] = None,
    given_name: p.OptionalName = None,
    write: Annotated[bool, option("--write", "If it passes, update the config, the lock and the suite.")] = False,
    formats: p.Formats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
    dry_run: _DryRun = False,
) -> int:
    """Try another version of the servers that a client config starts from a package."""
    from upcanary.commands import bump as command

    name, *versions = [*filter(None, [given_name]), *(words or ())] or [""]
    if versions[1:] or (dry_run and not name):
        raise UsageError("Give one server, and a version unless you want the latest: upcanary bump NAME [VERSION]")
    to, given = output.destinations(formats, outputs, verbose), (name, "".join(versions) or None, options)
    if dry_run:
        return output.deliver_dry_run(lambda: [command.bump_check(*given, Onlooker())], to)
    results: list[command.Bumped] = []  # stays empty if there was only a problem to report

    def job(onlooker: Onlooker) -> Summary:
        if name:
            results.append(command.bump(*given, onlooker, writes=write))
            return Summary((results[0].tried.report,))
        summary, results[:] = command.bump_all(options, onlooker, writes=write)
        return summary

    summary = output.watched("replay", name, job, options.yes)
    exit_code, console = output.deliver(summary, to), Console(options.yes, on_stderr=to.stdout != "terminal")
    if write:
        of_the_approvals = command.write_bumps(results, console)
        return exit_code or of_the_approvals
    if any(result.is_to_write for result in results):
        console.say("To move to it, add --write." if name else "To move those that pass, add --write.")
    elif name and results and not exit_code:
        console.say("The config has that version.")
    return exit_code


@takes({*ANY_CHECK, "pass_env"})
def history(
    options: Options,
    what: Annotated[str, p.argument("PACKAGE", "npm:NAME, pypi:NAME, or a server that starts a package.")],
    arguments: _Arguments = None,
    last: Annotated[
        int | None, option("--last", "Releases; 0 for all. Default: 10, or since yours.", "N", min=0)
    ] = None,
    name: p.OptionalName = None,
    formats: p.Formats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
) -> int:
    """Run a package's releases, and compare each with the one before. For a server, replay your calls too."""
    from upcanary.commands.history import history

    to = output.destinations(formats, outputs, verbose)
    console = Console(options.yes, on_stderr=to.stdout != "terminal")
    job = partial(history, what, name, last, arguments or (), options, output.Person(console), console)
    if to.stdout == "terminal":  # the table is the report
        return output.deliver(job(), to, prints=False)
    return output.deliver(output.summary_or_problem("replay", name or what, job), to)


@takes({*ANY_CHECK, "pass_env"} - {"offline"})
def outdated(
    options: Options,
    words: Annotated[list[str] | None, p.argument("[NAME]...", "Servers. Default: all.")] = None,
    names: p.Names = None,
    run: Annotated[bool, option("--run", "Start new releases live too, with their real secrets.")] = False,
    formats: _FeedFormats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
) -> int:
    """Say how each server is: what runs, whether it starts, the verdict on the latest, and what to do."""
    from upcanary.commands.outdated import outdated

    if not run and (options.sandbox is False or options.mode == "live"):
        raise UsageError("Without --run, only the sandbox runs. So --no-sandbox and --mode live need it.")
    to, names = output.destinations(formats, outputs, verbose, _FEED_FORMATS), [*(words or ()), *(names or ())]
    job = partial(outdated, names, replace(options, offline=not run), console=Console(options.yes, on_stderr=True))
    return output.deliver(output.watched("outdated", ", ".join(names), job, options.yes), to)
