"""Compares answers without what changes by itself: clocks, durations, random ids, and a release's version and place."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from upcanary.answers.parts import TIMING, name_of
from upcanary.support.lazy_patterns import lazy_pattern

_CLOCK = lazy_pattern(
    r"(?<![\d.])(?P<epoch>[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)"
    r"|(?<![\d:+])(?P<time>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?(?!\d)"
    r"|(?:(?<=\d{8}[T_-])|(?<=\d{4}-\d\d-\d\d[T_-]))(?P<stamp>\d\d-?\d\d-?\d\d)(?:[.-]\d+)?"
)
_DURATION = lazy_pattern(r"(?i)(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)? ?(?:[mnuµ]?s|(?:milli|micro)?sec(?:ond)?s?)\b")
_LABELLED_NUMBER = lazy_pattern(
    r"(?<![A-Za-z_])([A-Za-z_]{2,40})([\"'*]*[:= ]\W{0,4})\d+(?:\.\d+)?(?:e-\d+)?(?![\d:-])"
)
_RANDOM_ID = lazy_pattern(r"(?i)(?<![^\W_])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{7,128})(?![^\W_])")
_NAMED_VERSION = r"(?i:(?<=version)\W{1,4}v?\d[\w.+-]*)"
_DAY_SECONDS = 86_400
_CHECK_SECONDS = 600  # two readings of a clock in one check lie no further apart; two time zones do


class Steady(NamedTuple):
    """A text with a `*` for all that passes, and the clock readings that were in it, in seconds."""

    text: str
    clocks: Sequence[int]

    def matches(self, other: "Steady") -> bool:
        gaps = (abs(one - two) for one, two in zip(self.clocks, other.clocks, strict=False))
        return self.text == other.text and all(min(gap, abs(_DAY_SECONDS - gap)) <= _CHECK_SECONDS for gap in gaps)

    def without_ids(self) -> "Steady":
        return self._replace(text=_RANDOM_ID.sub("*", self.text))


def as_text(value: Any) -> str:
    """One line for each value, after its key. How the JSON was printed makes no difference."""
    if isinstance(value, dict):
        return "\n".join(["{", *(f"{key}: {as_text(value[key])}" for key in sorted(value, key=str)), "}"])
    if isinstance(value, list | tuple):
        return "\n".join(["[", *map(as_text, value), "]"])
    return str(int(value) if type(value) is float and value.is_integer() else value)


def without_new_fields(new: Any, old: Any) -> Any:
    """The new value, less the fields that the old one lacks in the same place."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_new_fields(item, old[key]) for key, item in new.items() if key in old}
    if isinstance(new, list | tuple) and isinstance(old, list | tuple) and len(new) == len(old):
        return list(map(without_new_fields, new, old))
    return new


def own_marks(versions: Iterable[str], paths: Iterable[str]) -> re.Pattern[str]:
    """Matches what releases say of themselves. A bare number is a version only where the answer calls it one."""
    marks = sorted({*paths, *(version for version in versions if "." in version)}, key=lambda mark: (-len(mark), mark))
    return re.compile("|".join([_NAMED_VERSION, *(rf"(?<![\d.]){re.escape(mark)}(?![^\W_])" for mark in marks)]))


def _seconds(found: re.Match[str]) -> int:
    if found["epoch"]:
        return int(found["epoch"])
    parts = map(int, re.findall(r"\d\d?", found["time"] or found["stamp"]))
    return sum(part * unit for part, unit in zip(parts, (3600, 60, 1), strict=False))


def _without_timing(found: re.Match[str]) -> str:
    name = name_of(found[1])
    return f"{found[1]}{found[2]}*" if TIMING.fullmatch(name) or name.endswith(("uptime", "seconds")) else found[0]


def steady(value: Any, marks: re.Pattern[str]) -> Steady:
    text = marks.sub("*", as_text(value))
    clocks = list(map(_seconds, _CLOCK.finditer(text)))
    text = _DURATION.sub("*", _CLOCK.sub("*", text))
    return Steady(_LABELLED_NUMBER.sub(_without_timing, text), clocks)
