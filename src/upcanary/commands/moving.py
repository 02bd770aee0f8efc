"""Takes a server's recordings and approval along when its wrapper moves between a project's store and the user's."""

import shlex
import shutil
from contextlib import chdir
from pathlib import Path

from upcanary.clients.entries import discover
from upcanary.clients.entry import Entry
from upcanary.clients.steps import Step
from upcanary.clients.stores import is_personal, written_store
from upcanary.install.specs import without_version
from upcanary.redaction.redactor import Redactor
from upcanary.store import layout
from upcanary.store.call_lines import parse_line
from upcanary.store.lock import read_lock, write_lock
from upcanary.store.policy_settings import read_policy
from upcanary.store.settings import read_patterns
from upcanary.support import files
from upcanary.support.console import Console
from upcanary.support.errors import UsageError
from upcanary.support.places import is_project_store, user_store
from upcanary.support.words import count


def store_to_leave(step: Step, project_store: Path) -> Path | None:
    """Where a personal entry has recorded so far. If that store is gone, this project may be it, renamed."""
    written = written_store(step.was) if step.was and is_personal(step.was) else None
    if not written or not is_project_store(written):
        return None
    old = written if written.is_dir() else project_store
    return old if old != step.store and is_project_store(old) and old.is_dir() else None


def why_guard_stays(step: Step, project_store: Path) -> str | None:
    """A guard's policy is in its store's settings, so in another store it could let more through."""
    entry, new = step.was, step.store
    if not (entry and new and entry.wrapper == "guard"):
        return None
    old = store_to_leave(step, project_store) or written_store(entry)
    if not old or old == new or not layout.settings_file(old).exists():
        return None
    before, after = (read_policy(store, entry.recorded_as) for store in (old, new))
    keeps_checks = all(after.checks.get(check) in (action, "deny") for check, action in before.checks.items())
    if keeps_checks and all(rule in after.rules for rule in before.rules):
        return None
    source, destination = map(layout.settings_file, (old, new))
    return f"its guard would lose the policy in {source}; copy that to {destination}, then wrap again"


def move_out_of_project(step: Step, project_store: Path, console: Console) -> None:
    entry, old, new = step.was, store_to_leave(step, project_store), step.store
    if not (entry and old and new):
        return
    name = entry.recorded_as
    with chdir(old.parent):
        namesakes = [each for each in discover().entries if each.recorded_as == name and not is_personal(each)]
        theirs = {_command(_shown(each, old)) for each in namesakes}
    source, destination = layout.traces_folder(old, name), layout.traces_folder(new, name)
    traces = sorted(source.glob("*.jsonl"))
    own = {_command(_shown(entry, old))} - theirs
    if moved := [trace for trace in traces if not namesakes or _command(_target_of(trace)) in own]:
        _copy_all_but_traces(source, destination)
        for trace in moved:
            shutil.move(trace, destination / trace.name)
        if not namesakes:
            shutil.rmtree(source)
        console.say(f"Moved {count(len(moved), 'run')} of {name} from {old} to {new}.")
    if len(moved) < len(traces):
        console.say(f"The project has a {name} too, so runs that may be its own stay. Read what `freeze` shows.")
    approval = read_lock(old, name)
    if approval and not read_lock(new, name):
        write_lock(new, approval)
    suite = layout.suite_file(old, name)
    for file in [layout.lock_file(old)] * bool(approval) + [suite] * suite.exists() if not namesakes else ():
        console.say(f"{file} still has {name}. Take it out if it is not for the team.")
    if set(read_patterns(old)) - set(read_patterns(new)):
        console.say(f"To keep the project's [redact] patterns for {name}, copy them to {layout.settings_file(new)}.")


def copy_into_project(step: Step, console: Console) -> None:
    """The runs are copied, since another project may have recorded the same command under the same name."""
    entry, old, new = step.was, user_store(), step.store
    if not (entry and new and written_store(entry) == old and is_project_store(new)):
        return
    name, command = entry.recorded_as, _command(_shown(entry, old))
    source, destination = layout.traces_folder(old, name), layout.traces_folder(new, name)
    if own := [trace for trace in source.glob("*.jsonl") if _command(_target_of(trace)) == command]:
        _copy_all_but_traces(source, destination)
        for trace in (trace for trace in own if not (destination / trace.name).exists()):
            shutil.copy2(trace, destination)
        console.say(f"Copied {count(len(own), 'run')} of {name} from {old} to {new}.")
    if entry.wrapper == "guard" and (approval := read_lock(old, name)) and not read_lock(new, name):
        write_lock(new, approval)


def _copy_all_but_traces(source: Path, destination: Path) -> None:
    layout.make_private(destination)
    shutil.copytree(
        source, destination, ignore=shutil.ignore_patterns("*.jsonl", "*.ndjson", "index"), dirs_exist_ok=True
    )
    for log in source.glob("*.ndjson"):  # of verdicts and refusals, which the destination may have too
        own = destination / log.name
        lines = [line for each in (own, log) if each.exists() for line in each.read_bytes().splitlines()]
        files.replace(own, b"".join(line + b"\n" for line in dict.fromkeys(lines)), 0o600)


def _shown(entry: Entry, store: Path) -> str:
    try:
        target = entry.target()
    except UsageError:
        target = entry.declared
    return Redactor(target, read_patterns(store)).shown_target()


def _target_of(trace: Path) -> str:
    with trace.open("rb") as file:
        return str((parse_line(file.readline()) or {}).get("target"))


def _command(target: str) -> str:
    """The same for every release of a server."""
    try:
        return shlex.join(without_version(shlex.split(target)))
    except ValueError:
        return target
