"""The commands that deal with what a check has found."""

from pathlib import Path
from typing import Annotated

import typer

from upcanary.cli import parameters as p
from upcanary.cli.parameters import option
from upcanary.support.console import Console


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
