"""The commands that set up and look after daily capture, and those that teach."""

import os
from typing import Annotated, Literal

import typer

from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.cli.shared_options import environment
from upcanary.store.sample import MAX_CALLS
from upcanary.support.console import Console
from upcanary.support.errors import UsageError
from upcanary.support.places import STORE_FOLDER, chosen_store, find_store

Shared = Annotated[bool, option("--shared", "Also change configs that git tracks, which your teammates use.")]


def init(
    config: p.Config = None, store: p.Store = None, _: Annotated[bool, typer.Option("--yes", hidden=True)] = False
) -> None:
    """Create this project's store, and list the servers that your clients have."""
    from upcanary.commands.init import init

    init(chosen_store(store) or find_store(STORE_FOLDER), config, Console())


def wrap(
    names: p.Names = None,
    guard: Annotated[bool, option("--guard", "Put guard in front, which records too. Pin first.")] = False,
    shared: Shared = False,
    config: p.Config = None,
    store: p.Store = None,
    yes: p.Yes = False,
) -> int:
    """Put the recorder in front of configured servers, and mend wrappers that no longer fit. A guard stays."""
    from upcanary.commands.wrap import wrap

    return wrap(names or (), config, chosen_store(store), Console(yes), guard=guard, shared=shared)


def unwrap(names: p.Names = None, shared: Shared = False, config: p.Config = None, yes: p.Yes = False) -> int:
    """Take the recorder or the guard out of client configs again."""
    from upcanary.commands.wrap import unwrap

    return unwrap(names or (), config, Console(yes), shared=shared)


def status(
    names: p.Names = None,
    config: p.Config = None,
    store: p.Store = None,
    format: Annotated[
        Literal["terminal", "json"], option("--format", "json has the names for a CI matrix.", case_sensitive=False)
    ] = "terminal",
) -> None:
    """Show what is wrapped and recorded, any drift, each tool's class, and the skipped calls that may be reads."""
    if format == "json":
        from upcanary.commands.status_json import status_json
        from upcanary.report.json import dumps

        return print(dumps(status_json(chosen_store(store), names or (), config)), end="")
    from upcanary.commands.status import status

    return status(chosen_store(store), names or (), config, Console())


def prune(
    names: p.Names = None,
    keep: Annotated[
        int | None, option("--keep-releases", "Also drop all but the newest N releases.", "N", min=2)
    ] = None,
    max_size: Annotated[
        str | None, option("--max-size", "Also drop the oldest calls until the traces fit, as in 500MB.", "SIZE")
    ] = None,
    older_than: Annotated[
        str | None, option("--older-than", "Also drop the calls older than this, as in 30d.", "AGE")
    ] = None,
    store: p.Store = None,
    yes: p.Yes = False,
) -> None:
    """Drop recordings that newer ones supersede, and on request the oldest."""
    from upcanary.commands.prune import Bounds, prune
    from upcanary.support.amounts import bytes_in, seconds_in

    max_bytes = None if max_size is None else bytes_in(max_size, "--max-size")
    max_seconds = None if older_than is None else seconds_in(older_than, "--older-than")
    named = {name: p.store_named(name, store) for name in names or ()}
    prune(find_store(store), named, Bounds(keep, max_bytes, max_seconds), Console(yes))


def freeze(
    names: p.Names = None,
    release: p.ReleaseId = None,
    exclude: Annotated[
        list[str] | None, option("--exclude", "Leave this tool's calls out. * is a wildcard.", "TOOL")
    ] = None,
    include: Annotated[
        list[str] | None, option("--include", "Keep this tool's reads of files that a clone lacks.", "TOOL")
    ] = None,
    max_calls: p.MaxCalls = MAX_CALLS,
    store: p.Store = None,
    yes: p.Yes = False,
) -> None:
    """Turn private traces into a suite that you can commit for CI."""
    from upcanary.commands.freeze import freeze
    from upcanary.suite.omissions import Wishes

    wishes = Wishes(exclude or (), include or ())
    freeze(find_store(store), bool(chosen_store(store)), names or (), release, max_calls, Console(yes), wishes)


def login(
    name: p.OptionalName = None,
    url: p.Url = None,
    config: p.Config = None,
    env_file: p.EnvFile = None,
    client_id: Annotated[
        str | None, option("--client-id", "A registered client. Its secret: UPCANARY_CLIENT_SECRET.", "ID")
    ] = None,
    client_metadata_url: Annotated[
        str | None, option("--client-metadata-url", "Where you host a client ID metadata document.", "URL")
    ] = None,
    scopes: Annotated[list[str] | None, option("--scope", "Ask for this scope.", "SCOPE")] = None,
    port: Annotated[
        int | None, option("--port", "The loopback port of the redirect.", "PORT", min=1, max=65535)
    ] = None,
    no_browser: Annotated[bool, option("--no-browser", "Only print the address to open.")] = False,
    logout: Annotated[bool, option("--logout", "Revoke and delete the tokens instead.")] = False,
) -> None:
    """Log in to a remote server with OAuth."""
    from upcanary.clients.entries import discover
    from upcanary.wire.http import oauth

    env = environment(env_file)
    target = p.target_of(None, url, None, None, "auto", env) or (
        discover(config).find(name).target(env) if name else None
    )
    if target is None or not target.url:
        raise UsageError("Give a remote server, as --url URL or as the --name of one in a client config.")
    if logout:
        Console().say("Logged out." if oauth.logout(target.url) else "There was no login.")
        return
    secret = {**os.environ, **env}.get("UPCANARY_CLIENT_SECRET") if client_id else None
    oauth.login(
        target,
        client_id=client_id,
        client_secret=secret,
        client_metadata_url=client_metadata_url,
        scopes=scopes,
        port=port,
        open_browser=not no_browser,
    )
    Console().say("Logged in.")


def _rules() -> list[str]:
    from upcanary.judge.rules import RULES

    return list(RULES)


def explain(
    rule: Annotated[
        str | None, typer.Argument(help="Default: list them all.", show_default=False, autocompletion=_rules)
    ] = None,
    markdown: Annotated[bool, option("--markdown", "Print the whole rule reference.")] = False,
) -> None:
    """Say why a rule matters and what to do about it."""
    from upcanary.commands.explain import explain, reference

    print(reference() if markdown else explain(rule))


def demo() -> None:
    """Record an example server, then judge a harmless, a breaking and a malicious upgrade. Offline."""
    from upcanary.commands.demo import demo

    demo(Console())
