"""`wrap` and `unwrap`: show the plan, ask, and carry it out."""

from collections.abc import Sequence
from pathlib import Path

from upcanary.clients import edits
from upcanary.clients.entries import Discovery, discover
from upcanary.clients.plans import Plan, plan_unwrap, plan_wrap
from upcanary.model.servers import Target
from upcanary.store.lock import read_lock
from upcanary.support.console import Console
from upcanary.support.errors import UsageError


def _logged_in(target: Target) -> bool:
    from upcanary.wire.http.oauth import logged_in

    return logged_in(target)


def _carry_out(plan: Plan, found: Discovery, console: Console) -> int:
    for edit in plan.edits:
        console.say(*edit.preview().splitlines())
        if console.confirm(f"Change {edit.path}?"):
            backup = edits.apply(edit)
            console.say(*edit.summary, f"Backup: {backup}", "Restart the client to take the change up.", "")
    if remarks := [*plan.remarks, *found.broken] or ([] if plan.edits else ["Nothing to change."]):
        console.say(*remarks)
    return UsageError.exit_code if found.broken else 0


def wrap(names: Sequence[str], config: Path | None, store: Path, console: Console, *, guard: bool, shared: bool) -> int:
    found = discover(config)
    if guard:  # without a lock entry, guard would not start the server at all
        wanted = {found.find(name).name for name in names} or {entry.name for entry in found.unique()}
        if unpinned := sorted(wanted - (read_lock(store) or {}).keys()):
            raise UsageError(f"Not in the lock: {', '.join(unpinned)}. Run upcanary pin first, or name others.")
    plan = plan_wrap(
        found, names, store=store, mode="guard" if guard else "record", shared=shared, logged_in=_logged_in
    )
    return _carry_out(plan, found, console)


def unwrap(names: Sequence[str], config: Path | None, console: Console, *, shared: bool) -> int:
    found = discover(config)
    return _carry_out(plan_unwrap(found, names, shared=shared), found, console)
