"""Applies a server's mode: whether it is checked live, in the sandbox alone, on its contract, or not at all."""

from dataclasses import replace

from upcanary.check.options import ReplayOptions
from upcanary.model.servers import Target
from upcanary.servers.selection import Selection, Server, server_of
from upcanary.store.settings import read_settings
from upcanary.support.errors import UsageError
from upcanary.support.words import toml_key


def _has_a_sandbox() -> bool:
    from upcanary.launch.sandbox.launcher import why_no_sandbox

    return not why_no_sandbox(Target(("server",)))


def in_its_mode(
    selection: Selection, server: Server, options: ReplayOptions
) -> tuple[Selection, Server, ReplayOptions]:
    """The three as that server is to be checked. `--mode` goes before the setting."""
    mode = options.mode or read_settings(server.recordings_store, server.name).mode
    if options.mode == "live" and options.sandbox == "alone":
        raise UsageError("--offline and --mode live exclude each other.")
    if mode == "offline" and options.sandbox == "refused":
        raise UsageError(
            "The mode offline runs only the sandbox. To go without it, add --mode live or --mode contract."
        )
    options = replace(options, mode=mode, sandbox="alone" if mode == "offline" else options.sandbox)
    if options.sandbox == "asked" and options.covers_every_server and _has_a_sandbox():
        options = replace(options, sandbox="default")  # one server at a URL must not stop the sandbox for the others
    if mode in ("offline", "contract"):
        selection = replace(selection, is_offline=True)
        server = server_of(server.entry, selection) if server.entry else server
    return selection, server, options


def why_skipped(options: ReplayOptions) -> str:
    """Empty for a server that is to be checked."""
    if options.mode == "skip":
        return "Its mode is skip, so it was not started."
    if options.mode == "offline" and options.is_unchanged:
        return "Its mode is offline and its entry is as the base has it, so there is no second release to compare."
    return ""


def modes_on_offer(name: str) -> str:
    """For a server that lacks a variable."""
    return (
        f'To do without it, set mode under [servers.{toml_key(name)}] in config.toml: "offline" compares what it '
        'does in the sandbox, "contract" only its definitions, and "skip" leaves it out. The default is "live".'
    )
