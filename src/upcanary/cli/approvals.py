"""The commands that hold a server to the lock."""

from typing import Annotated

from upcanary.cli import output
from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.model.reports import Summary
from upcanary.support.console import Console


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
