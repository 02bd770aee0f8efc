"""Sizes and ages as people type them."""

import re
from collections.abc import Mapping

from upcanary.support.errors import UsageError
from upcanary.support.limits import MIB

_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    letter + ending: base**power
    for power, letter in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
_DAY = 24 * 3600
# There is no "m", which is a minute to some and a month to others.
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", _DAY),
        ("w wk wks week weeks", 7 * _DAY),
        ("mo month months", 30 * _DAY),
        ("y yr yrs year years", 365 * _DAY),
    )
    for name in names.split()
}


def _amount(text: str, units: Mapping[str, int], option: str, wanted: str) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,15})?|\.\d{1,15}) *([a-z]+)", text.strip().lower())
    if not found or found[2] not in units:
        raise UsageError(f"{option} takes {wanted}, not {text!r}.")
    if (amount := round(float(found[1]) * units[found[2]])) < 1:
        raise UsageError(f"{option} must be more than 0.")
    return amount


def bytes_in(text: str, option: str) -> int:
    return _amount(text, _BYTES, option, "a size with its unit, such as 500MB or 1.5GB")


def seconds_in(text: str, option: str) -> int:
    return _amount(text, _SECONDS, option, "an age with its unit, such as 90min, 12h, 30d, 2w or 6mo")


def in_mib(size: int) -> str:
    return f"{size // MIB:,} MiB"
