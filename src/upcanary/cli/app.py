"""Puts the commands together."""

import _thread
import gc
import io
import signal
import sys
import threading
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

import typer

from upcanary import __version__
from upcanary.cli import approvals, checks, findings, output, outsiders, policies, proxies, upkeep
from upcanary.model.reports import Report, Summary
from upcanary.support.errors import UsageError

# Parsed JSON has no cycles, and looking for them took a fifth of a large replay. What runs for days looks more often.
_ALLOCATIONS_BETWEEN_COLLECTIONS = {"record": 100_000, "guard": 100_000, "mcp": 100_000}
_ALLOCATIONS_OTHERWISE = 3_000_000
_SERVE_A_CLIENT = ("record", "guard", "mcp")  # the proxies pass signals on, and none has a check to clean up
_ONE_SERVER = ("accept", "bump", "compare", "history", "login", "receipts", "show")
_COMMANDS: dict[str, tuple[Callable[..., Any], ...]] = {
    "Can I upgrade?": (
        checks.compare,
        proxies.record,
        checks.replay,
        findings.show,
        findings.accept,
        upkeep.freeze,
        checks.bump,
        checks.history,
        checks.outdated,
    ),
    "Is it what I approved?": (approvals.pin, approvals.diff, proxies.guard, policies.policy),
    "Daily capture": (upkeep.init, upkeep.wrap, upkeep.unwrap, upkeep.status, upkeep.prune, upkeep.login),
    "For auditors and agents": (outsiders.receipts, outsiders.mcp),
    "Learn": (upkeep.demo, upkeep.explain),
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"upcanary {__version__}")
        raise typer.Exit


def _top(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tells you whether you can upgrade an MCP server, by running the old and the new release on the same calls."""


def _app(asked_for: str) -> typer.Typer:
    """Building a command takes time, so the others are left out once it is clear which one runs."""
    commands = [(panel, command) for panel, group in _COMMANDS.items() for command in group]
    chosen = [(panel, command) for panel, command in commands if command.__name__ == asked_for]
    app = typer.Typer(
        callback=_top,
        no_args_is_help=True,
        add_completion=not chosen,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for panel, command in chosen or commands:
        app.command(rich_help_panel=panel)(command)
    return app


def _own(arguments: list[str]) -> list[str]:
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def _refuse_several_names(arguments: list[str]) -> None:
    """Typer would keep only the last, and the others would seem to have been dealt with."""
    words = [
        part for word in _own(arguments) for part in (word.split("=", 1) if word.startswith("--name=") else [word])
    ]
    if arguments[0] in _ONE_SERVER and len({name for option, name in pairwise(words) if option == "--name"}) > 1:
        raise UsageError(f"{arguments[0]} takes one --name. Run it once for each server.")


def _wants_json(arguments: list[str]) -> bool:
    own = _own(arguments)
    return "--format=json" in own or ("--format", "json") in pairwise(own)


class _Interrupts:
    """Makes SIGTERM and SIGHUP end a command as Ctrl-C does."""

    def __init__(self) -> None:
        self.received = 0

    def listen(self) -> None:
        for name in ("SIGTERM", "SIGHUP"):
            if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._interrupt)

    def _interrupt(self, number: int, _: object) -> None:
        if not self.received:  # a closing terminal sends two, and the second would cut the clean-up short
            self.received = number
            raise KeyboardInterrupt

    def keep(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Python drops an interrupt that arrives in a hook, such as those that run after each fork."""
        if unraisable.exc_type is KeyboardInterrupt:
            number, self.received = self.received or signal.SIGINT, 0
            threading.Timer(0.01, _thread.interrupt_main, [number]).start()
        else:
            sys.__unraisablehook__(unraisable)


def run(arguments: list[str]) -> int:
    interrupts = _Interrupts()
    sys.unraisablehook = interrupts.keep
    try:
        if arguments and arguments[0] not in _SERVE_A_CLIENT:
            interrupts.listen()
        status = _run_command(arguments)
    except BaseException:  # after a hangup, even to print fails
        if not interrupts.received:
            raise
    return 128 + interrupts.received if interrupts.received else status


def _run_command(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    asked_for = arguments[0] if arguments else ""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS.get(asked_for, _ALLOCATIONS_OTHERWISE))
    gc.enable()
    if arguments:
        _refuse_several_names(arguments)
    if asked_for in ("replay", "pin", "diff") and "--" in arguments:  # Typer drops the first, and names stand before it
        arguments = [*_own(arguments), "--", *arguments[arguments.index("--") :]]
    try:
        return _app(asked_for)(arguments, prog_name="upcanary", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except typer.TyperException as mistake:
        if not arguments:
            return 2  # the help is printed
        message = (
            f"{mistake.format_message()}\nAdd --help to see the usage. A server's own command goes last, after --."
        )
        if asked_for in ("status", "show") or not _wants_json(arguments):
            raise UsageError(message) from None
        report = Report("diff" if asked_for == "diff" else "replay", "").ended_by(UsageError(message))
        return output.deliver(Summary((report,)), output.destinations(["json"], None, False))
