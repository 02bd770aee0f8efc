"""The command that watches for new releases."""

from typing import Annotated

from upcanary.check.options import ReplayOptions
from upcanary.cli import output
from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.model.reports import Summary
from upcanary.report import FORMATS
from upcanary.support.console import Console

_FORMATS = (*FORMATS, "atom")
_Formats = Annotated[
    list[str] | None, option("--format", f"One of {', '.join(_FORMATS)}.", "FORMAT", autocompletion=lambda: _FORMATS)
]


def outdated(
    names: p.Names = None,
    run: Annotated[bool, option("--run", "Start new releases live too, with their real secrets.")] = False,
    config: p.Config = None,
    env_file: p.EnvFile = None,
    store: p.Store = None,
    formats: _Formats = None,
    outputs: p.Outputs = None,
    verbose: p.Verbose = False,
    strict: p.Strict = False,
    only_used: p.OnlyUsed = False,
    timeout: p.Timeout = None,
    yes: p.Yes = False,
) -> int:
    """List each server's latest release, with the sandbox's verdict on that upgrade."""
    from upcanary.commands.outdated import outdated

    to, console = output.destinations(formats, outputs, verbose, _FORMATS), Console(yes, on_stderr=True)
    options = ReplayOptions(
        strict=strict,
        only_used=only_used,
        timeout=timeout,
        sandbox="default" if run else "alone",
        min_coverage=None if run else 0,  # the setting is meant for a check with answers
        is_last_check=False,
    )

    def job() -> Summary:
        selection = p.selection_of(names, store, config, env_file, no_isolation=False, passed=(), offline=not run)
        with output.attended(options, console) as attended:
            return outdated(selection, attended, console)

    return output.deliver(output.summary_or_problem("outdated", ", ".join(names or ()), job), to)
