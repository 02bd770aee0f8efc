"""The commands that deal with what a check has found."""

from pathlib import Path
from typing import Annotated

from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.support.console import Console
from upcanary.support.errors import UsageError


def show(
    words: Annotated[
        list[str] | None, p.argument("NAME [SUBJECT]", "A server, and a tool, prompt or resource. Default: list them.")
    ] = None,
    name: p.OptionalName = None,
    repro: Annotated[bool, option("--repro", "Write a bug report for the server's maintainer, in Markdown.")] = False,
    store: p.Store = None,
) -> None:
    """Show the old and new answers, effects or definitions behind a finding of the last check."""
    from upcanary.commands.show import LastCheck
    from upcanary.support.places import chosen_store, find_store

    name, subjects = p.name_and_rest(words, name, "show NAME [SUBJECT]")
    if subjects[1:]:
        raise UsageError("Give one subject at a time: upcanary show NAME [SUBJECT]")
    subject = subjects[0] if subjects else None
    check = LastCheck.read(find_store(store), name, is_chosen=bool(chosen_store(store)))
    if not repro:
        return check.show(subject)
    print(check.repro(subject), end="", flush=True)
    return Console(on_stderr=True).say("", "Read it before you post it: a call's arguments may be your own data.")


def accept(
    words: Annotated[list[str] | None, p.argument("NAME [FINGERPRINT]...", "Default: all findings that fail.")] = None,
    name: p.OptionalName = None,
    rules: Annotated[list[str] | None, option("--rule", "Only findings of this rule.", "RULE")] = None,
    subjects: Annotated[list[str] | None, option("--subject", "Only findings on this tool or prompt.", "NAME")] = None,
    reason: Annotated[str | None, option("--reason", "Why it is fine.", "TEXT")] = None,
    report: Annotated[Path | None, option("--from", "A JSON report. Default: the last check.", "REPORT")] = None,
    store: p.Store = None,
    yes: p.Yes = False,
) -> None:
    """Accept findings of the last check, with a reason. A later, different change fails again."""
    from upcanary.commands.accept import Choice, accept
    from upcanary.support.places import chosen_store, find_store

    name, fingerprints = p.name_and_rest(words, name, "accept NAME [FINGERPRINT]...")
    accept(
        find_store(store),
        name,
        report,
        Choice(fingerprints, rules or (), subjects or ()),
        reason,
        Console(yes),
        is_chosen=bool(chosen_store(store)),
    )
