"""The options of the commands that check an upgrade, under the names that the Python API has for them."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from typing import Any, Literal

from upcanary.observe.procedure import CONCURRENCY
from upcanary.store.gate_settings import A_SHARE, MODES, Mode, share_in
from upcanary.store.sample import MAX_CALLS
from upcanary.support.errors import UsageError
from upcanary.support.words import matches

_LEAST = {"max_calls": 0, "concurrency": 1, "max_ms": 0, "timeout": 0.001}
_SEPARATORS = {"headers": ": ", "header_env": "=", "pass_env": "", "include": "", "exclude": ""}  # of those that repeat


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the user gave them. A command takes those that have a meaning for it."""

    url: str | None = None
    headers: Sequence[str] = ()
    header_env: Sequence[str] = ()
    transport: Literal["auto", "sse"] = "auto"
    config: str | os.PathLike[str] | None = None
    env_file: str | os.PathLike[str] | None = None
    pass_env: Sequence[str] = ()
    store: str | os.PathLike[str] | None = None
    strict: bool = False
    only_used: bool = False
    sandbox: bool | None = None
    offline: bool = False
    mode: Mode | None = None
    min_coverage: float | None = None
    baseline: str | None = None
    baseline_ref: str | None = None
    no_baseline: bool = False
    probe: bool | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    all_calls: bool = False
    max_calls: int = MAX_CALLS
    max_ms: float | None = None
    timeout: float | None = None
    no_isolation: bool = False
    yes: bool = False
    concurrency: int = CONCURRENCY
    suite_only: bool = False
    release: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """From the command line's values or the API's. Raises a UsageError for any that make no sense."""
        values = {each.name: given[each.name] for each in fields(cls) if given.get(each.name) is not None}
        for name, least in _LEAST.items():
            if not isinstance(number := values.get(name, least), int | float) or number < least:
                raise UsageError(f"{name} must be a number, and at least {least}.")
        for name in _SEPARATORS.keys() & values.keys():
            values[name] = _repeated(values[name], _SEPARATORS[name])
        if "min_coverage" in values:
            values["min_coverage"] = share_in(str(values["min_coverage"]))
            if values["min_coverage"] is None:
                raise UsageError(f"--min-coverage {A_SHARE}")
        options = cls(**values)
        options._refuse_contradictions()
        return options

    def _refuse_contradictions(self) -> None:
        if self.mode not in (None, *MODES):
            raise UsageError(f"mode must be one of {', '.join(MODES)}.")
        if self.offline and self.sandbox is False:
            raise UsageError("--offline runs only the sandbox, so it excludes --no-sandbox.")
        if self.offline and self.mode == "live":
            raise UsageError("--offline and --mode live exclude each other.")
        if self.no_baseline and self.probe:
            raise UsageError("--probe needs the old release to run, so it excludes --no-baseline.")
        if self.no_baseline and self.baseline is not None:
            raise UsageError("--baseline and --no-baseline exclude each other.")

    def excludes(self, name: str) -> bool:
        return any(matches(pattern, name) for pattern in self.exclude)


def _repeated(given: str | Sequence[str] | Mapping[str, str], separator: str) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        return tuple(f"{name}{separator}{value}" for name, value in given.items())
    return (given,) if isinstance(given, str) else tuple(given)


class Onlooker:
    """Whoever waits for a check. This one asks and shows nothing, as the API does."""

    can_ask = False

    def __init__(self) -> None:
        self.stop = threading.Event()  # another thread may set it to end the check

    def agrees(self, question: str) -> bool:
        return False

    def watching(self, server: str) -> AbstractContextManager[None]:
        """For as long as that server is being checked."""
        return nullcontext()

    def counter(self, server: str, calls: int) -> Callable[[], None] | None:
        """What to call at each answer, of so many."""
        return None
