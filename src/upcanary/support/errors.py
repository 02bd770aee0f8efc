"""Failures that end in one message and an exit status, never in a traceback."""

from collections.abc import Collection


class Problem(Exception):
    exit_code = 3


class UsageError(Problem):
    """Bad usage, bad input, or nothing to verify."""

    exit_code = 2


class UnsetVariable(UsageError):
    """A client config needs a variable that has no value here."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class Incomplete(Problem):
    """The check could not be completed."""


class LimitExceeded(Incomplete):
    """Input is past one of the bounds in `limits`."""


def nearest(typed: str, known: Collection[str]) -> str:
    """A sentence that helps with a misspelled name."""
    from difflib import get_close_matches

    if close := get_close_matches(typed, known, 1, 0.5):
        return f"Did you mean {close[0]!r}?"
    return f"Known: {', '.join(list(known)[:12]) or 'none'}{', …' * (len(known) > 12)}."
