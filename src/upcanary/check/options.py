"""What the user can ask of a replay."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

from upcanary.model.calls import Call
from upcanary.observe.procedure import CONCURRENCY
from upcanary.store.gate_settings import A_SHARE, Mode, share_in
from upcanary.store.sample import MAX_CALLS
from upcanary.support.errors import UsageError

OnCalls = Callable[[int], Callable[[], None]]  # given the number of calls, what to call at each answer
# By "default" the sandbox runs where it can. "asked" and "alone" give no verdict without it.
# It is "off" unless something needs it, and "refused" even then.
SandboxMode = Literal["off", "refused", "default", "asked", "alone"]


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    strict: bool = False
    only_used: bool = False
    all_calls: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_calls: int = MAX_CALLS
    concurrency: int = CONCURRENCY
    timeout: float | None = None
    max_ms: float | None = None
    runs_baseline: bool = True
    probes: bool = False  # for the tools that have no recording
    unprobed: frozenset[str] = frozenset()  # the tools that the sandbox saw write, whatever their class
    seen_writes: tuple[Call, ...] = ()
    sandbox: SandboxMode = "off"
    mode: Mode | None = None  # in place of the server's own
    min_coverage: float | None = None  # the same
    base_ref: str | None = None  # the git revision whose suite counts too
    is_unchanged: bool = False  # that revision has the same entry, for an exact release
    # Whether the store's recordings are needed, are used if there are any, or are left out.
    recordings: Literal["needed", "optional", "unused"] = "needed"
    suite_only: bool = False
    is_last_check: bool = True  # its verdict is logged, and its report is the one that `accept` reads
    release: str | None = None
    covers_every_server: bool = False
    watch: Callable[[str], AbstractContextManager[OnCalls]] | None = None  # gives the `progress` of one server
    progress: OnCalls | None = None
    confirm: Callable[[str], bool] | None = None  # asks the person, if there is one
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def uses_sandbox(self) -> bool:
        return self.sandbox not in ("off", "refused")


def min_coverage_of(given: str | float | None) -> float | None:
    if given is None:
        return None
    if (share := share_in(str(given))) is None:
        raise UsageError(f"--min-coverage {A_SHARE}")
    return share


def sandbox_mode(sandbox: bool | None, offline: bool, usual: SandboxMode) -> SandboxMode:
    if offline and sandbox is False:
        raise UsageError("--offline runs only the sandbox, so it excludes --no-sandbox.")
    return "alone" if offline else usual if sandbox is None else "asked" if sandbox else "refused"
