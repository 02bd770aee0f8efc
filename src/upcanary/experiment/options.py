"""What the user can ask of a replay."""

from dataclasses import dataclass

from upcanary.model.servers import Target

CONCURRENCY = 16
MAX_CALLS = 200


@dataclass(frozen=True)
class Baseline:
    target: Target
    is_asked_for: bool = True  # one that was derived from a config is left out when it does not fit, not refused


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
    suite_only: bool = False
    release: str | None = None
    covers_every_server: bool = False
