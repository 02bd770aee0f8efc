"""The user's own regular expressions, with a bound on their time. `re` has none, and stops every thread meanwhile.

A pattern has a reserve of processor time. Each search adds what an ordinary pattern could need for that text, and
idle time fills the reserve up again. So neither one long search nor many shorter ones can stall the caller.
"""

import re
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from upcanary.support.errors import Problem

if TYPE_CHECKING:
    import regex

_SECONDS_PER_SEARCH = 2e-4
_SECONDS_PER_CHARACTER = 2e-7
# A brace that `re` takes as it is, as in `{id}`, would ask `regex` for a fuzzy match.
_PLAIN_BRACE = r"(?s)(\\N\{|\\.)|\{(?!\d*,?\d*\})"


class SlowPattern(Problem):
    """A search was given up, so its text may be neither stored nor shown."""

    def __init__(self, pattern: str) -> None:
        super().__init__(
            f"The [redact] pattern '{pattern}' is too slow. Rewrite it in config.toml so that it backtracks less."
        )


@dataclass(frozen=True)
class TimeLimit:
    seconds: float = 2.0  # the reserve
    # With this, a slow pattern is still tried on later texts. Without it, every later search fails too, so that a
    # command which gets past one failure still ends with it.
    on_slow: Callable[[SlowPattern], None] | None = None


def interruptible(pattern: str) -> "regex.Pattern[str]":
    """Compiles `re` syntax for an engine that has timeouts. Raises re.error."""
    import regex

    try:
        return regex.compile(re.sub(_PLAIN_BRACE, lambda found: found[1] or r"\{", pattern))
    except regex.error as error:
        raise re.error(str(error), pattern) from None


class _TimedPattern:
    def __init__(self, pattern: str, limit: TimeLimit) -> None:
        with warnings.catch_warnings(action="ignore"):  # of what a later `re` may read otherwise
            re.compile(pattern)  # the syntax is Python's, without the extensions of `regex`
        self.pattern, self._compiled, self._limit = pattern, interruptible(pattern), limit
        self._reserve, self._idle_since, self._has_failed = limit.seconds, time.monotonic(), False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _TimedPattern) and other.pattern == self.pattern

    def __hash__(self) -> int:
        return hash(self.pattern)

    def __repr__(self) -> str:
        return f"timed_pattern({self.pattern!r})"

    def finditer(self, text: str) -> "Iterator[regex.Match[str]]":
        if not self._has_failed and (matches := self._matches(text)) is not None:
            return iter(matches)
        problem = SlowPattern(self.pattern)
        if self._limit.on_slow:
            self._limit.on_slow(problem)
        else:
            self._has_failed = True
        raise problem

    def _matches(self, text: str) -> "list[regex.Match[str]] | None":
        """None if the time runs out."""
        reserve = min(self._reserve + max(time.monotonic() - self._idle_since, 0), self._limit.seconds)
        left = reserve + _SECONDS_PER_SEARCH + _SECONDS_PER_CHARACTER * len(text)
        deadline, matches = time.thread_time() + left, None
        # The timeout of `regex` counts the time of other threads too, so it can come early.
        while matches is None and left > 0:
            try:
                matches = list(self._compiled.finditer(text, timeout=left, concurrent=True))
            except TimeoutError:
                pass
            except MemoryError:
                break
            left = deadline - time.thread_time()
        self._reserve, self._idle_since = max(left, 0), time.monotonic()
        return matches


def timed_pattern(pattern: str, limit: TimeLimit) -> re.Pattern[str]:
    """It has only `pattern` and `finditer`, which raises SlowPattern. Raises as `re.compile` does."""
    return cast("re.Pattern[str]", _TimedPattern(pattern, limit))
