"""Waits for a write that a server puts off until after its answer, so that it is neither lost nor another call's."""

import time
from collections.abc import Callable, Iterator

from upcanary.model.effects import Effects, SandboxOutcome

_LONGEST_DELAY_SECONDS = 1.5
_MOST_WASTED_SECONDS = 3.0  # in one run, since a timer may tick for ever and do nothing
_LOOK_SECONDS = 0.02


class DelayedWrites:
    def __init__(self, has_timer: Callable[[float], bool], take_effects: Callable[[], Effects]) -> None:
        self._has_timer, self._take_effects = has_timer, take_effects
        self._wasted = 0.0

    def after(self, outcome: SandboxOutcome) -> Iterator[Effects]:
        """What follows a call that may write and has done nothing so far, for as long as a timer is about to fire."""
        if outcome.trial.is_read or outcome.answer.failed or outcome.effects.requests or outcome.effects.files:
            return
        started = time.monotonic()
        patience = min(_LONGEST_DELAY_SECONDS, _MOST_WASTED_SECONDS - self._wasted)
        while (left := started + patience - time.monotonic()) > 0:
            if is_due := self._has_timer(left):
                time.sleep(_LOOK_SECONDS)
            yield (late := self._take_effects())  # also with no timer, since it may just have fired
            if late.requests or late.files:
                return
            if not is_due:
                break
        self._wasted += time.monotonic() - started
