"""What the user can ask of a replay."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

from upcanary.observe.procedure import CONCURRENCY

MAX_CALLS = 200
OnCalls = Callable[[int], Callable[[], None]]  # given the number of calls, what to call at each answer
# By "default" the sandbox runs where it can. "asked" and "alone" give no verdict without it.
SandboxMode = Literal["off", "default", "asked", "alone"]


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
    sandbox: SandboxMode = "off"
    # Whether the store's recordings are needed, are used if there are any, or are left out.
    recordings: Literal["needed", "optional", "unused"] = "needed"
    suite_only: bool = False
    release: str | None = None
    covers_every_server: bool = False
    watch: Callable[[str], AbstractContextManager[OnCalls]] | None = None  # gives the `progress` of one server
    progress: OnCalls | None = None
    confirm: Callable[[str], bool] | None = None  # asks the person, if there is one
    stop: threading.Event = field(default_factory=threading.Event)
