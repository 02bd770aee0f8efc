"""The commands that hold a server to the lock."""

from typing import Annotated

from upcanary.check.options import Options
from upcanary.cli import output
from upcanary.cli import parameters as p
from upcanary.cli.check_options import ANY_SERVER, REMOTE, takes
from upcanary.cli.parameters import option
from upcanary.commands.selecting import selection_of
from upcanary.model.reports import Summary
from upcanary.support.console import Console


@takes({*ANY_SERVER, *REMOTE, "url"})
def pin(options: Options, words: p.NamesAndCommand = None, names: p.Names = None, yes: p.Yes = False) -> int:
    """Review what a server shows, and approve it into the lock."""
    from upcanary.commands.pin import pin

    return pin(selection_of(options, *p.names_and_command(words, names)), options.timeout, Console(yes))


@takes({*ANY_SERVER, *REMOTE, "url"})
def diff(
    options: Options,
    words: p.NamesAndCommand = None,
    names: p.Names = None,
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
) -> int:
    """Compare live servers with the lock."""
    from upcanary.commands.diff import DiffOptions, diff

    names, command = p.names_and_command(words, names)

    def job() -> Summary:
        own = DiffOptions(
            schema_only, prose_only, tuple(expected or ()), tuple(forbidden or ()), chameleon, options.timeout
        )
        return diff(selection_of(options, names, command), own)

    to = output.destinations(formats, outputs, verbose)
    return output.deliver(output.summary_or_problem("diff", ", ".join(names), job), to)
