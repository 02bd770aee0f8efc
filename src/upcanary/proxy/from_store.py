"""Sets up what a proxy needs from the store: redaction, the trace folder and the lock entry."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from upcanary.install.naming import origin_of
from upcanary.model.servers import Approval, Target
from upcanary.proxy.record.recorder import LOOP_CALLS, LoopWatch, Recorder
from upcanary.proxy.record.tap import SlowPatterns, say
from upcanary.redaction.redactor import Redactor
from upcanary.redaction.timed_patterns import TimeLimit
from upcanary.store import layout
from upcanary.store.settings import read_patterns
from upcanary.support.errors import UsageError
from upcanary.support.places import find_store, remember_store

if TYPE_CHECKING:
    from upcanary.proxy.guard.lock_check import LockCheck

_PATTERN_SECONDS = 0.25  # the proxy's exit may have to wait for it


def lock_check_for(name: str, store: Path, approval: Approval, redactor: Redactor, consequence: str) -> LockCheck:
    from upcanary.proxy.guard.lock_check import LockCheck
    from upcanary.store.drift import note_drift

    def on_drift(drift: str) -> None:
        if not lock_check.drifts[1:]:
            say(f"{name} differs from the lock ({drift}). {consequence} Review it with: upcanary diff --name {name}")
        note_drift(layout.traces_folder(store, name), approval, drift)

    lock_check = LockCheck(name, approval, redactor, on_drift)
    return lock_check


def loop_watch_for(name: str, store: Path, redactor: Redactor) -> LoopWatch:
    def on_loop(subject: str) -> None:
        from upcanary.store.loops import append_loop
        from upcanary.support.display import clip, one_line

        shown = one_line(clip(redactor.shown(subject), 200))
        with suppress(OSError):  # stderr has it too
            append_loop(store, name, shown)
        say(f"{name} may be in a loop: {shown} was called {LOOP_CALLS} times in a row with the same arguments.")

    return LoopWatch(on_loop)


def _reporting_lock_check(name: str, store: Path, redactor: Redactor) -> LockCheck | None:
    from upcanary.store.lock import read_lock

    try:
        approval = (read_lock(store, name) or {}).get(name)
    except UsageError as error:
        say(f"drift is not checked: {error}")
        return None
    return lock_check_for(name, store, approval, redactor, "Traffic is not altered.") if approval else None


def recorder_for(
    name: str, given_store: str | None, target: Target, slow: SlowPatterns | None = None, *, reports_drift: bool
) -> Recorder:
    store = find_store(given_store)
    layout.check_not_vanished(store)
    if layout.settings_file(store).exists():
        remember_store(store)
    slow = slow or SlowPatterns()
    patterns = read_patterns(store, TimeLimit(_PATTERN_SECONDS, slow.tell))
    slow.are_possible, redactor = bool(patterns), Redactor(target, patterns)
    lock_check = (
        _reporting_lock_check(name, store, redactor) if reports_drift and layout.lock_file(store).exists() else None
    )
    loops = loop_watch_for(name, store, redactor) if reports_drift else None  # a guard tells of both itself
    return Recorder(layout.traces_folder(store, name), origin_of(target), redactor, lock_check, loops)
