"""`wrap` and `unwrap`: show the plan, ask, and carry it out."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from upcanary.clients import edits
from upcanary.clients.copies import PrivateScope
from upcanary.clients.entries import Discovery, discover
from upcanary.clients.entry import Entry
from upcanary.clients.plans import plan_unwrap, plan_wrap
from upcanary.clients.steps import EditPlan, LeftAlone, Step, edit_of
from upcanary.clients.wrapper import WrapperKind
from upcanary.commands.moving import copy_into_project, move_out_of_project, store_to_leave, why_guard_stays
from upcanary.store import layout
from upcanary.store.lock import read_lock
from upcanary.support.console import Console
from upcanary.support.errors import Problem, UsageError
from upcanary.support.places import find_store, is_project_store, remember_store


def _carry_out(plan: EditPlan, found: Discovery, console: Console, prepare: Callable[[Step], bool] = bool) -> int:
    """`prepare` runs only once the user has agreed, and says whether its step can still be taken."""
    for steps in plan.files:
        shown = edit_of(steps)
        console.say(*shown.preview().splitlines(), *shown.summary)
        if console.confirm(f"Change {shown.path}?") and (ready := list(filter(prepare, steps))):
            backup = edits.apply(shown if len(ready) == len(steps) else edit_of(ready))
            console.say(f"Changed {shown.path}. Backup: {backup}", "Restart the client to take the change up.", "")
    if remarks := [*plan.remarks, *found.broken] or ([] if plan.files else ["Nothing to change."]):
        console.say(*remarks)
    return UsageError.exit_code if found.broken else 0


def _why_not_reached(entry: Entry) -> str | None:
    """A client's own login does not pass through the wrapper, so wrapping could lock the client out."""
    from upcanary.wire.http.oauth import logged_in

    try:
        if logged_in(entry.target()):
            return None
    except Problem as problem:
        return f"wrap it when it answers. {problem}"
    return f"it needs a login of upcanary's own; run `upcanary login --name {shlex.quote(entry.name)}`, then wrap again"


def _check_pinned(plan: EditPlan, store: Path) -> None:
    """Without a lock entry, guard would not start the server at all."""
    unpinned = set()
    for step in (step for steps in plan.files for step in steps):
        name = step.was.recorded_as if step.was else step.name
        if step.store and not any(read_lock(each, name) for each in (step.store, store_to_leave(step, store)) if each):
            unpinned.add(name)
    if unpinned:
        raise UsageError(f"Not in the lock: {', '.join(sorted(unpinned))}. Run upcanary pin first, or name others.")


def wrap(
    names: Sequence[str], config: Path | None, chosen_store: Path | None, console: Console, *, guard: bool, shared: bool
) -> int:
    found, store = discover(config), find_store(chosen_store)
    mode: WrapperKind = "guard" if guard else "record"
    plan = plan_wrap(
        found,
        names,
        store=store,
        mode=mode,
        shared=shared,
        is_chosen=bool(chosen_store),
        is_pinned=lambda name: name in (read_lock(store, name) or {}),
    )
    if guard:
        _check_pinned(plan, store)

    def prepare(step: Step) -> bool:
        if step.may_need_login and (reason := _why_not_reached(step.may_need_login)):
            console.say(LeftAlone(reason).remark(step.may_need_login))
            return False
        if step.was and (reason := why_guard_stays(step, store)):
            console.say(LeftAlone(reason).remark(step.was))
            return False
        if step.store:
            step.store.mkdir(0o700, parents=True, exist_ok=True)
            if is_project_store(step.store) or layout.settings_file(step.store).exists():
                remember_store(step.store)
            move_out_of_project(step, store, console)
            copy_into_project(step, console)
        return True

    wanted = {entry.name for entry in PrivateScope(found).chosen(names)}
    exit_code = _carry_out(plan, found, console, prepare)
    left = [entry for entry in PrivateScope(discover(config)).chosen(()) if entry.name in wanted]
    only_tidied = wanted and not left
    if only_tidied or any(entry.wrapper in (mode, "guard") for entry in left):
        return exit_code
    raise UsageError("No server is wrapped." if wanted else "No client config with a server was found.")


def unwrap(names: Sequence[str], config: Path | None, console: Console, *, shared: bool) -> int:
    found = discover(config)
    return _carry_out(plan_unwrap(found, names, shared=shared), found, console)
