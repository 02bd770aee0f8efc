"""`policy check`."""

from typing import Annotated, Literal

import typer

from upcanary.cli import parameters as p
from upcanary.support.console import Console
from upcanary.support.places import find_store


def policy(
    _: Annotated[Literal["check"], typer.Argument(metavar="check", help="The only action.", show_default=False)],
    names: p.Names = None,
    store: p.Store = None,
) -> int:
    """Say which recorded calls guard's policy would have refused."""
    from upcanary.commands.policy import check_policy
    from upcanary.store.layout import stored_names

    own = find_store(store)
    stores = {name: p.store_named(name, store) for name in names} if names else dict.fromkeys(stored_names(own), own)
    return check_policy(stores, Console())
